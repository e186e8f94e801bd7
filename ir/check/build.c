#include "ir/check/build.h"

#include "ir/check/limits.h"
#include "ir/check/signature/attributes.h"
#include "ir/check/signature/bind.h"
#include "ir/check/signature/launch.h"
#include "ir/check/terms/scope.h"
#include "ir/check/walk/call.h"
#include "ir/check/walk/names.h"
#include "ir/check/walk/statement.h"
#include "support/bits.h"

static void add_named_parameters(Builder *builder, SymbolKind kind) {
    SymbolList symbols = builder->binding->signature->symbols;
    for (int i = 0; i < symbols.count; i++) {
        if (symbols.items[i]->kind != kind)
            continue;
        Resolution *resolution = &builder->symbols[i];
        resolution->term = value_term(
            add_parameter(builder, symbols.items[i]->name, kind == SYMBOL_EXTENT, resolution->term.dtype));
    }
}

static void add_arrays(Builder *builder) {
    SymbolList symbols = builder->binding->signature->arrays;
    for (int i = 0; i < symbols.count; i++) {
        const Symbol *symbol = symbols.items[i];
        Array *array = ARENA_NEW(builder->arena, Array);
        *array = (Array){.name = symbol->name,
                         .pos = symbol->pos,
                         .index = i,
                         .role = symbol->role,
                         .rank = max_int(symbol->rank, 1)};
        array->dtype = builder->symbols[symbol->index].term.dtype;
        array->facts.unit_axis = -1;
        array->facts.alignment = array->facts.extent_alignment =
            array->dtype == DTYPE_UNKNOWN ? 1 : dtype_bytes(array->dtype);
        VEC_PUSH(builder->arena, &builder->cursor.kernel->arrays, array);
    }
}

// The type of each parameter is needed, whether or not the body reads it.
static void require_types(Builder *builder) {
    SymbolList symbols = builder->binding->signature->symbols;
    for (int i = 0; i < symbols.count; i++)
        if (symbols.items[i]->kind == SYMBOL_TYPE_VARIABLE && !symbols.items[i]->has_default &&
            !builder->binding->symbols[i].known)
            complain_of_missing(builder, symbols.items[i]);
    if (builder->failures)
        compilation_abandon(builder->compilation);
    for (int i = 0; i < symbols.count; i++) {
        const Symbol *type = symbols.items[i]->type_text
                                 ? find_symbol(builder->binding->signature, symbols.items[i]->type_text)
                                 : NULL;
        if (type)
            read_symbol(builder, type);
    }
}

static Builder *build_signature(Compilation *compilation, const Binding *binding, Phase phase) {
    const Signature *signature = binding->signature;
    Builder *builder = new_builder(compilation, signature->module);
    builder->binding = binding;
    builder->phase = phase;
    builder->frame->sees_signature = true;
    builder->symbols = ARENA_ARRAY(builder->arena, Resolution, signature->symbols.count);
    for (int i = 0; i < signature->symbols.count; i++)
        builder->symbols[i] = *binding->symbols[i].resolution;
    Kernel *kernel = builder->cursor.kernel;
    kernel->name = signature->name;
    kernel->pos = builder->cursor.pos = signature->pos;
    if (phase == PHASE_BUILDING)
        require_types(builder);
    add_named_parameters(builder, SYMBOL_EXTENT);
    add_named_parameters(builder, SYMBOL_SCALAR);
    add_arrays(builder);
    apply_attributes(builder);
    build_launch(builder);
    return builder;
}

static Builder *run_builder(Compilation *compilation, const Binding *binding, Phase phase) {
    const Signature *signature = binding->signature;
    Builder *builder = build_signature(compilation, binding, phase);
    Kernel *kernel = builder->cursor.kernel;
    builder->in_body = true;
    kernel->body = builder->cursor.region = add_region(kernel, NULL);
    build_function_body(builder, &signature->syntax->body, signature->pos);
    point_at(builder, signature->pos);
    insert_op(&builder->cursor, OP_YIELD, 0, NULL);
    return builder;
}

static Kernel *finish_kernel(const Builder *builder) {
    if (builder->failures)
        compilation_abandon(builder->compilation);
    Kernel *kernel = builder->cursor.kernel;
    apply_replacements(kernel->launch);
    if (kernel->body)
        apply_replacements(kernel->body);
    return kernel;
}

Kernel *build_kernel(Compilation *compilation, const Binding *binding) {
    return finish_kernel(run_builder(compilation, binding, PHASE_BUILDING));
}

Kernel *build_launch_only(Compilation *compilation, const Binding *binding) {
    return finish_kernel(build_signature(compilation, binding, PHASE_BUILDING));
}

// Checks each combination of the choices that binds, as far as a share of the limit allows. Gives the number
// of steps that it took.
static int check_combinations(Compilation *compilation, const Signature *signature,
                              const BindRequest *request) {
    int steps = 0, errors = compilation->error_count,
        budget = MAX_STEPS / 8 / signature->module->kernels.count;
    if (!bind_quietly(compilation, signature, request)) {
        const Builder *binder = report_binding(compilation, signature, request);
        return binder->steps + run_builder(compilation, binder->binding, PHASE_CHECKING)->steps;
    }
    bool checked = false;
    for (int i = 0, count = count_combinations(signature, request);
         i < count && compilation->error_count == errors && !(checked && steps > budget); i++) {
        Arena before = compilation->arena;
        int warnings = compilation->warnings.count;
        BindRequest chosen = with_combination(&compilation->arena, signature, request, i);
        const Builder *binder = try_binding(compilation, signature, &chosen, true);
        steps += binder->steps;
        if (!binder->failures)
            steps += run_builder(compilation, binder->binding, PHASE_CHECKING)->steps;
        checked |= !binder->failures;
        // Only diagnostics outlive a check, and fresh pages would cost as much as the checking does.
        if (!compilation->error_count && compilation->warnings.count == warnings)
            arena_rewind(&compilation->arena, before);
    }
    return steps;
}

// Optional arrays are taken to be present, and then, unless the request says otherwise, absent.
static int check_signature(Compilation *compilation, const Signature *signature, const BindRequest *request) {
    Setting *settings =
        ARENA_ARRAY(&compilation->arena, Setting, signature->arrays.count + request->setting_count);
    BindRequest without = *request;
    without.settings = settings;
    without.setting_count = 0;
    for (int i = 0; i < signature->arrays.count; i++)
        if (signature->arrays.items[i]->is_optional)
            settings[without.setting_count++] =
                (Setting){signature->arrays.items[i]->name, {.kind = CONSTANT_BOOL, .truth = false}, NULL};
    int errors = compilation->error_count, steps = check_combinations(compilation, signature, request);
    if (!without.setting_count || compilation->error_count > errors)
        return steps;
    for (int i = 0; i < request->setting_count; i++)
        settings[without.setting_count++] = request->settings[i];
    return steps + (bind_quietly(compilation, signature, &without)
                        ? check_combinations(compilation, signature, &without)
                        : 0);
}

// Its arguments are unknown, which still shows up names, calls and statements that are wrong in themselves.
static int check_helper(Compilation *compilation, const Module *module, const HelperSyntax *helper) {
    Builder *builder = new_builder(compilation, module);
    builder->phase = PHASE_CHECKING;
    builder->in_body = true;
    Term *arguments = ARENA_ARRAY(builder->arena, Term, helper->parameters.count);
    for (int i = 0; i < helper->parameters.count; i++)
        arguments[i] = unknown_term();
    inline_helper(builder, helper, helper->parameters.count, arguments);
    return builder->steps;
}

static bool any_kernel_declares(const Module *module, const char *name) {
    for (int i = 0; i < module->kernels.count; i++)
        if (find_symbol(module->kernels.items[i], name))
            return true;
    return false;
}

// Those that no kernel declares are kept for the first, where they are reported.
static BindRequest request_for(Arena *arena, const Signature *signature, const BindRequest *request) {
    const Module *module = signature->module;
    Setting *settings = ARENA_ARRAY(arena, Setting, request->setting_count);
    BindRequest own = *request;
    own.settings = settings;
    own.setting_count = 0;
    for (int i = 0; i < request->setting_count; i++) {
        const char *name = request->settings[i].name;
        if (find_symbol(signature, name) ||
            (signature == module->kernels.items[0] && !any_kernel_declares(module, name)))
            settings[own.setting_count++] = request->settings[i];
    }
    return own;
}

static void limit_check(Compilation *compilation, int steps, SourcePos pos) {
    if (steps > MAX_CHECK_STEPS)
        report_fatal(compilation, pos,
                     "checking the whole file passes the limit of %d steps; check one kernel at a time",
                     MAX_CHECK_STEPS);
}

static void check_all(Compilation *compilation, const Module *module, const BindRequest *request) {
    int steps = 0;
    for (int i = 0; i < module->kernels.count; i++) {
        const Signature *signature = module->kernels.items[i];
        BindRequest own = request_for(&compilation->arena, signature, request);
        limit_check(compilation, steps, signature->pos);
        steps += check_signature(compilation, signature, &own);
    }
    for (int i = 0; i < module->helpers.count; i++) {
        limit_check(compilation, steps, module->helpers.items[i]->pos);
        steps += check_helper(compilation, module, module->helpers.items[i]);
    }
}

void check_module(Compilation *compilation, const Module *module, const Signature *only,
                  const BindRequest *request) {
    if (only)
        check_signature(compilation, only, request);
    else
        check_all(compilation, module, request);
    if (compilation->error_count)
        compilation_abandon(compilation);
}
