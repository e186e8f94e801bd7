#include "ir/check/binding.h"

#include <inttypes.h>
#include <string.h>

#include "ir/check/limits.h"
#include "ir/check/signature/bind.h"
#include "ir/check/signature/inputs.h"
#include "ir/check/terms/origins.h"
#include "ir/check/walk/names.h"

static Term resolve_symbol(Builder *builder, const void *data) {
    return read_symbol(builder, data);
}

static void resolve_symbols(Builder *builder, SymbolKind kind) {
    SymbolList symbols = builder->binding->signature->symbols;
    for (int i = 0; i < symbols.count; i++) {
        if (symbols.items[i]->kind != kind)
            continue;
        builder->reads = 0;
        attempt(builder, symbols.items[i]->pos, resolve_symbol, symbols.items[i]);
        conform_setting(builder, symbols.items[i]);
    }
}

void complain_of_missing(Builder *builder, const Symbol *symbol) {
    point_at(builder, symbol->pos);
    builder->reads = 0;
    if (symbol->kind == SYMBOL_SCALAR)
        complain(builder, "the scalar '%s' has no default; give %s=...", symbol->name, symbol->name);
    else
        complain(
            builder, "no array gives the %s '%s'; give %s", symbol->kind == SYMBOL_EXTENT ? "extent" : "type",
            symbol->name,
            how_to_set(builder, symbol->name, symbol->kind == SYMBOL_EXTENT ? "..." : "f32 or the like"));
    SymbolList arrays = builder->binding->signature->arrays;
    for (int i = 0; i < arrays.count; i++) {
        const Symbol *array = arrays.items[i];
        bool has_it = array->type_variable == symbol;
        for (int axis = 0; axis < array->rank; axis++)
            has_it |= array->extent_symbols[axis] == symbol;
        if (has_it && array->is_optional)
            add_note(builder, array->pos, "'%s' may be absent, so it binds nothing", array->name);
    }
}

static void record_symbol(Builder *builder, BoundSymbol *bound, const Symbol *symbol) {
    Term term = bound->resolution->term;
    bound->dtype = term.dtype;
    bound->known = symbol->kind == SYMBOL_ARRAY ? term.dtype != DTYPE_UNKNOWN : is_known(term);
    if (symbol->kind == SYMBOL_ARRAY)
        return;
    if (bound->known) {
        bound->value = constant_of_term(without_type(term));
        bound->bits = term.bits;
    } else if (builder->binding->request.for_launch && !symbol->has_default && !bound->set_by_caller) {
        complain_of_missing(builder, symbol);
    }
}

static void record_default(Builder *builder, BoundSymbol *bound, const Symbol *symbol) {
    builder->reads = 0;
    Term term = build_default(builder, symbol, bound->dtype);
    if (symbol->kind == SYMBOL_ARRAY) {
        bound->bits = term.bits;
        bound->known &= is_known(term);
    } else {
        bound->default_bits = term.bits;
        bound->has_fixed_default = is_known(term) && !reads_launch_values(builder, builder->reads);
    }
}

static void check_requirement(Builder *builder, const Expr *condition) {
    builder->reads = 0;
    if (!is_false(build_in_signature(builder, condition, KIND_BOOL, "a requirement")))
        return;
    SymbolList symbols = builder->binding->signature->symbols;
    Text values = {.arena = builder->arena};
    for (int i = 0; i < symbols.count; i++)
        if (builder->reads & symbol_read(symbols.items[i]) && symbols.items[i]->kind != SYMBOL_ARRAY)
            text_printf(&values, "%s %s = %s", values.length ? "," : ", but", symbols.items[i]->name,
                        bound_value_text(builder, symbols.items[i]));
    point_at(builder, condition->whole);
    complain(builder, "%s requires %s%s", builder->binding->signature->name,
             expr_text(builder->arena, condition), text_string(&values));
}

static void record_extent(Builder *builder, BoundSymbol *bound, const Symbol *array, int axis,
                          const PassedArray *passed) {
    builder->reads = 0;
    Term extent = array_extent(builder, array, axis);
    bound->known &= is_known(extent);
    if (!is_known(extent))
        return;
    int64_t length = bound->shape[axis] = (int64_t)extent.bits;
    const char *text = array->extent_texts[axis];
    point_at(builder, array->syntax->extents.items[axis]->whole);
    if (length < 0 || length >> MAX_EXTENT_BITS)
        complain(builder, "%s: extent %s is %" PRId64 ", outside 0 to 2^60 - 1", array->name, text, length);
    else if (passed && passed->shape[axis] != length)
        complain(builder, "%s: axis %d has length %" PRId64 ", but the kernel takes %s%s%" PRId64,
                 array->name, axis, passed->shape[axis], builder->reads ? text : "",
                 builder->reads ? " = " : "", length);
}

// No library has a type for tf32, which is stored as f32.
static bool stands_for(DType passed, DType declared) {
    return dtypes_may_match(passed, declared) || (passed == DTYPE_F32 && declared == DTYPE_TF32);
}

static void record_array(Builder *builder, BoundSymbol *bound, const Symbol *array,
                         const PassedArray *passed) {
    if (passed && !passed->converts && !stands_for(passed->dtype, bound->dtype)) {
        builder->reads = bound->resolution->reads;
        point_at(builder, array->syntax->type->pos);
        complain(builder, "%s: element type is %s, but the kernel takes %s%s%s", array->name,
                 dtype_name(passed->dtype), builder->reads ? array->type_text : "",
                 builder->reads ? " = " : "", dtype_name(bound->dtype));
    }
    if (!array->rank)
        bound->shape[0] = !bound->absent;
    for (int axis = 0; axis < array->rank; axis++)
        record_extent(builder, bound, array, axis, passed);
}

static void record_grid(Builder *builder, Binding *binding) {
    const KernelSyntax *syntax = binding->signature->syntax;
    int64_t *grid = binding->grid;
    bool empty = false;
    builder->reads = 0;
    for (int axis = 0; axis < 3; axis++) {
        Term count = block_count(builder, axis);
        grid[axis] = is_known(count) ? (int64_t)count.bits : 0;
        empty |= grid[axis] < 1;
    }
    if (empty) {
        grid[0] = grid[1] = grid[2] = 0;
    } else if (grid[0] > INT32_MAX / grid[1] / grid[2]) {
        point_at(builder, syntax->grid_pos);
        complain(builder,
                 "a grid of %" PRId64 " x %" PRId64 " x %" PRId64
                 " blocks passes the limit of 2^31 - 1 in all",
                 grid[0], grid[1], grid[2]);
    }
}

static void record_all(Builder *builder, Binding *binding, const BindRequest *request) {
    const Signature *signature = binding->signature;
    for (int i = 0; i < signature->symbols.count; i++)
        record_symbol(builder, &binding->symbols[i], signature->symbols.items[i]);
    // A broken requirement explains more than the shapes that it would have ruled out.
    int failures = builder->failures;
    for (int i = 0; i < signature->syntax->requirements.count && !request->defers_requirements; i++)
        check_requirement(builder, signature->syntax->requirements.items[i]);
    builder->breaks_requirement = builder->failures > failures;
    if (builder->breaks_requirement)
        return;
    for (int i = 0; i < signature->symbols.count; i++) {
        const Symbol *symbol = signature->symbols.items[i];
        const PassedArray *passed = request->arrays ? &request->arrays[symbol->array_index] : NULL;
        if (symbol->kind == SYMBOL_ARRAY)
            record_array(builder, &binding->symbols[i], symbol, passed && passed->present ? passed : NULL);
        if (symbol->has_default && (symbol->kind == SYMBOL_ARRAY || symbol->kind == SYMBOL_SCALAR))
            record_default(builder, &binding->symbols[i], symbol);
    }
    record_grid(builder, binding);
}

Builder *try_binding(Compilation *compilation, const Signature *signature, const BindRequest *request,
                     bool quiet) {
    Builder *builder = new_builder(compilation, signature->module);
    builder->quiet = quiet;
    int count = signature->symbols.count;
    Binding *binding = ARENA_NEW(builder->arena, Binding);
    *binding = (Binding){.signature = signature,
                         .request = *request,
                         .symbols = ARENA_ARRAY(builder->arena, BoundSymbol, count)};
    binding->request.settings = NULL;
    binding->request.setting_count = 0;
    binding->request.arrays = NULL;
    builder->binding = binding;
    builder->symbols = ARENA_ARRAY(builder->arena, Resolution, count);
    builder->evaluating = builder->frame->sees_signature = true;
    for (int i = 0; i < count; i++) {
        builder->symbols[i].syntax = signature->symbols.items[i]->syntax;
        binding->symbols[i].resolution = &builder->symbols[i];
    }
    take_settings(builder, binding, request);
    take_arrays(builder, binding, request);
    bool inputs_hold = !builder->failures;
    static const SymbolKind ORDER[] = {SYMBOL_CONSTANT, SYMBOL_TYPE_VARIABLE, SYMBOL_EXTENT, SYMBOL_SCALAR,
                                       SYMBOL_ARRAY};
    for (int i = 0; i < COUNT_OF(ORDER); i++)
        resolve_symbols(builder, ORDER[i]);
    if (inputs_hold)
        record_all(builder, binding, request);
    return builder;
}

static bool is_set(const BindRequest *request, const char *name) {
    for (int i = 0; i < request->setting_count; i++)
        if (!strcmp(request->settings[i].name, name))
            return true;
    return false;
}

int count_combinations(const Signature *signature, const BindRequest *request) {
    int count = 1;
    for (int i = 0; i < signature->choices.count; i++)
        if (!is_set(request, signature->choices.items[i].name))
            count *= signature->choices.items[i].values.count;
    return count;
}

BindRequest with_combination(Arena *arena, const Signature *signature, const BindRequest *request,
                             int index) {
    BindRequest chosen = *request;
    Setting *settings = ARENA_ARRAY(arena, Setting, request->setting_count + signature->choices.count);
    for (int i = 0; i < request->setting_count; i++)
        settings[i] = request->settings[i];
    for (int i = 0, period = count_combinations(signature, request); i < signature->choices.count; i++) {
        const TuneAxis *choice = &signature->choices.items[i];
        if (is_set(request, choice->name))
            continue;
        period /= choice->values.count;
        settings[chosen.setting_count++] = (Setting){
            choice->name, choice->values.items[index / period % choice->values.count], "its choices"};
    }
    chosen.settings = settings;
    return chosen;
}

// The first combination that binds; failing that, the first that meets `requires`, or else the very first.
// `*binding` is NULL unless it binds.
static int find_combination(Compilation *compilation, const Signature *signature, const BindRequest *request,
                            const Binding **binding) {
    int nearest = -1;
    *binding = NULL;
    for (int i = 0, steps = 0, count = count_combinations(signature, request); i < count; i++) {
        BindRequest chosen = with_combination(&compilation->arena, signature, request, i);
        const Builder *builder = try_binding(compilation, signature, &chosen, true);
        if (!builder->failures) {
            *binding = builder->binding;
            return i;
        }
        if (nearest < 0 && !builder->breaks_requirement)
            nearest = i;
        steps += builder->steps;
        if (steps > MAX_STEPS && i + 1 < count)
            report_fatal(compilation, signature->pos, "trying the choices passes the limit of %d steps",
                         MAX_STEPS);
    }
    return nearest < 0 ? 0 : nearest;
}

const Binding *bind_quietly(Compilation *compilation, const Signature *signature,
                            const BindRequest *request) {
    const Binding *binding;
    find_combination(compilation, signature, request, &binding);
    return binding;
}

const Binding *bind_signature(Compilation *compilation, const Signature *signature,
                              const BindRequest *request) {
    const Binding *binding = bind_quietly(compilation, signature, request);
    if (binding)
        return binding;
    report_binding(compilation, signature, request);
    compilation_abandon(compilation);
}

Builder *report_binding(Compilation *compilation, const Signature *signature, const BindRequest *request) {
    const Binding *none;
    BindRequest nearest = with_combination(&compilation->arena, signature, request,
                                           find_combination(compilation, signature, request, &none));
    Builder *builder = try_binding(compilation, signature, &nearest, false);
    if (builder->breaks_requirement && count_combinations(signature, request) > 1)
        report_note(compilation, (SourcePos){0}, "no other combination of the choices will do either");
    return builder;
}
