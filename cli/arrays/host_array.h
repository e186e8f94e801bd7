// Arrays that the command owns. Each is dense, row-major or column-major, and its data is from malloc.
#ifndef TILEC_CLI_ARRAYS_HOST_ARRAY_H
#define TILEC_CLI_ARRAYS_HOST_ARRAY_H

#include <tilec.h>

enum { TYPE_TEXT_SIZE = 16 + 22 * TILEC_MAX_RANK };

bool is_float(tilec_dtype dtype);
bool is_integer(tilec_dtype dtype);

// Whether the strides and the size in bytes can be represented. The other functions rely on it.
bool has_sane_size(const tilec_value *array);
int64_t element_count(const tilec_value *array);
size_t byte_count(const tilec_value *array);

// Gives `array` zeroed data, or complains.
bool allocate_array(tilec_value *array, const char *name);
// A new array with the same layout, whose elements are converted as by `as`.
bool convert_array(const tilec_value *array, tilec_dtype dtype, const char *name, tilec_value *converted);

// Converts `count` elements, starting `offset` elements into the data, to `dtype`.
void read_elements(const tilec_value *array, int64_t offset, int64_t count, tilec_dtype dtype, void *to);
// One element, as a TILEC_SCALAR.
tilec_value read_element(const tilec_value *array, int64_t offset);

// Writes "f32[2, 3]", and returns `text`.
const char *type_text(const tilec_value *array, char text[TYPE_TEXT_SIZE]);

#endif
