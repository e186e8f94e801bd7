// Kernel `stream`, compiled by tilec for sm_90a.
//
// Launch the kernel's grid, with 1024 threads and 98328 bytes of dynamic shared memory.
// It assumes that what it writes overlaps no other array unless said here, and:
//   a: stride 1 along axis 0, its length a multiple of 4 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   b: stride 1 along axis 0, its length a multiple of 4 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   c: stride 1 along axis 0, its length a multiple of 4 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//
// Schedule
//   1024 threads hold each tile together.
//
// Layouts. A tile is an array of one thread's elements, and entry r is this element:
//   x, y of shape [4096]:
//       [thread * 4 + r]
//
// Shared memory, in bytes. Buffers that overlap are never in use together.
//        0..49152  a_tile, for line 7: 3 slots of a_ring
//    49152..98304  b_tile, for line 8: 3 slots of a_ring
//    98304..98328  the mbarriers of a_ring
//
// The kernel starts at line 231, after the primitives that it uses.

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

// The smaller of two integers.
template <class T> __device__ __forceinline__ T smaller_of(T a, T b) {
    return a < b ? a : b;
}

// Publishes the mbarriers that this thread has set up to TMA and to the cluster.
__device__ __forceinline__ void mbarrier_fence_init() {
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
}

// The block's shared memory. Kernels name places in it by their byte offset.
extern __shared__ __align__(1024) unsigned char shared_memory[];

// An offset in shared memory as the address that PTX takes.
__device__ __forceinline__ u32 shared_address(u32 offset) {
    return (u32)__cvta_generic_to_shared(shared_memory) + offset;
}

// Arrives on an mbarrier, and makes its phase wait for `bytes` more bytes to land.
__device__ __forceinline__ void mbarrier_expect(u32 barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :: "r"(shared_address(barrier)), "r"(bytes) : "memory");
}

// Spreads one wide value over neighbouring registers.
template <class Packed, class T> __device__ __forceinline__ void unpack_registers(T *regs, Packed packed) {
    memcpy(regs, &packed, sizeof packed);
}

// Loads N elements from shared memory in one instruction. A constant `further` becomes its immediate offset.
template <int N, class T> __device__ __forceinline__ void load_shared(T *regs, u32 from, int further = 0) {
    unpack_registers(regs, *(const typename Chunk<N * sizeof(T)>::Type *)(shared_memory + from + further));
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

// The mbarrier that completes when a slot's tiles have landed.
template <class R> __device__ __forceinline__ u32 full_barrier(const R &, u32 slot) {
    return R::barriers + 8 * slot;
}

// Sets up an mbarrier, each phase of which takes `count` arrivals.
__device__ __forceinline__ void mbarrier_init(u32 barrier, int count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(shared_address(barrier)), "r"(count) : "memory");
}

// The mbarrier that completes when every warp has finished with a slot.
template <class R> __device__ __forceinline__ u32 empty_barrier(const R &, u32 slot) {
    return R::barriers + 8 * (R::stages + slot);
}

// Sets up a ring's mbarriers. One that no producer waits on has no empty ones.
template <class R> __device__ __forceinline__ void init_ring(const R &ring, int fillers, int drainers) {
#pragma unroll
    for (u32 slot = 0; slot < R::stages; ++slot) {
        mbarrier_init(full_barrier(ring, slot), fillers);
        if (drainers)
            mbarrier_init(empty_barrier(ring, slot), drainers);
    }
}

// Waits until an mbarrier's phase of this parity is complete.
__device__ __forceinline__ void mbarrier_wait(u32 barrier, u32 parity) {
    asm volatile("{ .reg .pred done; retry:"
#if __CUDA_ARCH__ >= 900
                 "  mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
#else
                 "  mbarrier.test_wait.parity.shared.b64 done, [%0], %1;"
#endif
                 "  @!done bra retry; }"
                 :: "r"(shared_address(barrier)), "r"(parity) : "memory");
}

// Waits until the next slot is full.
template <class R> __device__ __forceinline__ u32 await_slot(R &ring) {
    mbarrier_wait(full_barrier(ring, ring.drain.slot), ring.drain.parity);
    return ring.drain.next();
}

// This warp's number. The shuffle shows the compiler that all lanes agree, so it can use uniform registers.
__device__ __forceinline__ int warp_index() {
    return __shfl_sync(0xffffffff, threadIdx.x / 32, 0);
}

// True in one lane of the warp, always the same one.
__device__ __forceinline__ bool elect_one() {
    u32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

// Waits for the block, and orders its memory accesses.
__device__ __forceinline__ void sync_block() {
    __syncthreads();
}

// An array and a box within it, as the host's cuTensorMapEncodeTiled describes them.
struct __align__(64) TensorMap {
    u64 encoding[16];
};

// Orders ordinary writes to shared memory before later TMA and wgmma accesses.
__device__ __forceinline__ void fence_async_shared() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// How a load names its own block's shared memory. On sm_120 the older spelling becomes a slow call.
#if __CUDA_ARCH__ >= 1200
#define OWN_SHARED_SPACE ".shared::cta"
#else
#define OWN_SHARED_SPACE ".shared::cluster"
#endif

// Starts copying contiguous bytes to shared memory, and counts them on an mbarrier.
__device__ __forceinline__ void tma_load_bulk(u32 to, const void *from, int bytes, u32 barrier) {
    asm volatile("cp.async.bulk" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];"
                 :: "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(barrier)) : "memory");
}

// Starts copying a box to shared memory, with zeros outside the array, and counts its bytes on an mbarrier.
__device__ __forceinline__ void tma_load_1d(u32 to, const TensorMap *map, u32 barrier, int c0) {
    asm volatile("cp.async.bulk.tensor.1d" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3}], [%2];"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)),
                    "r"(c0) : "memory");
}

extern "C" __global__ void __launch_bounds__(1024) stream_kernel(
    const __grid_constant__ TensorMap a_map,
    const __grid_constant__ TensorMap b_map,
    const f32 *__restrict__ a,
    const f32 *__restrict__ b,
    f32 *c,
    i32 N) {
    const int thread = threadIdx.x;
    const int warp = warp_index();
    // Shared memory, by byte offset.
    constexpr u32 a_tile = 0; // 3 slots of 16384 bytes
    constexpr u32 b_tile = 49152; // 3 slots of 16384 bytes
    Ring<3, 98304> a_ring;
    if (threadIdx.x == 0) {
        init_ring(a_ring, 1, 0);
        mbarrier_fence_init();
    }
    sync_block(); // the mbarriers are set up
    const i32 block_i32 = i32(blockIdx.x);
    const i32 N_cdiv = (N + 4095) >> 12;
    const u32 block_u32 = u32(block_i32);
    // 6: for i in bid(0)..cdiv(N, TILE) by num_blocks(0) {
    const u32 trips = (block_i32 < N_cdiv) ? ((((u32(N_cdiv) - block_u32) - 1u) / u32(i32(gridDim.x))) + 1u) : 0u;
    #pragma unroll 1
    for (u32 ahead = 0u; ahead < u32(a_ring.stages - 1); ++ahead) {
        if (ahead < trips) {
            const i32 i = i32(block_u32 + ahead * u32(i32(gridDim.x)));
            const i32 n_start = i * 4096;
            const u32 a_slot = a_ring.fill.next();
            if (warp == 0 && elect_one()) {
                fence_async_shared(); // orders ordinary accesses before those of TMA and wgmma
                mbarrier_expect(full_barrier(a_ring, a_slot), 32768);
                const bool is_taken = (n_start + 4095) < N;
                if (is_taken) {
                    // 7: let x = load(a, [i], [TILE]);
                    tma_load_bulk(a_tile + a_slot * 16384, a + n_start, 16384, full_barrier(a_ring, a_slot));
                } else {
                    #pragma unroll
                    for (int box = 0; box < 16; ++box) {
                        tma_load_1d(a_tile + a_slot * 16384 + box * 1024, &a_map, full_barrier(a_ring, a_slot), n_start + box * 256);
                    }
                }
                // 6: for i in bid(0)..cdiv(N, TILE) by num_blocks(0) {
                if (is_taken) {
                    // 8: let y = load(b, [i], [TILE]);
                    tma_load_bulk(b_tile + a_slot * 16384, b + n_start, 16384, full_barrier(a_ring, a_slot));
                } else {
                    #pragma unroll
                    for (int box = 0; box < 16; ++box) {
                        tma_load_1d(b_tile + a_slot * 16384 + box * 1024, &b_map, full_barrier(a_ring, a_slot), n_start + box * 256);
                    }
                }
            }
        }
    }
    // 6: for i in bid(0)..cdiv(N, TILE) by num_blocks(0) {
    #pragma unroll 1
    for (u32 trip = 0u; trip < trips; ++trip) {
        sync_block(); // nobody still uses the bytes of a_tile
        const u32 trips_difference = (trips - trip) - 1u;
        const bool has_more = u32(a_ring.stages - 1) <= trips_difference;
        const u32 ahead = trip + smaller_of<u32>(u32(a_ring.stages - 1), trips_difference);
        const i32 i = i32(block_u32 + ahead * u32(i32(gridDim.x)));
        const i32 n_start = i * 4096;
        const u32 a_slot = a_ring.fill.slot;
        if (has_more) {
            if (warp == 0 && elect_one()) {
                fence_async_shared(); // orders ordinary accesses before those of TMA and wgmma
                mbarrier_expect(full_barrier(a_ring, a_slot), 32768);
                const bool is_taken = (n_start + 4095) < N;
                if (is_taken) {
                    // 7: let x = load(a, [i], [TILE]);
                    tma_load_bulk(a_tile + a_slot * 16384, a + n_start, 16384, full_barrier(a_ring, a_slot));
                } else {
                    #pragma unroll
                    for (int box = 0; box < 16; ++box) {
                        tma_load_1d(a_tile + a_slot * 16384 + box * 1024, &a_map, full_barrier(a_ring, a_slot), n_start + box * 256);
                    }
                }
                // 6: for i in bid(0)..cdiv(N, TILE) by num_blocks(0) {
                if (is_taken) {
                    // 8: let y = load(b, [i], [TILE]);
                    tma_load_bulk(b_tile + a_slot * 16384, b + n_start, 16384, full_barrier(a_ring, a_slot));
                } else {
                    #pragma unroll
                    for (int box = 0; box < 16; ++box) {
                        tma_load_1d(b_tile + a_slot * 16384 + box * 1024, &b_map, full_barrier(a_ring, a_slot), n_start + box * 256);
                    }
                }
            }
            a_ring.fill.next();
        }
        // 6: for i in bid(0)..cdiv(N, TILE) by num_blocks(0) {
        const i32 i2 = i32(block_u32 + trip * u32(i32(gridDim.x)));
        const i32 n_start2 = i2 * 4096;
        const u32 a_slot2 = await_slot(a_ring); // waits for a_tile and b_tile to land
        // 7: let x = load(a, [i], [TILE]);
        f32 x[4];
        load_shared<4>(&x[0], a_tile + a_slot2 * 16384 + thread * 16);
        // 8: let y = load(b, [i], [TILE]);
        f32 y[4];
        load_shared<4>(&y[0], b_tile + a_slot2 * 16384 + thread * 16);
        // 9: store(c, [i], sqrt(sqrt(x) / sqrt(y)));
        {
            const i32 at_n = n_start2 + thread * 4;
            f32 part[4];
            #pragma unroll
            for (int e = 0; e < 4; ++e) part[e] = sqrtf(__fdiv_rn(sqrtf(x[e]), sqrtf(y[e])));
            bool keep[4];
            #pragma unroll
            for (int e = 0; e < 4; ++e) keep[e] = at_n + e < N;
            store_where<4>(c + at_n, part, keep);
        }
    }
}
