// Kernel `add`, compiled by tilec for sm_90a.
//
// Launch the kernel's grid, with 128 threads and 0 bytes of dynamic shared memory.
// It assumes that what it writes overlaps no other array unless said here, and:
//   a: stride 1 along axis 0, its length a multiple of 4 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   b: stride 1 along axis 0, its length a multiple of 4 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   c: stride 1 along axis 0, its length a multiple of 4 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//
// Schedule
//   128 threads hold each tile together.
//
// The kernel starts at line 142, after the primitives that it uses.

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

// `word`, from a source that the compiler cannot see into. With an empty statement on a "+r" operand,
// CUDA 13.0 can lose the value when it duplicates the block that holds it.
__device__ __forceinline__ u32 opaque(u32 word) {
    u32 copy;
    asm("mov.b32 %0, %1;" : "=r"(copy) : "r"(word));
    return copy;
}

// Spreads one wide value over neighbouring registers.
template <class Packed, class T> __device__ __forceinline__ void unpack_registers(T *regs, Packed packed) {
    memcpy(regs, &packed, sizeof packed);
}

// Spreads loaded words over registers. Left to itself, the compiler would split them into narrow elements
// right after the load, which waits for it and takes a register for each.
template <class Packed, class T> __device__ __forceinline__ void unpack_late(T *regs, Packed packed) {
    if constexpr (sizeof(T) < 4 && sizeof packed >= 4) {
        u32 words[sizeof packed / 4];
        memcpy(words, &packed, sizeof packed);
#pragma unroll
        for (u32 &word : words)
            word = opaque(word);
        memcpy(&packed, words, sizeof packed);
    }
    unpack_registers(regs, packed);
}

// Fills N registers with one value.
template <int N, class T> __device__ __forceinline__ void fill(T *regs, T value) {
#pragma unroll
    for (int i = 0; i < N; ++i)
        regs[i] = value;
}

// The type that moves BYTES bytes in one instruction.
template <int BYTES> struct Chunk;
template <> struct Chunk<1> { using Type = u8; };
template <> struct Chunk<2> { using Type = u16; };
template <> struct Chunk<4> { using Type = u32; };
template <> struct Chunk<8> { using Type = uint2; };
template <> struct Chunk<16> { using Type = uint4; };

// Gathers neighbouring registers into one wider value.
template <class Packed, class T> __device__ __forceinline__ Packed pack_registers(const T *regs) {
    Packed packed;
    memcpy(&packed, regs, sizeof packed);
    return packed;
}

// Loads N elements in one instruction. If they are DONE_WITH, the caches will drop them first.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void load_global(T *regs, const T *from) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    if constexpr (DONE_WITH)
        unpack_registers(regs, __ldcs((const Packed *)from));
    else
        unpack_registers(regs, *(const Packed *)from);
}

// Loads N elements if `inside`, else gives `pad`.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void load_if(T *regs, const T *from, bool inside, T pad) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    fill<N>(regs, pad);
    Packed packed = pack_registers<Packed>(regs);
    if (inside)
        load_global<1, DONE_WITH>(&packed, (const Packed *)from);
    unpack_late(regs, packed);
}

// Loads the first `count` of N elements, and gives `pad` for the others.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void load_first(T *regs, const T *from, int count, T pad) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    Packed packed;
    if (count == N) {
        load_global<1, DONE_WITH>(&packed, (const Packed *)from);
    } else {
#pragma unroll
        for (int i = 0; i < N; ++i)
            load_if<1>(regs + i, from + i, i < count, pad);
        packed = pack_registers<Packed>(regs);
    }
    unpack_late(regs, packed);
}

// How many of the N elements from `index` lie below `end`, or 0 unless `inside`.
template <int N, class I, class E> __device__ __forceinline__ int count_inside(bool inside, I index, E end) {
    return !inside || index >= end ? 0 : end - index >= N ? N : (int)(end - index);
}

// Stores N elements in one instruction. If they are DONE_WITH, the caches will drop them first.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void store_global(T *to, const T *regs) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    if constexpr (DONE_WITH)
        __stcs((Packed *)to, pack_registers<Packed>(regs));
    else
        *(Packed *)to = pack_registers<Packed>(regs);
}

// Stores those of N elements that `keep` names.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void store_where(T *to, const T *regs, const bool *keep) {
    bool keep_all = true;
#pragma unroll
    for (int i = 0; i < N; ++i)
        keep_all &= keep[i];
    if (keep_all)
        return store_global<N, DONE_WITH>(to, regs);
#pragma unroll
    for (int i = 0; i < N; ++i)
        if (keep[i])
            store_global<1>(to + i, regs + i);
}

extern "C" __global__ void __launch_bounds__(128) add_kernel(
    const f32 *__restrict__ a,
    const f32 *__restrict__ b,
    f32 *c,
    i32 N) {
    const int thread = threadIdx.x;
    // 6: let i = bid(0);
    const i32 i = i32(blockIdx.x);
    const i32 n_start = i * 1024;
    // 7: store(c, [i], load(a, [i], [TILE]) + load(b, [i], [TILE]));
    const int lane_column = (thread & 31) * 4 + (thread >> 5) * 256;
    f32 a_values[8];
    #pragma unroll
    for (int r = 0; r < 8; r += 4) {
        const i32 at_n = n_start + lane_column + r * 32;
        load_first<4>(&a_values[r], a + at_n, count_inside<4>(true, at_n, N), 0.0f);
    }
    f32 b_values[8];
    #pragma unroll
    for (int r = 0; r < 8; r += 4) {
        const i32 at_n = n_start + lane_column + r * 32;
        load_first<4>(&b_values[r], b + at_n, count_inside<4>(true, at_n, N), 0.0f);
    }
    #pragma unroll
    for (int r = 0; r < 8; r += 4) {
        const i32 at_n = n_start + lane_column + r * 32;
        f32 part[4];
        #pragma unroll
        for (int e = 0; e < 4; ++e) part[e] = a_values[r + e] + b_values[r + e];
        bool keep[4];
        #pragma unroll
        for (int e = 0; e < 4; ++e) keep[e] = at_n + e < N;
        store_where<4>(c + at_n, part, keep);
    }
}
