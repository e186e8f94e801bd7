// Shows arrays and their elements.
#ifndef TILEC_CLI_ARRAYS_PRINT_H
#define TILEC_CLI_ARRAYS_PRINT_H

#include <tilec.h>

enum { ELEMENT_TEXT_SIZE = 48 };

// Writes one element of a host array, a float with the fewest digits that identify it, and returns `text`.
const char *element_text(const tilec_value *array, int64_t offset, char text[ELEMENT_TEXT_SIZE]);

// Prints a host array on standard output, in NumPy's layout: a large one shows only the ends of each axis.
void print_array(const char *name, const tilec_value *array);

#endif
