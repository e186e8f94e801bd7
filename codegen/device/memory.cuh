// Moves between registers and global or shared memory.
// The formatter mistakes `::` in an asm statement for a scope.
// clang-format off

// The block's shared memory. Kernels name places in it by their byte offset.
extern __shared__ __align__(1024) unsigned char shared_memory[];

// An offset in shared memory as the address that PTX takes.
__device__ __forceinline__ u32 shared_address(u32 offset) {
    return (u32)__cvta_generic_to_shared(shared_memory) + offset;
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

// Spreads one wide value over neighbouring registers.
template <class Packed, class T> __device__ __forceinline__ void unpack_registers(T *regs, Packed packed) {
    memcpy(regs, &packed, sizeof packed);
}

// Four bytes of elements as one register.
template <class T> __device__ __forceinline__ u32 pack_word(const T *regs) {
    return pack_registers<u32>(regs);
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

// Stores N elements in one instruction. If they are DONE_WITH, the caches will drop them first.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void store_global(T *to, const T *regs) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    if constexpr (DONE_WITH)
        __stcs((Packed *)to, pack_registers<Packed>(regs));
    else
        *(Packed *)to = pack_registers<Packed>(regs);
}

// Loads N elements from shared memory in one instruction. A constant `further` becomes its immediate offset.
template <int N, class T> __device__ __forceinline__ void load_shared(T *regs, u32 from, int further = 0) {
    unpack_registers(regs, *(const typename Chunk<N * sizeof(T)>::Type *)(shared_memory + from + further));
}

// Stores N elements to shared memory in one instruction. A constant `further` becomes its immediate offset.
template <int N, class T> __device__ __forceinline__ void store_shared(u32 to, const T *regs, int further = 0) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    *(Packed *)(shared_memory + to + further) = pack_registers<Packed>(regs);
}

// The warp loads COUNT matrices of 8 rows of 16 bytes. Lane 8m + r gives the place of row r of matrix m.
template <int COUNT, bool TRANSPOSE, class T> __device__ __forceinline__ void ldmatrix(T *regs, u32 row) {
    u32 address = shared_address(row), words[COUNT];
    if constexpr (COUNT == 1 && !TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                     : "=r"(words[0]) : "r"(address));
    if constexpr (COUNT == 1 && TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];"
                     : "=r"(words[0]) : "r"(address));
    if constexpr (COUNT == 2 && !TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                     : "=r"(words[0]), "=r"(words[1]) : "r"(address));
    if constexpr (COUNT == 2 && TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                     : "=r"(words[0]), "=r"(words[1]) : "r"(address));
    if constexpr (COUNT == 4 && !TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(address));
    if constexpr (COUNT == 4 && TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(address));
    memcpy(regs, words, sizeof words);
}

// The warp stores COUNT matrices of 8 rows of 16 bytes. Lane 8m + r gives the place of row r of matrix m.
template <int COUNT, bool TRANSPOSE, class T>
__device__ __forceinline__ void stmatrix(u32 row, const T *regs) {
    u32 address = shared_address(row), words[COUNT];
    memcpy(words, regs, sizeof words);
    if constexpr (COUNT == 1 && !TRANSPOSE)
        asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};"
                     :: "r"(address), "r"(words[0]) : "memory");
    if constexpr (COUNT == 1 && TRANSPOSE)
        asm volatile("stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%0], {%1};"
                     :: "r"(address), "r"(words[0]) : "memory");
    if constexpr (COUNT == 2 && !TRANSPOSE)
        asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
                     :: "r"(address), "r"(words[0]), "r"(words[1]) : "memory");
    if constexpr (COUNT == 2 && TRANSPOSE)
        asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};"
                     :: "r"(address), "r"(words[0]), "r"(words[1]) : "memory");
    if constexpr (COUNT == 4 && !TRANSPOSE)
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    if constexpr (COUNT == 4 && TRANSPOSE)
        asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
}
