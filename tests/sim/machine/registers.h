// Watches a thread's registers, which live on its stack, for the rules that wgmma sets.
#ifndef TILEC_TESTS_SIM_MACHINE_REGISTERS_H
#define TILEC_TESTS_SIM_MACHINE_REGISTERS_H

#include <cstddef>
#include <vector>

#include "tests/sim/machine/fiber.h"

namespace sim {

class RegisterWatch {
  public:
    // An ordinary instruction reads or writes the registers.
    void touch(const void *regs, size_t bytes, bool writes) {
        if (has_fenced)
            touch_watched(static_cast<const char *>(regs), bytes, writes);
    }

    void fence();

    // Wgmma `number` owns the registers until a wait passes it.
    void lend(const void *regs, size_t bytes, bool is_accumulator, u32 number);
    void reclaim(u32 last_number);

  private:
    struct Loan {
        const char *begin, *end;
        bool is_accumulator;
        u32 number;
        Place place;
    };

    void touch_watched(const char *regs, size_t bytes, bool writes);
    size_t word_number(const char *address) const;

    bool has_fenced = false;
    std::vector<Loan> loans;
    std::vector<char> written_since_fence; // for each word, counting down from the top of the stack
};

} // namespace sim

#endif
