// A string builder in an arena.
#ifndef TILEC_SUPPORT_TEXT_H
#define TILEC_SUPPORT_TEXT_H

#include <stdarg.h>
#include <stdbool.h>

#include "support/arena.h"

// Start one as `Text text = {.arena = arena};`.
typedef struct Text {
    Arena *arena;
    char *bytes;
    size_t length, capacity;
} Text;

void text_append(Text *text, const char *string);
void text_append_bytes(Text *text, const char *bytes, size_t length);
void text_printf(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_vprintf(Text *text, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));

// The text so far: terminated, and never NULL.
const char *text_string(const Text *text);

// Whether `c` can be part of a name in C, whatever the locale.
static inline bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

#endif
