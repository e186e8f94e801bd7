// Float operations that the toolkit lacks, or has only with another meaning or behind a header.

// a * b + c, rounded once.
__device__ __forceinline__ f16 fma_f16(f16 a, f16 b, f16 c) {
    f16 sum;
    asm("fma.rn.f16 %0, %1, %2, %3;" : "=h"(sum.bits) : "h"(a.bits), "h"(b.bits), "h"(c.bits));
    return sum;
}

// a * 1 + b.
__device__ __forceinline__ f16 add_f16(f16 a, f16 b) {
    return fma_f16(a, f16{0x3c00}, b);
}

// b * -1 + a.
__device__ __forceinline__ f16 sub_f16(f16 a, f16 b) {
    return fma_f16(b, f16{0xbc00}, a);
}

// a * b + -0.
__device__ __forceinline__ f16 mul_f16(f16 a, f16 b) {
    return fma_f16(a, b, f16{0x8000});
}

// a * b + c, rounded once.
__device__ __forceinline__ bf16 fma_bf16(bf16 a, bf16 b, bf16 c) {
    bf16 sum;
    asm("fma.rn.bf16 %0, %1, %2, %3;" : "=h"(sum.bits) : "h"(a.bits), "h"(b.bits), "h"(c.bits));
    return sum;
}

// a * 1 + b.
__device__ __forceinline__ bf16 add_bf16(bf16 a, bf16 b) {
    return fma_bf16(a, bf16{0x3f80}, b);
}

// b * -1 + a.
__device__ __forceinline__ bf16 sub_bf16(bf16 a, bf16 b) {
    return fma_bf16(b, bf16{0xbf80}, a);
}

// a * b + -0.
__device__ __forceinline__ bf16 mul_bf16(bf16 a, bf16 b) {
    return fma_bf16(a, b, bf16{0x8000});
}

// The larger of two floats. NaN wins, and +0 is above -0.
__device__ __forceinline__ f32 max_f32(f32 a, f32 b) {
    f32 larger;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
    return larger;
}

// The smaller of two floats. NaN wins, and -0 is below +0.
__device__ __forceinline__ f32 min_f32(f32 a, f32 b) {
    f32 smaller;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(smaller) : "f"(a), "f"(b));
    return smaller;
}

// The larger of two floats. The sum settles NaN, which wins, and the zeros, of which +0 is the larger.
__device__ __forceinline__ f64 max_f64(f64 a, f64 b) {
    return a > b || (a == b && a != 0) ? a : a < b ? b : __dadd_rn(a, b);
}

// The smaller of two floats. NaN wins, and -0 is below +0.
__device__ __forceinline__ f64 min_f64(f64 a, f64 b) {
    return -max_f64(-a, -b);
}

// The smaller of two. NVVM would turn a chain of these that ends in a comparison into comparisons, one for
// each, where sm_90 has a minimum of three.
__device__ __forceinline__ u32 opaque_min(u32 a, u32 b) {
    u32 smaller;
    asm("min.u32 %0, %1, %2;" : "=r"(smaller) : "r"(a), "r"(b));
    return smaller;
}

// Divides N numbers by one, correctly rounded. Where nothing can overflow or underflow, the rounded
// reciprocal and one correction give that for every pair of significands, in half the instructions of a
// division.
template <int N> __device__ __forceinline__ void divide_by(f32 *regs, f32 divisor) {
    f32 reciprocal = __frcp_rn(divisor);
    f32 products = 0;   // not finite if a quotient is not, at one instruction for two
    u32 smallest = ~0u; // doubled to lose the sign, and less one so that zeros do not count
#pragma unroll
    for (int i = 0; i < N; ++i) {
        products = i % 2 ? fmaf(regs[i - 1], regs[i], products) : products;
        smallest = opaque_min(smallest, 2 * __float_as_uint(regs[i]) - 1);
    }
    if (divisor < 1) { // only then can a finite number's quotient overflow
#pragma unroll
        for (int i = 0; i < N; ++i)
            products = fmaf(fabsf(regs[i]), 0x1p33f, fabsf(products));
    }
    if (divisor >= 0x1p-32f && divisor <= 0x1p32f && fabsf(products) < infinity<f32>() &&
        smallest >= 2 * __float_as_uint(0x1p-90f)) {
#pragma unroll
        for (int i = 0; i < N; ++i) { // in this form a zero keeps its sign
            f32 quotient = __fmul_rn(regs[i], reciprocal);
            regs[i] = fmaf(-fmaf(quotient, divisor, -regs[i]), reciprocal, quotient);
        }
    } else {
        // In f64 nothing overflows, and the code is a quarter as long as that of N divisions.
        f64 wide_reciprocal = 1.0 / divisor;
#pragma unroll
        for (int i = 0; i < N; ++i) {
            f64 quotient = regs[i] * wide_reciprocal, excess = fma(quotient, f64(divisor), -f64(regs[i]));
            regs[i] = f32(fabs(excess) > 0 ? fma(-excess, wide_reciprocal, quotient) : quotient);
            asm volatile("" : "+f"(regs[i])); // or these would all be under way at once, and spill
        }
    }
}

// Divides N sums of a product by one number, in two instructions each. The reciprocal has 46 bits, so the
// error is within 0.500001 ulp, or 1 ulp under 2^-100. Its two parts have one sign, which infinities and
// zeros need.
template <int N> __device__ __forceinline__ void divide_sums_by_moderate(f32 *regs, f32 divisor) {
    // fminf and fmaxf drop the NaN that a divisor of zero or infinity makes.
    f32 rough = flushing_reciprocal(divisor);
    f32 high = __fmaf_rz(fminf(fmaf(-divisor, rough, 1.0f), 1.0f), rough, rough);
    f32 low = fmaxf(fmaf(-divisor, high, 1.0f), 0x1p-48f) * high;
#pragma unroll
    for (int i = 0; i < N; ++i)
        regs[i] = fmaf(regs[i], high, regs[i] * low);
}

// The same for a divisor that may be too small or too large to have such a reciprocal.
template <int N> __device__ __forceinline__ void divide_sums_by(f32 *regs, f32 divisor) {
    f32 scale = fabsf(divisor) < 0x1p-100f ? 0x1p64f : fabsf(divisor) > 0x1p100f ? 0x1p-64f : 1.0f;
    if (scale != 1.0f) {
        keep_branch();
#pragma unroll
        for (int i = 0; i < N; ++i)
            regs[i] *= scale;
    }
    divide_sums_by_moderate<N>(regs, divisor * scale);
}

// The remainder with the sign of the divisor.
__device__ __forceinline__ f32 mod_f32(f32 a, f32 b) {
    f32 rest = fmodf(a, b);
    return rest == 0 ? copysignf(0.0f, b) : (rest < 0) != (b < 0) ? __fadd_rn(rest, b) : rest;
}

// The remainder with the sign of the divisor.
__device__ __forceinline__ f64 mod_f64(f64 a, f64 b) {
    f64 rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : (rest < 0) != (b < 0) ? __dadd_rn(rest, b) : rest;
}

// The error function, within 2 ulp. Both of its minimax polynomials are evaluated, since a multiply-add
// issues twice as fast as the selection of a coefficient.
__device__ __forceinline__ f32 erf_f32(f32 x) {
    f32 size = fabsf(x), square = x * x;
    f32 near = -0.000611129391f, far = -1.5051517e-05f;
    near = fmaf(near, square, 0.00501622865f);
    near = fmaf(near, square, -0.0267819576f);
    near = fmaf(near, square, 0.112822302f);
    near = fmaf(near, square, -0.376125336f);
    near = fmaf(near, square, 0.128379151f);
    far = fmaf(far, size, 0.000454241526f);
    far = fmaf(far, size, -0.00520861195f);
    far = fmaf(far, size, 0.0341840126f);
    far = fmaf(far, size, -0.153155118f);
    far = fmaf(far, size, -0.916397095f);
    far = fmaf(far, size, -1.62827909f);
    near = fmaf(near, x, x);
    far = copysignf(1.0f - fast_exp2(far * size), x);
    return size < 0.9f ? near : far;
}

// 1 / (1 + e^-x), by way of an exponential that cannot overflow.
__device__ __forceinline__ f32 sigmoid_f32(f32 x) {
    f32 small = expf(-fabsf(x)), above = x < 0 ? small : 1.0f, below = 1.0f + small;
    // With a divisor from 1 to 2, one correction is as good as a division, which has a branch.
    f32 reciprocal = flushing_reciprocal(below), quotient = above * reciprocal;
    return fmaf(fmaf(-below, quotient, above), reciprocal, quotient);
}

// 1 / (1 + e^-x), by way of an exponential that cannot overflow.
__device__ __forceinline__ f64 sigmoid_f64(f64 x) {
    f64 small = exp(-fabs(x));
    return (x < 0 ? small : 1.0) / (1.0 + small);
}

// The toolkit's may round up to infinity beside the largest number, so a side too short to matter is left
// out.
__device__ __forceinline__ f64 hypot_f64(f64 a, f64 b) {
    f64 longer = max_f64(fabs(a), fabs(b));
    return min_f64(fabs(a), fabs(b)) < longer * 0x1p-27 ? longer : hypot(a, b);
}
