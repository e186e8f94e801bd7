// The built-ins that make tiles and rearrange them.
#include <math.h>

#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/parts.h"

static Value *tile_argument(Builder *builder, const Call *call, int index) {
    return materialize(builder, argument_of_kind(builder, call->arguments[index], KIND_ANY, "this argument"));
}

static Term filled(Builder *builder, const Call *call, Term scalar) {
    Type shape = shape_argument(builder, call->arguments[0]);
    Term typed = adopt_type(builder, scalar, expect_type(builder, call->arguments[call->count - 1]));
    return value_term(broadcast_term(builder, typed, shape, "the value"));
}

static Term build_zeros_or_ones(Builder *builder, const Call *call) {
    return filled(builder, call, integer_term(call->builtin.variant));
}

// An infinite constant stays infinite where the type allows, although `as` would saturate it.
static Term build_full(Builder *builder, const Call *call) {
    if (call->arguments[1].term.kind == TERM_UNKNOWN)
        return filled(builder, call, integer_term(0));
    Term scalar = scalar_argument(builder, call->arguments[1], KIND_ANY, "the value of 'full'");
    DType dtype = expect_type(builder, call->arguments[2]);
    if (scalar.kind == TERM_LITERAL && scalar.dtype == DTYPE_F32 && dtype == DTYPE_F8E5M2 &&
        isinf(scalar.real))
        scalar = convert_exactly(builder, scalar, dtype, "'full'");
    return filled(builder, call, scalar);
}

static Term build_arange(Builder *builder, const Call *call) {
    Type type = {DTYPE_I64, 1, {extent_argument(builder, call->arguments[0])}};
    return value_term(insert_value(&builder->cursor, OP_ARANGE, type, 0, NULL));
}

// A shape in which one extent may be -1, which stands for what the others leave of `tile`.
static Type shape_to_fill(Builder *builder, Argument list, Type tile) {
    if (list.term.kind != TERM_LIST)
        return shape_argument(builder, list);
    Term *extents = ARENA_ARRAY(builder->arena, Term, list.term.count);
    int open = -1;
    for (int axis = 0; axis < list.term.count; axis++) {
        Term extent = extents[axis] = list.term.items[axis];
        if (!is_constant(extent) || !is_known(extent) || !may_be(extent.dtype, KIND_SIGNED) ||
            exact_value(extent) != -1)
            continue;
        if (open >= 0) {
            point_at(builder, list_item(list, axis).expr->whole);
            reject(builder, "only one extent of a shape may be -1");
        }
        extents[open = axis] = integer_term(1);
    }
    list.term.items = extents;
    Type shape = shape_argument(builder, list);
    int size = type_size(tile), others = type_size(shape);
    if (open >= 0 && size && others > size)
        reject(builder, "%s has %d elements, but the extents besides -1 already make %d",
               type_text(builder->arena, tile), size, others);
    if (open >= 0)
        shape.shape[open] = others ? size / others : UNKNOWN_EXTENT;
    return shape;
}

static Term build_reshape(Builder *builder, const Call *call) {
    Value *tile = tile_argument(builder, call, 0);
    Type shape = shape_to_fill(builder, call->arguments[1], tile->type);
    if (!extents_may_match(type_size(tile->type), type_size(shape)))
        reject(builder, "%s has %d elements, but the shape %s has %d", type_text(builder->arena, tile->type),
               type_size(tile->type), shape_text(builder->arena, shape), type_size(shape));
    return value_term(reshape_value(builder, tile, shape));
}

static Term build_broadcast(Builder *builder, const Call *call) {
    Term tile = value_term(tile_argument(builder, call, 0));
    return value_term(broadcast_term(builder, tile, shape_argument(builder, call->arguments[1]), "the tile"));
}

Term permute_value(Builder *builder, Value *tile, const int *permutation) {
    Type type = tile->type;
    bool moves = false;
    for (int axis = 0; axis < type.rank; axis++) {
        type.shape[axis] = tile->type.shape[permutation[axis]];
        moves |= permutation[axis] != axis;
    }
    if (!moves)
        return value_term(tile);
    Value *value = insert_unary(&builder->cursor, OP_PERMUTE, type, tile);
    for (int axis = 0; axis < type.rank; axis++)
        value->op->permutation[axis] = permutation[axis];
    return value_term(value);
}

static Term build_transpose(Builder *builder, const Call *call) {
    Value *tile = tile_argument(builder, call, 0);
    if (tile->type.rank != 2)
        reject(builder, "'transpose' takes a tile of rank 2, not %s; 'permute' takes any rank",
               type_text(builder->arena, tile->type));
    return permute_value(builder, tile, (int[MAX_RANK]){1, 0});
}

static Term build_permute(Builder *builder, const Call *call) {
    Value *tile = tile_argument(builder, call, 0);
    expect_list(builder, call->arguments[1], tile->type.rank, "the order of axes",
                type_text(builder->arena, tile->type));
    int permutation[MAX_RANK], seen = 0;
    for (int i = 0; i < tile->type.rank; i++) {
        permutation[i] = axis_argument(builder, list_item(call->arguments[1], i), tile->type.rank);
        if (seen & 1 << permutation[i])
            reject(builder, "axis %d is named twice", permutation[i]);
        seen |= 1 << permutation[i];
    }
    return permute_value(builder, tile, permutation);
}

static Term build_cat(Builder *builder, const Call *call) {
    Term parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = argument_of_kind(builder, call->arguments[i], KIND_ANY, "an argument of 'cat'");
    Type type = term_type(parts[0]);
    if (!shapes_may_match(type, term_type(parts[1])) || !type.rank)
        reject(builder, "'cat' takes two tiles of one shape, with at least one axis, not %s and %s",
               describe_term(builder->arena, parts[0]), describe_term(builder->arena, parts[1]));
    int axis =
        call->options[OPTION_AXIS] ? axis_argument(builder, *call->options[OPTION_AXIS], type.rank) : 0;
    type.dtype = common_dtype(builder, 2, parts);
    type.shape[axis] *= 2;
    check_tile_size(builder, type);
    Value *operands[2];
    for (int i = 0; i < 2; i++)
        operands[i] = cast_term(builder, parts[i], type.dtype).value;
    Value *value = insert_value(&builder->cursor, OP_CAT, type, 2, operands);
    value->op->axis = axis;
    return value_term(value);
}

// The index of a part, as an i64.
static Term part_index(Builder *builder, const Call *call, Type whole, Type part, int axis) {
    if (whole.shape[axis] != UNKNOWN_EXTENT && part.shape[axis] > whole.shape[axis])
        reject(builder, "a part of shape %s is larger than %s", shape_text(builder->arena, part),
               type_text(builder->arena, whole));
    Term index = scalar_argument(builder, list_item(call->arguments[1], axis), KIND_INTEGER, "an index");
    return cast_term(builder, index, DTYPE_I64);
}

static Term build_extract(Builder *builder, const Call *call) {
    Value *operands[1 + MAX_RANK] = {tile_argument(builder, call, 0)};
    Type whole = operands[0]->type;
    const char *owner = type_text(builder->arena, whole);
    expect_list(builder, call->arguments[1], whole.rank, "the index", owner);
    expect_list(builder, call->arguments[2], whole.rank, "the shape", owner);
    Type part = type_with_dtype(shape_argument(builder, call->arguments[2]), whole.dtype);
    for (int axis = 0; axis < whole.rank; axis++)
        operands[1 + axis] = materialize(builder, part_index(builder, call, whole, part, axis));
    return value_term(whole.rank ? insert_value(&builder->cursor, OP_EXTRACT, part, 1 + whole.rank, operands)
                                 : operands[0]);
}

// Points at the argument, which must have the rank of `tile`.
static Term argument_of_rank(Builder *builder, Argument argument, DTypeKind kinds, const char *what,
                             Type tile) {
    Term term = argument_of_kind(builder, argument, kinds, what);
    point_at(builder, argument.expr->whole);
    if (term_type(term).rank != tile.rank)
        reject(builder, "%s must have the rank of %s, but it is %s; 'none' adds an axis", what,
               type_text(builder->arena, tile), describe_term(builder->arena, term));
    return term;
}

static Term build_insert(Builder *builder, const Call *call) {
    Value *tile = tile_argument(builder, call, 0);
    Type whole = tile->type;
    SourcePos pos = builder->cursor.pos;
    expect_list(builder, call->arguments[1], whole.rank, "the index", type_text(builder->arena, whole));
    Term given = argument_of_rank(builder, call->arguments[2], KIND_ANY, "the part", whole);
    Value *part = materialize(builder, convert_term(builder, given, whole.dtype, "'insert'"));
    Span spans[MAX_RANK];
    for (int axis = 0; axis < whole.rank; axis++)
        spans[axis] =
            (Span){0, 1, part->type.shape[axis], part_index(builder, call, whole, part->type, axis)};
    builder->cursor.pos = pos;
    return value_term(replace_part(builder, tile, spans, part));
}

int last_axis_option(Builder *builder, const Call *call, Type tile) {
    if (!tile.rank)
        reject(builder, "'%s' needs a tile with an axis, not a scalar", call->builtin.name);
    const Argument *axis = call->options[OPTION_AXIS];
    return axis ? axis_argument(builder, *axis, tile.rank) : tile.rank - 1;
}

Term is_position(Builder *builder, Term index, int extent) {
    index = cast_term(builder, index, DTYPE_I64);
    return apply_binary(builder, OP_AND, apply_binary(builder, OP_LE, integer_term(0), index),
                        apply_binary(builder, OP_LT, index, integer_term(extent)));
}

static Term build_take(Builder *builder, const Call *call) {
    Value *tile = tile_argument(builder, call, 0);
    int axis = last_axis_option(builder, call, tile->type);
    SourcePos pos = builder->cursor.pos;
    Term index = argument_of_rank(builder, call->arguments[1], KIND_INTEGER, "the index", tile->type);
    for (int other = 0; other < tile->type.rank; other++) {
        int own = tile->type.shape[other], asked = term_type(index).shape[other];
        if (other != axis && own != 1 && asked != 1 && !extents_may_match(own, asked))
            reject(builder, "on axis %d, the index %s does not broadcast with %s", other,
                   describe_term(builder->arena, index), type_text(builder->arena, tile->type));
    }
    builder->cursor.pos = pos;
    Value *taken = take_modulo(builder, tile, axis, index);
    return apply_where(builder, is_position(builder, index, tile->type.shape[axis]), value_term(taken),
                       value_term(zero_value(builder, taken->type)));
}

// An extent divides 2^32, so a shift that wraps round in an i32 still gives the right position.
static Term build_roll_or_flip(Builder *builder, const Call *call) {
    Value *tile = tile_argument(builder, call, 0);
    int axis = last_axis_option(builder, call, tile->type), extent = tile->type.shape[axis];
    Term positions = positions_along(builder, tile->type.rank, axis, extent), index;
    if (call->count == 2) {
        Term shift = scalar_argument(builder, call->arguments[1], KIND_INTEGER, "the shift");
        index = apply_binary(builder, OP_SUB, positions, cast_term(builder, shift, DTYPE_I32));
    } else {
        index = apply_binary(builder, OP_SUB, integer_term(extent - 1), positions);
    }
    return value_term(take_modulo(builder, tile, axis, index));
}

const Builtin SHAPE_BUILTINS[] = {
    {"zeros", 2, "[shape], T", .build = build_zeros_or_ones, .variant = 0},
    {"ones", 2, "[shape], T", .build = build_zeros_or_ones, .variant = 1},
    {"full", 3, "[shape], value, T", .build = build_full},
    {"arange", 1, "N", .build = build_arange},
    {"reshape", 2, "t, [shape]", .build = build_reshape},
    {"broadcast", 2, "t, [shape]", .build = build_broadcast},
    {"transpose", 1, "t", .build = build_transpose},
    {"permute", 2, "t, [axes]", .build = build_permute},
    {"cat", 2, "a, b", .build = build_cat, .options = 1 << OPTION_AXIS},
    {"extract", 3, "t, [index], [shape]", .build = build_extract},
    {"insert", 3, "t, [index], part", .build = build_insert},
    {"take", 2, "t, index", .build = build_take, .options = 1 << OPTION_AXIS},
    {"roll", 2, "t, shift", .build = build_roll_or_flip, .options = 1 << OPTION_AXIS},
    {"flip", 1, "t", .build = build_roll_or_flip, .options = 1 << OPTION_AXIS},
    {0},
};
