// Modules: parsed source files, shared by the kernels that come from them.
#include <stdlib.h>
#include <string.h>

#include "runtime/base/file.h"
#include "runtime/base/sized.h"
#include "runtime/kernel/kernel.h"

// Far above the parser's own limit, which gives the better message. This one stops an endless file.
enum { MAX_FILE_BYTES = 256 << 20 };

static const Source *copy_source(Arena *arena, const Source *source) {
    Source *copy = ARENA_NEW(arena, Source);
    *copy = (Source){arena_copy_string(arena, source->name, strlen(source->name)),
                     arena_copy_string(arena, source->text, source->length), source->length};
    return copy;
}

static void list_sources(Arena *arena, tilec_module *module) {
    SourceFiles files = module->parsed->files;
    module->sources = ARENA_ARRAY(arena, tilec_source, files.count);
    module->key = HASH_START;
    for (int i = 0; i < files.count; i++) {
        const SourceFile *file = files.items[i];
        const Source *source = file->source;
        module->sources[i] = (tilec_source){source->name, source->text, source->length, file->imports.items,
                                            file->imports.count};
        module->key = hash_integer(hash_string(module->key, source->name), (int64_t)source->length);
        module->key = hash_bytes(module->key, source->text, source->length);
        module->key = hash_bytes(module->key, file->imports.items, (size_t)file->imports.count * sizeof(int));
    }
}

typedef struct Parsing {
    tilec_module *module;
    ImportSearch search;
    const tilec_source *saved; // in place of the disk
    int saved_count;
} Parsing;

static void parse(Compilation *compilation, void *data) {
    Parsing *job = data;
    Arena *arena = &compilation->arena;
    job->module->source = *copy_source(arena, &job->module->source);
    for (const tilec_source *saved = job->saved; saved && saved < job->saved + job->saved_count; saved++) {
        SourceFile *file = ARENA_NEW(arena, SourceFile);
        file->source = copy_source(arena, &(Source){saved->name, saved->text, saved->length});
        for (int i = 0; i < saved->import_count; i++)
            VEC_PUSH(arena, &file->imports, saved->imports[i]);
        VEC_PUSH(arena, &job->search.saved, file);
    }
    compilation->imports = &job->search;
    job->module->parsed = load_module(compilation);
    compilation->imports = NULL;
    list_sources(arena, job->module);
}

static tilec_status create_module(const Source *source, Parsing job, tilec_module **module) {
    tilec_module *fresh = job.module = calloc(1, sizeof *fresh);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    fresh->references = 1;
    fresh->source = *source;
    fresh->compilation.source = &fresh->source;
    tilec_status status = run_and_warn(fresh, &fresh->compilation, parse, &job, TILEC_ERROR_PROGRAM);
    if (status)
        tilec_module_destroy(fresh);
    else
        *module = fresh;
    return status;
}

tilec_status module_parse(const Source *source, const ImportSearch *search, tilec_module **module) {
    for (int i = 0; i < search->folder_count; i++)
        if (!search->folders || !search->folders[i])
            return FAIL(TILEC_ERROR_ARGUMENT, "import folder %d is NULL", i);
    return create_module(source, (Parsing){.search = *search}, module);
}

tilec_status tilec_module_parse_importing(const char *name, const char *text, size_t length,
                                          const char *const *folders, int folder_count,
                                          tilec_module **module) {
    REQUIRE_POINTER(module);
    *module = NULL;
    REQUIRE_POINTER(text);
    return module_parse(&(Source){name ? name : "<string>", text, length},
                        &(ImportSearch){.folders = folders, .folder_count = folder_count}, module);
}

tilec_status tilec_module_load_importing(const char *path, const char *const *folders, int folder_count,
                                         tilec_module **module) {
    REQUIRE_POINTER(module);
    *module = NULL;
    REQUIRE_POINTER(path);
    Bytes text;
    if (!read_file(path, MAX_FILE_BYTES, &text))
        return fail_on_file("read", path);
    ImportSearch search = {.source_is_file = true, .folders = folders, .folder_count = folder_count};
    tilec_status status = module_parse(&(Source){path, text.data, text.size}, &search, module);
    free(text.data);
    return status;
}

tilec_status tilec_module_parse(const char *name, const char *text, size_t length, tilec_module **module) {
    return tilec_module_parse_importing(name, text, length, NULL, 0, module);
}

tilec_status tilec_module_load(const char *path, tilec_module **module) {
    return tilec_module_load_importing(path, NULL, 0, module);
}

const tilec_source *tilec_module_source(const tilec_module *module, int index) {
    return module && index >= 0 && index < module->parsed->files.count ? &module->sources[index] : NULL;
}

tilec_status tilec_module_restore(const tilec_source *sources, int count, tilec_module **module) {
    REQUIRE_POINTER(module);
    *module = NULL;
    REQUIRE_POINTER(sources);
    if (count < 1 || count > MAX_FILES)
        return FAIL(TILEC_ERROR_ARGUMENT, "a module has from 1 to %d sources, not %d", MAX_FILES, count);
    for (int i = 0; i < count; i++)
        if (!sources[i].name || !sources[i].text || (sources[i].import_count > 0 && !sources[i].imports))
            return FAIL(TILEC_ERROR_ARGUMENT, "source %d has a NULL pointer", i);
    return create_module(&(Source){sources->name, sources->text, sources->length},
                         (Parsing){.saved = sources, .saved_count = count}, module);
}

void tilec_module_destroy(tilec_module *module) {
    if (!module || atomic_fetch_sub(&module->references, 1) > 1)
        return;
    for (int i = 0; i < MAX_WARNINGS; i++)
        free(module->warnings[i]);
    compilation_free(&module->compilation);
    free(module);
}

const char *tilec_module_kernel_name(const tilec_module *module, int index) {
    bool exists = module && index >= 0 && index < module->parsed->kernels.count;
    return exists ? module->parsed->kernels.items[index]->name : NULL;
}

void module_warn(tilec_module *module, const char *text) {
    char *copy = strdup(text);
    for (size_t length = strlen(text); copy && length > 0 && copy[length - 1] == '\n';)
        copy[--length] = '\0';
    for (int i = 0; copy && i < MAX_WARNINGS; i++) {
        char *earlier = NULL;
        if (atomic_compare_exchange_strong(&module->warnings[i], &earlier, copy))
            return;
        if (strcmp(earlier, copy) == 0)
            break;
    }
    free(copy);
}

tilec_status run_and_warn(tilec_module *module, Compilation *compilation, void (*work)(Compilation *, void *),
                          void *data, tilec_status on_error) {
    tilec_status status = run_compiler(compilation, work, data, on_error);
    for (int i = 0; i < compilation->warnings.count; i++)
        module_warn(module, compilation->warnings.items[i]);
    return status;
}

const char *tilec_module_warning(const tilec_module *module, int index) {
    return module && index >= 0 && index < MAX_WARNINGS ? module->warnings[index] : NULL;
}

typedef struct Check {
    const tilec_module *module;
    const Signature *only;
    BindRequest request;
} Check;

static void check(Compilation *compilation, void *data) {
    const Check *job = data;
    check_module(compilation, job->module->parsed, job->only, &job->request);
}

static tilec_status run_check(Check job) {
    job.request.architecture = DEFAULT_ARCH;
    Compilation compilation = {.source = &job.module->source};
    tilec_status status =
        run_and_warn((tilec_module *)job.module, &compilation, check, &job, TILEC_ERROR_PROGRAM);
    compilation_free(&compilation);
    return status;
}

tilec_status tilec_module_check(const tilec_module *module) {
    REQUIRE_POINTER(module);
    return run_check((Check){.module = module});
}

tilec_status tilec_kernel_check(tilec_kernel *kernel) {
    REQUIRE_POINTER(kernel);
    Visit visit;
    const Configuration *configuration = visit_begin(&visit, kernel);
    tilec_status status = run_check((Check){kernel->module,
                                            kernel->signature,
                                            {.settings = configuration->settings,
                                             .setting_count = configuration->setting_count,
                                             .from_command_line = kernel->advise_flags}});
    visit_end(&visit);
    return status;
}
