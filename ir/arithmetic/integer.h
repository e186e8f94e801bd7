// What each operation means on integers and bools, which are held sign- or zero-extended to 64 bits.
#ifndef TILEC_IR_ARITHMETIC_INTEGER_H
#define TILEC_IR_ARITHMETIC_INTEGER_H

#include "ir/ir.h"
#include "support/bits.h"

typedef struct IntegerFormat {
    unsigned width; // in bits; 1 for bool
    bool is_signed;
} IntegerFormat;

static inline IntegerFormat integer_format(DType dtype) {
    static const IntegerFormat FORMATS[] = {
#define X(id, name, bytes, kind) {(kind) == KIND_BOOL ? 1 : 8 * (bytes), (kind) == KIND_SIGNED},
        DTYPES(X)
#undef X
    };
    return FORMATS[dtype];
}

static inline uint64_t low_bits(IntegerFormat format, uint64_t value) {
    return value & UINT64_MAX >> (64 - format.width);
}

static inline uint64_t extend_bits(IntegerFormat format, uint64_t bits) {
    uint64_t sign = (uint64_t)format.is_signed << (format.width - 1);
    return (low_bits(format, bits) ^ sign) - sign;
}

static inline bool is_negative(IntegerFormat format, uint64_t a) {
    return format.is_signed && (int64_t)a < 0;
}

static inline bool is_less(IntegerFormat format, uint64_t a, uint64_t b) {
    return format.is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static inline uint64_t magnitude_of(IntegerFormat format, uint64_t a) {
    return is_negative(format, a) ? -a : a;
}

// Works on magnitudes, so that dividing the lowest value by -1 wraps instead of trapping.
static inline uint64_t divide_integers(IntegerFormat format, uint64_t a, uint64_t b, bool rounds_up) {
    if (b == 0)
        return 0;
    uint64_t dividend = magnitude_of(format, a), divisor = magnitude_of(format, b);
    bool negative = is_negative(format, a ^ b);
    uint64_t quotient = dividend / divisor + (dividend % divisor != 0 && rounds_up != negative);
    return negative ? -quotient : quotient;
}

static inline uint64_t shift_right(IntegerFormat format, uint64_t a, uint64_t count) {
    uint64_t fill = is_negative(format, a) ? UINT64_MAX : 0;
    return count < format.width ? ((a ^ fill) >> count) ^ fill : fill;
}

static inline uint64_t next_power_of_two(IntegerFormat format, uint64_t a) {
    return is_less(format, 1, a) ? UINT64_C(2) << log2_of(a - 1) : 1;
}

static inline uint64_t multiply_high(IntegerFormat format, uint64_t a, uint64_t b) {
    if (format.is_signed)
        return (uint64_t)((__int128_t)(int64_t)a * (int64_t)b >> format.width);
    return (uint64_t)((__uint128_t)a * b >> format.width);
}

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
static inline uint32_t philox_word(uint64_t seed, uint64_t counter) {
    uint32_t key[2] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    uint32_t words[4] = {(uint32_t)(counter >> 2), (uint32_t)(counter >> 34), 0, 0};
    for (int round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xd2511f53) * words[0], second = UINT64_C(0xcd9e8d57) * words[2];
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ key[0];
        words[1] = (uint32_t)second;
        words[2] = (uint32_t)(first >> 32) ^ words[3] ^ key[1];
        words[3] = (uint32_t)first;
        key[0] += 0x9e3779b9;
        key[1] += 0xbb67ae85;
    }
    return words[counter & 3];
}

// `format` is that of the first operand. Only the low bits of the result count. Inlining leaves one case in
// each of the caller's loops.
__attribute__((always_inline)) static inline uint64_t apply_integer(Opcode code, IntegerFormat format,
                                                                    uint64_t a, uint64_t b, uint64_t c) {
    switch (code) {
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_DIV: return divide_integers(format, a, b, false);
    case OP_CDIV: return divide_integers(format, a, b, true);
    case OP_MOD: return b ? a - b * divide_integers(format, a, b, false) : 0;
    case OP_NEG: return -a;
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_NOT: return low_bits(format, ~a);
    case OP_SHL: return b < format.width ? a << b : 0;
    case OP_SHR: return shift_right(format, a, b);
    case OP_EQ: return a == b;
    case OP_NE: return a != b;
    case OP_LT: return is_less(format, a, b);
    case OP_LE: return !is_less(format, b, a);
    case OP_MAXIMUM: return is_less(format, a, b) ? b : a;
    case OP_MINIMUM: return is_less(format, a, b) ? a : b;
    case OP_ABS: return magnitude_of(format, a);
    case OP_FMA: return a * b + c;
    case OP_NEXT_POW2: return next_power_of_two(format, a);
    case OP_MUL_HI: return multiply_high(format, a, b);
    case OP_POPCOUNT: return (uint64_t)__builtin_popcountll(low_bits(format, a));
    case OP_RANDOM_BITS: return philox_word(a, b);
    case OP_TRUNC:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND: return a;
    default: return 0; // an integer is neither NaN nor infinite
    }
}

#endif
