#include "support/compilation.h"

#include "support/bits.h"
#include "support/utf8.h"

enum {
    ABANDONED = ARENA_INTERRUPTED + 1,
    SHOWN_COLUMNS = 160, // of a longer line, the part around the caret
    SHOWN_CALLERS = 8,   // of a longer chain, the innermost and the outermost
};

Outcome compilation_run(Compilation *compilation, void (*work)(Compilation *, void *), void *data) {
    jmp_buf escape;
    jmp_buf *const outer = compilation->arena.escape;
    compilation->arena.escape = &escape;
    compilation->diagnostics.arena = &compilation->arena;
    switch (setjmp(escape)) {
    case 0: work(compilation, data); break;
    case ARENA_EXHAUSTED: compilation->arena.escape = outer; return OUTCOME_OUT_OF_MEMORY;
    case ARENA_INTERRUPTED: compilation->arena.escape = outer; return OUTCOME_INTERRUPTED;
    default: break;
    }
    compilation->arena.escape = outer;
    return compilation->error_count ? OUTCOME_ERRORS : OUTCOME_OK;
}

void compilation_free(Compilation *compilation) {
    arena_free(&compilation->arena);
    *compilation = (Compilation){.source = compilation->source};
}

void compilation_abandon(Compilation *compilation) {
    longjmp(*compilation->arena.escape, ABANDONED);
}

static bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

static const char *find_line(const Source *source, int line) {
    const char *end = source->text + source->length;
    const char *cursor = skip_byte_order_mark(source->text, end);
    for (; line > 1 && cursor < end; cursor++)
        line -= ends_line(*cursor) && !(*cursor == '\r' && cursor + 1 < end && cursor[1] == '\n');
    return cursor;
}

// Control characters and those that reorder text would garble the terminal.
static bool is_printable(int32_t c) {
    return c == '\t' || (c >= ' ' && !(c >= 0x7f && c < 0xa0) && !(c >= 0x2028 && c <= 0x202e) &&
                         !(c >= 0x2066 && c <= 0x2069));
}

// Chinese, Japanese and Korean characters and emoji take two cells.
static bool is_wide(int32_t c) {
    return (c >= 0x2e80 && c <= 0xd7a3) || (c >= 0xff01 && c <= 0xff60) || (c >= 0x1f300 && c <= 0x1faff);
}

static void show_source(Text *out, const Source *source, SourcePos pos) {
    Text marks = {.arena = out->arena};
    const char *end = source->text + source->length;
    const char *cursor = find_line(source, pos.line);
    int first = pos.column > SHOWN_COLUMNS * 3 / 4 ? pos.column - SHOWN_COLUMNS / 2 : 1;
    text_append(out, first > 1 ? "..." : "");
    text_append(&marks, first > 1 ? "   " : "");
    int column = 1;
    for (; cursor < end && !ends_line(*cursor) && column < first + SHOWN_COLUMNS; column++) {
        const char *start = cursor;
        int32_t character = next_character(&cursor, end);
        if (column < first)
            continue;
        if (is_printable(character))
            text_append_bytes(out, start, (size_t)(cursor - start));
        else
            text_append(out, "?");
        if (column < pos.column)
            text_append(&marks, character == '\t' ? "\t" : is_wide(character) ? "  " : " ");
        else if (column - pos.column < max_int(pos.length, 1))
            text_append(&marks, column == pos.column ? "^" : "~");
    }
    text_printf(out, "%s\n%s%s\n", cursor < end && !ends_line(*cursor) ? "..." : "", text_string(&marks),
                column <= pos.column ? "^" : "");
}

static void render(Compilation *compilation, Text *out, const char *severity, SourcePos pos,
                   const char *message) {
    const Source *source = pos.line ? source_of(compilation, pos) : NULL;
    if (source)
        text_printf(out, "%s:%d:%d: ", source->name, pos.line, pos.column);
    text_printf(out, "%s: %s\n", severity, message);
    if (source)
        show_source(out, source, pos);
    if (compilation->observer)
        compilation->observer->diagnostic(compilation->observer->context, severity, pos, message);
}

__attribute__((format(printf, 2, 0))) static const char *
format_message(Compilation *compilation, const char *format, va_list arguments) {
    Text message = {.arena = &compilation->arena};
    text_vprintf(&message, format, arguments);
    return text_string(&message);
}

static void note_callers(Compilation *compilation, Text *out, SourcePos pos) {
    int count = 0;
    for (const SourcePos *call = pos.caller; call; call = call->caller)
        count++;
    int index = 0;
    for (const SourcePos *call = pos.caller; call; call = call->caller, index++) {
        if (index < SHOWN_CALLERS / 2 || index >= count - SHOWN_CALLERS / 2)
            render(compilation, out, "note", *call, "in the helper called here");
        else if (index == SHOWN_CALLERS / 2)
            render(compilation, out, "note", (SourcePos){0},
                   arena_printf(&compilation->arena, "(%d more calls)", count - SHOWN_CALLERS));
    }
}

static bool is_among(const Compilation *compilation, SourcePos pos, const SourcePos *places, int count) {
    for (int i = 0; pos.line && i < count; i++)
        if (places[i].line == pos.line && places[i].column == pos.column &&
            source_of(compilation, places[i]) == source_of(compilation, pos))
            return true;
    return false;
}

bool has_error_at(const Compilation *compilation, SourcePos pos) {
    return is_among(compilation, pos, compilation->error_positions,
                    min_int(compilation->error_count, MAX_ERRORS));
}

void report_warning(Compilation *compilation, SourcePos pos, const char *format, ...) {
    if (compilation->warnings.count == MAX_COMPILATION_WARNINGS ||
        is_among(compilation, pos, compilation->warning_positions.items,
                 compilation->warning_positions.count))
        return;
    Text text = {.arena = &compilation->arena};
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_message(compilation, format, arguments);
    va_end(arguments);
    render(compilation, &text, "warning", pos, message);
    note_callers(compilation, &text, pos);
    VEC_PUSH(&compilation->arena, &compilation->warning_positions, pos);
    VEC_PUSH(&compilation->arena, &compilation->warnings, text_string(&text));
}

void report_error_v(Compilation *compilation, SourcePos pos, const char *format, va_list arguments) {
    compilation->muted = has_error_at(compilation, pos);
    if (compilation->muted)
        return;
    if (compilation->error_count >= MAX_ERRORS) {
        if (compilation->error_count == MAX_ERRORS)
            report_note(compilation, (SourcePos){0}, "stopping after %d errors", compilation->error_count++);
        compilation_abandon(compilation);
    }
    compilation->error_positions[compilation->error_count++] = pos;
    render(compilation, &compilation->diagnostics, "error", pos,
           format_message(compilation, format, arguments));
    note_callers(compilation, &compilation->diagnostics, pos);
}

void report_note_v(Compilation *compilation, SourcePos pos, const char *format, va_list arguments) {
    if (!compilation->muted)
        render(compilation, &compilation->diagnostics, "note", pos,
               format_message(compilation, format, arguments));
}

void report_error(Compilation *compilation, SourcePos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_error_v(compilation, pos, format, arguments);
    va_end(arguments);
}

void report_note(Compilation *compilation, SourcePos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_note_v(compilation, pos, format, arguments);
    va_end(arguments);
}

void report_fatal(Compilation *compilation, SourcePos pos, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_error_v(compilation, pos, format, arguments);
    va_end(arguments);
    compilation_abandon(compilation);
}
