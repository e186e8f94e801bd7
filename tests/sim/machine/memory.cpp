// Loads and stores by the threads themselves.
#include <algorithm>
#include <cstring>

#include "tests/sim/machine/state.h"

namespace sim {

void check_shared(u32 offset, int bytes, int alignment) {
    if (u64(offset) + bytes > u64(grid->launch.shared_bytes))
        fail(format("%d bytes at shared byte %d lie outside the block's %d", bytes, int(offset),
                    grid->launch.shared_bytes));
    if (offset % alignment)
        fail(format("misaligned: shared byte %u is not a multiple of %d", offset, alignment));
}

static void check_follows_previous_kernel(Thread &thread) {
    const std::vector<Stamp> &waits = thread.block.previous_kernel_waits;
    if (std::none_of(waits.begin(), waits.end(), [&](Stamp wait) { return thread.knowledge.sees(wait); }))
        fail("a dependent launch touches global memory before wait_for_previous_kernel");
    thread.follows_previous_kernel = true;
}

// The kernel's own constants and `__device__` variables.
static bool is_in_image(const void *address) {
    const Entry &entry = *grid->launch.kernel->entry;
    return address >= entry.image_begin && address < entry.image_end;
}

void check_global(const void *address, size_t bytes, int alignment) {
    if (reinterpret_cast<uintptr_t>(address) % alignment)
        fail(format("misaligned: global address %p is not a multiple of %d", address, alignment));
    if (is_in_image(address))
        return;
    if (!current->follows_previous_kernel)
        check_follows_previous_kernel(*current);
    const Allocations &allocations = *grid->launch.allocations;
    const char *begin = static_cast<const char *>(address);
    auto above = allocations.upper_bound(begin);
    if (above != allocations.begin() && begin + bytes <= std::prev(above)->first + std::prev(above)->second)
        return;
    std::string message =
        format("%zu bytes at global address %p lie outside every allocation", bytes, address);
    if (above != allocations.begin())
        message += format("\n  that is byte %td of one of %zu bytes", begin - std::prev(above)->first,
                          std::prev(above)->second);
    if (above != allocations.end())
        message +=
            format("\n  that is %td bytes before one of %zu bytes", above->first - begin, above->second);
    fail(message);
}

static void check_width(int bytes) {
    if (bytes > 16 || (bytes & (bytes - 1)))
        fail(format("no instruction moves %d bytes", bytes));
}

static void access_global(const AccessKind &kind, const void *address, int bytes) {
    check_width(bytes);
    check_global(address, bytes, bytes);
    Tracker(kind).touch_global(address, bytes);
}

static char *access_shared(const AccessKind &kind, u32 offset, int bytes) {
    check_width(bytes);
    check_shared(offset, bytes, bytes);
    Tracker(kind).touch_shared(current->block, offset, bytes);
    return &current->block.shared[offset];
}

void *copy_registers(void *to, const void *from, unsigned long bytes) {
    current->registers.touch(from, bytes, false);
    current->registers.touch(to, bytes, true);
    return memcpy(to, from, bytes);
}

void load_global(Site site, void *regs, const void *from, int bytes) {
    at(site);
    access_global(LOAD, from, bytes);
    copy_registers(regs, from, bytes);
}

void store_global(Site site, void *to, const void *regs, int bytes) {
    at(site);
    access_global(STORE, to, bytes);
    copy_registers(to, regs, bytes);
}

void load_shared(Site site, void *regs, u32 from, int bytes) {
    at(site);
    copy_registers(regs, access_shared(LOAD, from, bytes), bytes);
}

void store_shared(Site site, u32 to, const void *regs, int bytes) {
    at(site);
    copy_registers(access_shared(STORE, to, bytes), regs, bytes);
}

static void access_atomically(Site site, const void *address, int bytes, AtomicUse use) {
    at(site);
    yield();
    access_global(use == AtomicUse::LOAD ? ATOMIC_READ : ATOMIC_WRITE, address, bytes);
    pass_knowledge(address, use);
}

void begin_atomic(Site site, const void *address, int bytes, bool writes) {
    access_atomically(site, address, bytes, writes ? AtomicUse::UPDATE : AtomicUse::LOAD);
}

void begin_atomic_store(Site site, const void *address, int bytes) {
    access_atomically(site, address, bytes, AtomicUse::STORE);
}

template <class T> static void add_in_place(char *to, const void *value) {
    T sum, addend;
    memcpy(&sum, to, sizeof sum);
    copy_registers(&addend, value, sizeof addend);
    sum += addend;
    memcpy(to, &sum, sizeof sum);
}

void add_to_shared(Site site, u32 to, const void *value, int bytes, bool is_float) {
    at(site);
    char *element = access_shared(ATOMIC_WRITE, to, bytes);
    if (bytes == 4)
        (is_float ? add_in_place<float> : add_in_place<u32>)(element, value);
    else
        (is_float ? add_in_place<double> : add_in_place<u64>)(element, value);
}

u32 shared_address(u32 offset) {
    return (u32(current->block.rank) << 24) + SHARED_BASE + offset;
}

struct MatrixOperands {
    char *regs, *row;
};

// Lane l holds elements 2 (l % 4) and the next of row l / 4 of each matrix, or of its transpose.
static void move_matrices(const AccessKind &kind, void *regs, u32 row, int count, bool transpose) {
    constexpr int ROWS = 8, ROW_BYTES = 16;
    Thread &thread = *current;
    thread.registers.touch(regs, 4 * count, !kind.writes);
    bool gives_row = thread.lane() < ROWS * count;
    MatrixOperands own = {static_cast<char *>(regs),
                          gives_row ? access_shared(kind, row, ROW_BYTES) : nullptr};
    Group &warp = current_warp();
    if (!gather(warp, kind.writes ? "stmatrix" : "ldmatrix", &own, WARP))
        return;
    auto operands = [&](int lane) {
        return static_cast<const MatrixOperands *>(warp.members[lane]->operands);
    };
    for (int lane = 0; lane < WARP; lane++) {
        for (int half = 0; half < 2 * count; half++) {
            int i = lane / 4, j = lane % 4 * 2 + half % 2;
            char *in_shared = operands(half / 2 * ROWS + (transpose ? j : i))->row + 2 * (transpose ? i : j);
            char *in_register = operands(lane)->regs + 2 * half;
            memcpy(kind.writes ? in_shared : in_register, kind.writes ? in_register : in_shared, 2);
        }
    }
    disperse(warp);
}

void ldmatrix(Site site, void *regs, u32 row, int count, bool transpose) {
    at(site);
    move_matrices(LOAD, regs, row, count, transpose);
}

void stmatrix(Site site, u32 row, const void *regs, int count, bool transpose) {
    at(site);
    move_matrices(STORE, const_cast<void *>(regs), row, count, transpose);
}

// The compiler reports each access through a pointer or to an array, believing that it serves
// ThreadSanitizer.
static void on_access(Site site, const void *address, size_t bytes, bool writes) {
    Thread &thread = *current;
    check_time_limit();
    if (thread.fiber.holds(address)) {
        thread.registers.touch(address, bytes, writes);
    } else if (!is_in_image(address)) {
        at(site);
        access_global(writes ? STORE : LOAD, address, bytes);
    }
}

#define ACCESS_HOOKS(SUFFIX, BYTES, ...)                                                                     \
    extern "C" void __wrap___tsan_read##SUFFIX(__VA_ARGS__) {                                                \
        on_access(__builtin_return_address(0), address, BYTES, false);                                       \
    }                                                                                                        \
    extern "C" void __wrap___tsan_write##SUFFIX(__VA_ARGS__) {                                               \
        on_access(__builtin_return_address(0), address, BYTES, true);                                        \
    }

ACCESS_HOOKS(1, 1, const void *address)
ACCESS_HOOKS(2, 2, const void *address)
ACCESS_HOOKS(4, 4, const void *address)
ACCESS_HOOKS(8, 8, const void *address)
ACCESS_HOOKS(16, 16, const void *address)
ACCESS_HOOKS(_range, bytes, const void *address, size_t bytes)

extern "C" void __wrap___tsan_init() {}

// The same goes for UBSan. What C++ leaves undefined, nvcc may compile into anything.
#define UNDEFINED_HOOK(NAME, MESSAGE)                                                                        \
    extern "C" void __wrap___ubsan_handle_##NAME() {                                                         \
        at(__builtin_return_address(0));                                                                     \
        fail("undefined in C++: " MESSAGE);                                                                  \
    }

UNDEFINED_HOOK(add_overflow, "a signed addition overflows")
UNDEFINED_HOOK(sub_overflow, "a signed subtraction overflows")
UNDEFINED_HOOK(mul_overflow, "a signed multiplication overflows")
UNDEFINED_HOOK(negate_overflow, "a signed negation overflows")
UNDEFINED_HOOK(divrem_overflow, "a division by zero, or one that overflows")
UNDEFINED_HOOK(shift_out_of_bounds, "a shift count is out of range")
UNDEFINED_HOOK(out_of_bounds, "an index lies outside an array of registers")

} // namespace sim
