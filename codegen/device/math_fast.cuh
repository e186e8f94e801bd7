// The approximations that @fast_math allows. Infinities and NaN keep their meaning in all of them.

// 2^x, within 2 ulp.
__device__ __forceinline__ f32 fast_exp2(f32 x) {
    f32 y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// The binary logarithm, within 2^-22 near 1 and 2 ulp elsewhere.
__device__ __forceinline__ f32 fast_log2(f32 x) {
    f32 y;
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// The square root, within 2 ulp.
__device__ __forceinline__ f32 fast_sqrt(f32 x) {
    f32 y;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// The reciprocal square root, within 2 ulp.
__device__ __forceinline__ f32 fast_rsqrt(f32 x) {
    f32 y;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// The hyperbolic tangent, with a relative error of 2^-11.
__device__ __forceinline__ f32 fast_tanh(f32 x) {
    f32 y;
    asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// 1 / x, within 1 ulp. Subnormal results are kept, so that a quotient of two huge numbers survives.
__device__ __forceinline__ f32 fast_reciprocal(f32 x) {
    f32 y;
    asm("rcp.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// 1 / x in one instruction, which gives 0 for x above 2^126.
__device__ __forceinline__ f32 flushing_reciprocal(f32 x) {
    f32 y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// e^x.
__device__ __forceinline__ f32 fast_exp(f32 x) {
    return fast_exp2(x * 1.44269504f);
}

// The natural logarithm.
__device__ __forceinline__ f32 fast_log(f32 x) {
    return fast_log2(x) * 0.693147181f;
}

// 1 / (1 + e^-x).
__device__ __forceinline__ f32 fast_sigmoid(f32 x) {
    return flushing_reciprocal(1.0f + fast_exp2(x * -1.44269504f));
}

// The error function, within 1e-6. The polynomial is a minimax fit to log2(1 - erf(t)).
__device__ __forceinline__ f32 fast_erf(f32 x) {
    f32 t = fabsf(x);
    f32 p = (((-0.00294415716f * t + 0.0295900401f) * t - 0.148665627f) * t - 0.918509365f) * t - 1.62788901f;
    return copysignf(1.0f - fast_exp2(p * t), x);
}

// Takes whole turns off an angle, since the sine and cosine instructions are good only from -pi to pi.
__device__ __forceinline__ f32 principal_angle(f32 x) {
    f32 turns = rintf(x * 0.159154943f);
    return fmaf(turns, 1.74845553e-7f, fmaf(turns, -6.28318548f, x));
}

// The sine, within 1e-6 for angles up to a million.
__device__ __forceinline__ f32 fast_sin(f32 x) {
    f32 y;
    asm("sin.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(principal_angle(x)));
    return y;
}

// The cosine, within 1e-6 for angles up to a million.
__device__ __forceinline__ f32 fast_cos(f32 x) {
    f32 y;
    asm("cos.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(principal_angle(x)));
    return y;
}
