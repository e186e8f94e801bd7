#include "ir/check/signature/symbols.h"

#include "ir/check/limits.h"
#include "ir/check/terms/scope.h"

void report_redeclaration(Compilation *compilation, const char *name, SourcePos pos, SourcePos earlier) {
    report_error(compilation, pos, "'%s' is declared twice", name);
    report_note(compilation, earlier, "it is also declared here");
}

static Symbol *add_symbol(Compilation *compilation, Signature *signature, SymbolKind kind, const char *name,
                          SourcePos pos) {
    if (signature->symbols.count == MAX_SYMBOLS)
        report_fatal(compilation, pos, "the signature passes the limit of %d names", MAX_SYMBOLS);
    Symbol *symbol = ARENA_NEW(&compilation->arena, Symbol);
    *symbol = (Symbol){.kind = kind, .name = name, .pos = pos, .index = signature->symbols.count};
    const Symbol *earlier = find_symbol(signature, name);
    if (earlier)
        report_redeclaration(compilation, name, pos, earlier->pos);
    name_table_set(&compilation->arena, &signature->symbols_by_name, name, symbol);
    VEC_PUSH(&compilation->arena, &signature->symbols, symbol);
    return symbol;
}

static bool defaults_to_none(const Declaration *syntax) {
    return syntax->value && syntax->value->kind == EXPR_NONE;
}

static Symbol *add_declared(Compilation *compilation, Signature *signature, SymbolKind kind,
                            const Declaration *syntax) {
    Symbol *symbol = add_symbol(compilation, signature, kind, syntax->name, syntax->pos);
    symbol->syntax = syntax;
    symbol->is_optional = kind == SYMBOL_ARRAY && defaults_to_none(syntax);
    symbol->has_default = syntax->value && !symbol->is_optional;
    return symbol;
}

static const char *fault_in_parameter(const Declaration *syntax, ArrayRole role) {
    if (!syntax->is_array && role != ARRAY_INPUT)
        return "must be an array; for one value, give it the extents []";
    if (!syntax->is_array && syntax->is_mutable)
        return "is a scalar, which cannot be 'mut'; for one value, pass an array with the extents []";
    if (defaults_to_none(syntax) && (!syntax->is_array || role != ARRAY_INPUT))
        return "cannot be 'none'; only an input or 'mut' array may be absent";
    if (!syntax->is_array)
        return NULL;
    if (syntax->extents.count > MAX_RANK)
        return "must have a rank from 0 to 8";
    if (syntax->is_mutable && role != ARRAY_INPUT)
        return "is always writable; leave out 'mut'";
    return syntax->value && role == ARRAY_INPUT && !defaults_to_none(syntax)
               ? "is an input; only outputs and scratch arrays have a fill, and '= none' makes it optional"
               : NULL;
}

static void add_parameters(Compilation *compilation, Signature *signature, DeclarationList list,
                           ArrayRole role) {
    for (int i = 0; i < list.count; i++) {
        const Declaration *syntax = list.items[i];
        const char *fault = fault_in_parameter(syntax, role);
        if (fault)
            report_error(compilation, syntax->pos, "'%s' %s", syntax->name, fault);
        Symbol *symbol =
            add_declared(compilation, signature, syntax->is_array ? SYMBOL_ARRAY : SYMBOL_SCALAR, syntax);
        symbol->type_text = syntax->type->text;
        if (role != ARRAY_SCRATCH)
            VEC_PUSH(&compilation->arena, &signature->parameters, symbol);
        if (!syntax->is_array)
            continue;
        if (signature->arrays.count == MAX_ARRAYS)
            report_fatal(compilation, syntax->pos, "the kernel passes the limit of %d arrays", MAX_ARRAYS);
        symbol->role = syntax->is_mutable ? ARRAY_MUTABLE : role;
        symbol->rank = fault ? 0 : syntax->extents.count;
        symbol->array_index = signature->arrays.count;
        VEC_PUSH(&compilation->arena, &signature->arrays, symbol);
    }
}

// Release 0.1 had no type f8e8m0, so that name stays free for an extent.
static bool is_new_name(const Signature *signature, const char *name) {
    return !find_symbol(signature, name) && !name_table_get(&signature->module->constants_by_name, name) &&
           (find_dtype(name) == DTYPE_UNKNOWN || find_dtype(name) == DTYPE_F8E8M0);
}

static void link_type_variable(Compilation *compilation, Signature *signature, Symbol *parameter) {
    const Expr *type = parameter->syntax->type;
    if (type->text[0] < 'A' || type->text[0] > 'Z')
        return;
    if (is_new_name(signature, type->text))
        add_symbol(compilation, signature, SYMBOL_TYPE_VARIABLE, type->text, type->pos);
    Symbol *named = name_table_get(&signature->symbols_by_name, type->text);
    if (named && (named->kind == SYMBOL_CONSTANT || named->kind == SYMBOL_TYPE_VARIABLE)) {
        named->kind = SYMBOL_TYPE_VARIABLE;
        parameter->type_variable = named;
    }
}

// Nothing could bind a new name in a scratch array, so there it stays undefined.
static void link_extents(Compilation *compilation, Signature *signature, Symbol *array) {
    for (int axis = 0; axis < array->rank; axis++) {
        const Expr *extent = array->syntax->extents.items[axis];
        array->extent_texts[axis] = expr_text(&compilation->arena, extent);
        if (extent->kind != EXPR_NAME)
            continue;
        if (is_new_name(signature, extent->text) && array->role != ARRAY_SCRATCH)
            add_symbol(compilation, signature, SYMBOL_EXTENT, extent->text, extent->pos);
        const Symbol *named = find_symbol(signature, extent->text);
        array->extent_symbols[axis] = named && named->kind == SYMBOL_EXTENT ? named : NULL;
    }
}

Signature *declare_signature(Compilation *compilation, const Module *module, const KernelSyntax *syntax) {
    Signature *signature = ARENA_NEW(&compilation->arena, Signature);
    *signature = (Signature){.module = module, .name = syntax->name, .pos = syntax->pos, .syntax = syntax};
    add_parameters(compilation, signature, syntax->inputs, ARRAY_INPUT);
    add_parameters(compilation, signature, syntax->outputs, ARRAY_OUTPUT);
    add_parameters(compilation, signature, syntax->scratch, ARRAY_SCRATCH);
    int typed_count = signature->symbols.count;
    for (int i = 0; i < syntax->constants.count; i++)
        add_declared(compilation, signature, SYMBOL_CONSTANT, syntax->constants.items[i]);
    for (int i = 0; i < typed_count; i++) {
        Symbol *parameter = (Symbol *)signature->symbols.items[i];
        link_type_variable(compilation, signature, parameter);
        link_extents(compilation, signature, parameter);
    }
    if (syntax->grid.count > 3)
        report_error(compilation, syntax->grid.items[3]->whole, "a grid has at most three axes");
    return signature;
}
