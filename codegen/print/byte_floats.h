// Prints conversions from f32 to 8-bit floats a word at a time. The instruction converts two and merges them
// into a word, whereas one element at a time takes it four times, and as many shifts and masks.
#ifndef TILEC_CODEGEN_PRINT_BYTE_FLOATS_H
#define TILEC_CODEGEN_PRINT_BYTE_FLOATS_H

#include "codegen/print/printer.h"

bool can_print_in_words(const Op *op, int bits);
const char *spell_as_word(Printer *printer, const Op *op, Place place); // at a multiple of four
// Sets `array[index]` to the result of `op` at `place`, for 2^`bits` values of `index`.
void print_in_words(Printer *printer, const Op *op, Place place, const char *array, const char *index,
                    int bits);

#endif
