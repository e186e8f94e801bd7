// A libFuzzer target: any text either gets located errors or builds into IR that verifies.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/check/build.h"
#include "ir/verify.h"

enum { EXTENT = 64, MOST_SETTINGS = 16, MOST_KERNELS = 4 };

// Gives every extent and every type variable without a default a value, so that the kernel can be built.
static const Kernel *build(Compilation *compilation, const Signature *signature) {
    Setting settings[MOST_SETTINGS];
    BindRequest request = {.settings = settings, .sm_count = 132, .architecture = 90};
    for (int i = 0; i < signature->symbols.count && request.setting_count < MOST_SETTINGS; i++) {
        const Symbol *symbol = signature->symbols.items[i];
        Constant extent = {.kind = CONSTANT_INTEGER, .integer = EXTENT};
        Constant type = {.kind = CONSTANT_TYPE, .dtype = (DType)(compilation->source->length % DTYPE_COUNT)};
        if (symbol->kind == SYMBOL_EXTENT || (symbol->kind == SYMBOL_TYPE_VARIABLE && !symbol->has_default))
            settings[request.setting_count++] =
                (Setting){symbol->name, symbol->kind == SYMBOL_EXTENT ? extent : type, NULL};
    }
    return build_kernel(compilation, bind_signature(compilation, signature, &request));
}

static void compile(Compilation *compilation, void *data) {
    bool *verifying = data;
    const Module *module = load_module(compilation);
    check_module(compilation, module, NULL, &(BindRequest){0});
    for (int i = 0; i < module->kernels.count && i < MOST_KERNELS; i++) {
        const Kernel *kernel = build(compilation, module->kernels.items[i]);
        *verifying = true;
        verify_kernel(kernel, "building");
        *verifying = false;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    // What follows a form feed is the file that imports lead to, so that none of them reaches the disk.
    const char *text = (const char *)bytes, *feed = size ? memchr(text, '\f', size) : NULL;
    size_t length = feed ? (size_t)(feed - text) : size;
    Source source = {"fuzz.tile", text, length},
           library = {"fuzz.tile.library", text + length, size - length};
    SourceFile importer = {&source, .imports = {(int[]){1, 1}, 2, 2}},
               imported = {&library, .imports = {(int[]){0}, 1, 1}};
    ImportSearch search = {.saved = {(SourceFile *[]){&importer, &imported}, 2, 2}};
    Compilation compilation = {.source = &source, .imports = &search};
    bool verifying = false;
    compilation_run(&compilation, compile, &verifying);
    const char *diagnostics = text_string(&compilation.diagnostics);
    bool located = !compilation.error_count || !strncmp(diagnostics, source.name, strlen(source.name));
    if (!located || verifying) {
        fputs(diagnostics, stderr);
        abort();
    }
    compilation_free(&compilation);
    return 0;
}
