// Prints conversions from f32 to 8-bit floats, and from nibbles to 8-bit integers, a word at a time. One
// element at a time takes each instruction four times, and as many shifts and masks.
#ifndef TILEC_CODEGEN_PRINT_WORDS_H
#define TILEC_CODEGEN_PRINT_WORDS_H

#include "codegen/print/printer.h"

bool can_print_in_words(Printer *printer, const Op *op, int bits);
const char *spell_as_word(Printer *printer, const Op *op, Place place); // at a multiple of four
// Sets `array[index]` to the result of `op` at `place`, for 2^`bits` values of `index`.
void print_in_words(Printer *printer, const Op *op, Place place, const char *array, const char *index,
                    int bits);

#endif
