// The microscaling formats, and rounding in a given direction.

// Widens exactly. The least power is subnormal, and the product turns the infinity that 255 gives into NaN.
__device__ __forceinline__ f32 f8e8m0_to_f32(f8e8m0 x) {
    f32 power = __uint_as_float(max(u32(x.bits) << 23, 0x400000u));
    return fmaf(power, 0.0f, power);
}

// Widens exactly, in the same way.
__device__ __forceinline__ bf16 f8e8m0_to_bf16(f8e8m0 x) {
    bf16 power = {u16(max(u32(x.bits) << 7, 0x40u))};
    return fma_bf16(power, bf16{0}, power);
}

// Rounds the magnitude toward zero, and saturates.
__device__ __forceinline__ f8e8m0 f32_to_f8e8m0(f32 x) {
    return {u8(x != x ? 255u : min(__float_as_uint(x) >> 23 & 0xff, 254u))};
}

// Rounds the magnitude up, and saturates.
__device__ __forceinline__ f8e8m0 f32_to_f8e8m0_ru(f32 x) {
    u32 magnitude = __float_as_uint(x) & 0x7fffffff;
    return {u8(x != x ? 255u : magnitude <= 0x400000 ? 0u : min((magnitude + 0x7fffff) >> 23, 254u))};
}

// Widens a 4-bit float. The same fields in an f32 are worth 2^126 times less.
__device__ __forceinline__ f32 e2m1_to_f32(u32 code) {
    return __fmul_rn(__uint_as_float(code * 0x10400000 & 0x81c00000), 0x1p126f);
}

// Widens the two 4-bit floats of a byte. Each product shifts both of them at once.
__device__ __forceinline__ u32 e2m1_to_bf16x2(u8 both) {
    return mul_bf16x2((both * 0x40040u & 0x01c001c0) | (both * 0x1001000u & 0x80008000), 0x7e807e80);
}

// The same, where the fields are worth 2^14 times less.
__device__ __forceinline__ u32 e2m1_to_f16x2(u8 both) {
    return mul_f16x2((both * 0x200200u & 0x0e000e00) | (both * 0x1001000u & 0x80008000), 0x74007400);
}

// Rounds to the nearest even 4-bit float and saturates. NaN gives +6. The code is the least of four lines in
// the magnitude, and adding 2^23 rounds each of them to a whole number.
__device__ __forceinline__ u8 f32_to_e2m1(f32 x) {
    constexpr f32 WHOLE = 0x1p23f;
    const f32 size = fabsf(x);
    const f32 code = fminf(fminf(fmaf(size, 2.0f, WHOLE), size + (WHOLE + 2)),
                           fminf(fmaf(size, 0.5f, WHOLE + 4), WHOLE + 7));
    return u8((__float_as_uint(code) & 7) | (x == x ? __float_as_uint(x) >> 28 & 8 : 0));
}

// The two halves of a byte, in the two halves of a register.
__device__ __forceinline__ u32 spread_nibbles(u8 both) {
    return both * 0x1001u & 0x000f000f;
}

// The halves of two bytes, in the four bytes of a register.
__device__ __forceinline__ u32 spread_four_nibbles(u8 low, u8 high) {
    const u32 both = low | u32(high) << 16;
    return (both | both << 4) & 0x0f0f0f0f;
}

// Four bytes as one register.
__device__ __forceinline__ u32 word_of(u8 a, u8 b, u8 c, u8 d) {
    return a | u32(b) << 8 | u32(c) << 16 | u32(d) << 24;
}

// Subtracts byte by byte. The top bits stop borrows, and are then put right.
__device__ __forceinline__ u32 subtract_bytes(u32 a, u32 b) {
    return ((a | 0x80808080) - (b & 0x7f7f7f7f)) ^ ((a ^ ~b) & 0x80808080);
}

// Rounds toward zero.
__device__ __forceinline__ f16 f32_to_f16_rz(f32 x) {
    f16 narrow;
    asm("cvt.rz.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}

// Rounds up.
__device__ __forceinline__ f16 f32_to_f16_ru(f32 x) {
    f16 narrow;
    asm("cvt.rp.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}

// Rounds down.
__device__ __forceinline__ f16 f32_to_f16_rd(f32 x) {
    f16 narrow;
    asm("cvt.rm.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}

// Rounds toward zero, or away from it. Before sm_90 no instruction does the latter.
__device__ __forceinline__ bf16 f32_to_bf16_rz(f32 x, bool away = false) {
    return {u16(x != x ? 0x7fff : (__float_as_uint(x) + (away ? 0xffff : 0)) >> 16)};
}

// Rounds up.
__device__ __forceinline__ bf16 f32_to_bf16_ru(f32 x) {
    return f32_to_bf16_rz(x, x > 0);
}

// Rounds down.
__device__ __forceinline__ bf16 f32_to_bf16_rd(f32 x) {
    return f32_to_bf16_rz(x, x < 0);
}
