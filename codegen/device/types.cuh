// The element types of the language, and the conversions between them.

// Integers and floats, by width.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

// A float with 5 exponent and 10 mantissa bits.
struct f16 {
    u16 bits;
    // Rounds two numbers to nearest even.
    static __device__ __forceinline__ u32 pack(f32 low, f32 high) {
        u32 pair;
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
        return pair;
    }
};

// A float with 8 exponent and 7 mantissa bits.
struct bf16 {
    u16 bits;
    // Rounds two numbers to nearest even.
    static __device__ __forceinline__ u32 pack(f32 low, f32 high) {
        u32 pair;
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
        return pair;
    }
};

// An f32 of which the tensor cores read only 10 mantissa bits.
struct tf32 {
    u32 bits;
};

// Rounds to the nearest even 8-bit float and saturates, where no instruction does.
template <int MANTISSA_BITS, int BIAS, u32 LARGEST> __device__ __forceinline__ u32 encode_f8(f32 x) {
    constexpr int DROPPED = 23 - MANTISSA_BITS;
    u32 bits = __float_as_uint(x), magnitude = bits & 0x7fffffff, code;
    if (magnitude > 0x7f800000)
        return 0x7f;
    if (magnitude < (128 - BIAS) << 23) {
        // The last place of `anchor` is the smallest subnormal, so the addition does the rounding.
        u32 anchor = (128 - BIAS + DROPPED) << 23;
        code = __float_as_uint(__uint_as_float(magnitude) + __uint_as_float(anchor)) - anchor;
    } else {
        u32 rebiased = magnitude - ((127 - BIAS) << 23);
        code = (rebiased + (1 << (DROPPED - 1)) - 1 + (rebiased >> DROPPED & 1)) >> DROPPED;
    }
    return (code < LARGEST ? code : LARGEST) | (bits >> 24 & 0x80);
}

// A float with 4 exponent and 3 mantissa bits, and no infinities.
struct f8e4m3 {
    u8 bits;
    // Rounds two numbers to nearest even, and saturates them.
    static __device__ __forceinline__ u16 pack(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 890
        u16 pair;
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
        return pair;
#else
        return u16(encode_f8<3, 7, 0x7e>(low) | encode_f8<3, 7, 0x7e>(high) << 8);
#endif
    }
};

// A float with 5 exponent and 2 mantissa bits.
struct f8e5m2 {
    u8 bits;
    // Rounds two numbers to nearest even, and saturates them.
    static __device__ __forceinline__ u16 pack(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 890
        u16 pair;
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
        return pair;
#else
        return u16(encode_f8<2, 15, 0x7b>(low) | encode_f8<2, 15, 0x7b>(high) << 8);
#endif
    }
};

// A power of two: 2^(bits - 127), and NaN for 255.
struct f8e8m0 {
    u8 bits;
};

// The same bits as another type.
template <class To, class From> __device__ __forceinline__ To bitcast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// Positive infinity, for which there is no literal.
template <class T> __device__ __forceinline__ T infinity() {
    return T(__uint_as_float(0x7f800000));
}

// Widens exactly.
__device__ __forceinline__ f32 f16_to_f32(f16 x) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

// Widens exactly. Unlike a shift, this is one instruction for either half of a register.
__device__ __forceinline__ f32 bf16_to_f32(bf16 x) {
    f32 wide;
    asm("mov.b32 %0, {0, %1};" : "=f"(wide) : "h"(x.bits));
    return wide;
}

// Widens exactly.
__device__ __forceinline__ f32 tf32_to_f32(tf32 x) {
    return __uint_as_float(x.bits);
}

// Widens exactly.
__device__ __forceinline__ f32 f8e5m2_to_f32(f8e5m2 x) {
    return f16_to_f32(f16{u16(x.bits << 8)});
}

// Widens the two in `both` exactly, into the halves of a register.
__device__ __forceinline__ u32 f8e4m3_to_f16x2(u16 both) {
#if __CUDA_ARCH__ >= 890
    u32 pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(both));
    return pair;
#else
    // The same fields in an f16 are worth 256 times less. Only a NaN carries into the exponent's top bit.
    u32 bytes = pick_bytes(both, 0, 0x4140), magnitudes = bytes & 0x007f007f;
    u32 nans = (magnitudes + 0x00010001) & 0x00800080;
    return mul_f16x2((bytes & 0x00800080) << 8 | (magnitudes | nans) << 7, 0x5c005c00);
#endif
}

// Widens exactly.
__device__ __forceinline__ f32 f8e4m3_to_f32(f8e4m3 x) {
    return f16_to_f32(f16{u16(f8e4m3_to_f16x2(x.bits))});
}

// Rounds to nearest even.
__device__ __forceinline__ f16 f32_to_f16(f32 x) {
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}

// Rounds to nearest even.
__device__ __forceinline__ bf16 f32_to_bf16(f32 x) {
    bf16 narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}

// Rounds to nearest even and saturates.
__device__ __forceinline__ f8e4m3 f32_to_f8e4m3(f32 x) {
    return {u8(f8e4m3::pack(x, 0.0f))};
}

// Rounds to nearest even and saturates.
__device__ __forceinline__ f8e5m2 f32_to_f8e5m2(f32 x) {
    return {u8(f8e5m2::pack(x, 0.0f))};
}

// Rounds to nearest, ties away from zero. The product is too small to change anything unless it is NaN.
__device__ __forceinline__ tf32 f32_to_tf32(f32 x) {
    f32 rounded = __uint_as_float((__float_as_uint(x) + 0x1000) & 0xffffe000);
    return {__float_as_uint(fmaf(x, 1e-20f, rounded))};
}

// Truncates to f32 and sets the last bit if that lost anything, so that rounding again to a narrower float
// gives what rounding once would have.
__device__ __forceinline__ f32 round_to_odd(f64 x) {
    f32 truncated = __double2float_rz(x);
    return __uint_as_float(__float_as_uint(truncated) | u32(f64(truncated) != x));
}
__device__ __forceinline__ f32 round_to_odd(i64 x) {
    f32 truncated = __ll2float_rz(x);
    return __uint_as_float(__float_as_uint(truncated) | u32(i64(truncated) != x));
}
__device__ __forceinline__ f32 round_to_odd(u64 x) {
    f32 truncated = __ull2float_rz(x);
    return __uint_as_float(__float_as_uint(truncated) | u32(u64(truncated) != x));
}

// Converts a float to an integer: truncates, saturates, and gives 0 for NaN.
template <class To, class From> __device__ __forceinline__ To saturate_to(From x) {
    constexpr bool SIGNED = To(-1) < To(1);
    constexpr To HIGHEST = To(~0ull >> (64 - 8 * sizeof(To) + SIGNED)), LOWEST = To(~HIGHEST);
    if constexpr (sizeof(From) == 8 || sizeof(To) == 8) {
        return x != x ? To(0) : x >= From(HIGHEST) ? HIGHEST : x <= From(LOWEST) ? LOWEST : To(x);
    } else if constexpr (sizeof(To) == 4) {
        return SIGNED ? To(__float2int_rz(x)) : To(__float2uint_rz(x));
    } else {
        i32 wide = __float2int_rz(x);
        return To(wide > HIGHEST ? HIGHEST : wide < LOWEST ? LOWEST : wide);
    }
}

// Converts an integer below 2^22 in magnitude by placing it in a mantissa, which beats the instruction.
__device__ __forceinline__ f32 small_to_f32(i32 x) {
    return __uint_as_float(u32(0x4b400000 + x)) - 12582912.0f;
}
