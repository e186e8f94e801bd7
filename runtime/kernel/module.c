// Modules: parsed source files, shared by the kernels that come from them.
#include <stdlib.h>
#include <string.h>

#include "runtime/base/file.h"
#include "runtime/base/sized.h"
#include "runtime/kernel/kernel.h"

// Far above the parser's own limit, which gives the better message. This one stops an endless file.
enum { MAX_FILE_BYTES = 256 << 20 };

static void parse(Compilation *compilation, void *data) {
    tilec_module *module = data;
    Source *source = &module->source;
    source->name = arena_copy_string(&compilation->arena, source->name, strlen(source->name));
    source->text = arena_copy_string(&compilation->arena, source->text, source->length);
    module->parsed = load_module(compilation);
}

tilec_status tilec_module_parse(const char *name, const char *text, size_t length, tilec_module **module) {
    REQUIRE_POINTER(module);
    *module = NULL;
    REQUIRE_POINTER(text);
    tilec_module *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    fresh->references = 1;
    fresh->source = (Source){name ? name : "<string>", text, length};
    fresh->compilation.source = &fresh->source;
    tilec_status status = run_compiler(&fresh->compilation, parse, fresh, TILEC_ERROR_PROGRAM);
    if (status)
        tilec_module_destroy(fresh);
    else
        *module = fresh;
    return status;
}

tilec_status tilec_module_load(const char *path, tilec_module **module) {
    REQUIRE_POINTER(module);
    *module = NULL;
    REQUIRE_POINTER(path);
    Bytes text;
    if (!read_file(path, MAX_FILE_BYTES, &text))
        return fail_on_file("read", path);
    tilec_status status = tilec_module_parse(path, text.data, text.size, module);
    free(text.data);
    return status;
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
    for (int i = 0; copy && i < MAX_WARNINGS; i++) {
        char *earlier = NULL;
        if (atomic_compare_exchange_strong(&module->warnings[i], &earlier, copy))
            return;
        if (strcmp(earlier, text) == 0)
            break;
    }
    free(copy);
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
    return run_briefly(&job.module->source, check, &job, TILEC_ERROR_PROGRAM);
}

tilec_status tilec_module_check(const tilec_module *module) {
    REQUIRE_POINTER(module);
    return run_check((Check){.module = module});
}

tilec_status tilec_kernel_check(tilec_kernel *kernel) {
    REQUIRE_POINTER(kernel);
    const Configuration *configuration = kernel->current;
    return run_check((Check){kernel->module,
                             kernel->signature,
                             {.settings = configuration->settings,
                              .setting_count = configuration->setting_count,
                              .from_command_line = kernel->advise_flags}});
}
