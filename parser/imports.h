// Finds and parses the files that a source imports.
#ifndef TILEC_PARSER_IMPORTS_H
#define TILEC_PARSER_IMPORTS_H

#include "parser/syntax.h"

enum {
    MAX_IMPORT_DEPTH = 32,
    MAX_FILES = 256,
    MAX_TOTAL_SOURCE_BYTES = 8 << 20,
};

typedef struct SourceFile {
    const Source *source;
    VEC(int) imports; // the file that each of its imports led to
    const SyntaxTree *tree;
    bool sees[MAX_FILES]; // itself, and the files that it imports, directly or not
} SourceFile;

typedef struct SourceFiles {
    SourceFile **items;
    int count, capacity;
} SourceFiles;

typedef struct ImportSearch {
    bool source_is_file; // the compilation's source is named by its path, so imports are first sought beside
                         // it
    const char *const *folders;
    int folder_count;

    // An editor's unsaved text for a path, or NULL to read the disk. May be NULL.
    const Source *(*find_buffer)(void *context, const char *path);
    void *context;

    // The `source` and `imports` of each file of an earlier parse, to be used in place of the disk.
    SourceFiles saved;
} ImportSearch;

// Gives the compilation's source and then each file that it reaches, once. It abandons the compilation after
// a syntax error or an import that fails.
SourceFiles parse_files(Compilation *compilation);

// The file that `import "path";` in `importer` stands for, or NULL. It reports nothing.
const Source *find_import(Compilation *compilation, const Source *importer, const char *path);

#endif
