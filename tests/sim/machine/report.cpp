// Says what went wrong, in which thread, and on which line of the CUDA C.
#include <cstdarg>
#include <cstdio>
#include <fstream>

#include "tests/sim/machine/state.h"

namespace sim {

std::string format(const char *pattern, ...) {
    va_list arguments, again;
    va_start(arguments, pattern);
    va_copy(again, arguments);
    std::string text(vsnprintf(nullptr, 0, pattern, arguments), '\0');
    vsnprintf(text.data(), text.size() + 1, pattern, again);
    va_end(again);
    va_end(arguments);
    return text;
}

std::string shell_quoted(const std::string &text) {
    std::string quoted = "'";
    for (char c : text)
        quoted += c == '\'' ? "'\\''" : std::string(1, c);
    return quoted + "'";
}

// A preloaded sanitizer is meant for this process, not for the tools.
bool run_command(const std::string &command, std::string &output) {
    FILE *pipe = popen(("unset LD_PRELOAD; exec 2>&1; " + command).c_str(), "re");
    if (!pipe)
        return false;
    char buffer[4096];
    while (size_t length = fread(buffer, 1, sizeof buffer, pipe))
        output.append(buffer, length);
    return pclose(pipe) == 0;
}

// 0 for a site outside the kernel's own text.
static int line_number(Site site) {
    const Kernel &kernel = *grid->launch.kernel;
    if (site <= kernel.entry->image_begin || site >= kernel.entry->image_end)
        return 0;
    ptrdiff_t call = static_cast<const char *>(site) - 1 - kernel.entry->image_begin;
    std::string place;
    run_command(format("addr2line -s -e %s %#tx", shell_quoted(kernel.library_path).c_str(), call), place);
    int line = 0;
    return sscanf(place.c_str(), "kernel.cu:%d", &line) == 1 ? line : 0;
}

static std::string describe_line(int number) {
    std::ifstream source(grid->launch.kernel->source_path);
    std::string text;
    for (int i = 0; i < number; i++)
        std::getline(source, text);
    text.erase(0, text.find_first_not_of(' '));
    return format("line %d: %s", number, text.c_str());
}

std::string describe(Place place) {
    int line = line_number(place.site), caller = line_number(place.caller);
    if (!line)
        return caller ? describe_line(caller) : "a primitive";
    return describe_line(line) + (caller ? "\n        called at " + describe_line(caller) : "");
}

static std::string describe(const Block &block) {
    return format("block (%u, %u, %u)", block.index.x, block.index.y, block.index.z);
}

std::string describe(const Thread &thread) {
    return format("thread %d of ", thread.index) + describe(thread.block);
}

std::string describe(const Access &access) {
    bool in_flight = access.done.epoch == IN_FLIGHT.epoch;
    return format("%s%s is by %s at %s", access.kind->name, in_flight ? ", still in flight," : "",
                  describe(*access.thread).c_str(), describe(access.place).c_str());
}

static std::string describe_state(const Thread &thread) {
    if (thread.exited)
        return "exited";
    if (!thread.waiting_for)
        return "running, last at " + describe(thread.place);
    std::string barrier = thread.waiting_at < 0 ? "" : format(" %ld", thread.waiting_at);
    return format("waiting for %s%s at %s", thread.waiting_for, barrier.c_str(),
                  describe(thread.place).c_str());
}

static std::string describe_threads(const Block &block) {
    auto is_alike = [](const Thread &a, const Thread &b) {
        return a.exited || b.exited
                   ? a.exited == b.exited
                   : a.place == b.place && a.waiting_for == b.waiting_for && a.waiting_at == b.waiting_at;
    };
    constexpr int MAX_RUNS = 16;
    std::string text = "  " + describe(block) + ":\n";
    for (int first = 0, runs = 0, count = block.threads.size(); first < count && runs < MAX_RUNS; runs++) {
        int last = first;
        while (last + 1 < count && is_alike(*block.threads[first], *block.threads[last + 1]))
            last++;
        text += format("    threads %d-%d: %s\n", first, last, describe_state(*block.threads[first]).c_str());
        first = last + 1;
    }
    for (const auto &[offset, barrier] : block.mbarriers)
        if (!barrier.waiters.empty())
            text += format("    mbarrier %u: phase %u lacks %d of %d arrivals and %d bytes\n", offset,
                           barrier.phase, barrier.pending, barrier.count, barrier.bytes);
    for (int id = 0; id < NAMED_BARRIERS; id++)
        if (const NamedBarrier &barrier = block.named[id]; barrier.arrived)
            text += format("    named barrier %d: has %d of %d threads\n", id, barrier.arrived,
                           barrier.expected ? barrier.expected : block.live);
    return text;
}

// One cluster tells the story, and the others mostly repeat it.
std::string describe_all_threads() {
    std::string text;
    for (const auto &block : grid->clusters.front()->blocks)
        text += describe_threads(*block);
    text.pop_back();
    return text;
}

static std::string describe_call_stack() {
    std::string text;
    auto frame = static_cast<void *const *>(__builtin_frame_address(0));
    for (; current->fiber.holds(frame); frame = static_cast<void *const *>(frame[0]))
        if (int line = line_number(frame[1]))
            text += "\n    at " + describe_line(line);
    return text;
}

void fail(const std::string &message) {
    const Launch &launch = grid->launch;
    grid->report = format("simulator: %s: %s", launch.kernel->name.c_str(), message.c_str());
    if (current)
        grid->report += "\n  in " + describe(*current) + describe_call_stack();
    grid->report +=
        format("\n  TILEC_SIM_SEED=%u; the source is %s", launch.seed, launch.kernel->source_path.c_str());
    void *abandoned;
    sim_switch_context(&abandoned, grid->host_context);
    __builtin_unreachable();
}

} // namespace sim
