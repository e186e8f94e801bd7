// Failures: a status for the caller, and a message for tilec_error_message.
#ifndef TILEC_RUNTIME_BASE_ERROR_H
#define TILEC_RUNTIME_BASE_ERROR_H

#include "runtime/tilec.h"
#include "support/compilation.h"

// Replaces the thread's message, which may be among the arguments.
void set_error_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

// An expression that leaves a message and gives `status`.
#define FAIL(status, ...) (set_error_message(__VA_ARGS__), (status))
#define FAIL_OUT_OF_MEMORY() FAIL(TILEC_ERROR_MEMORY, "out of memory")

// Returns from the calling function if `call` fails.
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        tilec_status tried = (call);                                                                         \
        if (tried != TILEC_OK)                                                                               \
            return tried;                                                                                    \
    } while (0)

// Returns from a public function that was given a null pointer.
#define REQUIRE_POINTER(pointer)                                                                             \
    do {                                                                                                     \
        if (!(pointer))                                                                                      \
            return FAIL(TILEC_ERROR_ARGUMENT, "%s: %s is NULL", __func__, #pointer);                         \
    } while (0)

// Fails with "cannot VERB PATH" and what errno says.
tilec_status fail_on_file(const char *verb, const char *path);

// `compilation_run`, with the diagnostics as the message of `on_error`.
tilec_status run_compiler(Compilation *compilation, void (*work)(Compilation *, void *), void *data,
                          tilec_status on_error);

// The same in a compilation of its own, for work that keeps nothing.
tilec_status run_briefly(const Source *source, void (*work)(Compilation *, void *), void *data,
                         tilec_status on_error);

// Fails with a diagnostic that shows the source line.
tilec_status fail_at(tilec_status status, const Source *source, SourcePos pos, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

#endif
