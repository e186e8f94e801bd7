#include "ir/check/terms/parts.h"

#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "support/bits.h"

// The axes of a tile that is seen as [before, RUNS, COUNT, STEP, after], so that a span is one run at one
// place in the step.
enum { RUNS = 1, COUNT, STEP, SPLIT_RANK = 5 };

Term positions_along(Builder *builder, int rank, int axis, int count) {
    Type upright = {.rank = rank};
    for (int i = 0; i < rank; i++)
        upright.shape[i] = i == axis ? count : 1;
    Value *line = insert_value(&builder->cursor, OP_ARANGE, (Type){DTYPE_I64, 1, {count}}, 0, NULL);
    return value_term(reshape_value(builder, insert_cast(&builder->cursor, line, DTYPE_I32), upright));
}

Value *take_modulo(Builder *builder, Value *tile, int axis, Term index) {
    Type others = tile->type;
    others.shape[axis] = 1;
    Type type = type_with_dtype(broadcast_shapes(builder, others, term_type(index)), tile->type.dtype);
    Value *operands[] = {tile,
                         broadcast_term(builder, cast_term(builder, index, DTYPE_I32), type, "the index")};
    Value *taken = insert_value(&builder->cursor, OP_TAKE, type, 2, operands);
    taken->op->axis = axis;
    return taken;
}

// Whether the span fixes some bits of the position and leaves the rest free.
static bool is_aligned(Span span) {
    return is_power_of_two((uint64_t)span.step) && span.start / span.step % span.count == 0;
}

static Type split_axis(Type type, int axis, Span span) {
    Type split = {
        type.dtype, SPLIT_RANK, {1, type.shape[axis] / span.count / span.step, span.count, span.step, 1}};
    for (int other = 0; other < type.rank; other++)
        if (other != axis)
            split.shape[other < axis ? 0 : SPLIT_RANK - 1] *= type.shape[other];
    return split;
}

static Type one_run(Type split) {
    split.shape[RUNS] = split.shape[STEP] = 1;
    return split;
}

// Without its extents, a tile is only being checked, and any value of the right type will do.
static bool is_known_part(Type type, const Span *spans) {
    for (int axis = 0; axis < type.rank; axis++)
        if (type.shape[axis] == UNKNOWN_EXTENT || spans[axis].count == UNKNOWN_EXTENT)
            return false;
    return true;
}

static Value *read_span(Builder *builder, Value *tile, int axis, Span span) {
    Type type = tile->type;
    if (span.block.kind == TERM_ABSENT && span.count == type.shape[axis])
        return tile;
    if (!is_aligned(span)) {
        Term steps = apply_binary(builder, OP_MUL, positions_along(builder, type.rank, axis, span.count),
                                  integer_term(span.step));
        return take_modulo(builder, tile, axis,
                           apply_binary(builder, OP_ADD, steps, integer_term(span.start)));
    }
    Type split = split_axis(type, axis, span);
    Value *operands[1 + SPLIT_RANK] = {reshape_value(builder, tile, split)};
    for (int i = 0; i < SPLIT_RANK; i++) {
        int index = i == RUNS ? span.start / span.step / span.count : i == STEP ? span.start % span.step : 0;
        bool is_block = i == RUNS && span.block.kind != TERM_ABSENT;
        operands[1 + i] = materialize(builder, is_block ? span.block : integer_term(index));
    }
    type.shape[axis] = span.count;
    return reshape_value(
        builder, insert_value(&builder->cursor, OP_EXTRACT, one_run(split), 1 + SPLIT_RANK, operands), type);
}

Value *read_part(Builder *builder, Value *tile, const Span *spans) {
    Type type = tile->type;
    bool is_known = is_known_part(type, spans);
    for (int axis = 0; axis < type.rank; axis++) {
        type.shape[axis] = spans[axis].count;
        tile = is_known ? read_span(builder, tile, axis, spans[axis]) : tile;
    }
    return is_known ? tile : zero_value(builder, type);
}

// Repeats `part` along `axis` so that each position of the span has its own element.
static Value *spread_span(Builder *builder, Value *part, int axis, Span span, int extent) {
    Type type = part->type;
    if (type.shape[axis] == 1)
        return part;
    if (!is_aligned(span)) {
        Term offsets = apply_binary(builder, OP_SUB, positions_along(builder, type.rank, axis, extent),
                                    integer_term(span.start));
        return take_modulo(builder, part, axis,
                           apply_binary(builder, OP_DIV, offsets, integer_term(span.step)));
    }
    type.shape[axis] = extent;
    Type split = split_axis(type, axis, span);
    Term run = value_term(reshape_value(builder, part, one_run(split)));
    return reshape_value(builder, broadcast_term(builder, run, split, "the part"), type);
}

static Term is_in_span(Builder *builder, Term positions, Span span) {
    if (span.block.kind != TERM_ABSENT)
        return apply_binary(builder, OP_EQ,
                            apply_binary(builder, OP_DIV, positions, integer_term(span.count)), span.block);
    Term first = integer_term(span.start), last = integer_term(span.start + (span.count - 1) * span.step);
    Term between = apply_binary(builder, OP_AND, apply_binary(builder, OP_LE, first, positions),
                                apply_binary(builder, OP_LE, positions, last));
    Term phase = apply_binary(builder, OP_MOD, positions, integer_term(span.step));
    return apply_binary(builder, OP_AND, between,
                        apply_binary(builder, OP_EQ, phase, integer_term(span.start % span.step)));
}

Value *replace_part(Builder *builder, Value *tile, const Span *spans, Value *part) {
    Type type = tile->type;
    if (!is_known_part(type, spans) || !type_size(part->type))
        return zero_value(builder, type);
    Term inside = bool_term(true);
    for (int axis = 0; axis < type.rank; axis++) {
        if (spans[axis].block.kind == TERM_ABSENT && spans[axis].count == type.shape[axis])
            continue;
        part = spread_span(builder, part, axis, spans[axis], type.shape[axis]);
        Term positions = positions_along(builder, type.rank, axis, type.shape[axis]);
        inside = apply_binary(builder, OP_AND, inside, is_in_span(builder, positions, spans[axis]));
    }
    return apply_where(builder, inside, value_term(part), value_term(tile)).value;
}
