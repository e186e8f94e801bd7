// Decoding of UTF-8.
#ifndef TILEC_SUPPORT_UTF8_H
#define TILEC_SUPPORT_UTF8_H

#include <stddef.h>
#include <stdint.h>

enum { INVALID_CHARACTER = -1, BYTE_ORDER_MARK = 0xfeff };

// Reads the character at `*cursor`, which is before `end`, and steps past it. A byte that starts no valid
// character counts as one INVALID_CHARACTER.
int32_t next_character(const char **cursor, const char *end);

// Where the text starts once a byte-order mark is skipped.
const char *skip_byte_order_mark(const char *text, const char *end);

#endif
