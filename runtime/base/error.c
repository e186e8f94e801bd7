// Keeps one error message for each thread.
#include "runtime/base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/interrupt.h"

static _Thread_local const char *message = "";

// Holds the same message, so that it is freed when its thread ends.
static pthread_key_t owner;
static bool has_owner;
static pthread_once_t owner_once = PTHREAD_ONCE_INIT;

static void create_owner(void) {
    has_owner = pthread_key_create(&owner, free) == 0;
}

static __attribute__((format(printf, 1, 0))) char *format_new(const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    char *text = length < 0 ? NULL : malloc((size_t)length + 1);
    if (!text)
        return NULL;
    vsnprintf(text, (size_t)length + 1, format, arguments);
    while (length > 0 && text[length - 1] == '\n')
        text[--length] = '\0';
    return text;
}

void set_error_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_new(format, arguments);
    va_end(arguments);
    pthread_once(&owner_once, create_owner);
    char *previous = has_owner ? pthread_getspecific(owner) : NULL;
    if (text && has_owner && pthread_setspecific(owner, text) == 0) {
        free(previous);
        message = text;
    } else {
        free(text);
        message = "out of memory while describing an error";
    }
}

const char *tilec_error_message(void) {
    return message;
}

tilec_status fail_on_file(const char *verb, const char *path) {
    int error = errno;
    char reason[128] = "unknown error";
    strerror_r(error, reason, sizeof reason);
    return FAIL(error == ENOMEM ? TILEC_ERROR_MEMORY : TILEC_ERROR_FILE, "cannot %s %s: %s", verb, path,
                reason);
}

tilec_status run_compiler(Compilation *compilation, void (*work)(Compilation *, void *), void *data,
                          tilec_status on_error) {
    if (interrupted())
        return FAIL_INTERRUPTED();
    compilation->arena.interrupted = interrupted;
    Outcome outcome = compilation_run(compilation, work, data);
    if (outcome == OUTCOME_OUT_OF_MEMORY)
        return FAIL_OUT_OF_MEMORY();
    if (outcome == OUTCOME_INTERRUPTED)
        return FAIL_INTERRUPTED();
    if (outcome == OUTCOME_ERRORS)
        return FAIL(on_error, "%s", text_string(&compilation->diagnostics));
    return TILEC_OK;
}

tilec_status run_briefly(const Source *source, void (*work)(Compilation *, void *), void *data,
                         tilec_status on_error) {
    Compilation compilation = {.source = source};
    tilec_status status = run_compiler(&compilation, work, data, on_error);
    compilation_free(&compilation);
    return status;
}

typedef struct Located {
    SourcePos pos;
    const char *text;
} Located;

static void report_located(Compilation *compilation, void *data) {
    const Located *located = data;
    report_fatal(compilation, located->pos, "%s", located->text);
}

tilec_status fail_at(tilec_status status, const Source *source, SourcePos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_new(format, arguments);
    va_end(arguments);
    if (!text)
        return FAIL_OUT_OF_MEMORY();
    status = run_briefly(source, report_located, &(Located){pos, text}, status);
    free(text);
    return status;
}
