// Files that appear whole or not at all.
#ifndef TILEC_CLI_OUTPUT_FILE_H
#define TILEC_CLI_OUTPUT_FILE_H

#include <stdbool.h>
#include <stdio.h>
#include <tilec.h>

typedef struct OutputFile {
    FILE *stream;
    const char *name;         // as the user gave it
    char *target, *temporary; // NULL for a device or a pipe, which is written in place
} OutputFile;

// `file` must be zeroed, and passed to `finish_output_files` whether or not this succeeds.
bool open_output_file(OutputFile *file, const char *name);

// If `ok` and every write succeeded, puts all the files in place. If not, removes them.
bool finish_output_files(OutputFile *files, int count, bool ok);

// Complains if writing `output` would replace the file `input`, or one of a module's.
bool spares_input(const char *output, const char *input);
bool spares_sources(const char *output, const tilec_module *module);

#endif
