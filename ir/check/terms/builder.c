#include "ir/check/terms/builder.h"

#include "ir/check/limits.h"
#include "ir/check/terms/origins.h"

Builder *new_builder(Compilation *compilation, const Module *module) {
    Arena *arena = &compilation->arena;
    Kernel *kernel = ARENA_NEW(arena, Kernel);
    kernel->compilation = compilation;
    Builder *builder = ARENA_NEW(arena, Builder);
    *builder = (Builder){.compilation = compilation, .arena = arena, .module = module};
    builder->cursor = (Cursor){.kernel = kernel, .region = add_region(kernel, NULL)};
    builder->frame = ARENA_NEW(arena, Frame);
    return builder;
}

static SourcePos position_in_frame(const Builder *builder, SourcePos pos) {
    pos.caller = builder->frame->call;
    return pos;
}

void point_at(Builder *builder, SourcePos pos) {
    builder->cursor.pos = position_in_frame(builder, pos);
}

static Term run_guarded(Builder *builder, Work *work, const void *data) {
    jmp_buf recovery;
    builder->recovery = &recovery;
    if (setjmp(recovery))
        return unknown_term();
    return work(builder, data);
}

Term attempt(Builder *builder, SourcePos pos, Work *work, const void *data) {
    jmp_buf *outer = builder->recovery;
    Cursor cursor = builder->cursor;
    bool evaluating = builder->evaluating;
    point_at(builder, pos);
    Term term = run_guarded(builder, work, data);
    builder->evaluating = evaluating;
    builder->recovery = outer;
    builder->cursor = cursor;
    return term;
}

__attribute__((format(printf, 2, 0))) static void complain_v(Builder *builder, const char *format,
                                                             va_list arguments) {
    builder->failures++;
    if (builder->quiet)
        return;
    report_error_v(builder->compilation, builder->cursor.pos, format, arguments);
    if (builder->binding && !builder->compilation->muted)
        note_origins(builder);
}

void complain(Builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain_v(builder, format, arguments);
    va_end(arguments);
}

bool will_be_shown(const Builder *builder) {
    return !builder->quiet && !has_error_at(builder->compilation, builder->cursor.pos);
}

void add_note(Builder *builder, SourcePos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!builder->quiet)
        report_note_v(builder->compilation, pos, format, arguments);
    va_end(arguments);
}

void warn(Builder *builder, const char *format, ...) {
    if (builder->quiet)
        return;
    Text message = {.arena = builder->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    report_warning(builder->compilation, builder->cursor.pos, "%s", text_string(&message));
}

void observe_term(const Builder *builder, SourcePos pos, const Term *term) {
    const Observer *observer = builder->compilation->observer;
    if (observer && !builder->quiet)
        observer->term(observer->context, position_in_frame(builder, pos), term);
}

void give_up(Builder *builder) {
    longjmp(*builder->recovery, 1);
}

void reject(Builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain_v(builder, format, arguments);
    va_end(arguments);
    give_up(builder);
}

void count_step(Builder *builder) {
    Compilation *compilation = builder->compilation;
    if (builder->cursor.kernel->value_count > MAX_VALUES)
        report_fatal(
            compilation, builder->cursor.pos,
            "with its helpers inlined and its loops unrolled, the kernel passes the limit of %d operations",
            MAX_VALUES);
    if (++builder->steps > MAX_STEPS)
        report_fatal(compilation, builder->cursor.pos,
                     "inlining, unrolling and working out constants pass the limit of %d steps", MAX_STEPS);
    if (builder->arena->reserved_bytes >> 20 > MAX_BUILD_MEBIBYTES)
        report_fatal(compilation, builder->cursor.pos, "compiling this passes the limit of %d MiB of memory",
                     MAX_BUILD_MEBIBYTES);
}

void descend(Builder *builder) {
    count_step(builder);
    if (++builder->depth > MAX_NESTING)
        report_fatal(builder->compilation, builder->cursor.pos,
                     "this is nested deeper than the limit of %d levels", MAX_NESTING);
}

void ascend(Builder *builder) {
    builder->depth--;
}
