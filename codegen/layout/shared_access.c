#include "codegen/layout/shared_access.h"

#include "support/bits.h"

// Both maps that it is given lead to bytes, so an instruction fits if they have the right columns. For a
// vector of 16 bytes of f32, two register bits must lead to 4 and 8, and no other bit to anything below 16.
typedef struct Planner {
    BitMap registers;
    SharedAccess access; // `order` holds the registers that one instruction moves
} Planner;

// Adds to the instruction the register bit that lies `offset` bytes on.
static bool take_register(Planner *planner, uint32_t offset) {
    int bit = bitmap_find(&planner->registers, offset);
    if (bit >= 0)
        bitmap_push(&planner->access.order, 1u << bit);
    return bit >= 0;
}

static BitMap remaining_registers(const Planner *planner) {
    return bitmap_without(bitmap_run(1, planner->registers.count), bitmap_reach(planner->access.order));
}

// Whether whatever lies outside the instruction keeps its place aligned to `bytes`.
static bool stays_aligned(const Planner *planner, BitMap threads, uint32_t bytes) {
    BitMap others = bitmap_compose(planner->registers, remaining_registers(planner));
    return ((bitmap_reach(others) | bitmap_reach(threads)) & (bytes - 1)) == 0;
}

static SharedAccess finish(Planner *planner) {
    SharedAccess *access = &planner->access;
    BitMap rest = remaining_registers(planner);
    access->width_bits = access->order.count;
    access->offsets =
        bitmap_join((BitMap){.count = access->width_bits}, bitmap_compose(planner->registers, rest));
    access->order = bitmap_join(access->order, rest);
    return *access;
}

static SharedAccess plan_plain(BitMap registers, BitMap threads, SharedLimits limits) {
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
static bool plan_matrix(BitMap registers, BitMap threads, int element_bytes, bool transposed,
                        SharedAccess *out) {
    Planner planner = {registers, {.instruction = transposed ? SHARED_MATRIX_TRANSPOSED : SHARED_MATRIX}};
    BitMap rows = bitmap_range(threads, 2, LANE_BITS);
    if (transposed) {
        if (element_bytes != 2 || !registers.count || bitmap_contiguous(rows, 2) < 3)
            return false;
        bitmap_push(&planner.access.order, 1);
        rows = bitmap_join(bitmap_range(registers, 0, 1), bitmap_range(threads, 0, 2));
    } else {
        if (element_bytes > 4 || bitmap_contiguous(threads, 4) < 2)
            return false;
        for (int covered = element_bytes; covered < 4; covered *= 2)
            if (!take_register(&planner, (uint32_t)covered))
                return false;
    }
    BitMap warps = bitmap_range(threads, LANE_BITS, threads.count);
    if (!stays_aligned(&planner, bitmap_join(rows, warps), VECTOR_BYTES))
        return false;
    BitMap matrices = bitmap_range(remaining_registers(&planner), 0, 2);
    planner.access.order = bitmap_join(planner.access.order, matrices);
    BitMap lanes = bitmap_join(rows, bitmap_compose(registers, matrices));
    lanes.count = LANE_BITS;
    planner.access.thread_offsets = bitmap_join(lanes, warps);
    *out = finish(&planner);
    return true;
}

SharedAccess plan_shared_access(BitMap registers, BitMap threads, SharedLimits limits) {
    SharedAccess best = plan_plain(registers, threads, limits), matrix;
    for (int transposed = 0; limits.allow_matrix && transposed < 2; transposed++)
        if (plan_matrix(registers, threads, limits.element_bytes, transposed, &matrix) &&
            matrix.width_bits > best.width_bits)
            best = matrix;
    return best;
}
