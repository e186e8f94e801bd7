// The built-ins that sort and count.
#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "support/bits.h"

enum { MAX_BINS = 16384 }; // of 8 bytes, they still fit the shared memory of an A100 or an H100

typedef enum SortVariant { SORT_VALUES, SORT_POSITIONS, SORT_TOP } SortVariant;

// A constant that becomes the extent of the result.
static int count_argument(Builder *builder, Argument argument, const char *what) {
    if (argument.term.kind == TERM_UNKNOWN ||
        !is_known(constant_argument(builder, argument, KIND_INTEGER, what)))
        return UNKNOWN_EXTENT;
    int count = bounded_argument(builder, argument, 1, 1 << MAX_TILE_BITS, what);
    if (!is_power_of_two((uint64_t)count)) {
        point_at(builder, argument.expr->whole);
        reject(builder, "%s must be a power of two, not %d; the next is %d", what, count,
               2 << log2_of((uint64_t)count));
    }
    return count;
}

static int kept_count(Builder *builder, Argument argument, int extent) {
    int count = count_argument(builder, argument, "K");
    if (extent != UNKNOWN_EXTENT && count > extent) {
        point_at(builder, argument.expr->whole);
        reject(builder, "'topk' cannot give %d elements of an axis that has %d", count, extent);
    }
    return count;
}

static Term build_sort(Builder *builder, const Call *call) {
    SortVariant variant = (SortVariant)call->builtin.variant;
    const char *what = arena_printf(builder->arena, "the argument of '%s'", call->builtin.name);
    Value *tile =
        materialize(builder, argument_of_kind(builder, call->arguments[0], KIND_NUMBER | KIND_BOOL, what));
    Type type = tile->type;
    int axis = last_axis_option(builder, call, type);
    if (variant == SORT_TOP)
        type.shape[axis] = kept_count(builder, call->arguments[1], type.shape[axis]);
    bool descends = variant == SORT_TOP || flag_option(builder, call, OPTION_DESCENDING);
    Value *values = insert_unary(&builder->cursor, OP_SORT, type, tile);
    values->op->fold.axis = axis;
    values->op->fold.reverse = descends;
    if (variant == SORT_VALUES)
        return value_term(values);
    Value *positions = add_result(builder->cursor.kernel, values->op, type_with_dtype(type, DTYPE_I32));
    Term *both = ARENA_ARRAY(builder->arena, Term, 2);
    both[0] = value_term(values);
    both[1] = cast_term(builder, value_term(positions), DTYPE_I64);
    return variant == SORT_TOP ? (Term){.kind = TERM_TUPLE, .count = 2, .items = both} : both[1];
}

// An option that broadcasts to `shape`, or else `otherwise`.
static Term tile_option(Builder *builder, const Call *call, Option option, DTypeKind kinds, Type shape,
                        Term otherwise) {
    const Argument *argument = call->options[option];
    const char *what = arena_printf(builder->arena, "'%s'", option_name(option));
    Term term = argument ? argument_of_kind(builder, *argument, kinds, what) : otherwise;
    SourcePos pos = builder->cursor.pos;
    if (argument)
        point_at(builder, argument->expr->whole);
    term = value_term(broadcast_term(builder, term, shape, what));
    builder->cursor.pos = pos;
    return term;
}

static Term build_histogram(Builder *builder, const Call *call) {
    Term tile = argument_of_kind(builder, call->arguments[0], KIND_INTEGER, "what 'histogram' counts");
    tile = value_term(materialize(builder, tile));
    int bins = count_argument(builder, call->arguments[1], "the number of bins");
    if (bins > MAX_BINS) {
        point_at(builder, call->arguments[1].expr->whole);
        reject(builder, "a histogram has at most %d bins, not %d", MAX_BINS, bins);
    }
    Type shape = term_type(tile);
    Term weights = tile_option(builder, call, OPTION_WEIGHTS, KIND_NUMBER | KIND_BOOL, shape,
                               typed_constant(DTYPE_I32, 1));
    Term mask = tile_option(builder, call, OPTION_MASK, KIND_BOOL, shape, bool_term(true));
    Value *operands[3];
    operands[0] = cast_term(builder, weights, accumulator_dtype(weights.dtype)).value;
    operands[1] = cast_term(builder, tile, DTYPE_I32).value;
    operands[2] = apply_binary(builder, OP_AND, mask, is_position(builder, tile, bins)).value;
    Type type = {operands[0]->type.dtype, 1, {bins}};
    return value_term(insert_value(&builder->cursor, OP_HISTOGRAM, type, COUNT_OF(operands), operands));
}

enum { SORT_OPTIONS = 1 << OPTION_AXIS | 1 << OPTION_DESCENDING };

const Builtin ORDER_BUILTINS[] = {
    {"sort", 1, "t", build_sort, SORT_OPTIONS, .variant = SORT_VALUES},
    {"argsort", 1, "t", build_sort, SORT_OPTIONS, .variant = SORT_POSITIONS},
    {"topk", 2, "t, K", build_sort, 1 << OPTION_AXIS, .variant = SORT_TOP},
    {"histogram", 2, "t, BINS", build_histogram, .options = 1 << OPTION_WEIGHTS | 1 << OPTION_MASK},
    {0},
};
