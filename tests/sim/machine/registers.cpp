// Watches a thread's registers, which live on its stack, for the rules that wgmma sets.
#include "tests/sim/machine/registers.h"

#include <algorithm>

#include "tests/sim/machine/state.h"

namespace sim {

size_t RegisterWatch::word_number(const char *address) const {
    return (current->fiber.top - 1 - address) / 4;
}

void RegisterWatch::touch_watched(const char *regs, size_t bytes, bool writes) {
    for (const Loan &loan : loans)
        if (regs < loan.end && regs + bytes > loan.begin && (writes || loan.is_accumulator))
            fail(format("register %td of a wgmma's %s is %s before wgmma_wait\n  the wgmma is at %s",
                        std::max<ptrdiff_t>(regs - loan.begin, 0) / 4,
                        loan.is_accumulator ? "accumulator" : "A operand", writes ? "written" : "read",
                        describe(loan.place).c_str()));
    if (!writes || !current->fiber.holds(regs))
        return;
    size_t deepest = word_number(regs);
    if (written_since_fence.size() <= deepest)
        written_since_fence.resize(deepest + 1);
    for (size_t word = word_number(regs + bytes - 1); word <= deepest; word++)
        written_since_fence[word] = true;
}

void RegisterWatch::fence() {
    has_fenced = true;
    written_since_fence.clear();
}

void RegisterWatch::lend(const void *regs, size_t bytes, bool is_accumulator, u32 number) {
    const char *begin = static_cast<const char *>(regs), *end = begin + bytes;
    const char *role = is_accumulator ? "accumulator" : "A operand";
    if (!has_fenced)
        fail("the first wgmma needs a wgmma_fence before it");
    if (!current->fiber.holds(begin))
        fail(format("a wgmma's %s is not in registers", role));
    size_t past_deepest = std::min(word_number(begin) + 1, written_since_fence.size());
    for (size_t word = word_number(end - 1); word < past_deepest; word++)
        if (written_since_fence[word])
            fail(format("a wgmma's %s was written after the last wgmma_fence", role));
    for (Loan &loan : loans) {
        if (loan.begin == begin && loan.end == end && loan.is_accumulator == is_accumulator) {
            loan.number = number;
            loan.place = current->place;
            return;
        }
        if (begin < loan.end && end > loan.begin && (is_accumulator || loan.is_accumulator))
            fail(format("a wgmma's %s overlaps the registers of another before wgmma_wait\n  that is at %s",
                        role, describe(loan.place).c_str()));
    }
    loans.push_back({begin, end, is_accumulator, number, current->place});
}

void RegisterWatch::reclaim(u32 last_number) {
    auto is_over = [&](const Loan &loan) { return loan.number <= last_number; };
    loans.erase(std::remove_if(loans.begin(), loans.end(), is_over), loans.end());
}

} // namespace sim
