// A record's name holds only what users can see, by name and as the language spells it. Whatever changes it
// loses their records, and fails tests/release.
#include "runtime/tune/record_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "ir/check/hints.h"
#include "runtime/base/file.h"
#include "runtime/tune/fingerprint.h"
#include "support/bits.h"
#include "support/utf8.h"

#define HEADING "tilec-tuning 1"
enum { MAX_RECORD_BYTES = 16 << 10, NAME_PREFIX_LENGTH = 64 };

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
uint64_t shape_class(const Call *call) {
    const Instance *instance = call->instance;
    uint64_t key = 1;
    for (int i = 0; i < instance->named_count; i++)
        if (is_extent(call, i))
            key = mix(key, (uint64_t)extent_class(call, i));
    for (int i = 0; i < instance->kernel->arrays.count; i++)
        key = mix(key, 2 * (uint64_t)(call->facts[i].unit_axis + 1) + (call->facts[i].alignment >= 16));
    return key;
}

Record describe_record(Arena *arena, const Call *call) {
    const Kernel *kernel = call->instance->kernel;
    Text shape = {.arena = arena};
    for (int i = 0; i < call->instance->named_count; i++)
        if (is_extent(call, i))
            text_printf(&shape, "%s%s<=%llu", shape.length ? " " : "", kernel->parameters.items[i].name,
                        1ULL << extent_class(call, i));
    return (Record){kernel->name, call->target->gpu->name, text_string(&shape), NULL};
}

const char *record_prefix(Arena *arena, const Call *call) {
    return arena_printf(arena, "%.*s-", NAME_PREFIX_LENGTH, call->instance->kernel->name);
}

static bool is_searched(const Signature *signature, const Symbol *symbol) {
    for (int i = 0; i < signature->tune.count; i++)
        if (signature->tune.items[i].constant == symbol)
            return true;
    return symbol->follows_choice;
}

// The lines are summed, so that their order does not count.
static void add_line(Hash *sum, const char *line) {
    Hash hash = hash_string(HASH_START, line);
    sum->high += hash.high;
    sum->low += hash.low;
}

const char *record_name(Compilation *compilation, const Call *call) {
    Arena *arena = &compilation->arena;
    const Instance *instance = call->instance;
    const Signature *signature = instance->binding->signature;
    Hash sum = fingerprint_kernel(compilation, signature);
    for (int i = 0; i < signature->symbols.count; i++) {
        const Symbol *symbol = signature->symbols.items[i];
        bool is_open = is_searched(signature, symbol) && !find_setting(instance->configuration, symbol->name);
        if (instance->binding->symbols[i].absent)
            add_line(&sum, arena_printf(arena, "absent %s", symbol->name));
        if (is_compile_time(symbol) && !is_open)
            add_line(&sum, arena_printf(arena, "const %s=%s", symbol->name,
                                        constant_text(arena, instance->binding->symbols[i].value)));
    }
    Hints hints = instance->configuration->hints;
    for (const HintInfo *hint = HINT_INFOS; hint < HINT_INFOS + HINT_INFO_COUNT; hint++)
        if (*hint_field(&hints, hint))
            add_line(&sum, arena_printf(arena, "hint %s=%d", hint->name, *hint_field(&hints, hint)));
    if (hints.copy != HINT_AUTO)
        add_line(&sum, arena_printf(arena, "hint copy=%s", COPY_HINT_NAMES[hints.copy]));
    add_line(&sum, arena_printf(arena, "sm_%d %s", instance->arch, call->target->gpu->name));
    add_line(&sum, arena_printf(arena, "class %" PRIu64, shape_class(call)));
    return arena_printf(arena, "%s%016" PRIx64 "%016" PRIx64, record_prefix(arena, call), sum.high, sum.low);
}

// The rest of the line that starts with `keyword`. A line without its end may have been cut short.
static const char *find_field(Arena *arena, const char *text, const char *keyword) {
    const char *start = arena_printf(arena, "\n%s", keyword), *line = strstr(text, start);
    if (!line)
        return NULL;
    line += strlen(start);
    line += strspn(line, " ");
    size_t length = strcspn(line, "\r\n");
    return line[length] ? arena_copy_string(arena, line, length) : NULL;
}

bool read_record(Arena *arena, const char *path, Record *record) {
    // The arena may jump out of here, so the bytes get there before it is asked for more.
    char *text = ARENA_ARRAY(arena, char, MAX_RECORD_BYTES + 1);
    Bytes file;
    if (!read_regular_file(path, MAX_RECORD_BYTES, &file))
        return false;
    const char *start = skip_byte_order_mark(file.data, file.data + file.size);
    memcpy(text, start, strlen(start));
    free(file.data);
    *record = (Record){find_field(arena, text, "kernel"), find_field(arena, text, "gpu"),
                       find_field(arena, text, "shape"), find_field(arena, text, "settings")};
    errno = EINVAL;
    return strcspn(text, "\r\n") == strlen(HEADING) && strncmp(text, HEADING, strlen(HEADING)) == 0 &&
           record->settings;
}

tilec_status write_record(Arena *arena, const char *path, const Record *record, double seconds) {
    char *text = arena_printf(arena, HEADING "\nkernel %s\ngpu %s\nshape %s\nnanoseconds %.0f\nsettings %s\n",
                              record->kernel, record->gpu, record->shape, 1e9 * seconds, record->settings);
    return replace_file(path, &(Bytes){text, strlen(text)}, 1) ? TILEC_OK : fail_on_file("write", path);
}

void warn_of_record(Arena *arena, const Call *call, const char *path, const char *reason) {
    const tilec_kernel *kernel = call->instance->configuration->kernel;
    SourcePos pos = kernel->signature->pos;
    module_warn(kernel->module,
                arena_printf(arena,
                             "%s:%d:%d: warning: the tuning record %s is not followed: %s; tune again, or "
                             "delete it",
                             kernel_source(kernel)->name, pos.line, pos.column, path, reason));
}
