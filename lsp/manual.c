#include "lsp/manual.h"

#include <string.h>

#include "support/text.h"

static const char MANUAL[] =
#include "lsp/manual.md.inc"
    ;

typedef struct Excerpt {
    const char *begin, *end;
} Excerpt;

static void append_excerpt(Text *text, Excerpt excerpt) {
    text_append_bytes(text, excerpt.begin, (size_t)(excerpt.end - excerpt.begin));
}

static const char *line_end(const char *line) {
    return line + strcspn(line, "\n");
}

// Whether a piece of code in it starts with `name` and then `next`.
static bool has_code(Excerpt excerpt, const char *name, char next) {
    size_t length = strlen(name);
    for (const char *c = excerpt.begin; c < excerpt.end; c++)
        if (*c == '`' && !strncmp(c + 1, name, length) && c[length + 1] == next)
            return true;
    return false;
}

// `*bar` is the bar before the cell, and is left on the one after it.
static Excerpt next_cell(const char **bar) {
    const char *begin = *bar + 1, *end = begin;
    while (*end && *end != '\n' && (*end != '|' || end[-1] == '\\'))
        end++;
    *bar = end;
    while (begin < end && *begin == ' ')
        begin++;
    while (begin < end && end[-1] == ' ')
        end--;
    return (Excerpt){begin, end};
}

// Each cell but the first comes under the title of its column.
static void describe_by_row(Text *text, const char *titles, const char *row, const char *name) {
    Excerpt subject = next_cell(&row);
    if (!has_code(subject, name, '`') && !has_code(subject, name, '('))
        return;
    append_excerpt(text, subject);
    text_append(text, "\n\n");
    next_cell(&titles);
    while (*row == '|' && *titles == '|') {
        Excerpt title = next_cell(&titles), cell = next_cell(&row);
        if (cell.begin == cell.end)
            continue;
        append_excerpt(text, title);
        text_append(text, ": ");
        append_excerpt(text, cell);
        text_append(text, "\n\n");
    }
}

static bool is_about(Excerpt paragraph, const char *name) {
    Excerpt sentence = {paragraph.begin, paragraph.begin};
    while (sentence.end < paragraph.end && !(sentence.end[0] == '.' && (unsigned char)sentence.end[1] <= ' '))
        sentence.end++;
    bool opens_with_code = paragraph.begin[0] == '`' && paragraph.begin[1] != '`';
    return opens_with_code && (has_code(sentence, name, '`') || has_code(paragraph, name, '('));
}

const char *describe_builtin(Arena *arena, const char *name) {
    Text rows = {.arena = arena}, paragraphs = {.arena = arena};
    for (const char *start = MANUAL, *end; *start; start = end + strspn(end, "\n")) {
        end = strstr(start, "\n\n");
        Excerpt passage = {start, end = end ? end : start + strlen(start)};
        if (*start == '|') {
            for (const char *row = line_end(start) + 1; row < end; row = line_end(row) + 1)
                describe_by_row(&rows, start, row, name);
        } else if (is_about(passage, name)) {
            append_excerpt(&paragraphs, passage);
            text_append(&paragraphs, "\n\n");
        }
    }
    return arena_printf(arena, "%s%s", text_string(&rows), text_string(&paragraphs));
}
