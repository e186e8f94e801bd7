// The state that one compilation shares: its memory, its source text and its diagnostics.
#ifndef TILEC_SUPPORT_COMPILATION_H
#define TILEC_SUPPORT_COMPILATION_H

#include <stdarg.h>
#include <stdbool.h>

#include "support/arena.h"
#include "support/text.h"

typedef struct Source {
    const char *name; // as shown in diagnostics
    const char *text;
    size_t length;
} Source;

typedef struct SourcePos {
    int line, column;               // from 1; columns count characters
    int length;                     // of the span to underline
    const struct SourcePos *caller; // the call that was inlined to get here, if any
    const Source *source;           // the file; NULL stands for the compilation's own
} SourcePos;

enum {
    MAX_ERRORS = 20,               // a compilation is abandoned at the next one
    MAX_COMPILATION_WARNINGS = 20, // further ones are dropped
};

struct Term;

// Hears what a compilation finds out, for an editor.
typedef struct Observer {
    // The severity is "error", "warning" or "note".
    void (*diagnostic)(void *context, const char *severity, SourcePos pos, const char *message);
    // What the name, call or operator at `pos` stands for.
    void (*term)(void *context, SourcePos pos, const struct Term *term);
    void *context;
} Observer;

// Start one as `Compilation compilation = {.source = source};`.
typedef struct Compilation {
    Arena arena;
    const Source *source;
    const struct ImportSearch *imports; // where `load_module` finds imported files; may be NULL
    const Observer *observer;           // may be NULL
    Text diagnostics;                   // the errors, rendered as clang does, without colour
    VEC(const char *) warnings;         // each rendered in the same way, with its notes
    VEC(SourcePos) warning_positions;
    int error_count;
    SourcePos error_positions[MAX_ERRORS];
    bool muted; // the last error was a repeat, so its notes are dropped too
} Compilation;

typedef enum Outcome { OUTCOME_OK, OUTCOME_ERRORS, OUTCOME_OUT_OF_MEMORY, OUTCOME_INTERRUPTED } Outcome;

// Calls `work`, and is where `report_fatal` and an exhausted arena come back to. It may be called again on
// the same compilation, and may nest.
Outcome compilation_run(Compilation *compilation, void (*work)(Compilation *, void *), void *data);
void compilation_free(Compilation *compilation);

// Adds an error with its source line, a caret and the chain of helper calls that led there. A second error
// at one place is dropped, since unrolling and inlining would repeat it.
void report_error(Compilation *compilation, SourcePos pos, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Adds a note to the last error. With a zeroed `pos` it shows no source line.
void report_note(Compilation *compilation, SourcePos pos, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void report_error_v(Compilation *compilation, SourcePos pos, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
void report_note_v(Compilation *compilation, SourcePos pos, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

// Adds to `Compilation.warnings`, once for each place.
void report_warning(Compilation *compilation, SourcePos pos, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// The file that `pos` lies in.
static inline const Source *source_of(const Compilation *compilation, SourcePos pos) {
    return pos.source ? pos.source : compilation->source;
}

bool has_error_at(const Compilation *compilation, SourcePos pos);

// Leaves `compilation_run` after errors have been reported.
_Noreturn void compilation_abandon(Compilation *compilation);

// `report_error`, then `compilation_abandon`.
_Noreturn void report_fatal(Compilation *compilation, SourcePos pos, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
