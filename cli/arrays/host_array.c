// Measures, allocates, converts and reads dense arrays in host memory.
#include "cli/arrays/host_array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/report.h"

bool is_float(tilec_dtype dtype) {
    return dtype != TILEC_BOOL && !is_integer(dtype);
}

static bool is_signed(tilec_dtype dtype) {
    return dtype >= TILEC_I8 && dtype <= TILEC_I64;
}

bool is_integer(tilec_dtype dtype) {
    return dtype >= TILEC_I8 && dtype <= TILEC_U64;
}

bool has_sane_size(const tilec_value *array) {
    int64_t bytes = sizeof(double); // whatever it is converted to
    for (int axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] && __builtin_mul_overflow(bytes, array->shape[axis], &bytes))
            return false;
    return true;
}

int64_t element_count(const tilec_value *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->shape[axis];
    return count;
}

size_t byte_count(const tilec_value *array) {
    return (size_t)element_count(array) * tilec_dtype_size(array->dtype);
}

bool allocate_array(tilec_value *array, const char *name) {
    char type[TYPE_TEXT_SIZE];
    array->as.data = has_sane_size(array) ? calloc(byte_count(array) + 1, 1) : NULL;
    return array->as.data ||
           complain("tilec", "there is not enough memory for %s: %s", name, type_text(array, type));
}

bool convert_array(const tilec_value *array, tilec_dtype dtype, const char *name, tilec_value *converted) {
    *converted = *array;
    converted->dtype = dtype;
    if (!allocate_array(converted, name))
        return false;
    read_elements(array, 0, element_count(array), dtype, converted->as.data);
    return true;
}

void read_elements(const tilec_value *array, int64_t offset, int64_t count, tilec_dtype dtype, void *to) {
    const char *first = (const char *)array->as.data + (size_t)offset * tilec_dtype_size(array->dtype);
    tilec_value source = tilec_vector(first, array->dtype, count), target = tilec_vector(to, dtype, count);
    tilec_convert(&target, &source); // cannot fail on two vectors of one length
}

tilec_value read_element(const tilec_value *array, int64_t offset) {
    tilec_dtype dtype = array->dtype;
    tilec_value scalar = is_float(dtype) ? tilec_float(0) : is_signed(dtype) ? tilec_int(0) : tilec_uint(0);
    read_elements(array, offset, 1, scalar.dtype, &scalar.as);
    return dtype == TILEC_BOOL ? tilec_bool(scalar.as.u) : scalar;
}

const char *type_text(const tilec_value *array, char text[TYPE_TEXT_SIZE]) {
    char *end = text + sprintf(text, "%s[", tilec_dtype_name(array->dtype));
    for (int axis = 0; axis < array->rank; axis++)
        end += sprintf(end, "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    sprintf(end, "]");
    return text;
}
