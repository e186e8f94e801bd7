#include "parser/imports.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "parser/parser.h"

typedef VEC(const char *) PathList;

static const ImportSearch *search_of(const Compilation *compilation) {
    static const ImportSearch NOWHERE;
    return compilation->imports ? compilation->imports : &NOWHERE;
}

static PathList candidate_paths(Compilation *compilation, const Source *importer, const char *path) {
    const ImportSearch *search = search_of(compilation);
    Arena *arena = &compilation->arena;
    PathList paths = {0};
    if (path[0] == '/') {
        VEC_PUSH(arena, &paths, path);
        return paths;
    }
    if (importer != compilation->source || search->source_is_file) {
        const char *slash = strrchr(importer->name, '/');
        VEC_PUSH(arena, &paths,
                 arena_printf(arena, "%.*s%s", slash ? (int)(slash + 1 - importer->name) : 0, importer->name,
                              path));
    }
    for (int i = 0; i < search->folder_count; i++) {
        const char *folder = search->folders[i];
        bool needs_slash = *folder && folder[strlen(folder) - 1] != '/';
        VEC_PUSH(arena, &paths, arena_printf(arena, "%s%s%s", folder, needs_slash ? "/" : "", path));
    }
    return paths;
}

static const Source *find_buffer(const Compilation *compilation, const char *path) {
    const ImportSearch *search = search_of(compilation);
    return search->find_buffer ? search->find_buffer(search->context, path) : NULL;
}

// A path that cannot be examined counts as found, so that a file in a later folder never stands in for it
// unnoticed.
static const char *first_existing(const Compilation *compilation, PathList paths) {
    struct stat status;
    for (int i = 0; i < paths.count; i++)
        if (find_buffer(compilation, paths.items[i]) || stat(paths.items[i], &status) == 0 ||
            (errno != ENOENT && errno != ENOTDIR))
            return paths.items[i];
    return NULL;
}

// Gives NULL and the reason if it cannot. Only a regular file is opened, since a pipe or a device might never
// end.
static const Source *read_source(Compilation *compilation, const char *path, const char **problem) {
    const Source *buffer = find_buffer(compilation, path);
    if (buffer)
        return buffer;
    struct stat status;
    *problem =
        stat(path, &status) != 0   ? strerror(errno)
        : S_ISDIR(status.st_mode)  ? "it is a folder"
        : !S_ISREG(status.st_mode) ? "it is not a regular file"
        : status.st_size > MAX_SOURCE_BYTES
            ? arena_printf(&compilation->arena, "it passes the limit of %d MiB", MAX_SOURCE_BYTES >> 20)
            : NULL;
    if (*problem)
        return NULL;
    Source *source = ARENA_NEW(&compilation->arena, Source);
    char *text = ARENA_ARRAY(&compilation->arena, char, status.st_size + 1);
    FILE *file = fopen(path, "rbe");
    *source = (Source){path, text, file ? fread(text, 1, (size_t)status.st_size, file) : 0};
    *problem = !file || ferror(file) ? strerror(errno) : NULL;
    if (file)
        fclose(file);
    return *problem ? NULL : source;
}

const Source *find_import(Compilation *compilation, const Source *importer, const char *path) {
    const char *found = first_existing(compilation, candidate_paths(compilation, importer, path)), *problem;
    return found ? read_source(compilation, found, &problem) : NULL;
}

// ---- Following imports

// The chain of files whose imports are being followed.
typedef struct Visit {
    int file, depth;
    const Expr *import; // that led here
    const struct Visit *importer;
} Visit;

typedef struct Loader {
    Compilation *compilation;
    SourceFiles files;
    const char *identities[MAX_FILES];
    size_t bytes;
} Loader;

// The same for every path to one file.
static const char *identity_of(Arena *arena, const char *path) {
    struct stat status;
    return stat(path, &status) == 0
               ? arena_printf(arena, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)
               : arena_printf(arena, "new %s", path);
}

static int add_file(Loader *loader, const Source *source, const char *identity) {
    SourceFile *file = ARENA_NEW(&loader->compilation->arena, SourceFile);
    int index = loader->files.count;
    file->source = source;
    file->sees[index] = true;
    loader->identities[index] = identity;
    loader->bytes += source->length;
    VEC_PUSH(&loader->compilation->arena, &loader->files, file);
    return index;
}

static _Noreturn void report_missing(Compilation *compilation, const Expr *import, PathList paths) {
    report_error(
        compilation, import->pos, "cannot find the file to import%s",
        paths.count ? "" : ": source given as text has no folder of its own, and none was named to search");
    for (int i = 0; i < paths.count; i++)
        report_note(compilation, (SourcePos){0}, "there is no %s", paths.items[i]);
    if (!strchr(import->text, '.'))
        report_note(compilation, (SourcePos){0}, "an import names the file in full, with its '.tile'");
    compilation_abandon(compilation);
}

static int add_import(Loader *loader, const Expr *import, const Source *source, const char *identity) {
    if (loader->files.count == MAX_FILES)
        report_fatal(loader->compilation, import->pos, "the imports pass the limit of %d files", MAX_FILES);
    if (loader->bytes + source->length > MAX_TOTAL_SOURCE_BYTES)
        report_fatal(loader->compilation, import->pos,
                     "with its imports, the source passes the limit of %d MiB", MAX_TOTAL_SOURCE_BYTES >> 20);
    return add_file(loader, source, identity);
}

static int file_on_disk(Loader *loader, const Source *importer, const Expr *import) {
    Compilation *compilation = loader->compilation;
    PathList paths = candidate_paths(compilation, importer, import->text);
    const char *path = first_existing(compilation, paths), *problem = NULL;
    if (!*import->text)
        report_fatal(compilation, import->pos, "the path to import is empty");
    if (!path)
        report_missing(compilation, import, paths);
    const char *identity = identity_of(&compilation->arena, path);
    for (int i = 0; i < loader->files.count; i++)
        if (!strcmp(loader->identities[i], identity))
            return i;
    const Source *source = read_source(compilation, path, &problem);
    if (!source)
        report_fatal(compilation, import->pos, "cannot import %s: %s", path, problem);
    return add_import(loader, import, source, identity);
}

// The files are reached in the same order as when they were saved.
static int saved_file(Loader *loader, int importer, const Expr *import) {
    SourceFiles saved = search_of(loader->compilation)->saved;
    int position = loader->files.items[importer]->imports.count;
    const SourceFile *file = saved.items[importer];
    int index = position < file->imports.count ? file->imports.items[position] : -1;
    if (index < 0 || index >= saved.count || index > loader->files.count)
        report_fatal(loader->compilation, import->pos, "this import is not among the saved files");
    return index < loader->files.count ? index : add_import(loader, import, saved.items[index]->source, "");
}

static void refuse_cycle(const Loader *loader, const Visit *visit, const Expr *import, int target) {
    const Visit *start = visit;
    while (start && start->file != target)
        start = start->importer;
    if (!start)
        return;
    report_error(loader->compilation, import->pos, "%s imports itself%s",
                 loader->files.items[target]->source->name,
                 start == visit ? "" : ", through a cycle of imports");
    for (; visit != start; visit = visit->importer)
        report_note(loader->compilation, visit->import->pos, "the cycle goes through this import");
    compilation_abandon(loader->compilation);
}

static void visit_file(Loader *loader, const Visit *visit) {
    Compilation *compilation = loader->compilation;
    SourceFile *file = loader->files.items[visit->file];
    file->tree = parse_file(compilation, file->source);
    for (int i = 0; i < file->tree->imports.count; i++) {
        const Expr *import = file->tree->imports.items[i];
        int index = search_of(compilation)->saved.count ? saved_file(loader, visit->file, import)
                                                        : file_on_disk(loader, file->source, import);
        refuse_cycle(loader, visit, import, index);
        VEC_PUSH(&compilation->arena, &file->imports, index);
        if (!loader->files.items[index]->tree) {
            if (visit->depth == MAX_IMPORT_DEPTH)
                report_fatal(compilation, import->pos, "imports go deeper than the limit of %d",
                             MAX_IMPORT_DEPTH);
            visit_file(loader, &(Visit){index, visit->depth + 1, import, visit});
        }
        for (int other = 0; other < loader->files.count; other++)
            file->sees[other] |= loader->files.items[index]->sees[other];
    }
}

SourceFiles parse_files(Compilation *compilation) {
    Loader loader = {.compilation = compilation};
    const Source *source = compilation->source;
    add_file(&loader, source,
             search_of(compilation)->source_is_file ? identity_of(&compilation->arena, source->name) : "");
    visit_file(&loader, &(Visit){0});
    return loader.files;
}
