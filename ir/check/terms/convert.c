#include "ir/check/terms/convert.h"

#include <math.h>

#include "ir/check/terms/typing.h"
#include "ir/scalar.h"
#include "support/bits.h"

Term expect_tile(Builder *builder, Term term, const char *what) {
    if (term.kind == TERM_UNKNOWN)
        give_up(builder);
    if (!is_tile(term))
        reject(builder, "%s must be a tile or a scalar, not %s%s", what, describe_term(builder->arena, term),
               term.kind == TERM_VIEW ? "; read it with 'load'" : "");
    return term;
}

const char *kinds_text(DTypeKind kinds) {
    if (kinds == KIND_BOOL)
        return "a bool";
    if (!(kinds & KIND_FLOAT))
        return kinds & KIND_BOOL ? "an integer or a bool" : "an integer";
    return kinds & KIND_BOOL ? "a number or a bool" : kinds & KIND_INTEGER ? "a number" : "a float";
}

Term expect_kind(Builder *builder, Term term, DTypeKind kinds, const char *what) {
    if (term.kind == TERM_UNKNOWN)
        give_up(builder);
    if (is_tile(term) && may_be(term.dtype, kinds))
        return term;
    const char *advice = term.kind == TERM_VIEW             ? "; read it with 'load'"
                         : !is_tile(term)                   ? ""
                         : may_be(term.dtype, KIND_STORAGE) ? "; convert it with 'as f32'"
                         : kinds == KIND_BOOL               ? "; compare it, as in 'x != 0'"
                                                            : "; convert it with 'as'";
    reject(builder, "%s must be %s, not %s%s", what, kinds_text(kinds), describe_term(builder->arena, term),
           advice);
}

Term expect_scalar(Builder *builder, Term term, DTypeKind kinds, const char *what) {
    if (term_type(expect_kind(builder, term, kinds, what)).rank)
        reject(builder, "%s must be a scalar, not %s%s", what, describe_term(builder->arena, term),
               kinds == KIND_BOOL ? "; reduce it with 'any' or 'all', or choose by element with 'where'"
                                  : "");
    return term;
}

Term expect_constant(Builder *builder, Term term, DTypeKind kinds, const char *what) {
    if (!is_constant(expect_kind(builder, term, kinds, what)))
        reject(builder, "%s must be a constant, but this %s is known only at run time", what,
               describe_term(builder->arena, term));
    return term;
}

bool integer_fits(ExactInteger integer, DType dtype) {
    if (dtype_is(dtype, KIND_FLOAT | KIND_STORAGE)) {
        double highest = dtype == DTYPE_F8E5M2 ? scalar_to_double(dtype, scalar_from_double(dtype, INFINITY))
                                               : scalar_to_double(dtype, scalar_highest(dtype));
        double magnitude = fabs((double)integer);
        return magnitude <= highest &&
               isfinite(scalar_to_double(dtype, scalar_from_double(dtype, magnitude)));
    }
    return integer >= exact_value(typed_constant(dtype, scalar_lowest(dtype))) &&
           integer <= exact_value(typed_constant(dtype, scalar_highest(dtype)));
}

static int promotion_rank(DType dtype) {
    return dtype == DTYPE_BOOL ? 0 : dtype_bytes(dtype) + (dtype_is(dtype, KIND_FLOAT) ? 16 : 0);
}

// Gives why two types do not promote, or NULL and their common type.
static const char *promote(DType a, DType b, DType *common) {
    *common = a == b ? a : DTYPE_UNKNOWN;
    if (a == b || a == DTYPE_UNKNOWN || b == DTYPE_UNKNOWN)
        return NULL;
    if (dtype_is(a, KIND_STORAGE) || dtype_is(b, KIND_STORAGE))
        return "tf32 and the 8-bit floats never promote";
    DType low = promotion_rank(a) < promotion_rank(b) ? a : b, high = low == a ? b : a;
    if (dtype_is(high, KIND_FLOAT) && dtype_bytes(high) == 2 && dtype_bytes(low) > 1)
        return dtype_is(low, KIND_FLOAT) ? "neither holds the other"
                                         : "a 16-bit float cannot hold such integers";
    if (dtype_is(high, KIND_INTEGER) && low != DTYPE_BOOL &&
        (dtype_bytes(low) == dtype_bytes(high) ||
         (dtype_is(low, KIND_SIGNED) && dtype_is(high, KIND_UNSIGNED))))
        return "signed and unsigned mix only where the signed type is wider";
    *common = high;
    return NULL;
}

static bool is_number_literal(Term term) {
    return term.kind == TERM_LITERAL && term.dtype != DTYPE_BOOL;
}

static bool literal_takes(Term literal, DType dtype) {
    return may_be(dtype, KIND_FLOAT | KIND_STORAGE | (literal.dtype == DTYPE_I64 ? KIND_INTEGER : 0));
}

DType common_dtype(Builder *builder, int count, const Term *tiles) {
    DType common = DTYPE_BOOL;
    for (int i = 0, typed = 0; i < count; i++) {
        if (is_number_literal(tiles[i]))
            continue;
        DType so_far = typed++ ? common : tiles[i].dtype;
        const char *obstacle = promote(so_far, tiles[i].dtype, &common);
        if (obstacle)
            reject(builder, "%s and %s have no common type: %s; convert one with 'as'", dtype_name(so_far),
                   dtype_name(tiles[i].dtype), obstacle);
    }
    for (int i = 0; i < count; i++)
        if (is_number_literal(tiles[i]) && !literal_takes(tiles[i], common))
            common = tiles[i].dtype;
    return common;
}

Term cast_term(Builder *builder, Term tile, DType dtype) {
    if (dtype == DTYPE_F64)
        warn_if_rounded(builder, tile);
    if (tile.kind != TERM_LITERAL && tile.dtype == dtype)
        return tile;
    if (tile.kind == TERM_VALUE)
        return value_term(insert_cast(&builder->cursor, tile.value, dtype));
    if (tile.lacks_value || dtype == DTYPE_UNKNOWN)
        return valueless_term(TERM_CONSTANT, dtype);
    if (tile.kind == TERM_CONSTANT)
        return typed_constant(dtype, scalar_cast(dtype, tile.dtype, tile.bits));
    if (tile.dtype == DTYPE_F32)
        return typed_constant(dtype, scalar_from_double(dtype, tile.real));
    return typed_constant(
        dtype, scalar_cast(dtype, tile.integer < 0 ? DTYPE_I64 : DTYPE_U64, (uint64_t)tile.integer));
}

Term adopt_type(Builder *builder, Term tile, DType dtype) {
    if (tile.kind == TERM_LITERAL && tile.dtype == DTYPE_I64 && !tile.lacks_value && dtype != DTYPE_UNKNOWN &&
        !integer_fits(tile.integer, dtype))
        reject(builder, "%s does not fit %s", term_text(builder->arena, tile), dtype_name(dtype));
    return cast_term(builder, tile, dtype);
}

Term with_type(Builder *builder, Term tile) {
    return inherit_typing(adopt_type(builder, tile, tile.dtype), 1, &tile);
}

static bool converts_to(Term tile, DType dtype) {
    if (is_number_literal(tile))
        return literal_takes(tile, dtype);
    DType common;
    return !promote(tile.dtype, dtype, &common) && dtypes_may_match(common, dtype);
}

Term convert_term(Builder *builder, Term tile, DType dtype, const char *target) {
    if (!is_tile(tile))
        expect_tile(builder, tile, arena_printf(builder->arena, "the value for %s", target));
    if (!converts_to(tile, dtype))
        reject(builder, "%s does not convert to %s for %s; write 'as %s'",
               describe_term(builder->arena, tile), dtype_name(dtype), target, dtype_name(dtype));
    return adopt_type(builder, tile, dtype);
}

static Term convert_real_exactly(Builder *builder, Term literal, DType dtype, const char *target) {
    double real = literal.real;
    uint64_t bits = !isinf(real) ? scalar_from_double(dtype, real)
                    : real < 0   ? scalar_lowest(dtype)
                                 : scalar_highest(dtype);
    double held = scalar_to_double(dtype, bits);
    bool saturates = dtype_bytes(dtype) == 1 && isfinite(real) &&
                     !integer_fits((ExactInteger)fmin(fabs(real), 1e9), dtype);
    if (isfinite(real) != isfinite(held) || saturates)
        reject(builder, "%s cannot hold %s for %s; 'lowest(%s)' and 'highest(%s)' are its extremes",
               dtype_name(dtype), term_text(builder->arena, literal), target, dtype_name(dtype),
               dtype_name(dtype));
    return typed_constant(dtype, bits);
}

Term convert_exactly(Builder *builder, Term scalar, DType dtype, const char *target) {
    expect_scalar(builder, scalar, KIND_ANY, target);
    if (is_number_literal(scalar) && dtype == DTYPE_BOOL && scalar.dtype == DTYPE_I64 &&
        (scalar.lacks_value || !scalar.integer))
        return cast_term(builder, scalar, dtype);
    if (is_number_literal(scalar) && scalar.dtype == DTYPE_F32 && !scalar.lacks_value &&
        dtype != DTYPE_UNKNOWN && (!isfinite(scalar.real) || literal_takes(scalar, dtype)))
        return convert_real_exactly(builder, scalar, dtype, target);
    return convert_term(builder, scalar, dtype, target);
}

void check_tile_size(Builder *builder, Type type) {
    int bits = 0;
    for (int axis = 0; axis < type.rank; axis++)
        bits += type.shape[axis] == UNKNOWN_EXTENT ? 0 : log2_of((uint64_t)type.shape[axis]);
    if (bits > MAX_TILE_BITS)
        reject(builder, "a tile of shape %s has 2^%d elements; the limit is 2^%d",
               shape_text(builder->arena, type), bits, MAX_TILE_BITS);
}

static int extent_from_end(Type type, int distance) {
    return distance <= type.rank ? type.shape[type.rank - distance] : 1;
}

Type broadcast_shapes(Builder *builder, Type a, Type b) {
    Type shape = {.rank = max_int(a.rank, b.rank)};
    for (int distance = 1; distance <= shape.rank; distance++) {
        int left = extent_from_end(a, distance), right = extent_from_end(b, distance);
        if (left != 1 && right != 1 && !extents_may_match(left, right))
            reject(builder, "shapes %s and %s do not broadcast: %d meets %d", shape_text(builder->arena, a),
                   shape_text(builder->arena, b), left, right);
        shape.shape[shape.rank - distance] = left == 1 ? right : right == 1 ? left : max_int(left, right);
    }
    check_tile_size(builder, shape);
    return shape;
}

bool broadcasts_to(Type from, Type to) {
    for (int distance = 1; distance <= from.rank; distance++) {
        int extent = extent_from_end(from, distance);
        if (extent != 1 && !extents_may_match(extent, extent_from_end(to, distance)))
            return false;
    }
    return from.rank <= to.rank;
}

Value *materialize(Builder *builder, Term tile) {
    if (tile.kind == TERM_VALUE)
        return tile.value;
    tile = with_type(builder, tile);
    return insert_constant(&builder->cursor, tile.dtype, tile.bits);
}

Term run_time_term(Builder *builder, Term tile) {
    return inherit_typing(value_term(materialize(builder, tile)), 1, &tile);
}

static Value *reform(Builder *builder, Opcode code, Value *value, Type shape) {
    if (same_shape(value->type, shape))
        return value;
    return insert_unary(&builder->cursor, code, type_with_dtype(shape, value->type.dtype), value);
}

Value *broadcast_term(Builder *builder, Term tile, Type shape, const char *what) {
    if (!broadcasts_to(term_type(tile), shape))
        reject(builder, "%s has shape %s, which does not broadcast to %s", what,
               shape_text(builder->arena, term_type(tile)), shape_text(builder->arena, shape));
    return reform(builder, OP_BROADCAST, materialize(builder, tile), shape);
}

Value *reshape_value(Builder *builder, Value *value, Type shape) {
    return reform(builder, value->type.rank ? OP_RESHAPE : OP_BROADCAST, value, shape);
}

Value *zero_value(Builder *builder, Type type) {
    return reform(builder, OP_BROADCAST, insert_constant(&builder->cursor, type.dtype, 0), type);
}
