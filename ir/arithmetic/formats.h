// The float formats narrower than f32: their encodings, and how to round to them only once.
#ifndef TILEC_IR_ARITHMETIC_FORMATS_H
#define TILEC_IR_ARITHMETIC_FORMATS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { F32_MANTISSA_BITS = 23, F32_BIAS = 127, F32_INFINITY = 0x7f800000, TF32_DROPPED_BITS = 0x1fff };

static inline uint32_t bits_of_f32(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float f32_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float f32_power_of_two(int exponent) {
    return f32_of_bits((uint32_t)(exponent + F32_BIAS) << F32_MANTISSA_BITS);
}

// A format with fewer exponent bits than f32. Its codes are given without the sign.
typedef struct SmallFormat {
    int sign_bit, mantissa_bits, bias;
    uint32_t largest_finite, overflow, nan;
} SmallFormat;

static const SmallFormat FORMAT_F16 = {15, 10, 15, 0x7bff, 0x7c00, 0x7fff};
static const SmallFormat FORMAT_F8E4M3 = {7, 3, 7, 0x7e, 0x7e, 0x7f};
static const SmallFormat FORMAT_F8E5M2 = {7, 2, 15, 0x7b, 0x7b, 0x7f};
static const SmallFormat FORMAT_F4E2M1 = {3, 1, 1, 7, 7, 7};

static inline float decode_small(SmallFormat format, uint32_t code) {
    uint32_t magnitude = code & ((1U << format.sign_bit) - 1);
    uint32_t normal = (magnitude << (F32_MANTISSA_BITS - format.mantissa_bits)) +
                      ((uint32_t)(F32_BIAS - format.bias) << F32_MANTISSA_BITS);
    float subnormal = (float)(int32_t)magnitude * f32_power_of_two(1 - format.bias - format.mantissa_bits);
    uint32_t bits = magnitude >> format.mantissa_bits ? normal : bits_of_f32(subnormal);
    if (magnitude > format.largest_finite)
        bits = magnitude & ((1U << format.mantissa_bits) - 1) ? bits_of_f32(NAN) : F32_INFINITY;
    return f32_of_bits(bits | code >> format.sign_bit << 31);
}

static inline uint32_t shift_to_nearest_even(uint32_t bits, int shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static inline uint32_t encode_small(SmallFormat format, float value) {
    float magnitude = fabsf(value);
    uint32_t rebiased = bits_of_f32(magnitude) - ((uint32_t)(F32_BIAS - format.bias) << F32_MANTISSA_BITS);
    uint32_t normal = shift_to_nearest_even(rebiased, F32_MANTISSA_BITS - format.mantissa_bits);
    // The last place of `anchor` is the format's smallest step, so the addition does the rounding.
    float anchor = f32_power_of_two(F32_MANTISSA_BITS + 1 - format.bias - format.mantissa_bits);
    uint32_t subnormal = bits_of_f32(magnitude + anchor) - bits_of_f32(anchor);
    uint32_t code = magnitude < f32_power_of_two(1 - format.bias) ? subnormal : normal;
    code = code > format.largest_finite ? format.overflow : code;
    return isnan(value) ? format.nan : code | bits_of_f32(value) >> 31 << format.sign_bit;
}

static inline uint32_t encode_bf16(float value) {
    return isnan(value) ? 0x7fff : shift_to_nearest_even(bits_of_f32(value), 16);
}

enum { E8M0_LARGEST = 254, E8M0_NAN = 255 };

static inline float decode_e8m0(uint32_t code) {
    return code == E8M0_NAN ? NAN : code ? f32_of_bits(code << F32_MANTISSA_BITS) : 0x1p-127F;
}

static inline uint32_t encode_e8m0(float value) {
    uint32_t exponent = bits_of_f32(fabsf(value)) >> F32_MANTISSA_BITS;
    return isnan(value) ? E8M0_NAN : exponent < E8M0_LARGEST ? exponent : E8M0_LARGEST;
}

static inline uint32_t encode_tf32(float value) {
    uint32_t rounded = isnan(value) ? INT32_MAX : bits_of_f32(value) + (TF32_DROPPED_BITS + 1) / 2;
    return rounded & ~(uint32_t)TF32_DROPPED_BITS;
}

// Rounds `value + error` to the neighbouring f32 whose last bit is set, unless it is an f32 itself. Rounding
// that again, to a narrower format, gives what rounding once would have. Only the sign of `error` matters,
// and it must be below the last place of `value`.
static inline float round_to_odd(double value, double error) {
    float nearest = (float)value;
    double excess = value == nearest ? error : value - nearest;
    if (!isfinite(value) || excess == 0)
        return nearest;
    bool rounded_away_from_zero = (excess < 0) != (value < 0);
    return f32_of_bits((bits_of_f32(nearest) - rounded_away_from_zero) | 1);
}

#endif
