// Conversions between element types, by way of the working types.
#include "ir/arithmetic/arithmetic.h"
#include "ir/arithmetic/formats.h"
#include "ir/arithmetic/lanes.h"
#include "support/bits.h"

DType working_type(DType dtype) {
    if (dtype_is(dtype, KIND_FLOAT | KIND_STORAGE))
        return dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
    return dtype_is(dtype, KIND_SIGNED) ? DTYPE_I64 : DTYPE_U64;
}

// Elements go through memcpy because their memory may have been written as any type of the same width.
#define LOAD_EACH(T, member, expression)                                                                     \
    for (int i = 0; i < count; i++) {                                                                        \
        T x;                                                                                                 \
        memcpy(&x, (const char *)in + i * sizeof x, sizeof x);                                               \
        lanes->member[i] = (expression);                                                                     \
    }

#define STORE_EACH(T, expression)                                                                            \
    for (int i = 0; i < count; i++) {                                                                        \
        T element = (T)(expression);                                                                         \
        memcpy((char *)out + i * sizeof element, &element, sizeof element);                                  \
    }

void load_lanes(Lanes *restrict lanes, DType dtype, const void *restrict in, int count) {
    switch (dtype) {
    case DTYPE_BOOL: LOAD_EACH(uint8_t, u64, x != 0) break;
    case DTYPE_I8: LOAD_EACH(int8_t, i64, (int64_t)x) break;
    case DTYPE_I16: LOAD_EACH(int16_t, i64, x) break;
    case DTYPE_I32: LOAD_EACH(int32_t, i64, x) break;
    case DTYPE_U8: LOAD_EACH(uint8_t, u64, x) break;
    case DTYPE_U16: LOAD_EACH(uint16_t, u64, x) break;
    case DTYPE_U32: LOAD_EACH(uint32_t, u64, x) break;
    case DTYPE_F16: LOAD_EACH(uint16_t, f32, decode_small(FORMAT_F16, x)) break;
    case DTYPE_BF16: LOAD_EACH(uint16_t, f32, f32_of_bits((uint32_t)x << 16)) break;
    case DTYPE_F8E4M3: LOAD_EACH(uint8_t, f32, decode_small(FORMAT_F8E4M3, x)) break;
    case DTYPE_F8E5M2: LOAD_EACH(uint8_t, f32, decode_small(FORMAT_F8E5M2, x)) break;
    case DTYPE_F8E8M0: LOAD_EACH(uint8_t, f32, decode_e8m0(x)) break;
    default: memcpy(lanes, in, (size_t)count * (size_t)dtype_bytes(dtype));
    }
}

static void store_low_bits(DType dtype, void *restrict out, const uint64_t *restrict in, int count) {
    switch (dtype_bytes(dtype)) {
    case 1: STORE_EACH(uint8_t, in[i]) break;
    case 2: STORE_EACH(uint16_t, in[i]) break;
    case 4: STORE_EACH(uint32_t, in[i]) break;
    default: STORE_EACH(uint64_t, in[i])
    }
}

static void store_narrow_floats(DType dtype, void *restrict out, const float *restrict in, int count) {
    switch (dtype) {
    case DTYPE_F16: STORE_EACH(uint16_t, encode_small(FORMAT_F16, in[i])) break;
    case DTYPE_BF16: STORE_EACH(uint16_t, encode_bf16(in[i])) break;
    case DTYPE_F8E4M3: STORE_EACH(uint8_t, encode_small(FORMAT_F8E4M3, in[i])) break;
    case DTYPE_F8E5M2: STORE_EACH(uint8_t, encode_small(FORMAT_F8E5M2, in[i])) break;
    case DTYPE_F8E8M0: STORE_EACH(uint8_t, encode_e8m0(in[i])) break;
    default: STORE_EACH(uint32_t, encode_tf32(in[i]))
    }
}

static uint64_t saturate(DType dtype, double value) {
    bool is_signed = dtype_is(dtype, KIND_SIGNED);
    uint64_t highest = UINT64_MAX >> (64 - 8 * dtype_bytes(dtype) + is_signed);
    if (value >= (double)highest)
        return highest;
    if (value > 0)
        return (uint64_t)value;
    if (!is_signed || isnan(value))
        return 0;
    return value <= -(double)highest - 1 ? ~highest : (uint64_t)(int64_t)value;
}

static float integer_to_odd(uint64_t bits, bool is_signed) {
    // Both halves are exact as doubles, and so is the error of their sum.
    uint64_t high_bits = bits & ~(uint64_t)UINT32_MAX;
    double high = is_signed ? (double)(int64_t)high_bits : (double)high_bits;
    double low = (uint32_t)bits;
    double sum = high + low;
    return round_to_odd(sum, low - (sum - high));
}

// Stores `lane` converted by C, whose conversions to bool, float and double are the language's.
#define STORE_CONVERTED(T)                                                                                   \
    switch (working) {                                                                                       \
    case DTYPE_I64: STORE_EACH(T, lanes->i64[i]) break;                                                      \
    case DTYPE_U64: STORE_EACH(T, lanes->u64[i]) break;                                                      \
    case DTYPE_F32: STORE_EACH(T, lanes->f32[i]) break;                                                      \
    default: STORE_EACH(T, lanes->f64[i])                                                                    \
    }

static void store_integers(DType dtype, void *out, DType working, const Lanes *lanes, int count) {
    Lanes saturated;
    if (dtype_is(working, KIND_FLOAT)) {
        for (int i = 0; i < count; i++)
            saturated.u64[i] = saturate(dtype, working == DTYPE_F32 ? lanes->f32[i] : lanes->f64[i]);
        lanes = &saturated;
    }
    store_low_bits(dtype, out, lanes->u64, count);
}

static void store_rounded_once(DType dtype, void *out, DType working, const Lanes *lanes, int count) {
    Lanes odd;
    if (working != DTYPE_F32) {
        for (int i = 0; i < count; i++)
            odd.f32[i] = working == DTYPE_F64 ? round_to_odd(lanes->f64[i], 0)
                                              : integer_to_odd(lanes->u64[i], working == DTYPE_I64);
        lanes = &odd;
    }
    store_narrow_floats(dtype, out, lanes->f32, count);
}

void store_lanes(DType dtype, void *restrict out, DType working, const Lanes *restrict lanes, int count) {
    if (dtype == DTYPE_BOOL) {
        STORE_CONVERTED(bool)
    } else if (dtype == DTYPE_F32) {
        STORE_CONVERTED(float)
    } else if (dtype == DTYPE_F64) {
        STORE_CONVERTED(double)
    } else if (dtype_is(dtype, KIND_INTEGER)) {
        store_integers(dtype, out, working, lanes, count);
    } else {
        store_rounded_once(dtype, out, working, lanes, count);
    }
}

void cast_elements(DType to, void *out, DType from, const void *in, int count) {
    size_t to_bytes = (size_t)dtype_bytes(to), from_bytes = (size_t)dtype_bytes(from);
    if (to == from) {
        memcpy(out, in, (size_t)count * to_bytes);
        return;
    }
    DType working = working_type(from);
    for (int first = 0; first < count; first += LANE_COUNT) {
        Lanes lanes;
        int lane_count = min_int(LANE_COUNT, count - first);
        load_lanes(&lanes, from, (const char *)in + (size_t)first * from_bytes, lane_count);
        store_lanes(to, (char *)out + (size_t)first * to_bytes, working, &lanes, lane_count);
    }
}

void decode_e2m1_elements(DType to, void *out, const uint8_t *codes, int count) {
    for (int i = 0; i < count; i++) {
        float value = decode_small(FORMAT_F4E2M1, codes[i] & 15);
        cast_elements(to, (char *)out + (ptrdiff_t)i * dtype_bytes(to), DTYPE_F32, &value, 1);
    }
}

void encode_e2m1_elements(uint8_t *codes, DType from, const void *in, int count) {
    for (int i = 0; i < count; i++) {
        double value;
        cast_elements(DTYPE_F64, &value, from, (const char *)in + (ptrdiff_t)i * dtype_bytes(from), 1);
        codes[i] = (uint8_t)encode_small(FORMAT_F4E2M1, round_to_odd(value, 0));
    }
}
