// Messages on standard error, in colour if that is a terminal.
#ifndef TILEC_CLI_REPORT_H
#define TILEC_CLI_REPORT_H

#include "cli/command_line.h"

// Prints "PLACE: error: ..." and returns false.
bool complain(const char *place, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Prints "PLACE: note: ...".
void remark(const char *place, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Whether `status` is TILEC_OK. If not, prints the library's message, at `place` unless it has its own.
bool succeeded(tilec_status status, const char *place);

// Prints those of the module's warnings that are new, as -w and -Werror say. Returns whether the command may
// go on.
bool report_warnings(const CommandLine *line, const tilec_module *module);

// calloc, but it complains when it fails.
void *allocate(size_t count, size_t size);

#endif
