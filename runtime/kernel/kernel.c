// Kernel handles, and the constants and hints that are set on them.
#include "runtime/kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "ir/check/hints.h"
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

const Setting *find_setting(const Configuration *configuration, const char *name) {
    for (int i = 0; i < configuration->setting_count; i++)
        if (strcmp(configuration->settings[i].name, name) == 0)
            return &configuration->settings[i];
    return NULL;
}

static size_t setting_bytes(const Setting *setting) {
    return sizeof *setting + (setting->origin ? strlen(setting->origin) + 1 : 0);
}

static void add_setting(Configuration *configuration, Setting setting, char **origins) {
    if (setting.origin) {
        size_t bytes = strlen(setting.origin) + 1;
        setting.origin = memcpy(*origins, setting.origin, bytes);
        *origins += bytes;
    }
    configuration->settings[configuration->setting_count++] = setting;
}

static bool is_changed(const Change *changes, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (strcmp(changes[i].setting.name, name) == 0)
            return true;
    return false;
}

tilec_status configuration_derive(const Configuration *base, const Change *changes, int change_count,
                                  Hints hints, Configuration **derived) {
    size_t bytes = sizeof *base;
    for (int i = 0; i < base->setting_count; i++)
        bytes += setting_bytes(&base->settings[i]);
    for (int i = 0; i < change_count; i++)
        bytes += setting_bytes(&changes[i].setting);
    Configuration *fresh = *derived = calloc(1, bytes);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    fresh->kernel = base->kernel;
    fresh->hints = hints;
    char *origins = (char *)(fresh->settings + base->setting_count + change_count);
    for (int i = 0; i < base->setting_count; i++)
        if (!is_changed(changes, change_count, base->settings[i].name))
            add_setting(fresh, base->settings[i], &origins);
    for (int i = 0; i < change_count; i++)
        if (!changes[i].removes)
            add_setting(fresh, changes[i].setting, &origins);
    return TILEC_OK;
}

void configuration_free(Configuration *configuration) {
    if (!configuration)
        return;
    for (Instance *instance = configuration->instances, *next; instance; instance = next) {
        next = instance->next;
        instance_free(instance);
    }
    free(configuration);
}

static bool same_configuration(const Configuration *a, const Configuration *b) {
    if (a->setting_count != b->setting_count || memcmp(&a->hints, &b->hints, sizeof a->hints) != 0)
        return false;
    for (const Setting *one = a->settings; one < a->settings + a->setting_count; one++) {
        const Setting *other = find_setting(b, one->name);
        if (!other || !same_constant(one->value, other->value) ||
            strcmp(one->origin ? one->origin : "", other->origin ? other->origin : "") != 0)
            return false;
    }
    return true;
}

// Going back to earlier settings finds their configuration, with all that was compiled for it.
static tilec_status reconfigure(tilec_kernel *kernel, const Change *change, Hints hints) {
    Configuration *fresh, *known = kernel->configurations;
    TRY(configuration_derive(kernel->current, change, change ? 1 : 0, hints, &fresh));
    while (known && !same_configuration(known, fresh))
        known = known->next;
    if (known) {
        configuration_free(fresh);
    } else {
        fresh->next = kernel->configurations;
        kernel->configurations = known = fresh;
    }
    kernel->current = known;
    return TILEC_OK;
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
                             .has_default = symbol->has_default};
}

tilec_status tilec_kernel_create(tilec_module *module, const char *name, tilec_kernel **kernel) {
    REQUIRE_POINTER(kernel);
    *kernel = NULL;
    REQUIRE_POINTER(module);
    const Signature *signature;
    TRY(find_signature(module, name, &signature));
    int count = signature->parameters.count;
    tilec_kernel *fresh = calloc(1, sizeof *fresh + (size_t)count * sizeof *fresh->parameters);
    Configuration *defaults = calloc(1, sizeof *defaults);
    LastCall *last_call = last_call_create(count);
    if (!fresh || !defaults || !last_call) {
        free(fresh);
        free(last_call);
        free(defaults);
        return FAIL_OUT_OF_MEMORY();
    }
    atomic_fetch_add(&module->references, 1);
    fresh->references = 1;
    fresh->module = module;
    fresh->signature = signature;
    fresh->last_call = last_call;
    fresh->current = fresh->configurations = defaults;
    pthread_mutex_init(&fresh->lock, NULL);
    for (int i = 0; i < count; i++)
        fresh->parameters[i] = describe_parameter(signature->parameters.items[i]);
    defaults->kernel = *kernel = fresh;
    return TILEC_OK;
}

void tilec_kernel_destroy(tilec_kernel *kernel) {
    if (!kernel || atomic_fetch_sub(&kernel->references, 1) > 1)
        return;
    for (Configuration *configuration = kernel->configurations, *next; configuration; configuration = next) {
        next = configuration->next;
        configuration_free(configuration);
    }
    pthread_mutex_destroy(&kernel->lock);
    tilec_module_destroy(kernel->module);
    free(kernel->last_call);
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
    if (!symbol || symbol->kind == SYMBOL_ARRAY)
        return run_briefly(kernel_source(kernel), report_bad_setting, &(BadSetting){kernel, change.setting},
                           TILEC_ERROR_ARGUMENT);
    change.setting.name = symbol->name;
    pthread_mutex_lock(&kernel->lock);
    tilec_status status = reconfigure(kernel, &change, atomic_load(&kernel->current)->hints);
    pthread_mutex_unlock(&kernel->lock);
    return status;
}

static tilec_status parse_copy_hint(const char *text, CopyHint *copy) {
    for (int i = 0; COPY_HINT_NAMES[i]; i++)
        if (!text || strcmp(text, COPY_HINT_NAMES[i]) == 0) {
            *copy = (CopyHint)i;
            return TILEC_OK;
        }
    return FAIL(TILEC_ERROR_ARGUMENT, "the hint copy is auto, direct, shared, ldgsts or tma, not '%s'", text);
}

tilec_status parse_hint(Hints *hints, const char *name, const char *text) {
    if (strcmp(name, "copy") == 0)
        return parse_copy_hint(text, &hints->copy);
    const HintInfo *hint = find_hint(name);
    if (!hint)
        return FAIL(TILEC_ERROR_ARGUMENT,
                    "there is no hint '%s'; the hints are warps, stages, cluster, occupancy, split and copy",
                    name);
    tilec_value value = tilec_int(0);
    if (text && (tilec_parse_value(text, &value) || value.kind != TILEC_SCALAR || value.dtype != TILEC_I64 ||
                 value.as.i < 1 || value.as.i > hint->highest))
        return FAIL(TILEC_ERROR_ARGUMENT, "the hint %s is an integer from 1 to %d, not '%s'", name,
                    hint->highest, text);
    *hint_field(hints, hint) = (int)value.as.i;
    return TILEC_OK;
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
