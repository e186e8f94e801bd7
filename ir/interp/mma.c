// Matrix products, worked out in the type of the accumulator.
#include <string.h>

#include "ir/arithmetic/arithmetic.h"
#include "ir/arithmetic/formats.h"
#include "ir/interp/state.h"

// A strip of a row of the result stays in vector registers while the whole sum is added to it.
enum { STRIP_WIDTH = 32 };

typedef struct Product {
    size_t rows, columns, depth;
    const void *a, *b;
    void *acc;
} Product;

#define DEFINE_MULTIPLY(name, T)                                                                             \
    __attribute__((always_inline)) static inline void name##_strip(const Product *product, size_t row,       \
                                                                   size_t column, size_t width) {            \
        const T *a = (const T *)product->a + row * product->depth, *b = (const T *)product->b + column;      \
        char *acc = (char *)product->acc + (row * product->columns + column) * sizeof(T);                    \
        T sums[STRIP_WIDTH];                                                                                 \
        memcpy(sums, acc, width * sizeof(T));                                                                \
        for (size_t k = 0; k < product->depth; k++, b += product->columns) {                                 \
            _Pragma("GCC unroll 32") for (size_t j = 0; j < width; j++) sums[j] += a[k] * b[j];              \
        }                                                                                                    \
        memcpy(acc, sums, width * sizeof(T));                                                                \
    }                                                                                                        \
                                                                                                             \
    static void name(const Product *product) {                                                               \
        for (size_t column = 0; column < product->columns; column += STRIP_WIDTH)                            \
            for (size_t row = 0; row < product->rows; row++)                                                 \
                if (product->columns >= STRIP_WIDTH)                                                         \
                    name##_strip(product, row, column, STRIP_WIDTH);                                         \
                else                                                                                         \
                    name##_strip(product, row, column, product->columns);                                    \
    }

// Signed integers wrap just as unsigned ones do.
DEFINE_MULTIPLY(multiply_f32, float)
DEFINE_MULTIPLY(multiply_f64, double)
DEFINE_MULTIPLY(multiply_u32, uint32_t)
DEFINE_MULTIPLY(multiply_u64, uint64_t)

static void multiply(DType dtype, const Product *product) {
    if (dtype == DTYPE_F32)
        multiply_f32(product);
    else if (dtype == DTYPE_F64)
        multiply_f64(product);
    else if (dtype_bytes(dtype) == 4)
        multiply_u32(product);
    else
        multiply_u64(product);
}

static void widen_factor(const Interpreter *interp, const Value *factor, DType dtype, void *out) {
    int count = type_size(factor->type);
    cast_elements(dtype, out, factor->type.dtype, buffer_of(interp, factor), count);
    // An array of tf32 may hold any f32, and the tensor cores ignore the extra digits.
    float *elements = out;
    for (int i = 0; factor->type.dtype == DTYPE_TF32 && i < count; i++)
        elements[i] = f32_of_bits(bits_of_f32(elements[i]) & ~(uint32_t)TF32_DROPPED_BITS);
}

void run_mma(Interpreter *interp, const Op *op) {
    Type a_type = operand(op, 0)->type, type = result(op, 0)->type;
    DType dtype = type.dtype;
    int a_size = type_size(a_type), b_size = type_size(operand(op, 1)->type);
    char *a = borrow_workspace(interp, (size_t)(a_size + b_size) * (size_t)dtype_bytes(dtype));
    char *b = element_at(a, dtype, a_size), *acc = buffer_of(interp, result(op, 0));
    widen_factor(interp, operand(op, 0), dtype, a);
    widen_factor(interp, operand(op, 1), dtype, b);
    copy_value(interp, result(op, 0), operand(op, 2));

    int batches = type.rank == 3 ? type.shape[0] : 1;
    for (int64_t batch = 0; batch < batches; batch++) {
        Product product = {
            .rows = (size_t)type.shape[type.rank - 2],
            .columns = (size_t)type.shape[type.rank - 1],
            .depth = (size_t)a_type.shape[type.rank - 1],
            .a = element_at(a, dtype, batch * (a_size / batches)),
            .b = element_at(b, dtype, batch * (b_size / batches)),
            .acc = element_at(acc, dtype, batch * (type_size(type) / batches)),
        };
        multiply(dtype, &product);
    }
}
