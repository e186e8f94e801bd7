// The built-ins that accumulate: reductions and scans.
#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/walk/call.h"

DType accumulator_dtype(DType dtype) {
    if (dtype == DTYPE_UNKNOWN || (dtype_bytes(dtype) >= 4 && dtype != DTYPE_TF32))
        return dtype;
    return dtype_is(dtype, KIND_FLOAT | KIND_STORAGE) ? DTYPE_F32 : DTYPE_I32;
}

// A reduction or a scan being built.
typedef struct Fold {
    Op *op;
    Type shape; // of the tiles that the user gave
    bool all_axes, keepdims;
    Term *earlier, *later; // the arguments of its region
    Cursor outside;
} Fold;

static const char *advice_on_pair(const Call *call) {
    return call->builtin.variant == OP_MAXIMUM   ? "maximum"
           : call->builtin.variant == OP_MINIMUM ? "minimum"
                                                 : NULL;
}

static Fold plan_fold(Builder *builder, const Call *call, Opcode code, Type shape) {
    const Argument *axis = call->options[OPTION_AXIS];
    if (axis && advice_on_pair(call) &&
        (!shape.rank || axis->term.kind == TERM_VALUE || axis->term.dtype == DTYPE_F32))
        reject(builder, "'%s' reduces one tile along an axis; to compare two values, write '%s(a, b)'",
               call->builtin.name, advice_on_pair(call));
    if (code == OP_SCAN && !shape.rank)
        reject(builder, "'%s' needs a tile with an axis, not a scalar", call->builtin.name);
    Fold fold = {.op = new_op(builder->cursor.kernel, code, builder->cursor.pos), .shape = shape};
    fold.all_axes = !axis && code == OP_REDUCE;
    fold.keepdims = flag_option(builder, call, OPTION_KEEPDIMS);
    fold.op->fold.axis = axis            ? axis_argument(builder, *axis, shape.rank)
                         : fold.all_axes ? 0
                                         : shape.rank - 1;
    fold.op->fold.reverse = flag_option(builder, call, OPTION_REVERSE);
    return fold;
}

static Type operand_shape(const Fold *fold) {
    return fold->all_axes ? (Type){.rank = 1, .shape = {type_size(fold->shape)}} : fold->shape;
}

static void add_tile(Builder *builder, const Fold *fold, Term tile) {
    add_operand(builder->cursor.kernel, fold->op,
                reshape_value(builder, materialize(builder, tile), operand_shape(fold)));
}

// Moves the cursor into the region that combines two elements.
static void open_combiner(Builder *builder, Fold *fold) {
    Kernel *kernel = builder->cursor.kernel;
    int count = fold->op->operands.count;
    place_op(&builder->cursor, fold->op);
    fold->outside = builder->cursor;
    Region *region = builder->cursor.region = add_region(kernel, fold->op);
    fold->earlier = ARENA_ARRAY(builder->arena, Term, 2 * count);
    fold->later = fold->earlier + count;
    for (int i = 0; i < 2 * count; i++)
        fold->earlier[i] =
            value_term(add_argument(kernel, region, scalar_type(operand(fold->op, i % count)->type.dtype)));
}

static Type without_axis(Type type, int dropped) {
    type.rank--;
    for (int axis = dropped; axis < type.rank; axis++)
        type.shape[axis] = type.shape[axis + 1];
    type.shape[type.rank] = 0;
    return type;
}

static void close_combiner(Builder *builder, const Fold *fold, const Term *combined) {
    Kernel *kernel = builder->cursor.kernel;
    Op *op = fold->op, *yield = new_op(kernel, OP_YIELD, op->pos);
    for (int i = 0; i < op->operands.count; i++) {
        Type type = operand(op, i)->type;
        add_operand(kernel, yield, materialize(builder, combined[i]));
        add_result(kernel, op, op->code == OP_SCAN ? type : without_axis(type, op->fold.axis));
    }
    place_op(&builder->cursor, yield);
    builder->cursor = fold->outside;
}

static Term restore_axes(Builder *builder, const Fold *fold, Value *reduced) {
    Type shape = fold->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (fold->all_axes || axis == fold->op->fold.axis)
            shape.shape[axis] = 1;
    return value_term(fold->keepdims ? reshape_value(builder, reduced, shape) : reduced);
}

static Term fold_with(Builder *builder, Fold fold, Opcode combiner, Term tile) {
    if (!fold.shape.rank)
        return tile;
    fold.op->fold.commutes = true;
    add_tile(builder, &fold, tile);
    open_combiner(builder, &fold);
    Term combined = apply_binary(builder, combiner, fold.earlier[0], fold.later[0]);
    close_combiner(builder, &fold, &combined);
    return restore_axes(builder, &fold, result(fold.op, 0));
}

Term reduce_all(Builder *builder, Term bools) {
    Op *op = new_op(builder->cursor.kernel, OP_REDUCE, builder->cursor.pos);
    return fold_with(builder, (Fold){.op = op, .shape = term_type(bools), .all_axes = true}, OP_AND, bools);
}

static Term folded_argument(Builder *builder, const Call *call) {
    return argument_of_kind(builder, call->arguments[0], KIND_NUMBER | KIND_BOOL,
                            arena_printf(builder->arena, "the argument of '%s'", call->builtin.name));
}

// Joins the listed axes into one at the end, so that threads exchange their partial results only once.
static Term reduce_axes(Builder *builder, const Call *call, Term tile) {
    Argument list = *call->options[OPTION_AXIS];
    Type type = term_type(tile), shape = {0}, joined = {.rank = 2, .shape = {1, 1}};
    bool is_reduced[MAX_RANK] = {0}, keepdims = flag_option(builder, call, OPTION_KEEPDIMS);
    for (int i = 0; i < list.term.count; i++) {
        int axis = axis_argument(builder, list_item(list, i), type.rank);
        if (is_reduced[axis]) {
            point_at(builder, list_item(list, i).expr->whole);
            reject(builder, "axis %d is named twice", axis);
        }
        is_reduced[axis] = true;
    }
    int permutation[MAX_RANK], next[] = {0, type.rank - list.term.count};
    for (int axis = 0; axis < type.rank; axis++) {
        permutation[next[is_reduced[axis]]++] = axis;
        joined.shape[is_reduced[axis]] *= type.shape[axis];
        if (keepdims || !is_reduced[axis])
            shape.shape[shape.rank++] = is_reduced[axis] ? 1 : type.shape[axis];
    }
    Value *rows =
        reshape_value(builder, permute_value(builder, materialize(builder, tile), permutation).value, joined);
    Fold fold = {.op = new_op(builder->cursor.kernel, OP_REDUCE, builder->cursor.pos), .shape = joined};
    fold.op->fold.axis = 1;
    Term reduced = fold_with(builder, fold, (Opcode)call->builtin.variant, value_term(rows));
    return value_term(reshape_value(builder, reduced.value, shape));
}

// A built-in scan is the one that can run in reverse.
static Term build_plain_fold(Builder *builder, const Call *call) {
    Opcode combiner = (Opcode)call->builtin.variant;
    Term tile = folded_argument(builder, call);
    Opcode code = call->builtin.options & 1 << OPTION_REVERSE ? OP_SCAN : OP_REDUCE;
    DType dtype = combiner == OP_AND || combiner == OP_OR    ? DTYPE_BOOL
                  : combiner == OP_ADD || combiner == OP_MUL ? accumulator_dtype(tile.dtype)
                                                             : tile.dtype;
    const Argument *axes = call->options[OPTION_AXIS];
    if (code == OP_REDUCE && axes && axes->term.kind == TERM_LIST)
        return reduce_axes(builder, call, cast_term(builder, tile, dtype));
    Fold fold = plan_fold(builder, call, code, term_type(tile));
    return fold_with(builder, fold, combiner, cast_term(builder, tile, dtype));
}

// Whether `first`, which has the lower index, beats `second`.
static Term keeps_lead(Builder *builder, Opcode extreme, Term first, Term second) {
    Term holds = extreme == OP_MAXIMUM ? apply_binary(builder, OP_LE, second, first)
                                       : apply_binary(builder, OP_LE, first, second);
    return may_be(first.dtype, KIND_FLOAT)
               ? apply_binary(builder, OP_OR, holds, apply_unary(builder, OP_ISNAN, first))
               : holds;
}

static Value *indices_along_axis(Builder *builder, Type shape, int axis) {
    Type line = {DTYPE_I64, 1, {shape.shape[axis]}}, upright = {.rank = shape.rank - axis};
    for (int i = 0; i < upright.rank; i++)
        upright.shape[i] = i ? 1 : line.shape[0];
    Value *indices =
        insert_cast(&builder->cursor, insert_value(&builder->cursor, OP_ARANGE, line, 0, NULL), DTYPE_I32);
    return broadcast_term(builder, value_term(reshape_value(builder, indices, upright)), shape,
                          "the indices");
}

static Term build_arg_extreme(Builder *builder, const Call *call) {
    Opcode extreme = (Opcode)call->builtin.variant;
    Term tile = folded_argument(builder, call);
    Fold fold = plan_fold(builder, call, OP_REDUCE, term_type(tile));
    if (!fold.shape.rank)
        return value_term(insert_integer(&builder->cursor, DTYPE_I64, 0));
    fold.op->fold.commutes = true;
    fold.op->fold.extreme = extreme;
    add_tile(builder, &fold, tile);
    add_operand(builder->cursor.kernel, fold.op,
                indices_along_axis(builder, operand_shape(&fold), fold.op->fold.axis));
    open_combiner(builder, &fold);
    const Term *a = fold.earlier, *b = fold.later;
    Term a_is_first = apply_binary(builder, OP_LT, a[1], b[1]);
    Term a_keeps_lead = keeps_lead(builder, extreme, a[0], b[0]);
    Term a_overtakes = negate_condition(builder, keeps_lead(builder, extreme, b[0], a[0]));
    Term a_wins = apply_where(builder, a_is_first, a_keeps_lead, a_overtakes), combined[2];
    for (int i = 0; i < 2; i++)
        combined[i] = apply_where(builder, a_wins, a[i], b[i]);
    close_combiner(builder, &fold, combined);
    return restore_axes(builder, &fold, insert_cast(&builder->cursor, result(fold.op, 1), DTYPE_I64));
}

// ---- Custom reductions and scans

static const HelperSyntax *helper_argument(Builder *builder, const Call *call) {
    const Expr *name = call->arguments[0].expr;
    const NameTable *helpers = &builder->module->helpers_by_name;
    const HelperSyntax *helper = name->kind == EXPR_NAME ? find_helper(builder, name->text) : NULL;
    if (helper)
        return helper;
    point_at(builder, name->whole);
    Suggestion suggestion = {.wanted = name->kind == EXPR_NAME ? name->text : "", .only_slips = true};
    if (will_be_shown(builder))
        consider_table(&suggestion, helpers);
    reject(builder, "'%s' takes first the name of a 'fn' that combines two elements%s", call->builtin.name,
           suggestion_text(builder->arena, &suggestion));
}

static Term tuple_or_item(Term like, const Term *items) {
    return like.kind == TERM_TUPLE ? (Term){.kind = TERM_TUPLE, .count = like.count, .items = items}
                                   : items[0];
}

static const Term *combine_with_helper(Builder *builder, const Fold *fold, const HelperSyntax *helper,
                                       Term given) {
    int count = fold->op->operands.count;
    bool evaluating = builder->evaluating;
    builder->evaluating = false;
    Term arguments[] = {tuple_or_item(given, fold->earlier), tuple_or_item(given, fold->later)};
    Term returned = inline_helper(builder, helper, 2, arguments);
    builder->evaluating = evaluating;
    if (returned.kind == TERM_UNKNOWN)
        give_up(builder);
    if (given.kind == TERM_TUPLE && (returned.kind != TERM_TUPLE || returned.count != count))
        reject(builder, "'%s' must return a tuple of %d, not %s", helper->name, count,
               describe_term(builder->arena, returned));
    const char *what = arena_printf(builder->arena, "the result of '%s'", helper->name);
    Term *combined = ARENA_ARRAY(builder->arena, Term, count);
    for (int i = 0; i < count; i++) {
        Term item =
            expect_scalar(builder, given.kind == TERM_TUPLE ? returned.items[i] : returned, KIND_ANY, what);
        combined[i] = convert_term(builder, item, fold->earlier[i].dtype, what);
    }
    check_scalar_code(builder, builder->cursor.region, false, "the function of a reduction or a scan");
    return combined;
}

static Term build_custom_fold(Builder *builder, const Call *call) {
    const HelperSyntax *helper = helper_argument(builder, call);
    Term given = call->arguments[1].term;
    int count = given.kind == TERM_TUPLE ? given.count : 1;
    const Term *tiles = given.kind == TERM_TUPLE ? given.items : &given;
    for (int i = 0; i < count; i++) {
        argument_of_kind(builder, (Argument){tiles[i], call->arguments[1].expr}, KIND_ANY,
                         "what is combined");
        if (!shapes_may_match(term_type(tiles[0]), term_type(tiles[i])))
            reject(builder, "the tiles of the tuple must have one shape, but there are %s and %s",
                   describe_term(builder->arena, tiles[0]), describe_term(builder->arena, tiles[i]));
    }
    Fold fold = plan_fold(builder, call, (Opcode)call->builtin.variant, term_type(tiles[0]));
    if (!fold.shape.rank)
        return given;
    for (int i = 0; i < count; i++)
        add_tile(builder, &fold, tiles[i]);
    open_combiner(builder, &fold);
    close_combiner(builder, &fold, combine_with_helper(builder, &fold, helper, given));
    Term *results = ARENA_ARRAY(builder->arena, Term, count);
    for (int i = 0; i < count; i++)
        results[i] = value_term(result(fold.op, i));
    return tuple_or_item(given, results);
}

enum {
    REDUCE_OPTIONS = 1 << OPTION_AXIS | 1 << OPTION_KEEPDIMS,
    SCAN_OPTIONS = 1 << OPTION_AXIS | 1 << OPTION_REVERSE,
};

const Builtin FOLD_BUILTINS[] = {
    {"sum", 1, "t", build_plain_fold, REDUCE_OPTIONS, .variant = OP_ADD},
    {"prod", 1, "t", build_plain_fold, REDUCE_OPTIONS, .variant = OP_MUL},
    {"max", 1, "t", build_plain_fold, REDUCE_OPTIONS, .variant = OP_MAXIMUM},
    {"min", 1, "t", build_plain_fold, REDUCE_OPTIONS, .variant = OP_MINIMUM},
    {"any", 1, "t", build_plain_fold, REDUCE_OPTIONS, .variant = OP_OR},
    {"all", 1, "t", build_plain_fold, REDUCE_OPTIONS, .variant = OP_AND},
    {"argmax", 1, "t", build_arg_extreme, REDUCE_OPTIONS, .variant = OP_MAXIMUM},
    {"argmin", 1, "t", build_arg_extreme, REDUCE_OPTIONS, .variant = OP_MINIMUM},
    {"cumsum", 1, "t", build_plain_fold, SCAN_OPTIONS, .variant = OP_ADD},
    {"cumprod", 1, "t", build_plain_fold, SCAN_OPTIONS, .variant = OP_MUL},
    {"reduce", 2, "f, t", build_custom_fold, 1 << OPTION_AXIS, OP_REDUCE, .quotes_first = true},
    {"scan", 2, "f, t", build_custom_fold, SCAN_OPTIONS, OP_SCAN, .quotes_first = true},
    {0},
};
