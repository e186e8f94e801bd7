// Only its name tells which source, types, layouts and hints an old record is for, and that can be worked out
// only while the kernel's IR prints as it did. So there are three ways to a record:
//
// 1. By its name. It then gets a link under today's name, which will outlast the IR.
// 2. Once the IR has changed, by its lines: kernel, GPU and shape, if those that match agree on the settings.
//    A record may then reach a namesake of its kernel, which can cost time but not change a meaning.
// 3. None, with a warning.
#include "runtime/tune/old_records.h"

#include <inttypes.h>
#include <unistd.h>

#include "ir/print.h"

enum { NAME_DIGITS = 32 };

static Hash hash_ir(Arena *arena, const Kernel *kernel, const char *ending) {
    Text text = {.arena = arena};
    print_kernel(&text, kernel);
    text_append(&text, ending);
    return hash_string(HASH_START, text_string(&text));
}

static const char *old_name(Arena *arena, const Call *call) {
    const Instance *instance = call->instance;
    const Signature *signature = instance->binding->signature;
    Text set = {.arena = arena};
    for (const TuneAxis *axis = signature->tune.items; axis < signature->tune.items + signature->tune.count;
         axis++)
        if (axis->constant && find_setting(instance->configuration, axis->name))
            text_printf(&set, "set %s\n", axis->name);
    static const char *const COPIES[] = {"auto", "direct", "shared", "ldgsts", "tma"};
    Hints hints = instance->configuration->hints;
    int32_t fields[] = {hints.warps, hints.stages, hints.cluster, hints.occupancy, 0};
    while (fields[4] < COUNT_OF(COPIES) && strcmp(COPIES[fields[4]], COPY_HINT_NAMES[hints.copy]) != 0)
        fields[4]++;
    Hash key = hash_string(hash_ir(arena, instance->kernel, text_string(&set)), call->target->gpu->name);
    key = hash_integer(hash_bytes(key, fields, sizeof fields), instance->arch);
    key = hash_integer(key, (int64_t)shape_class(call));
    return arena_printf(arena, "%016" PRIx64 "%016" PRIx64, key.high, key.low);
}

// If tests/release loses the record of some kernel, add here the form whose IR has changed.
static const char PROBE[] =
    "kernel probe(a: f16[M, K], n: mut i32[2], s: f32 = 1) -> (c: f32[M, 16] = 0)\n"
    "    requires K > 0 grid cdiv(M, 16) {\n"
    "    var acc = zeros([16, 16], f32);\n"
    "    for k in 0..cdiv(K, 16) {\n"
    "        let t = load(a, [bid(0), k], [16, 16], mask = arange(16)[:, none] < K);\n"
    "        if n[0] == k { break; }\n"
    "        acc = mma(t, transpose(t), acc);\n"
    "    }\n"
    "    atomic_add(n, [1], gather(n[0..1], [0]));\n"
    "    store(c, [bid(0), 0], exp(acc * s - max(acc, axis = 1, keepdims = true)) / cumsum(acc));\n"
    "}\n";
static const Hash PROBE_IN_0_1_0 = {0x303ad7686da098fc, 0xcf212f9c46011f4e};

static void hash_probe(Compilation *compilation, void *hash) {
    const Signature *signature = load_module(compilation)->kernels.items[0];
    const Binding *binding = bind_signature(compilation, signature, &(BindRequest){0});
    *(Hash *)hash = hash_ir(&compilation->arena, build_kernel(compilation, binding), "");
}

static bool ir_has_changed(void) {
    Hash hash;
    const Source source = {.name = "probe", .text = PROBE, .length = sizeof PROBE - 1};
    return !run_briefly(&source, hash_probe, &hash, TILEC_ERROR_PROGRAM) && !same_hash(hash, PROBE_IN_0_1_0);
}

typedef struct Listing {
    VEC(const char *) names; // of the old records
    NameTable linked;        // those of them whose owner is known
} Listing;

static Listing list_records(Arena *arena, DIR *folder, const char *prefix) {
    Listing listing = {0};
    for (const struct dirent *file; (file = readdir(folder));) {
        const char *name = file->d_name;
        char target[NAME_DIGITS];
        if (strlen(name) == NAME_DIGITS && strspn(name, "0123456789abcdef") == NAME_DIGITS)
            VEC_PUSH(arena, &listing.names, arena_copy_string(arena, name, NAME_DIGITS));
        else if (strncmp(name, prefix, strlen(prefix)) == 0 &&
                 readlinkat(dirfd(folder), name, target, sizeof target) == NAME_DIGITS)
            name_table_set(arena, &listing.linked, arena_copy_string(arena, target, NAME_DIGITS), folder);
    }
    return listing;
}

static bool same_text(const char *a, const char *b) {
    return a && strcmp(a, b) == 0;
}

static const char *find_by_lines(Arena *arena, const Call *call, const char *folder, const Listing *listing) {
    Record wanted = describe_record(arena, call), record;
    VEC(const char *) paths = {0};
    bool agree = true;
    for (int i = 0; i < listing->names.count; i++) {
        const char *path = arena_printf(arena, "%s/%s", folder, listing->names.items[i]);
        if (name_table_get(&listing->linked, listing->names.items[i]) || !read_record(arena, path, &record) ||
            !same_text(record.kernel, wanted.kernel) || !same_text(record.gpu, wanted.gpu) ||
            !same_text(record.shape, wanted.shape))
            continue;
        agree &= !wanted.settings || same_text(record.settings, wanted.settings);
        wanted.settings = record.settings;
        VEC_PUSH(arena, &paths, path);
    }
    bool names_are_lost = paths.count > 0 && ir_has_changed();
    if (names_are_lost && agree)
        return paths.items[0];
    for (int i = 0; i < paths.count; i++)
        warn_of_record(arena, call, paths.items[i],
                       names_are_lost ? "tilec 0.1.0 wrote several for this kernel, GPU and shape"
                                      : "tilec 0.1.0 wrote it for this GPU and shape, but for other source, "
                                        "constants, layouts or hints");
    return NULL;
}

const char *find_old_record(Arena *arena, const Call *call, const char *folder, DIR *entries,
                            const char *name) {
    if (call->instance->configuration->hints.split) // 0.1.0 had no such hint
        return NULL;
    Listing listing = list_records(arena, entries, record_prefix(arena, call));
    const char *own = listing.names.count ? old_name(arena, call) : NULL;
    for (int i = 0; i < listing.names.count; i++)
        if (same_text(own, listing.names.items[i])) {
            const char *link = arena_printf(arena, "%s/%s", folder, name);
            return symlink(own, link) == 0 ? link : arena_printf(arena, "%s/%s", folder, own);
        }
    return find_by_lines(arena, call, folder, &listing);
}
