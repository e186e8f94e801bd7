// Kernel `matmul`, compiled by tilec for sm_80.
//
// Launch the kernel's grid laid out along x, with 256 threads and 147456 bytes of dynamic shared memory.
// It assumes that what it writes overlaps no other array unless said here, and:
//   a: stride 1 along axis 1, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   b: stride 1 along axis 1, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   c: stride 1 along axis 1, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//
// Schedule
//   256 threads hold each tile together.
//   block_order: blocks are rasterized in groups of 16 along axis 1, to share operands in L2.
//
// Layouts. A tile is an array of one thread's elements, and entry r is this element:
//   acc of shape [256, 128]:
//       [(thread >> 2 & 7) + (thread & 32) * 4 + (thread >> 7) * 64 + (r & 2) * 4 + (r >> 5) * 16, (thread & 3) * 2 + (thread & 64) + (r & 1) + (r & 28) * 2]
//   last_left, last_right of shape [8192]:
//       [thread * 32 + r]
//
// Shared memory, in bytes. Buffers that overlap are never in use together.
//        0..98304  a_tile, for line 10: 3 slots of a_ring
//        0..32768  exchange, for line 12: a share for each warp
//    98304..147456 b_tile, for line 10: 3 slots of a_ring
//
// The kernel starts at line 217, after the primitives that it uses.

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

// A float with 8 exponent and 7 mantissa bits.
struct bf16 {
    u16 bits;
    // Rounds two numbers to nearest even.
    static __device__ __forceinline__ u32 pack(f32 low, f32 high) {
        u32 pair;
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
        return pair;
    }
};

// Rounds to nearest even.
__device__ __forceinline__ bf16 f32_to_bf16(f32 x) {
    bf16 narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}

// Fills N registers with one value.
template <int N, class T> __device__ __forceinline__ void fill(T *regs, T value) {
#pragma unroll
    for (int i = 0; i < N; ++i)
        regs[i] = value;
}

// An offset in an array of any size. For an index that is outside it may wrap, but is then not used.
__device__ __forceinline__ i64 offset_of(i64 index, i64 stride) {
    return (i64)((u64)index * (u64)stride);
}

// The block's shared memory. Kernels name places in it by their byte offset.
extern __shared__ __align__(1024) unsigned char shared_memory[];

// An offset in shared memory as the address that PTX takes.
__device__ __forceinline__ u32 shared_address(u32 offset) {
    return (u32)__cvta_generic_to_shared(shared_memory) + offset;
}

// Starts copying `valid_bytes` bytes, and fills the rest of the BYTES with zeros.
template <int BYTES> __device__ __forceinline__ void ldgsts(u32 to, const void *from, int valid_bytes) {
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"(shared_address(to)), "l"(from), "r"(valid_bytes) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                     :: "r"(shared_address(to)), "l"(from), "n"(BYTES), "r"(valid_bytes) : "memory");
}

// Closes a group of this thread's copies.
__device__ __forceinline__ void ldgsts_commit() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all but the latest PENDING groups of this thread's copies.
template <int PENDING> __device__ __forceinline__ void ldgsts_wait() {
    asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
}

// The larger of two integers.
template <class T> __device__ __forceinline__ T larger_of(T a, T b) {
    return a < b ? b : a;
}

// The smaller of two integers.
template <class T> __device__ __forceinline__ T smaller_of(T a, T b) {
    return a < b ? a : b;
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

// Stores N elements in one instruction. If they are DONE_WITH, the caches will drop them first.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void store_global(T *to, const T *regs) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    if constexpr (DONE_WITH)
        __stcs((Packed *)to, pack_registers<Packed>(regs));
    else
        *(Packed *)to = pack_registers<Packed>(regs);
}

// Spreads one wide value over neighbouring registers.
template <class Packed, class T> __device__ __forceinline__ void unpack_registers(T *regs, Packed packed) {
    memcpy(regs, &packed, sizeof packed);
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

// A place in a ring. The parity tells one lap from the next.
template <int STAGES> struct RingCursor {
    u32 slot = 0, parity = 0;
    __device__ __forceinline__ u32 next(bool moves = true) {
        u32 current = slot;
        slot += moves;
        if (slot == STAGES) {
            slot = 0;
            parity ^= 1;
        }
        return current;
    }
};

// STAGES slots that are filled, drained and freed in the same order. Their mbarriers start at BARRIERS.
template <int STAGES, u32 BARRIERS = 0> struct Ring {
    static constexpr int stages = STAGES;
    static constexpr u32 barriers = BARRIERS;
    RingCursor<STAGES> fill, drain, free;
};

// Waits for the warp, and orders its memory accesses.
__device__ __forceinline__ void sync_warp() {
    __syncwarp();
}

// Waits for the block, and orders its memory accesses.
__device__ __forceinline__ void sync_block() {
    __syncthreads();
}

// Four bytes of elements as one register.
template <class T> __device__ __forceinline__ u32 pack_word(const T *regs) {
    return pack_registers<u32>(regs);
}

// The warp adds the product of A (16 x 16) and B (16 x 8) to `regs`.
__device__ __forceinline__ void mma_m16n8k16_f32_bf16(f32 *regs, const bf16 *a, const bf16 *b) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(regs[0]), "+f"(regs[1]), "+f"(regs[2]), "+f"(regs[3])
        : "r"(pack_word(a)), "r"(pack_word(a + 2)), "r"(pack_word(a + 4)), "r"(pack_word(a + 6)),
          "r"(pack_word(b)), "r"(pack_word(b + 2)));
}

extern "C" __global__ void __launch_bounds__(256, 1) matmul_kernel(
    const bf16 *__restrict__ a,
    i32 a_stride0,
    const bf16 *__restrict__ b,
    i32 b_stride0,
    bf16 *c,
    i32 c_stride0,
    i32 M,
    i32 K,
    i32 N,
    i32 blocks0,
    i32 blocks1) {
    const int thread = threadIdx.x;
    // Shared memory, by byte offset.
    constexpr u32 a_tile = 0; // 3 slots of 32768 bytes
    constexpr u32 b_tile = 98304; // 3 slots of 16384 bytes
    constexpr u32 exchange = 0; // 32768 bytes
    Ring<3> a_ring;
    const u32 last_group = ((larger_of<u32>(u32(blocks1), 2u) - 2u) >> 4) * 16u;
    const u32 before_last = last_group * u32(blocks0);
    const bool in_last = before_last <= blockIdx.x;
    const u32 number = in_last ? (larger_of<u32>(blockIdx.x, before_last) - before_last) : (blockIdx.x >> 4);
    const u32 period = in_last ? (u32(blocks1) - last_group) : u32(blocks0);
    const u32 quotient = number / period;
    const u32 rest = number % period;
    // 7: let (i, j) = (bid(0), bid(1));
    const i32 i = i32(in_last ? quotient : rest);
    const i32 j = i32(in_last ? (last_group + rest) : (quotient * 16u + (blockIdx.x & 15u)));
    const i32 k_end = (K + 63) >> 6;
    const i32 m_start = i * 256;
    const i32 n_start = j * 128;
    // 9: for k in 0..cdiv(K, TK) {
    #pragma unroll 1
    for (i32 ahead = 0; ahead < i32(a_ring.stages - 1); ++ahead) {
        if (ahead < k_end) {
            const i32 k_start = ahead * 64;
            const u32 a_slot = a_ring.fill.next();
            // 10: acc = mma(load(a, [i, k], [TM, TK]), load(b, [k, j], [TK, TN]), acc);
            const int lane_row = (thread >> 3 & 3) + (thread >> 5) * 32;
            const int lane_column = (thread & 7) * 8;
            const int a_tile_lane = ((thread & 31) * 16 + (thread >> 5) * 4096) ^ ((thread & 24) * 2);
            #pragma unroll
            for (int r = 0; r < 64; r += 8) {
                const i32 at_m = m_start + lane_row + (r >> 3) * 4;
                const i32 at_k = k_start + lane_column;
                ldgsts<16>(a_tile + a_slot * 32768 + (a_tile_lane ^ ((r & 8) * 8)) + (r >> 3) * 512, a + offset_of(at_m, a_stride0) + at_k, at_m < M && at_k < K ? 16 : 0);
            }
            const int lane_row2 = (thread >> 4 & 1) + (thread >> 5) * 8;
            const int lane_column2 = (thread & 15) * 8;
            const int b_tile_lane = ((thread & 7) * 16 + (thread & 8) * 1024 + (thread & 16) * 8 + (thread >> 5) * 1024) ^ (thread & 16);
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                const i32 at_k = k_start + lane_row2 + (r >> 3) * 2;
                const i32 at_n = n_start + lane_column2;
                ldgsts<16>(b_tile + a_slot * 16384 + (b_tile_lane ^ ((r >> 3) * 32)) + (r >> 3) * 256, b + offset_of(at_k, b_stride0) + at_n, at_k < K && at_n < N ? 16 : 0);
            }
        }
        ldgsts_commit();
    }
    // 9: for k in 0..cdiv(K, TK) {
    f32 acc[128];
    #pragma unroll
    for (int r = 0; r < 128; ++r) acc[r] = 0.0f;
    bf16 last_left[32];
    #pragma unroll
    for (int r = 0; r < 32; ++r) last_left[r] = bf16{0 /* 0.0 */};
    bf16 last_right[32];
    #pragma unroll
    for (int r = 0; r < 32; ++r) last_right[r] = bf16{0 /* 0.0 */};
    #pragma unroll 1
    for (i32 k = 0; k < k_end; ++k) {
        ldgsts_wait<a_ring.stages - 2>(); // this thread's copies to the slot that is read next have landed
        sync_block(); // all threads' copies have landed, and all have left the slot to be filled next
        const bool holds_step = 0 < k;
        // 10: acc = mma(load(a, [i, k], [TM, TK]), load(b, [k, j], [TK, TN]), acc);
        if (holds_step) {
            #pragma unroll
            for (int piece = 0; piece < 32; ++piece) mma_m16n8k16_f32_bf16(&acc[piece * 4], &last_left[(piece >> 3) * 8], &last_right[(piece & 7) * 4]);
        }
        const i32 k_difference = (k_end - k) - 1;
        // 9: for k in 0..cdiv(K, TK) {
        const bool has_more = i32(a_ring.stages - 1) <= k_difference;
        const i32 ahead = k + smaller_of<i32>(i32(a_ring.stages - 1), k_difference);
        const i32 k_start = ahead * 64;
        const u32 a_slot = a_ring.fill.slot;
        const u32 a_slot2 = a_ring.drain.next();
        // 10: acc = mma(load(a, [i, k], [TM, TK]), load(b, [k, j], [TK, TN]), acc);
        const int a_tile_lane2 = ((thread & 15) * 128 + (thread & 16) + (thread & 32) * 512 + (thread >> 7) * 8192) ^ ((thread & 7) * 16);
        const int b_tile_lane2 = ((thread & 15) * 128 + (thread & 16) + (thread & 64) * 128) ^ ((thread & 7) * 16);
        #pragma unroll
        for (int ks = 0; ks < 3; ++ks) {
            bf16 left[32];
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                ldmatrix<4, false>(&left[r], a_tile + a_slot2 * 32768 + (a_tile_lane2 ^ (((ks * 32 + r) >> 5) * 32)) + ((ks * 32 + r) & 24) * 256);
            }
            bf16 right[32];
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                ldmatrix<4, true>(&right[r], b_tile + a_slot2 * 16384 + (b_tile_lane2 ^ (((ks * 32 + r) & 24) * 4)) + ((ks * 32 + r) >> 5) * 2048);
            }
            #pragma unroll
            for (int piece = 0; piece < 32; ++piece) mma_m16n8k16_f32_bf16(&acc[piece * 4], &left[(piece >> 3) * 8], &right[(piece & 7) * 4]);
        }
        {
            constexpr int ks = 3; // is multiplied after the next barrier
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                ldmatrix<4, false>(&last_left[r], a_tile + a_slot2 * 32768 + (a_tile_lane2 ^ (((ks * 32 + r) >> 5) * 32)) + ((ks * 32 + r) & 24) * 256);
            }
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                ldmatrix<4, true>(&last_right[r], b_tile + a_slot2 * 16384 + (b_tile_lane2 ^ (((ks * 32 + r) & 24) * 4)) + ((ks * 32 + r) >> 5) * 2048);
            }
        }
        // 9: for k in 0..cdiv(K, TK) {
        if (has_more) {
            // 10: acc = mma(load(a, [i, k], [TM, TK]), load(b, [k, j], [TK, TN]), acc);
            const int lane_row = (thread >> 3 & 3) + (thread >> 5) * 32;
            const int lane_column = (thread & 7) * 8;
            const int a_tile_lane = ((thread & 31) * 16 + (thread >> 5) * 4096) ^ ((thread & 24) * 2);
            #pragma unroll
            for (int r = 0; r < 64; r += 8) {
                const i32 at_m = m_start + lane_row + (r >> 3) * 4;
                const i32 at_k = k_start + lane_column;
                ldgsts<16>(a_tile + a_slot * 32768 + (a_tile_lane ^ ((r & 8) * 8)) + (r >> 3) * 512, a + offset_of(at_m, a_stride0) + at_k, at_m < M && at_k < K ? 16 : 0);
            }
            const int lane_row2 = (thread >> 4 & 1) + (thread >> 5) * 8;
            const int lane_column2 = (thread & 15) * 8;
            const int b_tile_lane = ((thread & 7) * 16 + (thread & 8) * 1024 + (thread & 16) * 8 + (thread >> 5) * 1024) ^ (thread & 16);
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                const i32 at_k = k_start + lane_row2 + (r >> 3) * 2;
                const i32 at_n = n_start + lane_column2;
                ldgsts<16>(b_tile + a_slot * 16384 + (b_tile_lane ^ ((r >> 3) * 32)) + (r >> 3) * 256, b + offset_of(at_k, b_stride0) + at_n, at_k < K && at_n < N ? 16 : 0);
            }
            a_ring.fill.next();
        }
        ldgsts_commit();
    }
    // 9: for k in 0..cdiv(K, TK) {
    const bool holds_step = 0 < k_end;
    // 10: acc = mma(load(a, [i, k], [TM, TK]), load(b, [k, j], [TK, TN]), acc);
    if (holds_step) {
        #pragma unroll
        for (int piece = 0; piece < 32; ++piece) mma_m16n8k16_f32_bf16(&acc[piece * 4], &last_left[(piece >> 3) * 8], &last_right[(piece & 7) * 4]);
    }
    // 12: store(c, [i, j], acc as T);
    bf16 acc_bf16[128];
    #pragma unroll
    for (int r = 0; r < 128; ++r) acc_bf16[r] = f32_to_bf16(acc[r]);
    sync_warp(); // nobody still uses the bytes of exchange
    sync_block(); // nobody still uses the bytes of exchange
    const int exchange_lane = (thread & 31) * 4 + (thread >> 5) * 4096;
    #pragma unroll
    for (int r = 0; r < 64; r += 2) {
        store_shared<2>(exchange + (exchange_lane ^ ((r & 4) * 16 + (r & 8) * 4 + (r & 16))), &acc_bf16[r], (r & 2) * 512 + (r & 28) * 32 + (r >> 5) * 2048);
    }
    sync_warp(); // exchange is written
    const int exchange_lane2 = ((thread & 7) * 128 + (thread & 24) * 2 + (thread >> 5) * 4096) ^ ((thread & 1) * 64 + (thread & 2) * 16 + (thread & 4) * 4);
    bf16 acc_bf16_2[128];
    #pragma unroll
    for (int r = 0; r < 64; r += 8) {
        load_shared<8>(&acc_bf16_2[r], exchange + (exchange_lane2 ^ ((r & 8) * 8)), (r >> 4) * 1024);
    }
    sync_warp(); // nobody still uses the bytes of exchange
    #pragma unroll
    for (int r = 0; r < 64; r += 2) {
        store_shared<2>(exchange + (exchange_lane ^ ((r & 4) * 16 + (r & 8) * 4 + (r & 16))), &acc_bf16[r + 64], (r & 2) * 512 + (r & 28) * 32 + (r >> 5) * 2048);
    }
    sync_warp(); // exchange is written
    #pragma unroll
    for (int r = 0; r < 64; r += 8) {
        load_shared<8>(&acc_bf16_2[r + 64], exchange + (exchange_lane2 ^ ((r & 8) * 8)), (r >> 4) * 1024);
    }
    const int lane_row3 = (thread >> 3 & 3) + (thread & 32) * 4 + (thread >> 7) * 64;
    const int lane_column3 = (thread & 7) * 8 + (thread & 64);
    #pragma unroll
    for (int r = 0; r < 128; r += 8) {
        const i32 at_m = m_start + lane_row3 + (r >> 3) * 4;
        const i32 at_n = n_start + lane_column3;
        if (at_m < M && at_n < N) store_global<8>(c + offset_of(at_m, c_stride0) + at_n, &acc_bf16_2[r]);
    }
}
