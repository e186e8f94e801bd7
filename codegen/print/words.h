// Prints conversions from f32 to 8-bit floats, and from nibbles to 8-bit integers, a word at a time. One
// element at a time takes each instruction four times, and as many shifts and masks.
#ifndef TILEC_CODEGEN_PRINT_WORDS_H
#define TILEC_CODEGEN_PRINT_WORDS_H

#include "codegen/print/printer.h"

// The result of `op` from a `place` that is a multiple of four, in a run of 2^`bits`; or NULL if it has no
// such form.
const char *spell_as_word(Printer *printer, const Op *op, Place place, int bits);
// Sets four elements from `array[index]` to `word`, for 2^`bits` elements in all.
void print_in_words(Printer *printer, const char *word, const char *array, const char *index, int bits);

#endif
