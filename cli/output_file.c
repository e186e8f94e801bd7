// Writes each file under a temporary name beside its target, and renames it when all have been written.
#define _XOPEN_SOURCE 700 // for realpath
#include "cli/output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report.h"

#define TEMPORARY_NAME ".tilec-XXXXXX"

static bool cannot_write(const OutputFile *file) {
    return complain(file->name, "cannot write this file: %s", strerror(errno));
}

static mode_t new_file_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static bool open_temporary(OutputFile *file, mode_t mode) {
    const char *slash = strrchr(file->target, '/');
    int folder_length = slash ? (int)(slash - file->target) + 1 : 0;
    size_t size = (size_t)folder_length + sizeof TEMPORARY_NAME;
    char *temporary = malloc(size);
    if (!temporary)
        return false;
    snprintf(temporary, size, "%.*s" TEMPORARY_NAME, folder_length, file->target);
    int descriptor = mkstemp(temporary);
    if (descriptor < 0) {
        free(temporary);
        return false;
    }
    file->temporary = temporary;
    fchmod(descriptor, mode); // some file systems have no modes
    if (!(file->stream = fdopen(descriptor, "wb")))
        close(descriptor);
    return file->stream;
}

bool open_output_file(OutputFile *file, const char *name) {
    file->name = name;
    struct stat old;
    bool exists = stat(name, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return (file->stream = fopen(name, "wb")) || cannot_write(file);
    if (exists && access(name, W_OK) != 0)
        return cannot_write(file);
    file->target = exists ? realpath(name, NULL) : strdup(name); // a link stays a link
    return (file->target && open_temporary(file, exists ? old.st_mode & 0777 : new_file_mode())) ||
           cannot_write(file);
}

static bool close_stream(FILE *stream) {
    bool written = !ferror(stream);
    return fclose(stream) == 0 && written;
}

bool finish_output_files(OutputFile *files, int count, bool ok) {
    for (OutputFile *file = files; file < files + count; file++)
        if (file->stream && !close_stream(file->stream) && ok)
            ok = cannot_write(file);
    for (OutputFile *file = files; file < files + count; file++) {
        if (ok && file->temporary && rename(file->temporary, file->target) != 0)
            ok = cannot_write(file);
        if (!ok && file->temporary)
            unlink(file->temporary);
        free(file->temporary);
        free(file->target);
    }
    return ok;
}

bool spares_input(const char *output, const char *input) {
    struct stat written, read;
    if (stat(output, &written) != 0 || stat(input, &read) != 0 || !S_ISREG(written.st_mode) ||
        written.st_dev != read.st_dev || written.st_ino != read.st_ino)
        return true;
    return complain(output, "this file is an input, and those are never changed; choose another name");
}

bool spares_sources(const char *output, const tilec_module *module) {
    for (int i = 0; tilec_module_source(module, i); i++)
        if (!spares_input(output, tilec_module_source(module, i)->name))
            return false;
    return true;
}
