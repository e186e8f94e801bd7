// Vector accesses that stop at the edge of an array.

// Fills N registers with one value.
template <int N, class T> __device__ __forceinline__ void fill(T *regs, T value) {
#pragma unroll
    for (int i = 0; i < N; ++i)
        regs[i] = value;
}

// `word`, from a source that the compiler cannot see into. With an empty statement on a "+r" operand,
// CUDA 13.0 can lose the value when it duplicates the block that holds it.
__device__ __forceinline__ u32 opaque(u32 word) {
    u32 copy;
    asm("mov.b32 %0, %1;" : "=r"(copy) : "r"(word));
    return copy;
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

// The least power of two that is not below `count`, up to 16.
__device__ constexpr int vector_for(int count) {
    return count > 8 ? 16 : count > 4 ? 8 : count > 2 ? 4 : count;
}

// Loads N elements from `index`, which is SHIFT more than a multiple of N, as the two aligned vectors that
// meet among them. The row's `end` is a multiple of N.
template <int N, int SHIFT, class T, class I, class E>
__device__ __forceinline__ void load_shifted(T *regs, const T *from, bool inside, I index, E end, T pad) {
    constexpr int FIRST = vector_for(N - SHIFT), SECOND = vector_for(SHIFT);
    T first[FIRST], second[SECOND];
    I boundary = index + (N - SHIFT);
    load_if<FIRST>(first, from + (N - SHIFT - FIRST), inside && boundary > 0 && boundary <= end, pad);
    load_if<SECOND>(second, from + (N - SHIFT), inside && boundary >= 0 && boundary < end, pad);
#pragma unroll
    for (int i = 0; i < N - SHIFT; ++i)
        regs[i] = first[FIRST - (N - SHIFT) + i];
#pragma unroll
    for (int i = 0; i < SHIFT; ++i)
        regs[N - SHIFT + i] = second[i];
}

// How many of the N elements from `index` lie below `end`, or 0 unless `inside`.
template <int N, class I, class E> __device__ __forceinline__ int count_inside(bool inside, I index, E end) {
    return !inside || index >= end ? 0 : end - index >= N ? N : (int)(end - index);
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

// An offset in an array of any size. For an index that is outside it may wrap, but is then not used.
__device__ __forceinline__ i64 offset_of(i64 index, i64 stride) {
    return (i64)((u64)index * (u64)stride);
}

// An offset in an array that has fewer than 2^31, which is right wherever the element is inside.
__device__ __forceinline__ u32 short_offset(u32 index, u32 stride) {
    return index * stride;
}
