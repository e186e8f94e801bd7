// The arithmetic of the language on single values, as runs of one element.
#include "ir/scalar.h"

#include <math.h>
#include <string.h>

#include "ir/arithmetic/arithmetic.h"

uint64_t scalar_cast(DType to, DType from, uint64_t bits) {
    uint64_t converted = 0;
    cast_elements(to, &converted, from, &bits, 1);
    return converted;
}

uint64_t scalar_from_double(DType dtype, double value) {
    uint64_t bits = 0;
    cast_elements(dtype, &bits, DTYPE_F64, &value, 1);
    return bits;
}

uint64_t scalar_from_int(DType dtype, int64_t value) {
    return scalar_cast(dtype, DTYPE_I64, (uint64_t)value);
}

double scalar_to_double(DType dtype, uint64_t bits) {
    double value = 0;
    cast_elements(DTYPE_F64, &value, dtype, &bits, 1);
    return value;
}

int64_t scalar_to_int(DType dtype, uint64_t bits) {
    return (int64_t)scalar_cast(DTYPE_I64, dtype, bits);
}

// Casts saturate, which gives the ends of every type but f8e5m2, whose infinities no cast reaches.
enum { F8E5M2_INFINITY = 0x7c, F8E5M2_SIGN = 0x80 };

uint64_t scalar_lowest(DType dtype) {
    if (dtype == DTYPE_BOOL || dtype == DTYPE_F8E8M0)
        return 0;
    return dtype == DTYPE_F8E5M2 ? F8E5M2_SIGN | F8E5M2_INFINITY : scalar_from_double(dtype, -INFINITY);
}

uint64_t scalar_highest(DType dtype) {
    return dtype == DTYPE_F8E5M2 ? F8E5M2_INFINITY : scalar_from_double(dtype, INFINITY);
}

uint64_t scalar_apply(Opcode code, DType result_dtype, const DType *operand_dtypes,
                      const uint64_t *operands) {
    Operation operation = {code, elementwise_arity(code), result_dtype, {0}};
    memcpy(operation.operands, operand_dtypes, (size_t)operation.arity * sizeof *operand_dtypes);
    return apply_to_bits(&operation, operands);
}
