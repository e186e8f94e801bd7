// Checks on the values that callers pass, and the geometry of arrays.
#ifndef TILEC_RUNTIME_BASE_VALUE_H
#define TILEC_RUNTIME_BASE_VALUE_H

#include "ir/type.h"
#include "runtime/base/error.h"

static inline bool is_dtype(tilec_dtype dtype) {
    return (unsigned)dtype < DTYPE_COUNT;
}

// Whether `value` is a scalar of one of the four types that tilec.h lists.
bool is_scalar(const tilec_value *value);

// The scalar's bits, converted as by `as`.
uint64_t scalar_bits(const tilec_value *scalar, DType dtype);

// Why `array` cannot describe memory, as a phrase such as "has a negative extent", or NULL if it can.
// The other functions need an array that passes.
const char *array_defect(const tilec_value *array);

bool array_is_empty(const tilec_value *array);

// The number of elements; approximate beyond 2^53, which only strides of 0 can reach.
double array_size(const tilec_value *array);

// The bytes from an array's lowest element to the end of its highest.
typedef struct Span {
    char *start;
    size_t bytes;
} Span;

Span array_span(const tilec_value *array);

static inline bool spans_meet(Span a, Span b) {
    uintptr_t a_start = (uintptr_t)a.start, b_start = (uintptr_t)b.start;
    return a_start < b_start + b.bytes && b_start < a_start + a.bytes;
}

// Whether the elements fill the span, each in a place of its own.
bool array_is_dense(const tilec_value *array);

// Whether two indices lead to one element.
bool array_overlaps_itself(const tilec_value *array);

#endif
