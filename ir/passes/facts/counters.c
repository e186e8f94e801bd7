// How far the variable of a loop, and the counters that it carries, can go.
#include "ir/passes/facts/counters.h"

#include "support/bits.h"

enum { MAX_STEP_DEPTH = 6 }; // of the searches for a counter's step and limit

static Range loop_variable_range(const Op *loop) {
    Range lo = range_of(operand(loop, 0)), hi = range_of(operand(loop, 1)), step = range_of(operand(loop, 2));
    Range range = lo;
    if (step.highest > 0)
        range.highest = step.lowest >= 0 ? hi.highest - 1 : max_wide(lo.highest, hi.highest - 1);
    if (step.lowest < 0)
        range.lowest = step.highest <= 0 ? hi.lowest + 1 : min_wide(lo.lowest, hi.lowest + 1);
    return range.lowest <= range.highest ? range : lo;
}

static Wide longest_span(const Op *loop) {
    Range span = range_sum(range_of(operand(loop, 1)), range_negation(range_of(operand(loop, 0))));
    return max_wide(span.highest, -span.lowest);
}

bool loop_counts_within(const Op *loop, DType dtype) {
    return range_fits(range_sum(loop_variable_range(loop), range_of(operand(loop, 2))), dtype) &&
           longest_span(loop) <= range_of_dtype(dtype).highest;
}

IntegerFacts facts_of_loop_variable(const Op *loop) {
    const Value *lo = operand(loop, 0), *step = operand(loop, 2);
    IntegerFacts facts = make_facts(lo->type, loop_variable_range(loop),
                                    min_int(lo->facts.log2_divisor, step->facts.log2_divisor));
    facts.never_wraps = loop_counts_within(loop, lo->type.dtype);
    return facts;
}

static Wide most_trips(const Op *loop) {
    Range step = range_of(operand(loop, 2));
    Wide stride = max_wide(1, max_wide(step.lowest, -step.highest));
    return (longest_span(loop) + stride - 1) / stride;
}

// Finds the range of `value - counter`, if the one is the other plus a few terms.
static bool find_increment(const Value *value, const Value *counter, int depth, Range *increment) {
    const Op *op = value->op;
    *increment = (Range){0, 0};
    if (value == counter || !op || depth == MAX_STEP_DEPTH)
        return value == counter;
    if (op->code == OP_IF || op->code == OP_WHERE) {
        Range sides[2];
        for (int i = 0; i < 2; i++) {
            const Value *side =
                op->code == OP_IF ? operand(op->regions[i]->last, value->index) : operand(op, 1 + i);
            if (!find_increment(side, counter, depth + 1, &sides[i]))
                return false;
        }
        *increment = range_union(sides[0], sides[1]);
        return true;
    }
    for (int i = 0; i < (op->code == OP_ADD ? 2 : op->code == OP_SUB); i++) {
        Range term = range_of(operand(op, 1 - i));
        if (find_increment(operand(op, i), counter, depth + 1, increment)) {
            *increment = range_sum(*increment, op->code == OP_SUB ? range_negation(term) : term);
            return true;
        }
    }
    return false;
}

// Moves one end of `range` to the limit that a comparison sets for `counter`, even if that is further out, as
// the counter would get there only after many sweeps.
static bool take_limit(const Op *comparison, bool truth, const Value *counter, Range *range) {
    const Value *low = operand(comparison, !truth), *high = operand(comparison, truth);
    int gap = (comparison->code == OP_LT) == truth;
    if (low == counter)
        range->highest = range_of(high).highest - gap;
    else if (high == counter)
        range->lowest = range_of(low).lowest + gap;
    return low == counter || high == counter;
}

// Looks for a limit among what follows from `condition` being `truth`.
static bool find_limit(const Value *condition, bool truth, const Value *counter, int depth, Range *range) {
    const Op *op = condition->op;
    if (!op || depth == MAX_STEP_DEPTH)
        return false;
    if (op->code == OP_LT || op->code == OP_LE)
        return take_limit(op, truth, counter, range);
    if (op->code == OP_NOT)
        return find_limit(operand(op, 0), !truth, counter, depth + 1, range);
    if (op->code == (truth ? OP_AND : OP_OR))
        return find_limit(operand(op, 0), truth, counter, depth + 1, range) ||
               find_limit(operand(op, 1), truth, counter, depth + 1, range);
    for (int r = 0; op->code == OP_IF && r < 2; r++) {
        Range yielded = range_of(operand(op->regions[r]->last, condition->index));
        if (yielded.lowest == yielded.highest && yielded.lowest != truth) // so the other branch was taken
            return find_limit(operand(op, 0), r == 1, counter, depth + 1, range);
    }
    return false;
}

// A counter moves only so far in the trips that a `for` can make, and in any other loop at most one step past
// the condition for going on.
static Range counter_range(const Op *loop, Carried carried) {
    Range increment, range = range_of(carried.yielded), before = range_of(carried.argument);
    bool is_counter = find_increment(carried.yielded, carried.argument, 0, &increment);
    if (loop->code == OP_FOR) {
        Range earlier_trips = {0, max_wide(most_trips(loop) - 1, 0)};
        return is_counter ? range_sum(range_of(carried.initial), range_product(earlier_trips, increment))
                          : range;
    }
    const Value *again = operand(loop->regions[0]->last, 0);
    if (find_limit(again, true, carried.yielded, 0, &range))
        return range;
    return is_counter && find_limit(again, true, carried.argument, 0, &before) ? range_sum(before, increment)
                                                                               : range;
}

Range range_on_next_trip(const Op *loop, Carried carried) {
    Range range = counter_range(loop, carried);
    bool is_sound = range.lowest <= range.highest && range_fits(range, carried.argument->type.dtype);
    return is_sound ? range : range_of(carried.yielded);
}
