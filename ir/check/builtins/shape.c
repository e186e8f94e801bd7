// The built-ins that make tiles and rearrange them.
#include <math.h>

#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"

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

static Term build_reshape(Builder *builder, const Call *call) {
    Value *tile = tile_argument(builder, call, 0);
    Type shape = shape_argument(builder, call->arguments[1]);
    if (!extents_may_match(type_size(tile->type), type_size(shape)))
        reject(builder, "%s has %d elements, but the shape %s has %d", type_text(builder->arena, tile->type),
               type_size(tile->type), shape_text(builder->arena, shape), type_size(shape));
    return value_term(reshape_value(builder, tile, shape));
}

static Term build_broadcast(Builder *builder, const Call *call) {
    Term tile = value_term(tile_argument(builder, call, 0));
    return value_term(broadcast_term(builder, tile, shape_argument(builder, call->arguments[1]), "the tile"));
}

static Term permuted(Builder *builder, Value *tile, const int *permutation) {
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
    return permuted(builder, tile, (int[MAX_RANK]){1, 0});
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
    return permuted(builder, tile, permutation);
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

static Term build_extract(Builder *builder, const Call *call) {
    Value *operands[1 + MAX_RANK] = {tile_argument(builder, call, 0)};
    Type whole = operands[0]->type;
    const char *owner = type_text(builder->arena, whole);
    expect_list(builder, call->arguments[1], whole.rank, "the index", owner);
    expect_list(builder, call->arguments[2], whole.rank, "the shape", owner);
    Type part = type_with_dtype(shape_argument(builder, call->arguments[2]), whole.dtype);
    for (int axis = 0; axis < whole.rank; axis++) {
        if (whole.shape[axis] != UNKNOWN_EXTENT && part.shape[axis] > whole.shape[axis])
            reject(builder, "a part of shape %s is larger than %s", shape_text(builder->arena, part), owner);
        Term index = scalar_argument(builder, list_item(call->arguments[1], axis), KIND_INTEGER, "an index");
        operands[1 + axis] = materialize(builder, cast_term(builder, index, DTYPE_I64));
    }
    return value_term(whole.rank ? insert_value(&builder->cursor, OP_EXTRACT, part, 1 + whole.rank, operands)
                                 : operands[0]);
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
    {0},
};
