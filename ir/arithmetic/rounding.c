#include "ir/arithmetic/rounding.h"

#include <fenv.h>
#include <float.h>

#include "ir/arithmetic/formats.h"
#include "ir/scalar.h"

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every value of every type");

static long double exact_number(DType dtype, uint64_t bits) {
    if (dtype_is(dtype, KIND_SIGNED))
        return (long double)scalar_to_int(dtype, bits);
    return dtype_is(dtype, KIND_UNSIGNED) ? (long double)bits : scalar_to_double(dtype, bits);
}

// Steps to the neighbour if the plain cast went the wrong way. The codes of a float rise with its magnitude.
static uint64_t cast_rounded(DType to, DType from, uint64_t bits, Rounding rounding) {
    uint64_t plain = scalar_cast(to, from, bits);
    long double value = exact_number(from, bits), given = fabsl(value), got = fabsl(exact_number(to, plain));
    if (to == DTYPE_F8E8M0)
        return plain + (rounding == ROUND_UP && got < given && plain < E8M0_LARGEST);
    if (rounding == ROUND_NEAREST)
        return plain;
    return rounding == (value < 0 ? ROUND_DOWN : ROUND_UP) ? plain + (got < given) : plain - (got > given);
}

// The accesses are volatile so that the arithmetic stays between the changes of mode.
#define COMPUTE_EACH(T, fma, sqrt)                                                                           \
    for (int i = 0; i < count; i++) {                                                                        \
        T given[MAX_ARITY] = {0};                                                                            \
        for (int j = 0; j < operation->arity; j++)                                                           \
            memcpy(&given[j], (const char *)inputs[j] + i * sizeof(T), sizeof(T));                           \
        volatile T a = given[0], b = given[1], c = given[2];                                                 \
        volatile T rounded = plain == OP_DIV ? a / b : plain == OP_FMA ? fma(a, b, c) : sqrt(a);             \
        T element = rounded;                                                                                 \
        memcpy((char *)out + i * sizeof(T), &element, sizeof(T));                                            \
    }

void apply_rounded(const Operation *operation, void *out, const void *const *inputs, int count) {
    static const int MODES[ROUNDING_COUNT] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
    Opcode plain = without_rounding(operation->code);
    Rounding rounding = rounding_of(operation->code);
    if (plain == OP_CAST) {
        size_t from_bytes = (size_t)dtype_bytes(operation->operands[0]),
               to_bytes = (size_t)dtype_bytes(operation->result);
        for (size_t i = 0; i < (size_t)count; i++) {
            uint64_t bits = 0;
            memcpy(&bits, (const char *)inputs[0] + i * from_bytes, from_bytes);
            bits = cast_rounded(operation->result, operation->operands[0], bits, rounding);
            memcpy((char *)out + i * to_bytes, &bits, to_bytes);
        }
        return;
    }
    int outer = fegetround();
    fesetround(MODES[rounding]);
    if (operation->result == DTYPE_F32) {
        COMPUTE_EACH(float, fmaf, sqrtf)
    } else {
        COMPUTE_EACH(double, fma, sqrt)
    }
    fesetround(outer);
}
