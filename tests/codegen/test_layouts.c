// The algebra of linear layouts, and the plans for conversions, which are carried out here on element
// numbers.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "codegen/algebra/banks.h"
#include "codegen/algebra/shuffle.h"
#include "support/bits.h"

enum { TRIALS = 3000, MAX_BITS = 10 };

static uint32_t random_below(uint64_t *state, int limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33) % (uint32_t)limit;
}

// Any layout of 2^`count` elements. With `copies`, some threads may hold the same.
static Layout random_layout(uint64_t *state, int count, int thread_bits, bool copies) {
    LinearMap order = linear_run(1, count);
    for (int i = 1; i < count; i++) {
        uint32_t other = random_below(state, i + 1), column = order.columns[i];
        order.columns[i] = order.columns[other];
        order.columns[other] = column;
    }
    Layout layout = {0};
    for (int i = 0; i < thread_bits; i++)
        linear_push(&layout.threads,
                    order.count && (!copies || random_below(state, 4)) ? order.columns[--order.count] : 0);
    layout.registers = linear_range(order, 0, order.count);
    return layout;
}

static void a_layout_names_each_element(void **state) {
    (void)state;
    Layout layout = blocked_layout(linear_run(1, 8), 2, (Team){0});
    assert_true(linear_equal(layout.registers, (LinearMap){3, {1, 2, 128}}));
    assert_int_equal(linear_apply(&layout.registers, 5) ^ linear_apply(&layout.threads, 17), 3 * 64 + 5);
    Layout columns_summed = relabel_layout(layout, drop_bits(8, 63));
    assert_true(linear_equal(columns_summed.registers, (LinearMap){1, {2}}));
    assert_int_equal(linear_unused_inputs(columns_summed.threads), 15);
}

static void rank_counts_independent_columns(void **state) {
    (void)state;
    assert_int_equal(linear_rank((LinearMap){0}), 0);
    assert_int_equal(linear_rank((LinearMap){4, {3, 0, 5, 6}}), 2);
    assert_int_equal(linear_rank((LinearMap){4, {3, 5, 9, 14}}), 4);
}

static void registers_take_the_bits_that_are_wanted_first(void **state) {
    (void)state;
    Layout layout = blocked_layout(linear_run(1, 7), 2, (Team){0});
    Layout held = hold_in_registers(layout, (LinearMap){3, {64, 1, 32}}, 0);
    assert_true(linear_equal(held.registers, (LinearMap){2, {1, 64}}));
    assert_true(linear_equal(held.threads, (LinearMap){5, {4, 8, 16, 32, 2}}));
    Layout grown = hold_in_registers(layout, (LinearMap){3, {64, 1, 32}}, 3);
    assert_int_equal(linear_reach(grown.registers), 64 + 1 + 32);
    assert_int_equal(linear_unused_inputs(grown.threads), 8);
}

// Follows one element of `to` back through the steps of the plan, and gives the element of `from` that it is.
static uint32_t trace_back(const Shuffle *plan, const Layout *from, int element_bytes, uint32_t lane,
                           uint32_t r) {
    for (int i = 0; i < plan->transposes.count; i++) {
        uint32_t inner = plan->transposes.columns[i] / (uint32_t)element_bytes,
                 outer = 1u << (plan->word_bits + i);
        r ^= inner && !(r & inner) != !(r & outer) ? inner | outer : 0;
    }
    uint32_t word = r >> plan->word_bits, sender = lane;
    for (int i = 0; i < plan->swaps_after.count; i++)
        word ^= lane & plan->swaps_after.columns[i] ? 1u << i : 0;
    if (plan->crosses_lanes)
        sender =
            (lane & WARP_THREADS) ^ linear_apply(&plan->lanes, lane) ^ linear_apply(&plan->word_lanes, word);
    word %= 1u << plan->common_bits;
    for (int i = 0; i < plan->swaps_before.count; i++)
        word ^= sender & plan->swaps_before.columns[i] ? 1u << i : 0;
    return linear_apply(&plan->sent, word << plan->word_bits | r % (1u << plan->word_bits)) ^
           linear_apply(&from->threads, sender);
}

static void shuffles_convert_between_any_layouts_of_a_warp(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        int count = (int)random_below(&seed, MAX_BITS), bytes = 1 << random_below(&seed, 4);
        // Sometimes two warps that hold copies share them out.
        int thread_bits = LANE_BITS + trial % 2;
        Layout from = random_layout(&seed, count, LANE_BITS, true),
               to = random_layout(&seed, count, thread_bits, true);
        Shuffle plan;
        if (!plan_shuffle(&from, &to, bytes, &plan)) {
            assert_true(linear_column(&to.threads, LANE_BITS) & linear_reach(from.threads));
            continue;
        }
        assert_int_equal(linear_reach(plan.received), linear_reach(to.registers));
        for (uint32_t lane = 0; lane < 1u << thread_bits; lane++)
            for (uint32_t r = 0; r < (uint32_t)register_count(&to); r++)
                assert_int_equal(trace_back(&plan, &from, bytes, lane, r),
                                 linear_apply(&plan.received, r) ^ linear_apply(&to.threads, lane));
    }
}

static void an_accumulator_becomes_an_operand_of_bytes_within_four_lanes(void **state) {
    (void)state;
    // 16 rows of 32 columns.
    Layout accumulator = {{4, {1, 256, 8, 16}}, {5, {2, 4, 32, 64, 128}}};
    Layout operand = {{4, {1, 2, 256, 16}}, {5, {4, 8, 32, 64, 128}}};
    Shuffle plan;
    assert_true(plan_shuffle(&accumulator, &operand, 1, &plan) && is_cheap_shuffle(&plan, 1));
    assert_int_equal(plan.word_bits, 2);
    assert_true(linear_equal(plan.received, operand.registers));
    assert_true(linear_equal(linear_range(plan.lanes, 2, LANE_BITS), linear_run(4, 3)));
}

static void a_warp_cannot_shuffle_in_what_another_holds(void **state) {
    (void)state;
    Layout from = {{1, {1}}, {6, {2, 4, 8, 16, 32, 64}}}, to = {{1, {64}}, {6, {2, 4, 8, 16, 32, 1}}};
    assert_false(plan_shuffle(&from, &to, 4, &(Shuffle){0}));
}

static void columns_of_a_plain_matrix_collide(void **state) {
    (void)state;
    Layout across = {linear_run(32, 5), linear_run(1, 5)}, down = {linear_run(1, 5), linear_run(32, 5)};
    assert_int_equal(layout_cycles(&across, linear_run(4, 10), 4), 32);
    assert_int_equal(layout_cycles(&down, linear_run(4, 10), 4),
                     32 * 8); // eight lanes ask for the same four banks
}

static void exchanges_of_words_have_no_bank_conflicts(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int trial = 0; trial < TRIALS; trial++) {
        int count = LANE_BITS + (int)random_below(&seed, MAX_BITS - 2), bytes = 4 << random_below(&seed, 2);
        Layout from = random_layout(&seed, count, LANE_BITS, false),
               to = random_layout(&seed, count, LANE_BITS, false);
        LinearMap offsets = conflict_free_offsets(&from, &to, linear_run(1, count), bytes);
        assert_int_equal(linear_rank(offsets), count);
        assert_int_equal(layout_cycles(&from, offsets, bytes), register_count(&from) * bytes / 4);
        assert_int_equal(layout_cycles(&to, offsets, bytes), register_count(&to) * bytes / 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layout_names_each_element),
        cmocka_unit_test(rank_counts_independent_columns),
        cmocka_unit_test(registers_take_the_bits_that_are_wanted_first),
        cmocka_unit_test(shuffles_convert_between_any_layouts_of_a_warp),
        cmocka_unit_test(an_accumulator_becomes_an_operand_of_bytes_within_four_lanes),
        cmocka_unit_test(a_warp_cannot_shuffle_in_what_another_holds),
        cmocka_unit_test(columns_of_a_plain_matrix_collide),
        cmocka_unit_test(exchanges_of_words_have_no_bank_conflicts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
