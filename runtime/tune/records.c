// Reads and writes tuning records, which are lines of text:
//
//     tilec-tuning 1
//     kernel matmul
//     gpu NVIDIA H100 80GB HBM3
//     shape M<=4096 K<=4096 N<=4096
//     nanoseconds 183000
//     settings TM=128 TN=256 stages=4
#include "runtime/tune/records.h"

#include <stdlib.h>

#include "ir/check/hints.h"
#include "ir/print.h"
#include "runtime/base/cache.h"
#include "support/bits.h"

#define RECORD_HEADER "tilec-tuning 1\n"
#define SETTINGS_FIELD "\nsettings"
enum { MAX_RECORD_BYTES = 1 << 20 };

static atomic_uint_fast64_t generation;

uint64_t tuning_generation(void) {
    return generation;
}

// The class of a shape has each named extent rounded up to a power of two.
static int extent_class(const Call *call, int parameter) {
    uint64_t extent = call->parameters[parameter];
    return extent > 1 ? log2_of(extent - 1) + 1 : 0;
}

static bool is_extent(const Call *call, int parameter) {
    return call->instance->kernel->parameters.items[parameter].is_extent;
}

static uint64_t mix(uint64_t key, uint64_t value) {
    return (key ^ value) * 0x9e3779b97f4a7c15 + (key >> 32);
}

// Storage order and full alignment decide the copy paths, so they are part of the class too.
static uint64_t class_key(const Call *call) {
    const Instance *instance = call->instance;
    uint64_t key = 1;
    for (int i = 0; i < instance->named_count; i++)
        if (is_extent(call, i))
            key = mix(key, (uint64_t)extent_class(call, i));
    for (int i = 0; i < instance->kernel->arrays.count; i++)
        key = mix(key,
                  2 * (uint64_t)(call->facts[i].unit_axis + 1) + (call->facts[i].alignment == MAX_ALIGNMENT));
    return key;
}

// The IR stands for the source, the types and the constants, and does not change with comments or other
// kernels.
static bool record_path(Compilation *compilation, const Call *call, char path[PATH_MAX]) {
    const Instance *instance = call->instance;
    const Signature *signature = instance->binding->signature;
    Text text = {.arena = &compilation->arena};
    print_kernel(&text, instance->kernel);
    for (int i = 0; i < signature->tune.count; i++)
        if (signature->tune.items[i].constant &&
            find_setting(instance->configuration, signature->tune.items[i].name))
            text_printf(&text, "set %s\n", signature->tune.items[i].name);
    Hash key = hash_string(hash_string(HASH_START, text_string(&text)), call->target->gpu->name);
    key = hash_bytes(key, &instance->configuration->hints, sizeof(Hints));
    return cache_path(path, "tuning",
                      hash_integer(hash_integer(key, instance->arch), (int64_t)class_key(call)));
}

// Only what @tune still lists is accepted, so a record can never change what a kernel means.
static bool read_constant(Arena *arena, const Signature *signature, const char *name, const char *value,
                          Change *change) {
    for (const TuneAxis *axis = signature->tune.items; axis < signature->tune.items + signature->tune.count;
         axis++)
        for (int i = 0; axis->constant && strcmp(axis->name, name) == 0 && i < axis->values.count; i++)
            if (strcmp(constant_text(arena, axis->values.items[i]), value) == 0) {
                *change = (Change){.setting = {axis->constant->name, axis->values.items[i], "the tuner"}};
                return true;
            }
    return false;
}

typedef struct Reading {
    const Call *call;
    Bytes file;
    Configuration *configuration;
    tilec_status status;
} Reading;

// A record that is damaged, or of another version, counts as none.
static void read_record(Compilation *compilation, void *data) {
    Reading *reading = data;
    const Configuration *base = reading->call->instance->configuration;
    char path[PATH_MAX], *rest;
    if (!record_path(compilation, reading->call, path) ||
        !read_regular_file(path, MAX_RECORD_BYTES, &reading->file) ||
        strncmp(reading->file.data, RECORD_HEADER, strlen(RECORD_HEADER)) != 0)
        return;
    char *line = strstr(reading->file.data, SETTINGS_FIELD), *end = line ? strchr(line + 1, '\n') : NULL;
    if (!end)
        return;
    *end = '\0';
    Hints hints = base->hints;
    VEC(Change) changes = {0};
    for (char *name = strtok_r(line + strlen(SETTINGS_FIELD), " ", &rest); name;
         name = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(name, '=');
        if (!value)
            return;
        *value++ = '\0';
        Change change;
        if (read_constant(&compilation->arena, base->kernel->signature, name, value, &change))
            VEC_PUSH(&compilation->arena, &changes, change);
        else if (parse_hint(&hints, name, value))
            return;
    }
    reading->status =
        configuration_derive(base, changes.items, changes.count, hints, &reading->configuration);
}

static tilec_status add_tuning(const Call *call, uint64_t key, Tuning **added) {
    Reading reading = {.call = call};
    tilec_status status = run_briefly(NULL, read_record, &reading, TILEC_ERROR_PROGRAM);
    free(reading.file.data);
    TRY(status ? status : reading.status);
    Tuning *tuning = *added = calloc(1, sizeof *tuning);
    if (!tuning) {
        configuration_free(reading.configuration);
        return FAIL_OUT_OF_MEMORY();
    }
    tuning->class_key = key;
    tuning->configuration = reading.configuration;
    PUBLISH(&call->instance->tunings, tuning);
    return TILEC_OK;
}

tilec_status find_tuning(const Call *call, Tuning **found) {
    *found = NULL;
    if (call->target->options.ignore_tuning)
        return TILEC_OK;
    uint64_t key = mix(mix(class_key(call), call->target->gpu->context_id), generation);
    Tuning *tuning = call->instance->tunings;
    while (tuning && tuning->class_key != key)
        tuning = tuning->next;
    if (!tuning)
        TRY(add_tuning(call, key, &tuning));
    if (tuning->configuration && !tuning->unfit)
        *found = tuning;
    return TILEC_OK;
}

void tunings_free(Tuning *tunings) {
    for (Tuning *next; tunings; tunings = next) {
        next = tunings->next;
        configuration_free(tunings->configuration);
        free(tunings);
    }
}

void describe_changes(Text *text, const Configuration *base, const Configuration *derived) {
    const char *separator = "";
    for (const Setting *setting = derived->settings; setting < derived->settings + derived->setting_count;
         setting++)
        if (!find_setting(base, setting->name)) {
            text_printf(text, "%s%s=%s", separator, setting->name,
                        constant_text(text->arena, setting->value));
            separator = " ";
        }
    Hints before = base->hints, after = derived->hints;
    for (const HintInfo *hint = HINT_INFOS; hint < HINT_INFOS + HINT_INFO_COUNT; hint++)
        if (*hint_field(&after, hint) != *hint_field(&before, hint)) {
            text_printf(text, "%s%s=%d", separator, hint->name, *hint_field(&after, hint));
            separator = " ";
        }
}

typedef struct Writing {
    const Call *call;
    const Configuration *winner;
    double seconds;
    tilec_status status;
} Writing;

static void write_record(Compilation *compilation, void *data) {
    Writing *writing = data;
    const Call *call = writing->call;
    const Kernel *kernel = call->instance->kernel;
    Text text = {.arena = &compilation->arena};
    text_printf(&text, RECORD_HEADER "kernel %s\ngpu %s\nshape", kernel->name, call->target->gpu->name);
    for (int i = 0; i < call->instance->named_count; i++)
        if (is_extent(call, i))
            text_printf(&text, " %s<=%llu", kernel->parameters.items[i].name, 1ULL << extent_class(call, i));
    text_printf(&text, "\nnanoseconds %.0f" SETTINGS_FIELD " ", 1e9 * writing->seconds);
    describe_changes(&text, call->instance->configuration, writing->winner);
    text_append(&text, "\n");
    char path[PATH_MAX];
    if (!record_path(compilation, call, path))
        writing->status =
            FAIL(TILEC_ERROR_FILE, "there is no folder for tuning records; set TILEC_CACHE_DIR");
    else if (!replace_file(path, &(Bytes){text.bytes, text.length}, 1))
        writing->status = fail_on_file("write", path);
}

tilec_status save_tuning(const Call *call, const Configuration *winner, double seconds) {
    Writing writing = {call, winner, seconds, TILEC_OK};
    TRY(run_briefly(NULL, write_record, &writing, TILEC_ERROR_PROGRAM));
    generation++;
    return writing.status;
}
