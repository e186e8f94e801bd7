// Stacks that take turns on one host thread. swapcontext would make a system call at each switch.
#include "tests/sim/machine/fiber.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>
#include <vector>

#ifndef __x86_64__
#error "the simulator switches stacks on x86-64 only"
#endif

asm(R"(
    .pushsection .text
    .globl sim_switch_context
    .type sim_switch_context, @function
sim_switch_context:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

namespace sim {

constexpr size_t PAGE_BYTES = 4096, SAVED_REGISTERS = 6;
constexpr size_t STACK_BYTES = (1 << 20) + PAGE_BYTES;

static std::vector<char *> spare_stacks;

static char *take_stack() {
    if (!spare_stacks.empty()) {
        char *stack = spare_stacks.back();
        spare_stacks.pop_back();
        return stack;
    }
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    void *stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (stack == MAP_FAILED)
        throw std::bad_alloc();
    mprotect(stack, PAGE_BYTES, PROT_NONE);
    return static_cast<char *>(stack);
}

Fiber::Fiber(void (*body)()) : bottom(take_stack()) {
    // Tops at the same offset in their pages would all compete for the same cache lines.
    top = bottom + STACK_BYTES - reinterpret_cast<uintptr_t>(bottom) / STACK_BYTES % 32 * 64;
    void **slot = reinterpret_cast<void **>(top);
    *--slot = nullptr;
    *--slot = reinterpret_cast<void *>(body);
    for (size_t i = 0; i < SAVED_REGISTERS; i++)
        *--slot = nullptr;
    context = slot;
}

// The kernel and the machine are both compiled with frame pointers.
Place Fiber::place_of(Site site) const {
    auto frame = static_cast<void *const *>(__builtin_frame_address(0));
    for (; holds(frame[0]); frame = static_cast<void *const *>(frame[0]))
        if (frame[1] == site)
            return {site, static_cast<void *const *>(frame[0])[1]};
    return {site, nullptr};
}

Fiber::~Fiber() {
    spare_stacks.push_back(bottom);
}

} // namespace sim
