#include "codegen/algebra/shared_access.h"

#include "support/bits.h"

// Both maps that it is given lead to bytes, so an instruction fits if they have the right columns. For a
// vector of 16 bytes of f32, two register bits must lead to 4 and 8, and no other bit to anything below 16.
typedef struct Planner {
    LinearMap registers;
    SharedAccess access; // `order` holds the registers that one instruction moves
} Planner;

// Adds to the instruction the register bit that lies `offset` bytes on.
static bool take_register(Planner *planner, uint32_t offset) {
    int bit = linear_find(&planner->registers, offset);
    if (bit >= 0)
        linear_push(&planner->access.order, 1u << bit);
    return bit >= 0;
}

static LinearMap remaining_registers(const Planner *planner) {
    return linear_without(linear_run(1, planner->registers.count), linear_reach(planner->access.order));
}

// Whether whatever lies outside the instruction keeps its place aligned to `bytes`.
static bool stays_aligned(const Planner *planner, LinearMap threads, uint32_t bytes) {
    LinearMap others = linear_compose(planner->registers, remaining_registers(planner));
    return ((linear_reach(others) | linear_reach(threads)) & (bytes - 1)) == 0;
}

static SharedAccess finish(Planner *planner) {
    SharedAccess *access = &planner->access;
    LinearMap rest = remaining_registers(planner);
    access->width_bits = access->order.count;
    access->offsets =
        linear_join((LinearMap){.count = access->width_bits}, linear_compose(planner->registers, rest));
    access->order = linear_join(access->order, rest);
    return *access;
}

static SharedAccess plan_plain(LinearMap registers, LinearMap threads, SharedLimits limits) {
    for (int bytes = limits.max_vector_bytes;; bytes /= 2) {
        Planner planner = {registers, {.instruction = SHARED_PLAIN, .thread_offsets = threads}};
        int covered = limits.element_bytes;
        while (covered < bytes && take_register(&planner, (uint32_t)covered))
            covered *= 2;
        if (covered == limits.element_bytes || stays_aligned(&planner, threads, (uint32_t)covered))
            return finish(&planner);
    }
}

// A matrix is 8 rows of 16 bytes, and each lane names one row. Plainly, a lane holds 4 bytes of row lane / 4.
// Transposed, it holds 2 bytes at column lane / 4 of two rows.
static bool plan_matrix(LinearMap registers, LinearMap threads, int element_bytes, bool transposed,
                        SharedAccess *out) {
    Planner planner = {registers, {.instruction = transposed ? SHARED_MATRIX_TRANSPOSED : SHARED_MATRIX}};
    LinearMap rows = linear_range(threads, 2, LANE_BITS);
    if (transposed) {
        if (element_bytes != 2 || !registers.count || linear_contiguous(rows, 2) < 3)
            return false;
        linear_push(&planner.access.order, 1);
        rows = linear_join(linear_range(registers, 0, 1), linear_range(threads, 0, 2));
    } else {
        if (element_bytes > 4 || linear_contiguous(threads, 4) < 2)
            return false;
        for (int covered = element_bytes; covered < 4; covered *= 2)
            if (!take_register(&planner, (uint32_t)covered))
                return false;
    }
    LinearMap warps = linear_range(threads, LANE_BITS, threads.count);
    if (!stays_aligned(&planner, linear_join(rows, warps), VECTOR_BYTES))
        return false;
    LinearMap matrices = linear_range(remaining_registers(&planner), 0, 2);
    planner.access.order = linear_join(planner.access.order, matrices);
    LinearMap lanes = linear_join(rows, linear_compose(registers, matrices));
    lanes.count = LANE_BITS;
    planner.access.thread_offsets = linear_join(lanes, warps);
    *out = finish(&planner);
    return true;
}

SharedAccess plan_shared_access(LinearMap registers, LinearMap threads, SharedLimits limits) {
    SharedAccess best = plan_plain(registers, threads, limits), matrix;
    for (int transposed = 0; limits.allow_matrix && transposed < 2; transposed++)
        if (plan_matrix(registers, threads, limits.element_bytes, transposed, &matrix) &&
            matrix.width_bits > best.width_bits)
            best = matrix;
    return best;
}
