// Arithmetic on two 16-bit floats in one register.

// Two elements in one register.
template <class T> __device__ __forceinline__ u32 pair_of(T low, T high) {
    const T both[] = {low, high};
    return pack_word(both);
}

// One element in both halves of a register.
template <class T> __device__ __forceinline__ u32 twice(T element) {
    return pair_of(element, element);
}

// Sets two neighbouring elements.
template <class T> __device__ __forceinline__ void set_pair(T *to, u32 pair) {
    memcpy(to, &pair, sizeof pair);
}

// a * b + c in each half, rounded once.
__device__ __forceinline__ u32 fma_f16x2(u32 a, u32 b, u32 c) {
    u32 sums;
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(sums) : "r"(a), "r"(b), "r"(c));
    return sums;
}

// a * 1 + b in each half.
__device__ __forceinline__ u32 add_f16x2(u32 a, u32 b) {
    return fma_f16x2(a, 0x3c003c00, b);
}

// b * -1 + a in each half.
__device__ __forceinline__ u32 sub_f16x2(u32 a, u32 b) {
    return fma_f16x2(b, 0xbc00bc00, a);
}

// a * b + -0 in each half.
__device__ __forceinline__ u32 mul_f16x2(u32 a, u32 b) {
    return fma_f16x2(a, b, 0x80008000);
}

// Converts two small integers by adding them to the mantissa of `anchor`, whose last place is 1.
__device__ __forceinline__ u32 integers_to_f16x2(u32 low, u32 high, f16 anchor) {
    return sub_f16x2(twice(anchor) + low + (high << 16), twice(anchor));
}

// a * b + c in each half, rounded once.
__device__ __forceinline__ u32 fma_bf16x2(u32 a, u32 b, u32 c) {
    u32 sums;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(sums) : "r"(a), "r"(b), "r"(c));
    return sums;
}

// a * 1 + b in each half.
__device__ __forceinline__ u32 add_bf16x2(u32 a, u32 b) {
    return fma_bf16x2(a, 0x3f803f80, b);
}

// b * -1 + a in each half.
__device__ __forceinline__ u32 sub_bf16x2(u32 a, u32 b) {
    return fma_bf16x2(b, 0xbf80bf80, a);
}

// a * b + -0 in each half.
__device__ __forceinline__ u32 mul_bf16x2(u32 a, u32 b) {
    return fma_bf16x2(a, b, 0x80008000);
}

// Converts two small integers by adding them to the mantissa of `anchor`, whose last place is 1.
__device__ __forceinline__ u32 integers_to_bf16x2(u32 low, u32 high, bf16 anchor) {
    return sub_bf16x2(twice(anchor) + low + (high << 16), twice(anchor));
}
