// Turns tuning records into configurations and back, and remembers each look-up.
#include "runtime/tune/records.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "ir/check/hints.h"
#include "runtime/base/cache.h"
#include "runtime/tune/old_records.h"

static atomic_uint_fast64_t generation;

uint64_t tuning_generation(void) {
    return generation;
}

static bool find_listed(Arena *arena, const TuneAxis *axes, int count, const char *name, const char *value,
                        Change *change) {
    for (const TuneAxis *axis = axes; axis < axes + count; axis++)
        for (int i = 0; axis->constant && strcmp(axis->name, name) == 0 && i < axis->values.count; i++)
            if (strcmp(constant_text(arena, axis->values.items[i]), value) == 0) {
                *change = (Change){.setting = {axis->constant->name, axis->values.items[i], "the tuner"}};
                return true;
            }
    return false;
}

static bool is_hint_set(Hints hints, const char *name) {
    return find_hint(name) ? *hint_field(&hints, find_hint(name)) != 0 : hints.copy != HINT_AUTO;
}

typedef struct Reading {
    const Call *call;
    const char *folder;
    DIR *entries;
    char path[PATH_MAX];
    Configuration *configuration;
    tilec_status status;
} Reading;

// Only what a choice or @tune still lists is accepted, so a record can never change what a kernel means. What
// the caller has set stays. Returns the setting that is refused, if any.
static const char *apply_settings(Arena *arena, const char *settings, Reading *reading) {
    const Configuration *base = reading->call->instance->configuration;
    const Signature *signature = base->kernel->signature;
    Hints hints = base->hints;
    VEC(Change) changes = {0};
    char *rest;
    for (const char *word = strtok_r(arena_printf(arena, "%s", settings), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        const char *name = arena_copy_string(arena, word, strcspn(word, "=")), *value = strchr(word, '=');
        Change change;
        if (!value++)
            return word;
        if (find_listed(arena, signature->tune.items, signature->tune.count, name, value, &change) ||
            find_listed(arena, signature->choices.items, signature->choices.count, name, value, &change)) {
            if (!find_setting(base, name))
                VEC_PUSH(arena, &changes, change);
        } else if (parse_hint(is_hint_set(base->hints, name) ? &(Hints){0} : &hints, name, value)) {
            return word;
        }
    }
    if (reading->call->instance->kernel->hints.split == 1) // a promise about its results
        hints.split = base->hints.split;
    reading->status =
        configuration_derive(base, changes.items, changes.count, hints, &reading->configuration);
    return NULL;
}

static void follow_record(Compilation *compilation, void *data) {
    Reading *reading = data;
    const Call *call = reading->call;
    Arena *arena = &compilation->arena;
    const char *name = record_name(compilation, call);
    const char *path = arena_printf(arena, "%s/%s", reading->folder, name);
    Record record;
    bool is_read = read_record(arena, path, &record);
    if (!is_read && errno == ENOENT) {
        if (!(path = find_old_record(arena, call, reading->folder, reading->entries, name)))
            return;
        is_read = read_record(arena, path, &record);
    }
    snprintf(reading->path, sizeof reading->path, "%s", path);
    const char *refused = is_read ? apply_settings(arena, record.settings, reading) : NULL;
    if (!is_read)
        warn_of_record(arena, call, path, "it is unreadable, damaged or of another version");
    else if (refused)
        warn_of_record(arena, call, path, arena_printf(arena, "the kernel does not allow %s", refused));
}

static tilec_status add_tuning(const Call *call, Hash key, Tuning **added) {
    char folder[PATH_MAX];
    Reading reading = {.call = call, .folder = folder};
    if (cache_folder(folder, "tuning") && (reading.entries = opendir(folder))) {
        tilec_status status = run_briefly(NULL, follow_record, &reading, TILEC_ERROR_PROGRAM);
        closedir(reading.entries);
        TRY(status);
    }
    TRY(reading.status);
    Tuning *tuning = *added = calloc(1, sizeof *tuning + strlen(reading.path) + 1);
    if (!tuning) {
        configuration_free(reading.configuration);
        return FAIL_OUT_OF_MEMORY();
    }
    tuning->key = key;
    memcpy(tuning->path, reading.path, strlen(reading.path));
    tuning->configuration = reading.configuration;
    PUBLISH(&call->instance->tunings, tuning);
    return TILEC_OK;
}

tilec_status find_tuning(const Call *call, Tuning **found) {
    *found = NULL;
    if (call->target->options.ignore_tuning)
        return TILEC_OK;
    const uint64_t parts[] = {shape_class(call), call->target->gpu->context_id, generation};
    Hash key = hash_bytes(HASH_START, parts, sizeof parts);
    Tuning *tuning = call->instance->tunings;
    while (tuning && !same_hash(tuning->key, key))
        tuning = tuning->next;
    if (!tuning)
        TRY(add_tuning(call, key, &tuning));
    if (tuning->configuration && !tuning->unfit)
        *found = tuning;
    return TILEC_OK;
}

typedef struct Refusal {
    const Call *call;
    const Tuning *tuning;
} Refusal;

static void warn_of_refusal(Compilation *compilation, void *data) {
    const Refusal *refusal = data;
    warn_of_record(&compilation->arena, refusal->call, refusal->tuning->path,
                   "the kernel does not compile with its settings for these arguments");
}

void abandon_tuning(const Call *call, Tuning *tuning, tilec_status cause) {
    tuning->unfit = true;
    if (cause == TILEC_ERROR_PROGRAM)
        run_briefly(NULL, warn_of_refusal, &(Refusal){call, tuning}, TILEC_ERROR_PROGRAM);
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

static void keep_record(Compilation *compilation, void *data) {
    Writing *writing = data;
    const Call *call = writing->call;
    Arena *arena = &compilation->arena;
    Text settings = {.arena = arena};
    describe_changes(&settings, call->instance->configuration, writing->winner);
    Record record = describe_record(arena, call);
    record.settings = text_string(&settings);
    char folder[PATH_MAX];
    writing->status =
        cache_folder(folder, "tuning")
            ? write_record(arena, arena_printf(arena, "%s/%s", folder, record_name(compilation, call)),
                           &record, writing->seconds)
            : FAIL(TILEC_ERROR_FILE, "there is no folder for tuning records; set TILEC_CACHE_DIR");
}

tilec_status save_tuning(const Call *call, const Configuration *winner, double seconds) {
    Writing writing = {call, winner, seconds, TILEC_OK};
    TRY(run_briefly(NULL, keep_record, &writing, TILEC_ERROR_PROGRAM));
    generation++;
    return writing.status;
}
