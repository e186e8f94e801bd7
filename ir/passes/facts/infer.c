// Works out the range, divisibility, constancy and contiguity of every integer and bool value.
// Needs: the arrays' facts. Leaves: `Value.facts` valid. They hold wherever a value is used, as they draw on
// no branch's condition. A loop variable `never_wraps` when neither hi - lo nor the step past its end
// overflows.
//
// A region's arguments depend on its own yields, so the body is swept until none of them changes. Each only
// ever loses precision, in growing steps, which bounds the number of sweeps whatever the nesting.
#include <string.h>

#include "ir/passes/facts/counters.h"
#include "ir/passes/facts/launch.h"
#include "ir/passes/passes.h"
#include "ir/passes/patterns.h"
#include "support/bits.h"

enum {
    EXACT_SWEEPS = 3,     // after these, a bound that moves jumps to the next of a few limits
    WIDENING_SWEEPS = 10, // after these, nothing is assumed about arguments
};

typedef struct Inference {
    const Kernel *kernel;
    int sweep;
    bool changed; // an argument lost precision after it had been used
} Inference;

static bool same_facts(const IntegerFacts *a, const IntegerFacts *b) {
    return a->bounded == b->bounded && a->lowest == b->lowest && a->highest == b->highest &&
           a->log2_divisor == b->log2_divisor && !memcmp(a->log2_constant, b->log2_constant, MAX_RANK) &&
           !memcmp(a->log2_contiguous, b->log2_contiguous, MAX_RANK);
}

static Wide next_limit(Wide bound, Wide last) {
    static const int64_t LIMITS[] = {-1, 0, (1 << SMALL_EXTENT_BITS) - 1, INT32_MAX - 1, INT32_MAX};
    for (int i = 0; i < COUNT_OF(LIMITS); i++)
        if (bound <= LIMITS[i])
            return min_wide(LIMITS[i], last);
    return last;
}

static void widen(IntegerFacts *facts, const Value *before) {
    Range all = range_of_dtype(before->type.dtype), range = {facts->lowest, facts->highest};
    if (range.highest > range_of(before).highest)
        range.highest = next_limit(range.highest, all.highest);
    if (range.lowest < range_of(before).lowest)
        range.lowest = -1 - next_limit(-1 - range.lowest, -1 - all.lowest);
    if (facts->bounded)
        set_range(facts, before->type.dtype, range);
}

// Returns whether the facts of `argument` had to give way to cover `incoming`.
static bool admit(const Inference *inference, Value *argument, const IntegerFacts *incoming) {
    IntegerFacts facts = merge_facts(argument->type, &argument->facts, incoming);
    if (inference->sweep >= EXACT_SWEEPS)
        widen(&facts, argument);
    bool changed = !same_facts(&facts, &argument->facts);
    argument->facts = facts;
    return changed;
}

static void enter_argument(const Inference *inference, Value *argument, IntegerFacts initial) {
    initial.never_wraps = false;
    if (inference->sweep >= WIDENING_SWEEPS)
        argument->facts = make_facts(argument->type, range_of_dtype(argument->type.dtype), 0);
    else if (inference->sweep == 0)
        argument->facts = initial;
    else
        admit(inference, argument, &initial);
}

static void infer_region(Inference *inference, const Region *region);

static void carry_round(Inference *inference, const Op *loop, Carried carried) {
    Type type = carried.argument->type;
    IntegerFacts next = carried.yielded->facts;
    next.log2_divisor = (uint8_t)min_int(next.log2_divisor, carried.argument->facts.log2_divisor);
    set_range(&next, type.dtype, range_on_next_trip(loop, carried));
    inference->changed |= admit(inference, carried.argument, &next);
    carried.result->facts = merge_facts(type, &carried.initial->facts, &carried.yielded->facts);
}

static void infer_loop(Inference *inference, const Op *loop) {
    if (loop->code == OP_FOR)
        loop->regions[0]->arguments.items[0]->facts = facts_of_loop_variable(loop);
    for (int i = 0; i < loop->results.count; i++)
        if (has_integer_facts(result(loop, i)))
            enter_argument(inference, carried_value(loop, i).argument, carried_value(loop, i).initial->facts);
    infer_region(inference, loop->regions[0]);
    for (int i = 0; i < loop->results.count; i++)
        if (has_integer_facts(result(loop, i)))
            carry_round(inference, loop, carried_value(loop, i));
}

// What a fold's region yields for operand `index` as a part of a sum, which has only so many terms.
static Range partial_fold_range(const Op *fold, int index) {
    const Region *region = fold->regions[0];
    const Value *input = operand(fold, index), *yielded = operand(region->last, index);
    if (is_defined_by(yielded, OP_ADD) && operand(yielded->op, 0) == region->arguments.items[index] &&
        operand(yielded->op, 1) == region->arguments.items[fold->operands.count + index]) {
        Range range = range_product(range_of(input), (Range){1, input->type.shape[fold->fold.axis]});
        if (range_fits(range, input->type.dtype))
            return range;
    }
    return range_of(yielded);
}

static void infer_fold(Inference *inference, const Op *fold) {
    const Region *region = fold->regions[0];
    int count = fold->operands.count;
    for (int i = 0; i < 2 * count; i++) {
        Value *argument = region->arguments.items[i];
        const Value *input = operand(fold, i % count);
        if (has_integer_facts(argument))
            enter_argument(inference, argument,
                           make_facts(argument->type, range_of(input), input->facts.log2_divisor));
    }
    infer_region(inference, region);
    for (int i = 0; i < 2 * count; i++) {
        Value *argument = region->arguments.items[i], *folded = result(fold, i % count);
        if (!has_integer_facts(argument))
            continue;
        IntegerFacts partial = make_facts(argument->type, partial_fold_range(fold, i % count),
                                          operand(region->last, i % count)->facts.log2_divisor);
        inference->changed |= admit(inference, argument, &partial);
        folded->facts = make_facts(folded->type, range_of(argument), argument->facts.log2_divisor);
    }
}

static void infer_if(Inference *inference, const Op *op) {
    infer_region(inference, op->regions[0]);
    infer_region(inference, op->regions[1]);
    for (int i = 0; i < op->results.count; i++)
        if (has_integer_facts(result(op, i)))
            result(op, i)->facts = merge_facts(result(op, i)->type, &operand(op->regions[0]->last, i)->facts,
                                               &operand(op->regions[1]->last, i)->facts);
}

static void infer_region(Inference *inference, const Region *region) {
    FOR_EACH_OP (op, region) {
        if (is_loop(op))
            infer_loop(inference, op);
        else if (op->code == OP_IF)
            infer_if(inference, op);
        else if (op->code == OP_REDUCE || op->code == OP_SCAN)
            infer_fold(inference, op);
        else if (op->code == OP_BID || op->code == OP_NUM_BLOCKS || op->code == OP_SM_COUNT)
            result(op, 0)->facts = facts_of_grid_query(inference->kernel, op);
        else if (op->results.count && has_integer_facts(result(op, 0)))
            result(op, 0)->facts = facts_of_result(op);
    }
}

static void infer_until_stable(const Kernel *kernel, const Region *region) {
    Inference inference = {kernel, 0, true};
    for (; inference.changed && inference.sweep <= WIDENING_SWEEPS; inference.sweep++) {
        inference.changed = false;
        infer_region(&inference, region);
    }
}

void infer_integer_facts(Kernel *kernel) {
    infer_parameter_facts(kernel);
    infer_until_stable(kernel, kernel->launch);
    assume_launch_succeeded(kernel);
    infer_until_stable(kernel, kernel->launch);
    infer_until_stable(kernel, kernel->body);
}
