// Integer operations with a result for every input, and random numbers.

// Adds modulo the range of T.
template <class T> __device__ __forceinline__ T wrapping_add(T a, T b) {
    return T(u64(a) + u64(b));
}

// Subtracts modulo the range of T.
template <class T> __device__ __forceinline__ T wrapping_sub(T a, T b) {
    return T(u64(a) - u64(b));
}

// Multiplies modulo the range of T.
template <class T> __device__ __forceinline__ T wrapping_mul(T a, T b) {
    return T(u64(a) * u64(b));
}

// The magnitude, which for the lowest signed value is itself.
template <class T> __device__ __forceinline__ T wrapping_abs(T a) {
    return a < 0 ? wrapping_sub<T>(0, a) : a;
}

// Divides and rounds down. A divisor of 0 gives 0.
template <class T> __device__ __forceinline__ T floor_div(T a, T b) {
    if (b == 0)
        return 0;
    if constexpr (T(-1) < T(1))
        return b == -1 ? wrapping_sub<T>(0, a) : T(a / b - (a % b != 0 && (a ^ b) < 0));
    else
        return a / b;
}

// The remainder with the sign of the divisor. A divisor of 0 gives 0.
template <class T> __device__ __forceinline__ T floor_mod(T a, T b) {
    return b == 0 ? T(0) : wrapping_sub<T>(a, wrapping_mul<T>(floor_div<T>(a, b), b));
}

// Divides and rounds up. A divisor of 0 gives 0.
template <class T> __device__ __forceinline__ T ceil_div(T a, T b) {
    return T(floor_div<T>(a, b) + (floor_mod<T>(a, b) != 0));
}

// Shifts by any count. A negative one becomes huge.
template <class T> __device__ __forceinline__ T shift_left(T a, u64 count) {
    return count < 8 * sizeof(T) ? T(u64(a) << count) : T(0);
}

// Shifts by any count. A negative one becomes huge.
template <class T> __device__ __forceinline__ T shift_right(T a, u64 count) {
    return count < 8 * sizeof(T) ? T(a >> count) : T(a >> (8 * sizeof(T) - 1) >> 1);
}

// The larger of two integers.
template <class T> __device__ __forceinline__ T larger_of(T a, T b) {
    return a < b ? b : a;
}

// The smaller of two integers.
template <class T> __device__ __forceinline__ T smaller_of(T a, T b) {
    return a < b ? a : b;
}

// The high half of the full product.
template <class T> __device__ __forceinline__ T mul_hi(T a, T b) {
    if constexpr (sizeof(T) < 8)
        return T(u64(a) * u64(b) >> 8 * sizeof(T));
    else if constexpr (T(-1) < T(1))
        return __mul64hi(a, b);
    else
        return __umul64hi(a, b);
}

// How many of the stored bits are set.
template <class T> __device__ __forceinline__ T popcount(T a) {
    return T(__popcll(u64(a) & ~0ull >> (64 - 8 * sizeof(T))));
}

// The lowest power of two that is not below `a`, modulo the range of T.
template <class T> __device__ __forceinline__ T next_pow2(T a) {
    return a > 1 ? T(2ull << (63 - __clzll(i64(a - 1)))) : T(1);
}

// Philox4x32-10: the four random words of counters 4 * group to 4 * group + 3.
__device__ __forceinline__ void philox4(u32 *words, u64 seed, u64 group) {
    u32 key0 = u32(seed), key1 = u32(seed >> 32);
    u32 w0 = u32(group), w1 = u32(group >> 32), w2 = 0, w3 = 0;
#pragma unroll
    for (int pass = 0; pass < 10; pass++) {
        u64 first = 0xd2511f53ull * w0, second = 0xcd9e8d57ull * w2;
        w0 = u32(second >> 32) ^ w1 ^ key0;
        w1 = u32(second);
        w2 = u32(first >> 32) ^ w3 ^ key1;
        w3 = u32(first);
        key0 += 0x9e3779b9;
        key1 += 0xbb67ae85;
    }
    words[0] = w0, words[1] = w1, words[2] = w2, words[3] = w3;
}

// The random words of four counters in a row, which start at a multiple of four more often than not.
__device__ __forceinline__ void random_run(u32 *words, u64 seed, u64 first) {
    philox4(words, seed, first >> 2);
    if (first & 3) {
        u32 next[4];
        philox4(next, seed, (first + 3) >> 2);
        if (first & 2)
            words[0] = words[2], words[1] = words[3], words[2] = next[0], words[3] = next[1],
            next[0] = next[2];
        if (first & 1)
            words[0] = words[1], words[1] = words[2], words[2] = words[3], words[3] = next[0];
    }
}

// The random word of one counter.
__device__ __forceinline__ u32 random_bits(u64 seed, u64 counter) {
    u32 words[4];
    philox4(words, seed, counter >> 2);
    u32 w0 = words[0], w1 = words[1], w2 = words[2], w3 = words[3];
    return counter & 2 ? (counter & 1 ? w3 : w2) : (counter & 1 ? w1 : w0);
}
