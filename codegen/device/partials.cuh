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
    if (is_last) {
        fence<scope_device>();
        atomic_store<scope_device>(counter, 0u);
    }
    store_shared<1>(flag, &is_last);
}

// Gives the other parts some ten microseconds to be done, and notes at `flag` whether they are. They may not
// even be resident, so the wait has to end.
__device__ __forceinline__ void await_parts(u32 *counter, u32 parts, u32 flag) {
    u32 is_last = false;
#pragma unroll 1
    for (int tries = 0; tries < 32 && !is_last; tries++)
        is_last = atomic_load<scope_device>(counter) == parts - 1;
    if (is_last) {
        fence<scope_device>();
        atomic_store<scope_device>(counter, 0u);
    }
    store_shared<1>(flag, &is_last);
}

// What `count_part` or `await_parts` noted.
__device__ __forceinline__ bool is_last_part(u32 flag) {
    u32 is_last;
    load_shared<1>(&is_last, flag);
    return shuffle(is_last, 0); // shows the compiler that all lanes agree
}

// Adds up what the parts saved, which lies BYTES apart, always in the same order. The first part's sums are
// in `regs` if this is that part. Small tiles are read several at a time, to hide the latency. Integers wrap.
template <int N, int THREADS, int BYTES, class T>
__device__ __forceinline__ void sum_partials(T *regs, const unsigned char *from, u32 own, u32 parts,
                                             int thread) {
    constexpr int WIDTH = N * sizeof(T) < 16 ? N : 16 / sizeof(T), AT_ONCE = N < 8 ? 8 : N < 64 ? 64 / N : 1;
    if (own) {
#pragma unroll
        for (int r = 0; r < N; r++)
            regs[r] = -T(0);
    }
#pragma unroll 1
    for (u32 first = !own; first < parts; first += AT_ONCE) {
#pragma unroll
        for (int i = 0; i < AT_ONCE * N; i += WIDTH) {
            T saved[WIDTH];
            const T *part = (const T *)(from + smaller_of<u32>(first + i / N, parts - 1) * BYTES);
            load_global<WIDTH>(saved, part + i % N * THREADS + thread * WIDTH);
#pragma unroll
            for (int e = 0; e < WIDTH; e++) {
                T &sum = regs[i % N + e], term = i < N || first + i / N < parts ? saved[e] : -T(0);
                sum = T(0.5) != 0 ? sum + term : T(u64(sum) + u64(term));
            }
        }
    }
}
