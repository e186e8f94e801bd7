// Relaxed atomics on global memory, and the fence that orders them.
// The formatter mistakes `::` in an asm statement for a scope.
// clang-format off

// Whom an atomic or a fence concerns. An atomic costs the same for a block as for the device.
enum Scope { scope_block, scope_device, scope_system };

// Orders this thread's earlier accesses before its later ones, as seen from SCOPE.
template <Scope SCOPE> __device__ __forceinline__ void fence() {
    if constexpr (SCOPE == scope_block)
        asm volatile("fence.acq_rel.cta;" ::: "memory");
    else if constexpr (SCOPE == scope_device)
        asm volatile("fence.acq_rel.gpu;" ::: "memory");
    else
        asm volatile("fence.acq_rel.sys;" ::: "memory");
}

// The unsigned integer that is as wide as a type of 4 or 8 bytes.
template <int BYTES> struct Unsigned { using Type = u32; };
template <> struct Unsigned<8> { using Type = u64; };
template <class T> using BitsOf = typename Unsigned<sizeof(T)>::Type;

// Reads an element that other threads may be changing.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_load(const T *at) {
    BitsOf<T> bits;
    if constexpr (sizeof(T) == 4 && SCOPE != scope_system)
        asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(bits) : "l"(at) : "memory");
    else if constexpr (sizeof(T) == 4)
        asm volatile("ld.relaxed.sys.b32 %0, [%1];" : "=r"(bits) : "l"(at) : "memory");
    else if constexpr (SCOPE != scope_system)
        asm volatile("ld.relaxed.gpu.b64 %0, [%1];" : "=l"(bits) : "l"(at) : "memory");
    else
        asm volatile("ld.relaxed.sys.b64 %0, [%1];" : "=l"(bits) : "l"(at) : "memory");
    return pack_registers<T>(&bits);
}

// Writes an element that other threads may be reading.
template <Scope SCOPE, class T> __device__ __forceinline__ void atomic_store(T *at, T value) {
    BitsOf<T> bits = pack_registers<BitsOf<T>>(&value);
    if constexpr (sizeof(T) == 4 && SCOPE != scope_system)
        asm volatile("st.relaxed.gpu.b32 [%0], %1;" :: "l"(at), "r"(bits) : "memory");
    else if constexpr (sizeof(T) == 4)
        asm volatile("st.relaxed.sys.b32 [%0], %1;" :: "l"(at), "r"(bits) : "memory");
    else if constexpr (SCOPE != scope_system)
        asm volatile("st.relaxed.gpu.b64 [%0], %1;" :: "l"(at), "l"(bits) : "memory");
    else
        asm volatile("st.relaxed.sys.b64 [%0], %1;" :: "l"(at), "l"(bits) : "memory");
}

// Replaces an element, and returns the old one.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_xchg(T *at, T value) {
    BitsOf<T> *word = (BitsOf<T> *)at, bits = pack_registers<BitsOf<T>>(&value);
    BitsOf<T> old = SCOPE == scope_system ? atomicExch_system(word, bits) : atomicExch(word, bits);
    return pack_registers<T>(&old);
}

// Replaces an element if it has the bits of `expected`, and returns the old one.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_cas(T *at, T expected, T desired) {
    BitsOf<T> *word = (BitsOf<T> *)at;
    BitsOf<T> from = pack_registers<BitsOf<T>>(&expected), to = pack_registers<BitsOf<T>>(&desired);
    BitsOf<T> old = SCOPE == scope_system ? atomicCAS_system(word, from, to) : atomicCAS(word, from, to);
    return pack_registers<T>(&old);
}

// Adds to an element, and returns the old one.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_add(T *at, T value) {
    return SCOPE == scope_system ? atomicAdd_system(at, value) : atomicAdd(at, value);
}
template <Scope SCOPE> __device__ __forceinline__ i64 atomic_add(i64 *at, i64 value) {
    return atomic_add<SCOPE>((u64 *)at, (u64)value);
}
template <Scope SCOPE> __device__ __forceinline__ f16 atomic_add(f16 *at, f16 value) {
    f16 old;
    asm volatile("atom.sys.add.noftz.f16 %0, [%1], %2;"
                 : "=h"(old.bits) : "l"(at), "h"(value.bits) : "memory");
    return old;
}
template <Scope SCOPE> __device__ __forceinline__ bf16 atomic_add(bf16 *at, bf16 value) {
    bf16 old;
#if __CUDA_ARCH__ >= 900
    asm volatile("atom.sys.add.noftz.bf16 %0, [%1], %2;"
                 : "=h"(old.bits) : "l"(at), "h"(value.bits) : "memory");
#else
    const u16 one = 0x3f80;
    u16 guess, sum;
    asm volatile("ld.relaxed.sys.b16 %0, [%1];" : "=h"(old.bits) : "l"(at) : "memory");
    do {
        guess = old.bits;
        asm("fma.rn.bf16 %0, %1, %2, %3;" : "=h"(sum) : "h"(value.bits), "h"(one), "h"(guess));
        asm volatile("atom.sys.cas.b16 %0, [%1], %2, %3;"
                     : "=h"(old.bits) : "l"(at), "h"(guess), "h"(sum) : "memory");
    } while (old.bits != guess);
#endif
    return old;
}

// Raises (SIGN 1) or lowers (SIGN -1) a float element to `value`, and returns the old one. NaN wins.
template <Scope SCOPE, int SIGN, class T> __device__ __forceinline__ T atomic_extreme(T *at, T value) {
    using Bits = BitsOf<T>;
    for (T old = atomic_load<SCOPE>(at);;) {
        Bits old_bits = pack_registers<Bits>(&old), bits = pack_registers<Bits>(&value);
        // Equal values with unequal bits are the two zeros, and -0 has the larger bits.
        bool keep = SIGN > 0 ? old > value || (old == value && old_bits <= bits)
                             : old < value || (old == value && old_bits >= bits);
        if (keep || old != old)
            return old;
        old = atomic_cas<SCOPE>(at, old, value);
        if (pack_registers<Bits>(&old) == old_bits)
            return old;
    }
}

// Lowers an element to `value`, and returns the old one.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_min(T *at, T value) {
    if constexpr (T(0.5) != 0)
        return atomic_extreme<SCOPE, -1>(at, value);
    else
        return SCOPE == scope_system ? atomicMin_system(at, value) : atomicMin(at, value);
}

// Raises an element to `value`, and returns the old one.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_max(T *at, T value) {
    if constexpr (T(0.5) != 0)
        return atomic_extreme<SCOPE, 1>(at, value);
    else
        return SCOPE == scope_system ? atomicMax_system(at, value) : atomicMax(at, value);
}

// Clears the bits of an element that `value` lacks, and returns the old one.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_and(T *at, T value) {
    BitsOf<T> *word = (BitsOf<T> *)at, bits = value;
    return SCOPE == scope_system ? atomicAnd_system(word, bits) : atomicAnd(word, bits);
}

// Sets bits of an element, and returns the old one.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_or(T *at, T value) {
    BitsOf<T> *word = (BitsOf<T> *)at, bits = value;
    return SCOPE == scope_system ? atomicOr_system(word, bits) : atomicOr(word, bits);
}

// Flips bits of an element, and returns the old one.
template <Scope SCOPE, class T> __device__ __forceinline__ T atomic_xor(T *at, T value) {
    BitsOf<T> *word = (BitsOf<T> *)at, bits = value;
    return SCOPE == scope_system ? atomicXor_system(word, bits) : atomicXor(word, bits);
}

// Adds to two neighbouring elements in one instruction, where there is one.
template <class T> __device__ __forceinline__ void reduce_add_pair(T *to, const T *regs) {
    atomic_add<scope_device>(to, regs[0]);
    atomic_add<scope_device>(to + 1, regs[1]);
}
__device__ __forceinline__ void reduce_add_pair(f16 *to, const f16 *regs) {
    asm volatile("red.global.add.noftz.f16x2 [%0], %1;" :: "l"(to), "r"(pack_word(regs)) : "memory");
}
#if __CUDA_ARCH__ >= 900
__device__ __forceinline__ void reduce_add_pair(bf16 *to, const bf16 *regs) {
    asm volatile("red.global.add.noftz.bf16x2 [%0], %1;" :: "l"(to), "r"(pack_word(regs)) : "memory");
}
__device__ __forceinline__ void reduce_add_pair(f32 *to, const f32 *regs) {
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" :: "l"(to), "f"(regs[0]), "f"(regs[1]) : "memory");
}
#endif

// Adds to 16 bytes of elements in one instruction, where there is one.
template <class T> __device__ __forceinline__ void reduce_add_vector(T *to, const T *regs) {
#pragma unroll
    for (int i = 0; i < 16 / (int)sizeof(T); i += 2)
        reduce_add_pair(to + i, regs + i);
}
#if __CUDA_ARCH__ >= 900
__device__ __forceinline__ void reduce_add_vector(f32 *to, const f32 *regs) {
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};"
                 :: "l"(to), "f"(regs[0]), "f"(regs[1]), "f"(regs[2]), "f"(regs[3]) : "memory");
}
__device__ __forceinline__ void reduce_add_vector(f16 *to, const f16 *regs) {
    uint4 pairs = pack_registers<uint4>(regs);
    asm volatile("red.global.add.noftz.v4.f16x2 [%0], {%1, %2, %3, %4};"
                 :: "l"(to), "r"(pairs.x), "r"(pairs.y), "r"(pairs.z), "r"(pairs.w) : "memory");
}
__device__ __forceinline__ void reduce_add_vector(bf16 *to, const bf16 *regs) {
    uint4 pairs = pack_registers<uint4>(regs);
    asm volatile("red.global.add.noftz.v4.bf16x2 [%0], {%1, %2, %3, %4};"
                 :: "l"(to), "r"(pairs.x), "r"(pairs.y), "r"(pairs.z), "r"(pairs.w) : "memory");
}
#endif

// Adds to N neighbouring elements, aligned as a whole, when the old values are not wanted.
template <Scope SCOPE, int N, class T> __device__ __forceinline__ void reduce_add(T *to, const T *regs) {
    constexpr int STEP = N == 1 || SCOPE == scope_system ? 1 : N * sizeof(T) < 16 ? 2 : 16 / sizeof(T);
#pragma unroll
    for (int i = 0; i < N; i += STEP) {
        if constexpr (STEP == 1)
            atomic_add<SCOPE>(to + i, regs[i]);
        else if constexpr (STEP == 2)
            reduce_add_pair(to + i, regs + i);
        else
            reduce_add_vector(to + i, regs + i);
    }
}
