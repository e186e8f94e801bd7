#include "runtime/kernel/configuration.h"

#include <stdlib.h>

#include "ir/check/hints.h"
#include "runtime/kernel/kernel.h"

Hash hash_constant(Hash key, Constant constant) {
    key = hash_integer(key, constant.kind);
    switch (constant.kind) {
    case CONSTANT_INTEGER: return hash_bytes(key, &constant.integer, sizeof constant.integer);
    case CONSTANT_FLOAT: return hash_bytes(key, &constant.real, sizeof constant.real);
    case CONSTANT_BOOL: return hash_integer(key, constant.truth);
    case CONSTANT_TYPE: return hash_integer(key, constant.dtype);
    }
    return key;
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

// In the signature's order, so that the order in which they were set does not matter.
static Hash hash_settings(const Configuration *configuration) {
    const SymbolList *symbols = &configuration->kernel->signature->symbols;
    Hash key = hash_bytes(HASH_START, &configuration->hints, sizeof configuration->hints);
    for (int i = 0; i < symbols->count; i++) {
        const Setting *setting = find_setting(configuration, symbols->items[i]->name);
        if (setting)
            key = hash_string(hash_constant(hash_integer(key, i), setting->value),
                              setting->origin ? setting->origin : "");
    }
    return key;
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
    fresh->key = hash_settings(fresh);
    return TILEC_OK;
}

void configuration_free(Configuration *configuration) {
    free(configuration);
}

static BindRequest settings_of(const Configuration *configuration) {
    return (BindRequest){.settings = configuration->settings, .setting_count = configuration->setting_count};
}

int open_combinations(const Configuration *configuration) {
    BindRequest request = settings_of(configuration);
    return count_combinations(configuration->kernel->signature, &request);
}

typedef struct Choosing {
    const Configuration *base;
    int combination;
    Configuration **derived;
    tilec_status status;
} Choosing;

static void choose(Compilation *compilation, void *data) {
    Choosing *job = data;
    const Configuration *base = job->base;
    BindRequest given = settings_of(base),
                chosen =
                    with_combination(&compilation->arena, base->kernel->signature, &given, job->combination);
    int count = chosen.setting_count - given.setting_count;
    Change *changes = ARENA_ARRAY(&compilation->arena, Change, count);
    for (int i = 0; i < count; i++)
        changes[i].setting = chosen.settings[given.setting_count + i];
    job->status = configuration_derive(base, changes, count, base->hints, job->derived);
}

tilec_status configuration_choose(const Configuration *base, int combination, Configuration **derived) {
    Choosing job = {base, combination, derived, TILEC_OK};
    TRY(run_briefly(NULL, choose, &job, TILEC_ERROR_PROGRAM));
    return job.status;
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
