// tilec compile, tilec explain and tilec prepare.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/commands/kernel.h"
#include "cli/output_file.h"
#include "cli/report.h"

typedef struct Product {
    const char *path;
    char *bytes;
    size_t size;
} Product;

static bool emit(const CommandLine *line, tilec_kernel *kernel, tilec_format format, const char *header_name,
                 Product *product) {
    tilec_options options = line->options;
    options.header_name = header_name;
    return succeeded(tilec_emit(kernel, NULL, 0, format, &options, &product->bytes, &product->size),
                     line->file) &&
           report_warnings(line, tilec_kernel_module(kernel));
}

static void write_for_make(FILE *file, const char *path) {
    for (const char *c = path; *c; c++)
        fprintf(file, "%s%c", *c == '$' ? "$" : strchr(" \t#:", *c) ? "\\" : "", *c);
}

static void write_dependencies(FILE *file, const char *target, const tilec_module *module) {
    write_for_make(file, target);
    fputc(':', file);
    for (int i = 0; tilec_module_source(module, i); i++) {
        fputc(' ', file);
        write_for_make(file, tilec_module_source(module, i)->name);
    }
    fputc('\n', file);
}

static bool save(const CommandLine *line, const tilec_kernel *kernel, const Product *products, int count) {
    const tilec_module *module = tilec_kernel_module(kernel);
    OutputFile files[3] = {0};
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        if (line->depfile && strcmp(line->depfile, products[i].path) == 0)
            ok = complain(line->depfile, "--depfile and -o name the same file");
        ok = ok && spares_sources(products[i].path, module) && open_output_file(&files[i], products[i].path);
        if (ok)
            fwrite(products[i].bytes, 1, products[i].size, files[i].stream);
    }
    if (ok && line->depfile &&
        (ok = spares_sources(line->depfile, module) && open_output_file(&files[count], line->depfile)))
        write_dependencies(files[count].stream, line->output, module);
    return finish_output_files(files, count + 1, ok);
}

static bool write_single(const CommandLine *line, tilec_kernel *kernel, tilec_format format) {
    if (format == TILEC_EMIT_CUBIN && !line->output && isatty(STDOUT_FILENO))
        return complain("tilec", "a cubin is not for a terminal; name a file with -o");
    Product product = {.path = line->output};
    bool ok = emit(line, kernel, format, NULL, &product);
    if (ok && line->output)
        ok = save(line, kernel, &product, 1);
    else if (ok)
        fwrite(product.bytes, 1, product.size, stdout);
    free(product.bytes);
    return ok;
}

// NAME.h, for NAME.c or NAME.
static char *header_path_for(const char *source_path) {
    size_t length = strlen(source_path), size = length + sizeof ".h";
    if (length > 2 && strcmp(source_path + length - 2, ".c") == 0)
        length -= 2;
    char *path = allocate(size, 1);
    if (path)
        snprintf(path, size, "%.*s.h", (int)length, source_path);
    return path;
}

// Standard output is one file, so the header takes the place of its #include.
static void print_launcher(const char *source, const char *header) {
    const char *directive = strstr(source, "#include \"");
    if (directive)
        printf("%.*s%s", (int)(directive - source), source, header);
    fputs(directive ? directive + strcspn(directive, "\n") : source, stdout);
}

static bool write_launcher(const CommandLine *line, tilec_kernel *kernel) {
    char *header_path = line->output ? header_path_for(line->output) : NULL;
    if (line->output && !header_path)
        return false;
    const char *slash = header_path ? strrchr(header_path, '/') : NULL;
    const char *header_name = slash ? slash + 1 : header_path;
    Product products[] = {{.path = line->output}, {.path = header_path}};
    bool ok = emit(line, kernel, TILEC_EMIT_C, header_name, &products[0]) &&
              emit(line, kernel, TILEC_EMIT_C_HEADER, header_name, &products[1]);
    if (ok && line->output)
        ok = save(line, kernel, products, 2);
    else if (ok)
        print_launcher(products[0].bytes, products[1].bytes);
    free(products[0].bytes);
    free(products[1].bytes);
    free(header_path);
    return ok;
}

// Only ptxas knows of spills, and takes a second, so text is held to its warnings only under -Werror.
static bool passes_ptxas(const CommandLine *line, tilec_kernel *kernel) {
    char *log = NULL;
    tilec_status status = tilec_emit(kernel, NULL, 0, TILEC_EMIT_PTXAS_LOG, &line->options, &log, NULL);
    free(log);
    return status == TILEC_ERROR_UNAVAILABLE || succeeded(status, line->file);
}

static bool write_format(const CommandLine *line, tilec_module *module, tilec_format format) {
    tilec_kernel *kernel = open_kernel(line, module);
    bool needs_ptxas = line->fails_on_warnings && (format == TILEC_EMIT_CUDA || format == TILEC_EMIT_PTX);
    bool ok = kernel && (!needs_ptxas || passes_ptxas(line, kernel)) &&
              (format == TILEC_EMIT_C ? write_launcher(line, kernel) : write_single(line, kernel, format));
    tilec_kernel_destroy(kernel);
    return ok;
}

bool compile_command(const CommandLine *line, tilec_module *module) {
    return write_format(line, module, line->format);
}

bool explain_command(const CommandLine *line, tilec_module *module) {
    return write_format(line, module, line->json ? TILEC_EMIT_EXPLAIN_JSON : TILEC_EMIT_EXPLAIN);
}

bool prepare_command(const CommandLine *line, tilec_module *module) {
    tilec_kernel *kernel = open_kernel(line, module);
    char *listing = NULL;
    bool ok = kernel && succeeded(tilec_prepare_cache(kernel, &line->options, &listing), line->file);
    if (ok)
        fputs(listing, stdout);
    free(listing);
    tilec_kernel_destroy(kernel);
    return ok;
}
