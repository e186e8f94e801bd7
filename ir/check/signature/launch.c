#include "ir/check/signature/launch.h"

#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/origins.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/names.h"

Value *add_parameter(Builder *builder, const char *name, bool is_extent, DType dtype) {
    Kernel *kernel = builder->cursor.kernel;
    Value *value = new_value(kernel, scalar_type(dtype));
    value->name = name;
    value->index = kernel->parameters.count;
    VEC_PUSH(builder->arena, &kernel->parameters, (Parameter){name, is_extent, value});
    return value;
}

static void assert_at_launch(Builder *builder, Term holds, const char *message) {
    if (!is_tile(holds) || is_true(holds))
        return;
    Value *value = materialize(builder, holds);
    insert_op(&builder->cursor, OP_ASSERT, 1, &value)->message = message;
}

static const char *built_for(Builder *builder, const Symbol *symbol) {
    return arena_printf(builder->arena, "the kernel was compiled for %s = %s", symbol->name,
                        bound_value_text(builder, symbol));
}

// Floats compare by their bits, since NaN and the sign of zero matter to a constant.
static Term equals_bound_value(Builder *builder, Term parameter, Term bound) {
    if (may_be(parameter.dtype, KIND_INTEGER | KIND_BOOL))
        return apply_binary(builder, OP_EQ, parameter, bound);
    DType word = word_dtype(dtype_bytes(parameter.dtype));
    return apply_binary(builder, OP_EQ, apply_typed(builder, OP_BITCAST, word, &parameter),
                        typed_constant(word, bound.bits));
}

// Asserts that the extents and scalars that a default read are as they were in the binding.
static void pin_inputs(Builder *builder, const Symbol *constant) {
    const Binding *binding = builder->binding;
    Reads reads = binding->symbols[constant->index].resolution->reads;
    for (int i = 0; i < binding->signature->symbols.count; i++) {
        const Symbol *input = binding->signature->symbols.items[i];
        if (reads & symbol_read(input) && builder->symbols[i].term.kind == TERM_VALUE &&
            binding->symbols[i].known)
            assert_at_launch(
                builder,
                equals_bound_value(builder, builder->symbols[i].term, binding->symbols[i].resolution->term),
                built_for(builder, input));
    }
    if (reads >> SM_COUNT_READ_BIT && binding->request.sm_count) {
        Term count = value_term(insert_value(&builder->cursor, OP_SM_COUNT, scalar_type(DTYPE_I64), 0, NULL));
        assert_at_launch(builder,
                         apply_binary(builder, OP_EQ, count, integer_term(binding->request.sm_count)),
                         built_for(builder, constant));
    }
}

static Term recompute_default(Builder *builder, const void *data) {
    const Symbol *constant = data;
    Term again = build_expression(builder, constant->syntax->value);
    return apply_binary(builder, OP_EQ, again, builder->symbols[constant->index].term);
}

// An integer is worked out again at launch, so that one variant serves all extents that give the same. That
// fails where a helper needs its argument to be a constant; then, as for floats and types, its inputs must
// not change.
static void guard_constant(Builder *builder, const Symbol *constant) {
    Term bound = builder->symbols[constant->index].term;
    int failures = builder->failures;
    Region *launch = builder->cursor.region,
           *trial = builder->cursor.region = add_region(builder->cursor.kernel, NULL);
    builder->quiet = builder->in_const = true;
    bool is_exact = bound.kind == TERM_LITERAL && bound.dtype != DTYPE_F32;
    Term holds = is_exact ? attempt(builder, constant->pos, recompute_default, constant) : unknown_term();
    check_scalar_code(builder, trial, true, "a default");
    builder->quiet = builder->in_const = false;
    builder->cursor.region = launch;
    if (holds.kind == TERM_UNKNOWN || builder->failures > failures) {
        builder->failures = failures;
        pin_inputs(builder, constant);
        return;
    }
    while (trial->first)
        place_op(&builder->cursor, trial->first);
    assert_at_launch(builder, holds, built_for(builder, constant));
}

static void guard_constants(Builder *builder) {
    const Binding *binding = builder->binding;
    for (int i = 0; i < binding->signature->symbols.count; i++) {
        const Symbol *symbol = binding->signature->symbols.items[i];
        const BoundSymbol *bound = &binding->symbols[i];
        point_at(builder, symbol->pos);
        if ((symbol->kind == SYMBOL_CONSTANT || symbol->kind == SYMBOL_TYPE_VARIABLE) && bound->known &&
            !bound->set_by_caller && reads_launch_values(builder, bound->resolution->reads))
            guard_constant(builder, symbol);
    }
}

static void assert_requirements(Builder *builder, ExprList requirements) {
    for (int i = 0; i < requirements.count; i++) {
        const Expr *condition = requirements.items[i];
        point_at(builder, condition->whole);
        assert_at_launch(builder, build_in_signature(builder, condition, KIND_BOOL, "a requirement"),
                         arena_printf(builder->arena, "requires %s", expr_text(builder->arena, condition)));
    }
}

static Value *constant_extent(Builder *builder, Term extent) {
    Value *value = materialize(builder, extent);
    remove_op(value->op);
    return value;
}

// NULL, while checking, for a constant that lacks its value.
static Value *build_extent(Builder *builder, const Symbol *array, int axis, Op *yield) {
    if (array->extent_symbols[axis] && !builder->binding->symbols[array->index].absent)
        return builder->symbols[array->extent_symbols[axis]->index].term.value;
    point_at(builder, array->rank ? array->syntax->extents.items[axis]->whole : array->pos);
    Term extent = array_extent(builder, array, axis);
    if (is_constant(extent))
        return is_known(extent) ? constant_extent(builder, extent) : NULL;
    Term in_range = apply_binary(builder, OP_LT, cast_term(builder, extent, DTYPE_U64),
                                 integer_term((ExactInteger)1 << MAX_EXTENT_BITS));
    assert_at_launch(builder, in_range,
                     arena_printf(builder->arena, "%s: extent %s must be from 0 to 2^60 - 1", array->name,
                                  array->extent_texts[axis]));
    add_operand(builder->cursor.kernel, yield, materialize(builder, extent));
    return add_parameter(builder, NULL, true, DTYPE_I64);
}

static void add_yield(Builder *builder, Op *yield, Term term) {
    if (is_tile(term))
        add_operand(builder->cursor.kernel, yield, materialize(builder, term));
}

void build_launch(Builder *builder) {
    const Signature *signature = builder->binding->signature;
    const KernelSyntax *syntax = signature->syntax;
    Kernel *kernel = builder->cursor.kernel;
    kernel->launch = builder->cursor.region = add_region(kernel, NULL);
    if (builder->phase == PHASE_BUILDING)
        guard_constants(builder);
    FOR_EACH_OP (op, kernel->launch)
        kernel->guard_count += op->code == OP_ASSERT;
    assert_requirements(builder, syntax->requirements);
    point_at(builder, syntax->grid_pos);
    Op *yield = new_op(kernel, OP_YIELD, builder->cursor.pos);
    for (int axis = 0; axis < 3; axis++)
        add_yield(builder, yield, block_count(builder, axis));
    for (int i = 0; i < signature->arrays.count; i++)
        for (int axis = 0; axis < kernel->arrays.items[i]->rank; axis++)
            kernel->arrays.items[i]->extents[axis] =
                build_extent(builder, signature->arrays.items[i], axis, yield);
    for (int i = 0; i < signature->arrays.count; i++)
        if (signature->arrays.items[i]->has_default)
            add_yield(builder, yield,
                      build_default(builder, signature->arrays.items[i], kernel->arrays.items[i]->dtype));
    place_op(&builder->cursor, yield);
    builder->reads = 0;
    check_scalar_code(builder, kernel->launch, true, "what is worked out before the launch");
}
