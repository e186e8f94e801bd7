// The built-ins for the grid, queries, choices, random numbers and debugging.
#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/view.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/names.h"
#include "ir/scalar.h"

enum { RANDOM_FRACTION_BITS = 24 };

static void require_body(Builder *builder, const Call *call) {
    if (!builder->in_body)
        reject(builder, "'%s' can be used only in a kernel's body", call->builtin.name);
}

static Term build_grid_query(Builder *builder, const Call *call) {
    require_body(builder, call);
    int axis = bounded_argument(builder, call->arguments[0], 0, 2, "the axis of the grid");
    Value *value =
        insert_value(&builder->cursor, (Opcode)call->builtin.variant, scalar_type(DTYPE_I64), 0, NULL);
    value->op->axis = axis;
    return value_term(value);
}

static Term build_sm_count(Builder *builder, const Call *call) {
    if (!builder->binding && builder->phase == PHASE_BINDING)
        reject(builder, "'%s' is known only at launch; use it in a kernel's clauses or body",
               call->builtin.name);
    builder->reads |= (Reads)1 << SM_COUNT_READ_BIT;
    if (builder->phase != PHASE_BINDING)
        return value_term(insert_value(&builder->cursor, OP_SM_COUNT, scalar_type(DTYPE_I64), 0, NULL));
    int count = builder->binding->request.sm_count;
    return count ? typed_constant(DTYPE_I64, (uint64_t)count) : valueless_term(TERM_CONSTANT, DTYPE_I64);
}

static Term build_shape(Builder *builder, const Call *call) {
    Term subject = call->arguments[0].term;
    if (subject.kind != TERM_VIEW) {
        Type type =
            term_type(argument_of_kind(builder, call->arguments[0], KIND_ANY, "what 'shape' measures"));
        int extent = type.shape[axis_argument(builder, call->arguments[1], type.rank)];
        return extent == UNKNOWN_EXTENT ? valueless_term(TERM_LITERAL, DTYPE_I64) : integer_term(extent);
    }
    const View *view = subject.view;
    int axis = array_axis(view, axis_argument(builder, call->arguments[1], view->rank));
    Term extents[MAX_RANK];
    for (int other = 0; other < view->symbol->rank; other++)
        if (other == axis || view->axes[other].fixed.kind != TERM_ABSENT)
            extents[other] = array_extent(builder, view->symbol, other);
    return view_extent(builder, view, axis, extents);
}

static Term build_present(Builder *builder, const Call *call) {
    Term array = call->arguments[0].term;
    if (array.kind == TERM_UNKNOWN)
        return valueless_term(TERM_LITERAL, DTYPE_BOOL);
    if (array.kind != TERM_VIEW) {
        point_at(builder, call->arguments[0].expr->whole);
        reject(builder, "'present' takes an array, not %s", describe_term(builder->arena, array));
    }
    return bool_term(!builder->binding->symbols[array.view->symbol->index].absent);
}

static Term build_typeof(Builder *builder, const Call *call) {
    Argument argument = call->arguments[0];
    bool evaluating = builder->evaluating;
    builder->evaluating = false;
    build_aside(builder, argument.expr, &argument.term);
    builder->evaluating = evaluating;
    if (argument.term.kind != TERM_VIEW)
        argument_of_kind(builder, argument, KIND_ANY, "the argument of 'typeof'");
    return type_term(argument.term.dtype);
}

static Term build_extreme(Builder *builder, const Call *call) {
    DType dtype = expect_type(builder, call->arguments[0]);
    if (dtype == DTYPE_UNKNOWN)
        return valueless_term(TERM_CONSTANT, dtype);
    return typed_constant(dtype,
                          call->builtin.variant == OP_MAXIMUM ? scalar_highest(dtype) : scalar_lowest(dtype));
}

static Term build_where(Builder *builder, const Call *call) {
    return apply_where(builder, call->arguments[0].term, call->arguments[1].term, call->arguments[2].term);
}

static Term build_clamp(Builder *builder, const Call *call) {
    return apply_clamp(builder, call->arguments[0].term, call->arguments[1].term, call->arguments[2].term);
}

static Term build_random_bits(Builder *builder, const Call *call) {
    Term seed = cast_term(builder, argument_of_kind(builder, call->arguments[0], KIND_INTEGER, "the seed"),
                          DTYPE_U64);
    Term counter = cast_term(
        builder, argument_of_kind(builder, call->arguments[1], KIND_INTEGER, "the counter"), DTYPE_U64);
    return apply_typed(builder, OP_RANDOM_BITS, DTYPE_U32, (Term[]){seed, counter});
}

static Term build_random(Builder *builder, const Call *call) {
    Term top = apply_binary(builder, OP_SHR, build_random_bits(builder, call),
                            integer_term(32 - RANDOM_FRACTION_BITS));
    return apply_binary(builder, OP_MUL, cast_term(builder, top, DTYPE_F32),
                        real_term(1.0 / (1 << RANDOM_FRACTION_BITS)));
}

// Strings, types and integer constants need no operand.
static const char *printed_text(Builder *builder, Term term) {
    if (term.kind == TERM_STRING)
        return term.text;
    if (term.kind == TERM_TYPE || (term.kind == TERM_LITERAL && term.dtype == DTYPE_I64))
        return term_text(builder->arena, term);
    return NULL;
}

static Term build_print(Builder *builder, const Call *call) {
    require_body(builder, call);
    Op *op = new_op(builder->cursor.kernel, OP_PRINT, builder->cursor.pos);
    op->print.texts = ARENA_ARRAY(builder->arena, const char *, call->count + 1);
    Text text = {.arena = builder->arena};
    for (int i = 0; i < call->count; i++) {
        text_append(&text, i ? " " : "");
        const char *fixed = printed_text(builder, call->arguments[i].term);
        if (fixed) {
            text_append(&text, fixed);
            continue;
        }
        Term term = argument_of_kind(builder, call->arguments[i], KIND_ANY, "what 'print' shows");
        op->print.texts[op->operands.count] = text_string(&text);
        add_operand(builder->cursor.kernel, op, materialize(builder, term));
        text = (Text){.arena = builder->arena};
    }
    op->print.texts[op->operands.count] = text_string(&text);
    place_op(&builder->cursor, op);
    return nothing_term();
}

static const char *message_argument(Builder *builder, Argument argument) {
    if (argument.term.kind != TERM_STRING) {
        point_at(builder, argument.expr->whole);
        reject(builder, "the message must be a string in double quotes");
    }
    return argument.term.text;
}

static Term build_assert(Builder *builder, const Call *call) {
    const char *message = message_argument(builder, call->arguments[1]);
    Term holds = reduce_all(
        builder, argument_of_kind(builder, call->arguments[0], KIND_BOOL, "the condition of 'assert'"));
    if (is_false(holds) && builder->evaluating)
        reject(builder, "assertion failed: %s", message);
    if (!is_true(holds) && !(is_constant(holds) && builder->evaluating)) {
        Value *value = materialize(builder, holds);
        insert_op(&builder->cursor, OP_ASSERT, 1, &value)->message = message;
    }
    return nothing_term();
}

// A helper that is checked on its own may be one that only a branch not taken calls.
static Term build_static_assert(Builder *builder, const Call *call) {
    const char *message = message_argument(builder, call->arguments[1]);
    Term holds =
        constant_argument(builder, call->arguments[0], KIND_BOOL, "the condition of 'static_assert'");
    if (is_false(holds) && (builder->binding || builder->phase != PHASE_CHECKING))
        reject(builder, "static assertion failed: %s", message);
    return nothing_term();
}

static Term build_mma(Builder *builder, const Call *call) {
    return multiply_matrices(builder, call->arguments[0].term, call->arguments[1].term,
                             call->arguments[2].term);
}

const Builtin GENERAL_BUILTINS[] = {
    {"bid", 1, "axis", .build = build_grid_query, .variant = OP_BID},
    {"num_blocks", 1, "axis", .build = build_grid_query, .variant = OP_NUM_BLOCKS},
    {"sm_count", 0, "", .build = build_sm_count},
    {"shape", 2, "x, axis", .build = build_shape},
    {"present", 1, "x", .build = build_present},
    {"typeof", 1, "x", .build = build_typeof, .quotes_first = true},
    {"lowest", 1, "T", .build = build_extreme, .variant = OP_MINIMUM},
    {"highest", 1, "T", .build = build_extreme, .variant = OP_MAXIMUM},
    {"where", 3, "condition, a, b", .build = build_where},
    {"clamp", 3, "x, lo, hi", .build = build_clamp},
    {"mma", 3, "a, b, acc", .build = build_mma},
    {"random_bits", 2, "seed, counter", .build = build_random_bits},
    {"random", 2, "seed, counter", .build = build_random},
    {"print", ANY_ARGUMENT_COUNT, "...", .build = build_print},
    {"assert", 2, "condition, \"message\"", .build = build_assert},
    {"static_assert", 2, "condition, \"message\"", .build = build_static_assert},
    {0},
};
