#include "ir/check/signature/inputs.h"

#include <inttypes.h>
#include <string.h>

#include "ir/check/terms/convert.h"
#include "ir/check/terms/suggest.h"
#include "ir/check/walk/expression.h"

static const char *copy_text(Builder *builder, const char *text) {
    return arena_copy_string(builder->arena, text, strlen(text));
}

static void settle(Builder *builder, Binding *binding, const Symbol *symbol, Constant value,
                   const char *origin) {
    BoundSymbol *bound = &binding->symbols[symbol->index];
    bound->set_by_caller = true;
    bound->value = value;
    bound->origin = copy_text(builder, origin);
    bound->absent = symbol->kind == SYMBOL_ARRAY && !value.truth;
    if (symbol->kind == SYMBOL_SCALAR || symbol->kind == SYMBOL_ARRAY)
        return; // its type may not be known yet
    Resolution *resolution = &builder->symbols[symbol->index];
    resolution->progress = RESOLVED;
    resolution->term = symbol->kind == SYMBOL_EXTENT ? typed_constant(DTYPE_I64, (uint64_t)value.integer)
                                                     : term_of_constant(value);
}

static void complain_of_setting(Builder *builder, const Symbol *symbol, Constant value, const char *wanted) {
    point_at(builder, symbol->pos);
    builder->reads = 0;
    complain(builder, "%s must be %s, not %s", symbol->name, wanted, constant_text(builder->arena, value));
}

static bool is_extent(ExactInteger extent) {
    return extent >= 0 && extent < (ExactInteger)1 << MAX_EXTENT_BITS;
}

// What the setting would have to be, or NULL if it will do.
static const char *wanted_instead(const Symbol *symbol, Constant value) {
    switch (symbol->kind) {
    case SYMBOL_ARRAY:
        return !symbol->is_optional          ? "an array"
               : value.kind == CONSTANT_BOOL ? NULL
                                             : "true or false, for present or absent";
    case SYMBOL_TYPE_VARIABLE: return value.kind == CONSTANT_TYPE ? NULL : "an element type";
    case SYMBOL_EXTENT:
        return value.kind == CONSTANT_INTEGER && is_extent(value.integer) ? NULL
                                                                          : "an integer from 0 to 2^60 - 1";
    case SYMBOL_SCALAR: return value.kind == CONSTANT_TYPE ? "a number or a bool" : NULL;
    default: return NULL;
    }
}

static void complain_of_name(Builder *builder, const Signature *signature, const char *name) {
    const Resolution *constant = name_table_get(&builder->module->constants_by_name, name);
    if (constant) {
        point_at(builder, constant->syntax->pos);
        complain(builder,
                 "'%s' is a constant of the file; only those in a kernel's 'const' clause can be set", name);
        return;
    }
    Suggestion suggestion = {.wanted = name};
    consider_table(&suggestion, &signature->symbols_by_name);
    point_at(builder, signature->pos);
    complain(builder, "'%s' has no constant, type variable, extent or scalar called '%s'%s", signature->name,
             name, suggestion_text(builder->arena, &suggestion));
}

void take_settings(Builder *builder, Binding *binding, const BindRequest *request) {
    for (int i = 0; i < request->setting_count; i++) {
        const Setting *setting = &request->settings[i];
        const Symbol *symbol = find_symbol(binding->signature, setting->name);
        if (!symbol)
            complain_of_name(builder, binding->signature, setting->name);
        else if (wanted_instead(symbol, setting->value))
            complain_of_setting(builder, symbol, setting->value, wanted_instead(symbol, setting->value));
        else
            settle(builder, binding, symbol, setting->value,
                   setting->origin ? setting->origin : "the caller");
    }
}

// `binders` holds, for each symbol, the array that bound it.
static void take_extent(Builder *builder, Binding *binding, const Symbol *array, int axis,
                        const PassedArray *passed, const Symbol **binders) {
    const Symbol *symbol = array->extent_symbols[axis];
    int64_t extent = passed->shape[axis];
    point_at(builder, array->syntax->extents.items[axis]->whole);
    if (!is_extent(extent)) {
        complain(builder, "%s: axis %d has length %" PRId64 ", outside 0 to 2^60 - 1", array->name, axis,
                 extent);
        return;
    }
    if (!symbol || array->is_optional)
        return;
    const BoundSymbol *bound = &binding->symbols[symbol->index];
    if (!bound->set_by_caller) {
        settle(builder, binding, symbol, (Constant){.kind = CONSTANT_INTEGER, .integer = extent},
               passed->origin ? passed->origin : array->name);
        binders[symbol->index] = array;
    } else if (bound->value.integer != extent) {
        complain(builder, "%s: extent %s is %" PRId64 ", but %s gives %s = %s", array->name, symbol->name,
                 extent, binders[symbol->index] ? binders[symbol->index]->name : bound->origin, symbol->name,
                 constant_text(builder->arena, bound->value));
    }
}

static void take_array(Builder *builder, Binding *binding, const Symbol *array, const PassedArray *passed,
                       const Symbol **binders) {
    if (passed->rank != array->rank) {
        point_at(builder, array->pos);
        complain(builder, "%s: rank is %d, but the kernel takes rank %d", array->name, passed->rank,
                 array->rank);
        return;
    }
    const Symbol *variable = array->type_variable;
    if (variable && !array->is_optional && !binding->symbols[variable->index].set_by_caller) {
        settle(builder, binding, variable, (Constant){.kind = CONSTANT_TYPE, .dtype = passed->dtype},
               passed->origin ? passed->origin : array->name);
        binding->symbols[variable->index].from_array = true;
    }
    for (int axis = 0; axis < array->rank; axis++)
        take_extent(builder, binding, array, axis, passed, binders);
}

static void take_presence(Builder *builder, Binding *binding, const Symbol *array,
                          const PassedArray *passed) {
    BoundSymbol *bound = &binding->symbols[array->index];
    bool present = passed->present;
    if (!present && passed->converts && bound->set_by_caller)
        return; // the caller asks what to make, and will do as its setting says
    if (bound->set_by_caller && bound->absent == present) {
        point_at(builder, array->pos);
        complain(builder, "%s: the argument is %s, but %s gives %s = %s", array->name,
                 present ? "passed" : "missing", bound->origin, array->name, present ? "false" : "true");
    }
    bound->absent = !present;
}

void take_arrays(Builder *builder, Binding *binding, const BindRequest *request) {
    const Signature *signature = binding->signature;
    const Symbol **binders = ARENA_ARRAY(builder->arena, const Symbol *, signature->symbols.count);
    for (int i = 0; request->arrays && i < signature->arrays.count; i++) {
        const Symbol *array = signature->arrays.items[i];
        if (array->is_optional)
            take_presence(builder, binding, array, &request->arrays[i]);
        if (request->arrays[i].present)
            take_array(builder, binding, array, &request->arrays[i], binders);
    }
}

static void check_scalar_setting(Builder *builder, const Symbol *symbol, Constant value) {
    DType dtype = builder->symbols[symbol->index].term.dtype;
    if (dtype == DTYPE_UNKNOWN || value.kind == CONSTANT_BOOL || dtype_is(dtype, KIND_FLOAT | KIND_STORAGE))
        return;
    if (value.kind != CONSTANT_INTEGER || !integer_fits(value.integer, dtype))
        complain_of_setting(builder, symbol, value,
                            dtype == DTYPE_BOOL
                                ? "true or false"
                                : arena_printf(builder->arena, "an integer that fits %s", dtype_name(dtype)));
}

// Only its kind matters, so what is wrong with a default that the caller replaced is not reported.
static Term replaced_default(Builder *builder, const Symbol *symbol) {
    int failures = builder->failures;
    size_t bytes = (size_t)builder->binding->signature->symbols.count * sizeof(Resolution);
    Resolution *symbols = builder->symbols;
    builder->symbols = memcpy(arena_alloc(builder->arena, bytes, 1), symbols, bytes);
    bool quiet = builder->quiet;
    builder->quiet = true;
    Term term = evaluate_constant(builder, symbol->syntax->value);
    builder->quiet = quiet;
    builder->symbols = symbols;
    builder->failures = failures;
    return term;
}

// Otherwise `-D SCALE=1` for `const SCALE = 0.5` would turn `SCALE / 2` into a division of integers.
static void conform_constant(Builder *builder, const Symbol *symbol, Constant value) {
    Term model = replaced_default(builder, symbol), *term = &builder->symbols[symbol->index].term;
    if (model.kind == TERM_UNKNOWN)
        return;
    if ((model.kind == TERM_TYPE) != (value.kind == CONSTANT_TYPE))
        complain_of_setting(builder, symbol, value,
                            model.kind == TERM_TYPE
                                ? "an element type"
                                : kinds_text(model.dtype == DTYPE_BOOL ? KIND_BOOL : KIND_NUMBER));
    else if (model.kind == TERM_TYPE || model.dtype == term->dtype)
        return;
    else if (model.dtype != DTYPE_BOOL && value.kind != CONSTANT_FLOAT)
        *term = without_type(cast_term(builder, *term, model.dtype == DTYPE_F32 ? DTYPE_F64 : DTYPE_I64));
    else if (model.dtype == DTYPE_BOOL && value.kind == CONSTANT_INTEGER &&
             integer_fits(value.integer, DTYPE_BOOL))
        *term = bool_term(value.integer);
    else if (model.dtype == DTYPE_BOOL)
        complain_of_setting(builder, symbol, value, "true or false");
}

void conform_setting(Builder *builder, const Symbol *symbol) {
    const BoundSymbol *bound = &builder->binding->symbols[symbol->index];
    if (bound->set_by_caller && symbol->kind == SYMBOL_SCALAR)
        check_scalar_setting(builder, symbol, bound->value);
    if (bound->set_by_caller && symbol->kind == SYMBOL_CONSTANT)
        conform_constant(builder, symbol, bound->value);
}
