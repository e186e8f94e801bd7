// Kernel handles, and the constants and hints that are set on them.
#include "runtime/kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/base/value.h"
#include "runtime/kernel/last_call.h"

bool constant_from_value(const tilec_value *value, Constant *constant) {
    if (value->kind == TILEC_TYPE && is_dtype(value->dtype))
        *constant = (Constant){CONSTANT_TYPE, .dtype = (DType)value->dtype};
    else if (!is_scalar(value))
        return false;
    else if (value->dtype == TILEC_BOOL)
        *constant = (Constant){CONSTANT_BOOL, .truth = value->as.i != 0};
    else if (value->dtype == TILEC_F64)
        *constant = (Constant){CONSTANT_FLOAT, .real = value->as.f};
    else
        *constant = (Constant){CONSTANT_INTEGER, .integer = exact_integer(value)};
    return true;
}

typedef struct Lookup {
    const tilec_module *module;
    const char *name;
} Lookup;

static void describe_missing_kernel(Compilation *compilation, void *data) {
    const Lookup *lookup = data;
    const tilec_module *module = lookup->module;
    Text names = {.arena = &compilation->arena};
    for (int i = 0; tilec_module_kernel_name(module, i); i++)
        text_printf(&names, "%s%s", i ? ", " : "", tilec_module_kernel_name(module, i));
    if (names.length == 0)
        set_error_message("%s has no kernel", module->source.name);
    else if (lookup->name)
        set_error_message("%s has no kernel '%s'; it has %s", module->source.name, lookup->name, names.bytes);
    else
        set_error_message("%s has several kernels, so name one: %s", module->source.name, names.bytes);
}

static tilec_status find_signature(const tilec_module *module, const char *name,
                                   const Signature **signature) {
    const Module *parsed = module->parsed;
    *signature = name                         ? find_kernel(parsed, name)
                 : parsed->kernels.count == 1 ? parsed->kernels.items[0]
                                              : NULL;
    if (*signature)
        return TILEC_OK;
    tilec_status status =
        run_briefly(NULL, describe_missing_kernel, &(Lookup){module, name}, TILEC_ERROR_ARGUMENT);
    return status ? status : TILEC_ERROR_ARGUMENT;
}

static tilec_parameter describe_parameter(const Symbol *symbol) {
    static const tilec_role roles[] = {[ARRAY_INPUT] = TILEC_ROLE_INPUT,
                                       [ARRAY_MUTABLE] = TILEC_ROLE_MUTABLE,
                                       [ARRAY_OUTPUT] = TILEC_ROLE_OUTPUT};
    bool is_array = symbol->kind == SYMBOL_ARRAY;
    return (tilec_parameter){.name = symbol->name,
                             .role = is_array ? roles[symbol->role] : TILEC_ROLE_SCALAR,
                             .rank = is_array ? symbol->rank : 0,
                             .type = symbol->type_text,
                             .has_default = symbol->has_default || symbol->is_optional};
}

tilec_status tilec_kernel_create(tilec_module *module, const char *name, tilec_kernel **kernel) {
    REQUIRE_POINTER(kernel);
    *kernel = NULL;
    REQUIRE_POINTER(module);
    const Signature *signature;
    TRY(find_signature(module, name, &signature));
    int count = signature->parameters.count;
    tilec_kernel *fresh = calloc(1, sizeof *fresh + (size_t)count * sizeof *fresh->parameters);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    atomic_fetch_add(&module->references, 1);
    fresh->references = 1;
    fresh->module = module;
    fresh->signature = signature;
    pthread_mutex_init(&fresh->lock, NULL);
    for (int i = 0; i < count; i++)
        fresh->parameters[i] = describe_parameter(signature->parameters.items[i]);
    Configuration *defaults = NULL;
    configuration_derive(&(Configuration){.kernel = fresh}, NULL, 0, (Hints){0}, &defaults);
    fresh->current = defaults;
    fresh->last_call = last_call_create(count);
    fresh->pool = pool_create();
    if (!defaults || !fresh->last_call || !fresh->pool) {
        tilec_kernel_destroy(fresh);
        return FAIL_OUT_OF_MEMORY();
    }
    *kernel = fresh;
    return TILEC_OK;
}

void tilec_kernel_destroy(tilec_kernel *kernel) {
    if (!kernel || atomic_fetch_sub(&kernel->references, 1) > 1)
        return;
    last_call_free(kernel->last_call);
    pool_free(kernel->pool);
    configuration_free(kernel->current);
    pthread_mutex_destroy(&kernel->lock);
    tilec_module_destroy(kernel->module);
    free(kernel);
}

const char *tilec_kernel_name(const tilec_kernel *kernel) {
    return kernel ? kernel->signature->name : NULL;
}

const tilec_module *tilec_kernel_module(const tilec_kernel *kernel) {
    return kernel ? kernel->module : NULL;
}

const tilec_parameter *tilec_kernel_parameter(const tilec_kernel *kernel, int index) {
    return kernel && index >= 0 && index < parameter_count(kernel) ? &kernel->parameters[index] : NULL;
}

void tilec_kernel_advise_flags(tilec_kernel *kernel) {
    if (kernel)
        kernel->advise_flags = true;
}

// Needs the kernel's lock. Going back to earlier settings finds their instances, as the key is the same.
static tilec_status reconfigure(tilec_kernel *kernel, const Change *change, Hints hints) {
    Configuration *fresh;
    TRY(configuration_derive(kernel->current, change, change ? 1 : 0, hints, &fresh));
    if (!same_hash(fresh->key, atomic_load(&kernel->current)->key))
        return replace_configuration(kernel, fresh);
    configuration_free(fresh);
    return TILEC_OK;
}

typedef struct BadSetting {
    const tilec_kernel *kernel;
    Setting setting;
} BadSetting;

// The binder knows how to suggest a name.
static void report_bad_setting(Compilation *compilation, void *data) {
    const BadSetting *bad = data;
    const Signature *signature = bad->kernel->signature;
    BindRequest request = {
        .settings = &bad->setting, .setting_count = 1, .from_command_line = bad->kernel->advise_flags};
    bind_signature(compilation, signature, &request);
    report_fatal(compilation, signature->pos, "'%s' cannot be set", bad->setting.name);
}

tilec_status tilec_kernel_set(tilec_kernel *kernel, const char *name, tilec_value value) {
    REQUIRE_POINTER(kernel);
    REQUIRE_POINTER(name);
    Change change = {{.name = name, .origin = value.origin}, .removes = value.kind == TILEC_NONE};
    if (!change.removes && !constant_from_value(&value, &change.setting.value))
        return FAIL(TILEC_ERROR_ARGUMENT, "%s: only a number, a bool or an element type can be set", name);
    const Symbol *symbol = find_symbol(kernel->signature, name);
    if (!symbol || (symbol->kind == SYMBOL_ARRAY && !symbol->is_optional))
        return run_briefly(kernel_source(kernel), report_bad_setting, &(BadSetting){kernel, change.setting},
                           TILEC_ERROR_ARGUMENT);
    change.setting.name = symbol->name;
    pthread_mutex_lock(&kernel->lock);
    tilec_status status = reconfigure(kernel, &change, atomic_load(&kernel->current)->hints);
    pthread_mutex_unlock(&kernel->lock);
    return status;
}

tilec_status tilec_kernel_set_hint(tilec_kernel *kernel, const char *name, const char *value) {
    REQUIRE_POINTER(kernel);
    REQUIRE_POINTER(name);
    pthread_mutex_lock(&kernel->lock);
    Hints hints = atomic_load(&kernel->current)->hints;
    tilec_status status = parse_hint(&hints, name, value);
    if (!status)
        status = reconfigure(kernel, NULL, hints);
    pthread_mutex_unlock(&kernel->lock);
    return status;
}
