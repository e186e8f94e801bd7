#include "lsp/positions.h"

#include "support/utf8.h"

static bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

static const char *end_of(const Source *source) {
    return source->text + source->length;
}

// The start of the line after the one at `cursor`, or NULL if there is none.
static const char *next_line(const char *cursor, const char *end) {
    while (cursor < end && !ends_line(*cursor))
        cursor++;
    if (cursor == end)
        return NULL;
    return cursor + (cursor[0] == '\r' && cursor + 1 < end && cursor[1] == '\n' ? 2 : 1);
}

static const char *skip_lines(const char *cursor, const char *end, json_int_t count) {
    for (; cursor && count > 0; count--)
        cursor = next_line(cursor, end);
    return cursor ? cursor : end;
}

static const char *skip_characters(const char *cursor, const char *end, int count) {
    for (; count > 0 && cursor < end && !ends_line(*cursor); count--)
        next_character(&cursor, end);
    return cursor;
}

static int next_code_units(const char **cursor, const char *end) {
    return next_character(cursor, end) > 0xffff ? 2 : 1;
}

ByteRange bytes_of_pos(const Source *source, SourcePos pos) {
    const char *end = end_of(source);
    const char *line = skip_lines(skip_byte_order_mark(source->text, end), end, pos.line - 1);
    const char *first = skip_characters(line, end, pos.column - 1);
    return (ByteRange){(size_t)(first - source->text),
                       (size_t)(skip_characters(first, end, pos.length) - source->text)};
}

bool offset_of_position(const Source *source, const json_t *position, size_t *offset) {
    json_int_t line, units;
    if (json_unpack((json_t *)position, "{sI sI}", "line", &line, "character", &units) || line < 0 ||
        units < 0)
        return false;
    const char *end = end_of(source), *cursor = skip_lines(source->text, end, line);
    while (units > 0 && cursor < end && !ends_line(*cursor))
        units -= next_code_units(&cursor, end);
    *offset = (size_t)(cursor - source->text);
    return true;
}

static json_t *position_json(const Source *source, size_t offset) {
    const char *end = end_of(source), *place = source->text + offset, *cursor = source->text;
    int line = 0, units = 0;
    for (const char *next; (next = next_line(cursor, end)) && next <= place; cursor = next)
        line++;
    while (cursor < place)
        units += next_code_units(&cursor, end);
    return json_pack("{si si}", "line", line, "character", units);
}

json_t *range_json(const Source *source, ByteRange bytes) {
    return json_pack("{so so}", "start", position_json(source, bytes.begin), "end",
                     position_json(source, bytes.end));
}
