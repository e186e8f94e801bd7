#include "ir/check/walk/names.h"

#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/origins.h"
#include "ir/check/terms/scope.h"
#include "ir/check/terms/suggest.h"
#include "ir/check/terms/view.h"
#include "ir/check/walk/call.h"
#include "ir/check/walk/expression.h"

typedef struct SignatureScalar {
    const Expr *expr;
    DTypeKind kinds;
    const char *what;
    DType dtype; // of a default
} SignatureScalar;

static Term build_signature_scalar(Builder *builder, const void *data) {
    const SignatureScalar *scalar = data;
    Term term = expect_scalar(builder, build_expression(builder, scalar->expr), scalar->kinds, scalar->what);
    if (builder->phase == PHASE_BINDING && !is_constant(term))
        reject(builder,
               "%s is worked out before the launch, so it can use only extents, scalars and constants",
               scalar->what);
    return term;
}

static Term build_converted_scalar(Builder *builder, const void *data) {
    const SignatureScalar *scalar = data;
    return convert_exactly(builder, build_signature_scalar(builder, scalar), scalar->dtype, scalar->what);
}

static Term attempt_in_signature(Builder *builder, Work *work, const SignatureScalar *scalar) {
    bool in_const = builder->in_const;
    builder->in_const = false;
    enter_frame(builder, true);
    Term term = attempt(builder, scalar->expr->whole, work, scalar);
    leave_frame(builder);
    builder->in_const = in_const;
    return term;
}

Term build_in_signature(Builder *builder, const Expr *expr, DTypeKind kinds, const char *what) {
    return attempt_in_signature(builder, build_signature_scalar,
                                &(SignatureScalar){expr, kinds, what, DTYPE_UNKNOWN});
}

Term build_default(Builder *builder, const Symbol *symbol, DType dtype) {
    const char *what = arena_printf(builder->arena, "the %s of '%s'",
                                    symbol->kind == SYMBOL_ARRAY ? "fill" : "default", symbol->name);
    return attempt_in_signature(builder, build_converted_scalar,
                                &(SignatureScalar){symbol->syntax->value, KIND_ANY, what, dtype});
}

static Term build_count(Builder *builder, const Expr *expr, const char *what) {
    Term count = build_in_signature(builder, expr, KIND_INTEGER, what);
    return count.kind == TERM_UNKNOWN ? valueless_term(TERM_CONSTANT, DTYPE_I64)
                                      : saturate_to_i64(builder, count);
}

Term array_extent(Builder *builder, const Symbol *array, int axis) {
    if (builder->in_body) {
        Value *extent = builder->cursor.kernel->arrays.items[array->array_index]->extents[axis];
        if (!extent)
            return valueless_term(TERM_CONSTANT, DTYPE_I64);
        return extent->op ? typed_constant(DTYPE_I64, extent->op->bits) : value_term(extent);
    }
    bool absent = builder->binding->symbols[array->index].absent;
    if (absent || !array->rank)
        return typed_constant(DTYPE_I64, !absent);
    return build_count(builder, array->syntax->extents.items[axis], "an extent");
}

Term block_count(Builder *builder, int axis) {
    ExprList grid = builder->binding->signature->syntax->grid;
    return axis < grid.count ? build_count(builder, grid.items[axis], "a block count")
                             : typed_constant(DTYPE_I64, 1);
}

static Term check_declared_type(Builder *builder, const void *data) {
    const Expr *type = data;
    return type_term(expect_type(builder, (Argument){build_expression(builder, type), type}));
}

static Term check_type_default(Builder *builder, const void *data) {
    const Expr *value = data;
    return type_term(expect_type(builder, (Argument){evaluate_constant(builder, value), value}));
}

static DType dtype_or_unknown(Term type) {
    return type.kind == TERM_TYPE ? type.dtype : DTYPE_UNKNOWN;
}

static Term work_out_parameter(Builder *builder, const Symbol *symbol) {
    const Declaration *syntax = symbol->syntax;
    DType dtype = dtype_or_unknown(attempt(builder, syntax->type->pos, check_declared_type, syntax->type));
    if (symbol->kind == SYMBOL_ARRAY)
        return view_of_array(builder, symbol, dtype);
    const BoundSymbol *bound = &builder->binding->symbols[symbol->index];
    Term value = bound->set_by_caller ? cast_term(builder, term_of_constant(bound->value), dtype)
                 : syntax->value      ? build_default(builder, symbol, dtype)
                                      : unknown_term();
    return value.kind == TERM_UNKNOWN ? valueless_term(TERM_CONSTANT, dtype) : value;
}

// What a symbol is when no setting and no array has settled it.
static Term work_out_symbol(Builder *builder, const Symbol *symbol) {
    const Expr *value = symbol->has_default ? symbol->syntax->value : NULL;
    switch (symbol->kind) {
    case SYMBOL_EXTENT: return valueless_term(TERM_CONSTANT, DTYPE_I64);
    case SYMBOL_CONSTANT:
        builder->frame->defining = symbol;
        return evaluate_constant(builder, symbol->syntax->value);
    case SYMBOL_TYPE_VARIABLE:
        return type_term(value ? dtype_or_unknown(attempt(builder, value->whole, check_type_default, value))
                               : DTYPE_UNKNOWN);
    default: return work_out_parameter(builder, symbol);
    }
}

// `symbol` is NULL for a constant of the file.
static Term resolve(Builder *builder, Resolution *resolution, const Symbol *symbol) {
    if (resolution->progress == RESOLVING)
        reject(builder, "the value of '%s' depends on itself", resolution->syntax->name);
    if (resolution->progress == PENDING) {
        Reads reads = builder->reads;
        builder->reads = 0;
        resolution->progress = RESOLVING;
        descend(builder);
        enter_frame(builder, symbol != NULL);
        resolution->term =
            symbol ? work_out_symbol(builder, symbol) : evaluate_constant(builder, resolution->syntax->value);
        leave_frame(builder);
        ascend(builder);
        resolution->progress = RESOLVED;
        if (symbol)
            resolution->reads = builder->reads;
        builder->reads = reads;
    }
    return resolution->term;
}

Term read_file_constant(Builder *builder, Resolution *constant) {
    return resolve(builder, constant, NULL);
}

static _Noreturn void reject_missing(Builder *builder, const Symbol *constant) {
    const Binding *binding = builder->binding;
    SymbolList symbols = binding->signature->symbols;
    Reads reads = indirect_reads(builder, symbol_read(constant));
    Text needs = {.arena = builder->arena};
    for (int i = 0; i < symbols.count; i++) {
        const Symbol *symbol = symbols.items[i];
        if (reads & symbol_read(symbol) && !binding->symbols[i].known && !symbol->has_default &&
            symbol->kind != SYMBOL_ARRAY)
            text_printf(&needs, "%s ", how_to_set(builder, symbol->name, "..."));
    }
    report_fatal(builder->compilation, constant->pos,
                 "'%s' is '%s', which is not known before a launch; give %s%s%s", constant->name,
                 expr_text(builder->arena, constant->syntax->value), text_string(&needs),
                 needs.length ? "or " : "", how_to_set(builder, constant->name, "..."));
}

Term read_symbol(Builder *builder, const Symbol *symbol) {
    const Symbol *defining = builder->frame->defining;
    if (defining && symbol->kind == SYMBOL_CONSTANT && symbol->index > defining->index)
        reject(builder, "'%s' is declared after '%s', whose default may use only earlier constants",
               symbol->name, defining->name);
    Term term = resolve(builder, &builder->symbols[symbol->index], symbol);
    builder->reads |= symbol_read(symbol);
    bool is_compile_time = symbol->kind == SYMBOL_CONSTANT || symbol->kind == SYMBOL_TYPE_VARIABLE;
    if (builder->phase == PHASE_BUILDING && is_compile_time && !is_known(term))
        reject_missing(builder, symbol);
    return term;
}

static const char *advice_on_name(Builder *builder, const char *name) {
    const Signature *signature = builder->binding ? builder->binding->signature : NULL;
    if (builder->frame->helper &&
        (name_table_get(&builder->variables, name) || (signature && find_symbol(signature, name))))
        return "; a helper sees only its parameters and the file's constants, so pass it as an argument";
    const char *habit = value_habit(builder->arena, name);
    if (habit)
        return habit;
    if (find_builtin(name).name)
        return "; the built-in of that name can only be called, so pass a 'fn' that calls it";
    const Resolution *constant = name_table_get(&builder->module->constants_by_name, name);
    const HelperSyntax *helper = name_table_get(&builder->module->helpers_by_name, name);
    if (constant || helper)
        return arena_printf(builder->arena, "; this file does not import %s, which has it",
                            (constant ? constant->syntax->pos : helper->pos).source->name);
    Suggestion suggestion = {.wanted = name};
    for (int i = builder->declared.count - 1; i >= 0 && builder->declared.items[i]->frame == builder->frame;
         i--)
        consider_name(&suggestion, builder->declared.items[i]->name);
    if (signature && builder->frame->sees_signature)
        consider_table(&suggestion, &signature->symbols_by_name);
    consider_table(&suggestion, &builder->module->constants_by_name);
    consider_dtypes(&suggestion);
    return suggestion_text(builder->arena, &suggestion);
}

Term read_name(Builder *builder, const char *name) {
    const Variable *variable = find_variable(builder, name);
    if (variable) {
        builder->reads |= variable->reads;
        return variable->term;
    }
    const Symbol *symbol =
        builder->frame->sees_signature ? find_symbol(builder->binding->signature, name) : NULL;
    if (symbol)
        return read_symbol(builder, symbol);
    Resolution *constant = name_table_get(&builder->module->constants_by_name, name);
    if (constant && is_visible(builder->module, builder->cursor.pos, constant->syntax->pos))
        return read_file_constant(builder, constant);
    DType dtype = find_dtype(name);
    const HelperSyntax *helper = dtype == DTYPE_UNKNOWN ? declared_helper(builder, name) : NULL;
    if (helper)
        return (Term){.kind = TERM_HELPER, .helper = helper};
    if (dtype == DTYPE_UNKNOWN)
        reject(builder, "'%s' is not defined%s", name,
               will_be_shown(builder) ? advice_on_name(builder, name) : "");
    return type_term(dtype);
}
