// The built-ins for number formats and rounding.
#include "ir/check/builtins/numbers.h"

#include "ir/arithmetic/arithmetic.h"
#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/typing.h"

// ---- Words and their fields

static Term same_width_bits(Builder *builder, Term tile, DType dtype) {
    return dtype == tile.dtype ? tile : apply_typed(builder, OP_BITCAST, dtype, &tile);
}

static Term as_words(Builder *builder, Term tile) {
    return same_width_bits(builder, tile, word_dtype(dtype_bytes(tile.dtype)));
}

static Term reshaped(Builder *builder, Term tile, Type shape) {
    return value_term(reshape_value(builder, tile.value, shape));
}

// Each word becomes `count` neighbours, which are the word shifted down by 0, `bits`, 2 * `bits` and so on.
// The work is done on a matrix, since the tile may have no axis to spare.
static Term split_words(Builder *builder, Term words, int count, int bits) {
    Type shape = term_type(words), column = {.rank = 2, .shape = {type_size(shape), 1}};
    shape.shape[shape.rank - 1] *= count;
    check_tile_size(builder, shape);
    Term places =
        value_term(insert_value(&builder->cursor, OP_ARANGE, (Type){DTYPE_I64, 1, {count}}, 0, NULL));
    Term shifts = apply_binary(builder, OP_MUL, places, integer_term(bits));
    return apply_binary(builder, OP_SHR, reshaped(builder, words, column), shifts);
}

static Term with_last_extent_scaled(Builder *builder, Term tile, Type shape, int times, int over) {
    shape.shape[shape.rank - 1] = shape.shape[shape.rank - 1] * times / over;
    return reshaped(builder, tile, shape);
}

// The reverse: each `count` neighbours become the fields of one word.
static Term join_fields(Builder *builder, Term fields, int count, int bits, DType word) {
    Type shape = term_type(fields), matrix = {fields.dtype, 2, {type_size(shape) / count, count}};
    Value *operands[] = {reshaped(builder, fields, matrix).value, materialize(builder, integer_term(0)),
                         NULL};
    Term joined = integer_term(0);
    for (int i = 0; i < count; i++) {
        operands[2] = materialize(builder, integer_term(i));
        Value *field =
            insert_value(&builder->cursor, OP_EXTRACT, (Type){fields.dtype, 2, {matrix.shape[0], 1}},
                         COUNT_OF(operands), operands);
        Term placed = apply_binary(builder, OP_SHL, cast_term(builder, value_term(field), word),
                                   integer_term((ExactInteger)i * bits));
        joined = i ? apply_binary(builder, OP_OR, joined, placed) : placed;
    }
    return with_last_extent_scaled(builder, joined, shape, 1, count);
}

static void require_last_extent(Builder *builder, const Call *call, Term tile, int least,
                                const char *reason) {
    Type type = term_type(tile);
    if (type.rank && (type.shape[type.rank - 1] == UNKNOWN_EXTENT || type.shape[type.rank - 1] >= least))
        return;
    point_at(builder, call->arguments[0].expr->whole);
    reject(builder, "%s along the last axis, so '%s' needs %s, not %s%s", reason, call->builtin.name,
           least > 1 ? arena_printf(builder->arena, "an extent of at least %d there", least)
                     : "a tile with an axis",
           describe_term(builder->arena, tile), type.rank || least > 1 ? "" : "; add one with '[none]'");
}

static Term build_bitcast(Builder *builder, const Call *call) {
    DTypeKind kinds = KIND_NUMBER | KIND_STORAGE;
    Term input =
        with_type(builder, argument_of_kind(builder, call->arguments[0], kinds, "what 'bitcast' converts"));
    DType dtype = expect_type(builder, call->arguments[1]);
    if (!may_be(dtype, kinds))
        reject(builder, "'bitcast' cannot give a bool; compare with 0");
    if (dtype == DTYPE_UNKNOWN || input.dtype == DTYPE_UNKNOWN) {
        Term cast = same_width_bits(builder, input, dtype);
        Type type = term_type(cast);
        return type.rank ? with_last_extent_scaled(builder, cast, type, UNKNOWN_EXTENT, 1) : cast;
    }
    int from = dtype_bytes(input.dtype), to = dtype_bytes(dtype);
    if (from == to)
        return same_width_bits(builder, input, dtype);
    require_last_extent(builder, call, input, to / from,
                        arena_printf(builder->arena, "%s has %d bits and %s has %d, which are taken",
                                     dtype_name(input.dtype), 8 * from, dtype_name(dtype), 8 * to));
    Term words = as_words(builder, input);
    if (from < to)
        return same_width_bits(builder, join_fields(builder, words, to / from, 8 * from, word_dtype(to)),
                               dtype);
    Term fields = cast_term(builder, split_words(builder, words, from / to, 8 * to), word_dtype(to));
    return with_last_extent_scaled(builder, same_width_bits(builder, fields, dtype), term_type(input),
                                   from / to, 1);
}

// Done on the bits, which keeps the signs of NaNs.
static Term build_copysign(Builder *builder, const Call *call) {
    Term given[2], words[2];
    for (int i = 0; i < 2; i++)
        given[i] = argument_of_kind(builder, call->arguments[i], KIND_NUMBER | KIND_BOOL,
                                    "an operand of 'copysign'");
    DType dtype = math_dtype(builder, 2, given);
    bool are_literals = given[0].kind == TERM_LITERAL && given[1].kind == TERM_LITERAL;
    if (dtype == DTYPE_UNKNOWN)
        return apply_binary(builder, OP_MUL, given[0], given[1]); // which has the same type and shape
    dtype = are_literals ? DTYPE_F64 : dtype;
    ExactInteger sign = (ExactInteger)1 << (8 * dtype_bytes(dtype) - 1);
    for (int i = 0; i < 2; i++)
        words[i] = apply_binary(builder, OP_AND, as_words(builder, adopt_type(builder, given[i], dtype)),
                                integer_term(i ? sign : sign - 1));
    Term joined = same_width_bits(builder, apply_binary(builder, OP_OR, words[0], words[1]), dtype);
    return are_literals ? without_type(joined) : inherit_typing(joined, 2, given);
}

// ---- Four-bit formats

typedef enum Format { FORMAT_I4, FORMAT_U4, FORMAT_E2M1 } Format;

const char *const FORMAT_NAMES[] = {"i4", "u4", "f4e2m1", NULL};

enum { NIBBLE_BITS = 4, NIBBLE_MASK = 15, I4_BIAS = 8 };

static Format format_option(Builder *builder, const Call *call) {
    if (!call->options[OPTION_FORMAT])
        reject(builder, "'%s' needs 'format = i4', 'format = u4' or 'format = f4e2m1'", call->builtin.name);
    return (Format)word_option(builder, call, OPTION_FORMAT, FORMAT_NAMES, 0);
}

// With their sign bits flipped, signed codes are unsigned ones with a bias. A float takes that off two at a
// time.
static Term build_unpack(Builder *builder, const Call *call) {
    Term bytes = argument_of_kind(builder, call->arguments[0], KIND_ANY, "what 'unpack' takes apart");
    DType dtype = expect_type(builder, call->arguments[1]);
    Format format = format_option(builder, call);
    if (!dtypes_may_match(bytes.dtype, DTYPE_U8)) {
        point_at(builder, call->arguments[0].expr->whole);
        reject(builder, "'unpack' takes a tile of u8, not %s%s", describe_term(builder->arena, bytes),
               bytes.kind == TERM_VALUE && bytes.dtype != DTYPE_BOOL ? "; 'bitcast(t, u8)' gives its bytes"
                                                                     : "");
    }
    require_last_extent(builder, call, bytes, 1, "each byte gives two elements");
    bytes = cast_term(builder, bytes, DTYPE_U8);
    if (format == FORMAT_I4)
        bytes = apply_binary(builder, OP_XOR, bytes, integer_term(I4_BIAS << NIBBLE_BITS | I4_BIAS));
    Term codes =
        apply_binary(builder, OP_AND, split_words(builder, bytes, 2, NIBBLE_BITS), integer_term(NIBBLE_MASK));
    bool is_float = dtype != DTYPE_UNKNOWN && dtype_is(dtype, KIND_FLOAT);
    if (format == FORMAT_E2M1)
        codes =
            apply_typed(builder, OP_FROM_E2M1, is_float && dtype != DTYPE_F64 ? dtype : DTYPE_F32, &codes);
    else if (format == FORMAT_I4)
        codes = apply_binary(builder, OP_SUB, cast_term(builder, codes, is_float ? dtype : DTYPE_I8),
                             integer_term(I4_BIAS));
    return with_last_extent_scaled(builder, cast_term(builder, codes, dtype), term_type(bytes), 2, 1);
}

static Term build_pack(Builder *builder, const Call *call) {
    Format format = format_option(builder, call);
    Term tile =
        format == FORMAT_E2M1
            ? argument_of_kind(builder, call->arguments[0], KIND_FLOAT | KIND_STORAGE,
                               "what is packed as f4e2m1")
            : argument_of_kind(builder, call->arguments[0], KIND_INTEGER, "what is packed as i4 or u4");
    require_last_extent(builder, call, tile, 2, "each byte takes two elements");
    if (format == FORMAT_E2M1 && !may_be(tile.dtype, KIND_FLOAT))
        tile = cast_term(builder, tile, DTYPE_F32);
    Term codes = format == FORMAT_E2M1 ? apply_typed(builder, OP_TO_E2M1, DTYPE_U8, &tile)
                                       : apply_binary(builder, OP_AND, cast_term(builder, tile, DTYPE_U8),
                                                      integer_term(NIBBLE_MASK));
    return join_fields(builder, codes, 2, NIBBLE_BITS, DTYPE_U8);
}

// ---- Rounding

static Term build_rounded_cast(Builder *builder, const Call *call) {
    Term input = argument_of_kind(builder, call->arguments[0], KIND_ANY, "what 'cast' converts");
    DType dtype = expect_type(builder, call->arguments[1]);
    Rounding usual = dtype == DTYPE_F8E8M0 ? ROUND_ZERO : ROUND_NEAREST;
    Rounding rounding = (Rounding)word_option(builder, call, OPTION_ROUNDING, ROUNDING_NAMES, (int)usual);
    if (dtype != DTYPE_F8E8M0 && !may_be(dtype, KIND_FLOAT)) {
        point_at(builder, call->arguments[1].expr->whole);
        reject(builder, "'cast' rounds to f16, bf16, f32, f64 or f8e8m0; convert to %s with 'as'%s",
               dtype_name(dtype),
               dtype_is(dtype, KIND_INTEGER) ? ", after 'floor', 'ceil' or 'round' if need be" : "");
    }
    if (dtype == DTYPE_F8E8M0 && rounding != ROUND_ZERO && rounding != ROUND_UP) {
        point_at(builder, call->options[OPTION_ROUNDING]->expr->whole);
        reject(builder, "the rounding to f8e8m0 must be zero or up");
    }
    if (input.kind == TERM_LITERAL && rounding != usual)
        input = cast_term(builder, input,
                          input.dtype == DTYPE_F32 ? DTYPE_F64
                          : input.integer < 0      ? DTYPE_I64
                                                   : DTYPE_U64);
    if (dtype == DTYPE_F64)
        warn_if_rounded(builder, input);
    Term cast = rounding == usual || input.dtype == dtype
                    ? cast_term(builder, input, dtype)
                    : apply_typed(builder, with_rounding(OP_CAST, rounding), dtype, &input);
    cast.typing = TYPED_BY_CHOICE;
    return cast;
}

// Without a rounding, `fma` and `sqrt` are the plain operations.
static Term build_rounded_arithmetic(Builder *builder, const Call *call) {
    Opcode plain = (Opcode)call->builtin.variant;
    Term operands[MAX_ARITY];
    for (int i = 0; i < call->count; i++)
        operands[i] = call->arguments[i].term;
    if (!call->options[OPTION_ROUNDING] && plain != OP_DIV)
        return apply_elementwise(builder, plain, call->builtin.name, operands);
    Rounding rounding = (Rounding)word_option(builder, call, OPTION_ROUNDING, ROUNDING_NAMES, ROUND_NEAREST);
    bool has_float = plain == OP_SQRT;
    for (int i = 0; i < call->count; i++) {
        argument_of_kind(builder, call->arguments[i], KIND_NUMBER | KIND_BOOL,
                         arena_printf(builder->arena, "an operand of '%s'", call->builtin.name));
        has_float |= may_be(operands[i].dtype, KIND_FLOAT);
    }
    DType dtype =
        has_float ? math_dtype(builder, call->count, operands) : common_dtype(builder, call->count, operands);
    if (!dtypes_may_match(dtype, DTYPE_F32) && dtype != DTYPE_F64)
        reject(builder, "'%s' rounds f32 and f64, not %s; convert an operand with 'as f32'",
               call->builtin.name, dtype_name(dtype));
    bool are_literals = true;
    for (int i = 0; i < call->count; i++)
        are_literals &= operands[i].kind == TERM_LITERAL;
    // Like the other functions, it folds in 64 bits for a `const`. A directed result stays an f32, which
    // bounds both types.
    if (are_literals && builder->in_const && rounding == ROUND_NEAREST)
        return apply_elementwise(builder, plain, call->builtin.name, operands);
    Term converted[MAX_ARITY];
    for (int i = 0; i < call->count; i++)
        converted[i] = adopt_type(builder, operands[i], dtype);
    return apply_typed(builder, with_rounding(plain, rounding), dtype, converted);
}

enum { FORMAT_OPTIONS = 1 << OPTION_FORMAT, ROUNDING_OPTIONS = 1 << OPTION_ROUNDING };

const Builtin NUMBER_BUILTINS[] = {
    {"bitcast", 2, "t, T", .build = build_bitcast},
    {"copysign", 2, "x, y", .build = build_copysign},
    {"unpack", 2, "t, T", build_unpack, .options = FORMAT_OPTIONS},
    {"pack", 1, "t", build_pack, .options = FORMAT_OPTIONS},
    {"cast", 2, "t, T", build_rounded_cast, .options = ROUNDING_OPTIONS},
    {"divide", 2, "a, b", build_rounded_arithmetic, ROUNDING_OPTIONS, .variant = OP_DIV},
    {"fma", 3, "x, y, z", build_rounded_arithmetic, ROUNDING_OPTIONS, .variant = OP_FMA},
    {"sqrt", 1, "x", build_rounded_arithmetic, ROUNDING_OPTIONS, .variant = OP_SQRT},
    {0},
};
