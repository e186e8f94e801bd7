// The state of building one kernel, and how errors leave it.
#ifndef TILEC_IR_CHECK_TERMS_BUILDER_H
#define TILEC_IR_CHECK_TERMS_BUILDER_H

#include "ir/check/binding.h"
#include "ir/check/terms/term.h"
#include "ir/edit.h"
#include "parser/parser.h"

// Which names of the signature something was worked out from: a bit for each of the first symbols, one that
// the others share, and one for `sm_count()`.
typedef uint64_t Reads;
enum { SHARED_READ_BIT = 62, SM_COUNT_READ_BIT = 63 };

static inline Reads symbol_read(const Symbol *symbol) {
    return (Reads)1 << (symbol->index < SHARED_READ_BIT ? symbol->index : SHARED_READ_BIT);
}

typedef enum Progress { PENDING, RESOLVING, RESOLVED } Progress;

// What a symbol or a constant of the file stands for. Each is worked out when it is first read.
typedef struct Resolution {
    Progress progress;
    Term term;
    Reads reads; // directly
    const Declaration *syntax;
} Resolution;

// A local name, or a flag or result that the builder keeps for itself.
typedef struct Variable {
    const char *name; // NULL for the builder's own
    SourcePos pos;
    const char *declared_as; // NULL for a `var`; otherwise completes "it is ..."
    Term term;
    Reads reads;
    int serial; // rises with each declaration
    int stamp;  // marks it as seen during one walk
    const struct Frame *frame;
    struct Variable *shadowed;
} Variable;

// The flags are bool terms. While they are literals, control flow is settled here and costs no IR.
typedef struct Loop {
    Variable *stopped; // by `break` or `return`
    Variable *skipped; // the rest of this iteration, by those or `continue`
    bool has_break;
    struct Loop *outer;
} Loop;

// The kernel's body, one inlined call, or one expression outside any body.
typedef struct Frame {
    const HelperSyntax *helper;
    const Term *arguments;
    const SourcePos *call; // where it was called from
    bool sees_signature;
    const Symbol *defining; // the constant whose default this is
    Variable *returned, *result;
    Term first_result;    // gives its type to literals that are returned later
    SourcePos return_pos; // of the last `return` seen
    Loop *loop;
    int inlining_depth;
    struct Frame *outer;
} Frame;

typedef struct Change {
    Variable *variable;
    Term term;
} Change;

typedef VEC(Change) ChangeList;

typedef enum Phase {
    PHASE_BINDING,  // extents and scalars are constants
    PHASE_CHECKING, // they are parameters, and what is unknown is passed over
    PHASE_BUILDING, // they are parameters, and what is unknown is an error
} Phase;

typedef struct Builder {
    Compilation *compilation;
    Arena *arena;
    const Module *module;
    const Binding *binding; // NULL outside a kernel
    Resolution *symbols;    // by `Symbol.index`
    Phase phase;
    Cursor cursor; // its position is that of the construct at hand, where errors point

    Frame *frame;
    NameTable variables;      // the innermost of each name
    VEC(Variable *) declared; // those in scope, oldest first
    ChangeList trail;         // what each assignment overwrote, so that a branch can be undone
    int first_untracked; // the serial from which variables end with the innermost branch, so need no undoing
    int serial, stamp;

    bool in_body;
    bool in_const;   // functions of literals fold as 64-bit floats
    bool evaluating; // loops are run rather than built, since a constant is wanted
    Reads reads;     // of the expression at hand

    jmp_buf *recovery;
    int failures; // also counts those that were not reported
    bool quiet, breaks_requirement;
    int depth, steps;
} Builder;

// Operations go to a region that belongs to no kernel, until the caller moves the cursor.
Builder *new_builder(Compilation *compilation, const Module *module);

void point_at(Builder *builder, SourcePos pos);

// Runs `work` with the cursor pointing at `pos`. If it rejects or gives up, the result is unknown.
typedef Term Work(Builder *builder, const void *data);
Term attempt(Builder *builder, SourcePos pos, Work *work, const void *data);

// Reports an error at the cursor, with the bound values that it may depend on.
void complain(Builder *builder, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool will_be_shown(const Builder *builder); // such an error, so that advice is worth searching for
void add_note(Builder *builder, SourcePos pos, const char *format, ...) __attribute__((format(printf, 3, 4)));

void warn(Builder *builder, const char *format, ...) __attribute__((format(printf, 2, 3))); // at the cursor

// Tells the compilation's observer, if there is one, what the source at `pos` stands for.
void observe_term(const Builder *builder, SourcePos pos, const Term *term);

// Leave the innermost `attempt`: the first in silence, since the cause is unknown or already reported.
_Noreturn void give_up(Builder *builder);
_Noreturn void reject(Builder *builder, const char *format, ...) __attribute__((format(printf, 2, 3)));

// These abandon the compilation past a limit.
void count_step(Builder *builder);
void descend(Builder *builder);
void ascend(Builder *builder);

#endif
