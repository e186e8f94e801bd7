#include "support/utf8.h"

int32_t next_character(const char **cursor, const char *end) {
    static const int32_t LOWEST[] = {0, 0x80, 0x800, 0x10000}; // by the number of continuation bytes
    const unsigned char *bytes = (const unsigned char *)(*cursor)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    int extra = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || end - *cursor < extra)
        return INVALID_CHARACTER;
    int32_t character = bytes[0] & (0x3f >> extra);
    for (int i = 1; i <= extra; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return INVALID_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    if (character < LOWEST[extra] || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        return INVALID_CHARACTER;
    *cursor += extra;
    return character;
}

const char *skip_byte_order_mark(const char *text, const char *end) {
    const char *after = text;
    return text < end && next_character(&after, end) == BYTE_ORDER_MARK ? after : text;
}
