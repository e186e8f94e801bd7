#include "codegen/algebra/banks.h"

#include "support/bits.h"

enum { BANK_BYTES = 4, ALL_BANKS_BYTES = 32 * BANK_BYTES };

// Elements that one side holds together and the other holds in registers or in neighbouring lanes, which
// ldmatrix and stmatrix also reach.
static LinearMap shared_vector(const Layout *holder, const Layout *other, uint32_t candidates, int max_bits) {
    LinearMap own = linear_within(holder->registers, candidates);
    LinearMap vector = linear_within(own, linear_reach(other->registers));
    int length = 0;
    uint32_t near = linear_reach(other->registers) | linear_reach(linear_range(other->threads, 0, 2));
    while (length < min_int(own.count, max_bits) && own.columns[length] & near)
        length++;
    // A run that the other side spreads over lanes is only of use if it fills a row of a matrix.
    if (length == max_bits || (length == own.count && length > vector.count))
        return linear_range(own, 0, length);
    uint32_t other_rows = linear_reach(linear_range(other->threads, 2, LANE_BITS));
    if (max_bits == 3 && linear_reach(linear_range(own, 0, 3)) == other_rows && own.count >= 3)
        return linear_range(other->threads, 2, LANE_BITS);
    return linear_range(vector, 0, max_bits);
}

// The lowest offsets go to the vector that a thread moves at once, and the next, which choose the bank, to
// the writing lanes. So writes never collide. Reading lanes collide where they differ in a bit that got a
// higher offset, and each such bit therefore also flips a bank bit in which no reading lanes differ. That is
// a swizzle.
static LinearMap offsets_around(LinearMap vector, const Layout *from, const Layout *to, LinearMap bits,
                                int element_bytes) {
    uint32_t all = linear_reach(bits);
    int bank_bits = log2_of((uint64_t)(ALL_BANKS_BYTES / element_bytes)) - vector.count;
    uint32_t outside = ~all | linear_reach(vector);
    LinearMap writers = linear_range(linear_without(lane_columns(from), outside), 0, bank_bits);
    LinearMap readers = linear_range(linear_without(lane_columns(to), outside), 0, bank_bits);
    LinearMap order = linear_join(vector, writers);
    order = linear_join(order, linear_without(bits, linear_reach(order)));
    LinearMap offsets =
        linear_compose(linear_run((uint32_t)element_bytes, order.count), linear_invert(order));

    LinearMap banks = linear_range(order, vector.count, vector.count + bank_bits);
    LinearMap spare = linear_without(banks, linear_reach(readers)),
              beyond = linear_without(readers, linear_reach(banks));
    for (int i = 0; i < min_int(beyond.count, spare.count); i++)
        offsets.columns[log2_of(beyond.columns[i])] ^=
            linear_apply(&offsets, spare.columns[spare.count - 1 - i]);
    return offsets;
}

static int exchange_cycles(const Layout *from, const Layout *to, LinearMap offsets, int element_bytes) {
    return layout_cycles(from, offsets, element_bytes) + layout_cycles(to, offsets, element_bytes);
}

// The widest vector may suit only one side, and leave the other to collide. One that both hold never does.
LinearMap conflict_free_offsets(const Layout *from, const Layout *to, LinearMap bits, int element_bytes) {
    uint32_t all = linear_reach(bits);
    int max_bits = log2_of((uint64_t)(VECTOR_BYTES / element_bytes));
    LinearMap read = shared_vector(to, from, all, max_bits), written = shared_vector(from, to, all, max_bits);
    LinearMap common =
        linear_range(linear_within(to->registers, linear_reach(from->registers) & all), 0, max_bits);
    LinearMap wide =
        offsets_around(written.count > read.count ? written : read, from, to, bits, element_bytes);
    LinearMap safe = offsets_around(common, from, to, bits, element_bytes);
    return exchange_cycles(from, to, safe, element_bytes) < exchange_cycles(from, to, wide, element_bytes)
               ? safe
               : wide;
}

// Lanes are served in groups that ask for 128 bytes in all. A group's addresses are a linear space: it names
// 2^rank words, in 2^(the rank of their bank bits) banks, and each of those banks has an equal share.
int conflict_bits(const SharedAccess *plan, int element_bytes) {
    int lane_bytes = plan->instruction == SHARED_PLAIN
                         ? max_int(BANK_BYTES, element_bytes << plan->width_bits)
                         : VECTOR_BYTES;
    LinearMap group =
        linear_range(plan->thread_offsets, 0, log2_of((uint64_t)(ALL_BANKS_BYTES / lane_bytes)));
    LinearMap words = linear_masked(group, ~(BANK_BYTES - 1u));
    return linear_rank(words) - linear_rank(linear_masked(words, ALL_BANKS_BYTES - 1));
}

int layout_cycles(const Layout *layout, LinearMap offsets, int element_bytes) {
    // Registers that have no offsets move in other rounds.
    SharedAccess plan = plan_shared_access(linear_without(linear_compose(offsets, layout->registers), 0),
                                           linear_compose(offsets, layout->threads),
                                           (SharedLimits){element_bytes, VECTOR_BYTES, true});
    int thread_bytes = max_int(BANK_BYTES, element_bytes << plan.width_bits);
    return thread_bytes / BANK_BYTES << (plan.order.count - plan.width_bits +
                                         conflict_bits(&plan, element_bytes));
}
