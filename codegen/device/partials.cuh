// Sums that the parts of a split loop leave for one another.

// The first `whole` pieces of work are done whole, and each of the others in `parts` pieces.
struct Split {
    unsigned char *partials;
    u32 *counters;
    u32 whole, parts;
};

// Saves a thread's N sums. The THREADS of a team write neighbouring vectors.
template <int N, int THREADS, class T>
__device__ __forceinline__ void save_partial(unsigned char *to, const T *regs, int thread) {
    constexpr int WIDTH = N * sizeof(T) < 16 ? N : 16 / sizeof(T);
#pragma unroll
    for (int r = 0; r < N; r += WIDTH)
        store_global<WIDTH>((T *)to + r * THREADS + thread * WIDTH, regs + r);
}

// Counts a part as done, and notes at `flag` whether it was the last, which then leaves the counter zero.
__device__ __forceinline__ void count_part(u32 *counter, u32 parts, u32 flag) {
    fence<scope_device>();
    u32 is_last = atomic_add<scope_device>(counter, 1u) == parts - 1;
    fence<scope_device>();
    if (is_last)
        atomic_store<scope_device>(counter, 0u);
    store_shared<1>(flag, &is_last);
}

// What `count_part` noted.
__device__ __forceinline__ bool is_last_part(u32 flag) {
    u32 is_last;
    load_shared<1>(&is_last, flag);
    return shuffle(is_last, 0); // shows the compiler that all lanes agree
}

// Adds up what the parts saved, which lies BYTES apart, always in the same order. Integers wrap.
template <int N, int THREADS, int BYTES, class T>
__device__ __forceinline__ void sum_partials(T *regs, const unsigned char *from, u32 parts, int thread) {
    constexpr int WIDTH = N * sizeof(T) < 16 ? N : 16 / sizeof(T), IN_FLIGHT = N < 64 ? 64 / N : 1;
#pragma unroll
    for (int r = 0; r < N; r++)
        regs[r] = 0;
#pragma unroll IN_FLIGHT
    for (u32 part = 0; part < parts; part++, from += BYTES) {
#pragma unroll
        for (int r = 0; r < N; r += WIDTH) {
            T saved[WIDTH];
            load_global<WIDTH>(saved, (const T *)from + r * THREADS + thread * WIDTH);
#pragma unroll
            for (int e = 0; e < WIDTH; e++)
                regs[r + e] = T(0.5) != 0 ? regs[r + e] + saved[e] : T(u64(regs[r + e]) + u64(saved[e]));
        }
    }
}
