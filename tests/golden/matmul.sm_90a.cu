// Kernel `matmul`, compiled by tilec for sm_90a.
//
// Launch as many blocks along x as can be resident, with 384 threads and 229440 bytes of dynamic shared memory.
// The block count along axis 0 must be even.
// It assumes that what it writes overlaps no other array unless said here, and:
//   a: stride 1 along axis 1, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   b: stride 1 along axis 1, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   c: stride 1 along axis 1, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//
// Schedule
//   256 threads hold each tile together.
//   warp_roles: a producer warpgroup loads while the others multiply.
//   persistent: the producer loads the next block's tiles during this one's epilogue.
//   block_order: blocks are rasterized in groups of 16 along axis 0, to share operands in L2.
//   cluster: pairs of blocks along axis 0 multicast the tiles that they share.
//   tma_store: results leave through shared memory and TMA, while the warps go on.
//
// Layouts. A tile is an array of one thread's elements, and entry r is this element:
//   acc of shape [128, 256]:
//       [(thread >> 2 & 7) + (thread >> 5) * 16 + (r & 2) * 4, (thread & 3) * 2 + (r & 1) + (r >> 2) * 8]
//
// Shared memory, in bytes. Buffers that overlap are never in use together.
//        0..65536  a_tile, for line 10: 4 slots of a_ring
//    65536..196608 b_tile, for line 10: 4 slots of a_ring
//   196608..229376 c_boxes, for line 12: a share for each warp
//   229376..229440 the mbarriers of a_ring
//
// The kernel starts at line 403, after the primitives that it uses.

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

// The larger of two integers.
template <class T> __device__ __forceinline__ T larger_of(T a, T b) {
    return a < b ? b : a;
}

// Sets two neighbouring elements.
template <class T> __device__ __forceinline__ void set_pair(T *to, u32 pair) {
    memcpy(to, &pair, sizeof pair);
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

// Fills N registers with one value.
template <int N, class T> __device__ __forceinline__ void fill(T *regs, T value) {
#pragma unroll
    for (int i = 0; i < N; ++i)
        regs[i] = value;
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

// Waits until the next slot may be filled. On the first lap it need not wait.
template <class R> __device__ __forceinline__ u32 reserve_slot(R &ring) {
    mbarrier_wait(empty_barrier(ring, ring.fill.slot), ring.fill.parity ^ 1);
    return ring.fill.next();
}

// Waits until the next slot is full.
template <class R> __device__ __forceinline__ u32 await_slot(R &ring) {
    mbarrier_wait(full_barrier(ring, ring.drain.slot), ring.drain.parity);
    return ring.drain.next();
}

// The address of an offset in the shared memory of block `rank` of the cluster.
__device__ __forceinline__ u32 remote_address(u32 offset, u32 rank) {
    u32 address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(offset)), "r"(rank));
    return address;
}

// Arrives on an mbarrier of block `rank` of the cluster, if `arrives`.
__device__ __forceinline__ void mbarrier_arrive_remote(u32 barrier, u32 rank, bool arrives = true) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }"
                 :: "r"(remote_address(barrier, rank)), "r"((u32)arrives) : "memory");
}

// Waits for the warp, and orders its memory accesses.
__device__ __forceinline__ void sync_warp() {
    __syncwarp();
}

// Tells the producers of both blocks of a pair, since each of them writes to the slot.
template <class R> __device__ __forceinline__ void release_slot_in_pair(R &ring, bool holds = true) {
    u32 barrier = empty_barrier(ring, ring.free.next(holds));
    sync_warp();
    mbarrier_arrive_remote(barrier, threadIdx.x % 2, holds & (threadIdx.x % 32 < 2));
}

// Waits for the last releases, so that the other block of the pair never signals one that has exited.
template <class R> __device__ __forceinline__ void await_releases(R &ring) {
#pragma unroll 1
    for (int slot = 0; slot < R::stages; ++slot)
        reserve_slot(ring);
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

// Counts towards the cluster's barrier, without waiting or ordering memory accesses.
__device__ __forceinline__ void arrive_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

// Waits until every thread of the cluster has arrived.
__device__ __forceinline__ void wait_cluster() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

// This block's number in its cluster.
__device__ __forceinline__ u32 cluster_rank() {
    u32 rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// An array and a box within it, as the host's cuTensorMapEncodeTiled describes them.
struct __align__(64) TensorMap {
    u64 encoding[16];
};

// Fetches a tensor map ahead of its first use.
__device__ __forceinline__ void tma_prefetch_map(const TensorMap *map) {
    asm volatile("prefetch.tensormap [%0];" :: "l"(map) : "memory");
}

// Orders ordinary writes to shared memory before later TMA and wgmma accesses.
__device__ __forceinline__ void fence_async_shared() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Closes a group of this thread's TMA stores.
__device__ __forceinline__ void tma_store_commit() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until all but the latest PENDING groups of this thread's TMA stores have read their shared memory.
template <int PENDING> __device__ __forceinline__ void tma_store_wait_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(PENDING) : "memory");
}

// How a load names its own block's shared memory. On sm_120 the older spelling becomes a slow call.
#if __CUDA_ARCH__ >= 1200
#define OWN_SHARED_SPACE ".shared::cta"
#else
#define OWN_SHARED_SPACE ".shared::cluster"
#endif

// Starts copying a box to shared memory, with zeros outside the array, and counts its bytes on an mbarrier.
__device__ __forceinline__ void tma_load_2d(u32 to, const TensorMap *map, u32 barrier, int c0, int c1) {
    asm volatile("cp.async.bulk.tensor.2d" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %4}], [%2];"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)),
                    "r"(c0), "r"(c1) : "memory");
}

// Starts copying a box to the same place in each block of a mask, and counts it on the mbarrier of each.
__device__ __forceinline__ void tma_multicast_2d(u32 to, const TensorMap *map, u32 barrier, u16 blocks,
                                                 int c0, int c1) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%4, %5}], [%2], %3;"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)), "h"(blocks),
                    "r"(c0), "r"(c1) : "memory");
}

// Starts copying a box from shared memory, dropping what lies outside the array.
__device__ __forceinline__ void tma_store_2d(const TensorMap *map, u32 from, int c0, int c1) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];"
                 :: "l"(map), "r"(shared_address(from)), "r"(c0), "r"(c1) : "memory");
}

// Describes a matrix in shared memory to wgmma. Adding bytes / 16 to the result moves its start.
// As a plain sum, a slot's part takes one instruction, but the compiler then keeps each step's descriptor in
// registers if it can hoist it. MASKED hides the sum.
template <bool MASKED = false>
__device__ __forceinline__ u64 wgmma_descriptor(u32 start, int leading_bytes, int stride_bytes,
                                                int swizzle_bytes) {
    u32 swizzle_mode = swizzle_bytes == 128 ? 1 : swizzle_bytes == 64 ? 2 : swizzle_bytes == 32 ? 3 : 0;
    u32 leading = (u32)leading_bytes / 16 << 16;
    u32 low = MASKED ? (shared_address(start) & 0x3ffff) / 16 | leading
                     : (shared_address(0) & 0x3ffff) / 16 + ((int)start >> 4) + leading;
    u32 high = (u32)stride_bytes / 16 | swizzle_mode << 30;
    return (u64)high << 32 | low;
}

// Orders this warp's register accesses before the wgmmas that follow.
__device__ __forceinline__ void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Closes a group of wgmmas.
__device__ __forceinline__ void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the latest PENDING groups of wgmmas.
template <int PENDING> __device__ __forceinline__ void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(PENDING) : "memory");
}

// Stops the compiler, which does not know that wgmma is asynchronous, moving uses of N registers past here.
template <int N> __device__ __forceinline__ void pin(f32 *regs) {
#pragma unroll
    for (int i = 0; i < N; i++)
        asm volatile("" : "+f"(regs[i]) :: "memory");
}
template <int N, class Integer> __device__ __forceinline__ void pin(Integer *regs) {
#pragma unroll
    for (int i = 0; i < N; i++)
        asm volatile("" : "+r"(regs[i]) :: "memory");
}

// Waits until each thread of the warpgroup can have N registers.
template <int N> __device__ __forceinline__ void raise_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(N));
}

// Hands all but N registers of each thread of the warpgroup to the rest of the block.
template <int N> __device__ __forceinline__ void lower_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(N));
}

// The warpgroup starts multiplying A (64 x 16, in shared memory) by B (16 x 256, in shared memory).
template <bool TRANSPOSE_A, bool TRANSPOSE_B>
__device__ __forceinline__ void wgmma_m64n256k16_f32_bf16_ss(f32 *regs, u64 a, u64 b, bool accumulate) {
    asm volatile(
        "{ .reg .pred accumulate; setp.ne.b32 accumulate, %130, 0;"
        "  wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16"
        "  {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
        "   %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"
        "   %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"
        "   %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63,"
        "   %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79,"
        "   %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95,"
        "   %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111,"
        "   %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127},"
        "  %128, %129, accumulate, 1, 1, %131, %132; }"
        : "+f"(regs[0]), "+f"(regs[1]), "+f"(regs[2]), "+f"(regs[3]),
          "+f"(regs[4]), "+f"(regs[5]), "+f"(regs[6]), "+f"(regs[7]),
          "+f"(regs[8]), "+f"(regs[9]), "+f"(regs[10]), "+f"(regs[11]),
          "+f"(regs[12]), "+f"(regs[13]), "+f"(regs[14]), "+f"(regs[15]),
          "+f"(regs[16]), "+f"(regs[17]), "+f"(regs[18]), "+f"(regs[19]),
          "+f"(regs[20]), "+f"(regs[21]), "+f"(regs[22]), "+f"(regs[23]),
          "+f"(regs[24]), "+f"(regs[25]), "+f"(regs[26]), "+f"(regs[27]),
          "+f"(regs[28]), "+f"(regs[29]), "+f"(regs[30]), "+f"(regs[31]),
          "+f"(regs[32]), "+f"(regs[33]), "+f"(regs[34]), "+f"(regs[35]),
          "+f"(regs[36]), "+f"(regs[37]), "+f"(regs[38]), "+f"(regs[39]),
          "+f"(regs[40]), "+f"(regs[41]), "+f"(regs[42]), "+f"(regs[43]),
          "+f"(regs[44]), "+f"(regs[45]), "+f"(regs[46]), "+f"(regs[47]),
          "+f"(regs[48]), "+f"(regs[49]), "+f"(regs[50]), "+f"(regs[51]),
          "+f"(regs[52]), "+f"(regs[53]), "+f"(regs[54]), "+f"(regs[55]),
          "+f"(regs[56]), "+f"(regs[57]), "+f"(regs[58]), "+f"(regs[59]),
          "+f"(regs[60]), "+f"(regs[61]), "+f"(regs[62]), "+f"(regs[63]),
          "+f"(regs[64]), "+f"(regs[65]), "+f"(regs[66]), "+f"(regs[67]),
          "+f"(regs[68]), "+f"(regs[69]), "+f"(regs[70]), "+f"(regs[71]),
          "+f"(regs[72]), "+f"(regs[73]), "+f"(regs[74]), "+f"(regs[75]),
          "+f"(regs[76]), "+f"(regs[77]), "+f"(regs[78]), "+f"(regs[79]),
          "+f"(regs[80]), "+f"(regs[81]), "+f"(regs[82]), "+f"(regs[83]),
          "+f"(regs[84]), "+f"(regs[85]), "+f"(regs[86]), "+f"(regs[87]),
          "+f"(regs[88]), "+f"(regs[89]), "+f"(regs[90]), "+f"(regs[91]),
          "+f"(regs[92]), "+f"(regs[93]), "+f"(regs[94]), "+f"(regs[95]),
          "+f"(regs[96]), "+f"(regs[97]), "+f"(regs[98]), "+f"(regs[99]),
          "+f"(regs[100]), "+f"(regs[101]), "+f"(regs[102]), "+f"(regs[103]),
          "+f"(regs[104]), "+f"(regs[105]), "+f"(regs[106]), "+f"(regs[107]),
          "+f"(regs[108]), "+f"(regs[109]), "+f"(regs[110]), "+f"(regs[111]),
          "+f"(regs[112]), "+f"(regs[113]), "+f"(regs[114]), "+f"(regs[115]),
          "+f"(regs[116]), "+f"(regs[117]), "+f"(regs[118]), "+f"(regs[119]),
          "+f"(regs[120]), "+f"(regs[121]), "+f"(regs[122]), "+f"(regs[123]),
          "+f"(regs[124]), "+f"(regs[125]), "+f"(regs[126]), "+f"(regs[127])
        : "l"(a), "l"(b), "r"((int)accumulate), "n"((int)TRANSPOSE_A), "n"((int)TRANSPOSE_B));
}

extern "C" __global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1) matmul_kernel(
    const __grid_constant__ TensorMap a_map,
    const __grid_constant__ TensorMap b_map,
    const __grid_constant__ TensorMap c_map,
    i32 K,
    i32 blocks0,
    i32 blocks1) {
    const int thread = threadIdx.x;
    const int warp = warp_index();
    const u32 rank = cluster_rank();
    // Shared memory, by byte offset.
    constexpr u32 a_tile = 0; // 4 slots of 16384 bytes
    constexpr u32 b_tile = 65536; // 4 slots of 32768 bytes
    constexpr u32 c_boxes = 196608; // 32768 bytes
    Ring<4, 229376> a_ring;
    if (threadIdx.x == 0) {
        tma_prefetch_map(&a_map);
        tma_prefetch_map(&b_map);
        tma_prefetch_map(&c_map);
        init_ring(a_ring, 1, 16);
        mbarrier_fence_init();
    }
    arrive_cluster(), wait_cluster(); // the mbarriers of both blocks are set up
    if (warp >= 8) {
        // The producer fills each slot as soon as it is free.
        lower_registers<24>();
        if (warp == 8 && elect_one()) {
            const u32 count = (u32(blocks0) + 1u) >> 1;
            const u32 plane = count * u32(blocks1);
            #pragma unroll 1
            for (u32 work = blockIdx.x >> 1; work < plane; work += gridDim.x >> 1) {
                const u32 last_group = ((larger_of<u32>(count, 2u) - 2u) >> 3) * 8u;
                const u32 before_last = last_group * u32(blocks1);
                const bool in_last = before_last <= work;
                const u32 number = in_last ? (larger_of<u32>(work, before_last) - before_last) : (work >> 3);
                const u32 period = in_last ? (count - last_group) : u32(blocks1);
                const u32 quotient = number / period;
                const u32 rest = number % period;
                // 7: let (i, j) = (bid(0), bid(1));
                const i32 i = i32((in_last ? (last_group + rest) : (quotient * 8u + (work & 7u))) * 2u + rank);
                const i32 j = i32(in_last ? quotient : rest);
                const i32 m_start = i * 128;
                const i32 n_start = j * 256;
                // 9: for k in 0..cdiv(K, TK) {
                #pragma unroll 1
                for (i32 k = 0; k < ((K + 63) >> 6); ++k) {
                    const i32 k_start = k * 64;
                    const u32 a_slot = reserve_slot(a_ring); // waits until its last readers are done
                    mbarrier_expect(full_barrier(a_ring, a_slot), 49152);
                    // 10: acc = mma(load(a, [i, k], [TM, TK]), load(b, [k, j], [TK, TN]), acc);
                    tma_load_2d(a_tile + a_slot * 16384, &a_map, full_barrier(a_ring, a_slot), k_start, m_start);
                    #pragma unroll
                    for (int box = 0; box < 2; ++box) {
                        tma_multicast_2d(b_tile + a_slot * 32768 + i32(rank) * 16384 + box * 8192, &b_map, full_barrier(a_ring, a_slot), 0b11, n_start + i32(rank) * 128 + box * 64, k_start);
                    }
                }
            }
            await_releases(a_ring); // the other block may still be signalling this one
        }
    } else {
        // The consumers compute.
        raise_registers<240>();
        const u32 count = (u32(blocks0) + 1u) >> 1;
        const u32 plane = count * u32(blocks1);
        #pragma unroll 1
        for (u32 work = blockIdx.x >> 1; work < plane; work += gridDim.x >> 1) {
            const u32 last_group = ((larger_of<u32>(count, 2u) - 2u) >> 3) * 8u;
            const u32 before_last = last_group * u32(blocks1);
            const bool in_last = before_last <= work;
            const u32 number = in_last ? (larger_of<u32>(work, before_last) - before_last) : (work >> 3);
            const u32 period = in_last ? (count - last_group) : u32(blocks1);
            const u32 quotient = number / period;
            const u32 rest = number % period;
            // 7: let (i, j) = (bid(0), bid(1));
            const i32 i = i32((in_last ? (last_group + rest) : (quotient * 8u + (work & 7u))) * 2u + rank);
            const i32 j = i32(in_last ? quotient : rest);
            const i32 k_end = (K + 63) >> 6;
            const i32 m_start = i * 128;
            const i32 n_start = j * 256;
            // 9: for k in 0..cdiv(K, TK) {
            f32 acc[128];
            #pragma unroll
            for (int r = 0; r < 128; ++r) acc[r] = 0.0f;
            pin<128>(acc);
            #pragma unroll 1
            for (i32 k = 0; k < k_end; ++k) {
                const u32 a_slot = await_slot(a_ring); // waits for a_tile and b_tile to land
                // 10: acc = mma(load(a, [i, k], [TM, TK]), load(b, [k, j], [TK, TN]), acc);
                {
                    const u64 left = wgmma_descriptor(a_tile + a_slot * 16384 + (warp >> 2) * 8192, 16, 1024, 128);
                    const u64 right = wgmma_descriptor(b_tile + a_slot * 32768, 8192, 1024, 128);
                    wgmma_fence();
                    #pragma unroll
                    for (int ks = 0; ks < 4; ++ks) {
                        wgmma_m64n256k16_f32_bf16_ss<false, true>(&acc[0], left + ks * 2, right + ks * 128, true);
                    }
                    wgmma_commit();
                }
                wgmma_wait<1>(); // for earlier products to have read their operands; the latest product runs on
                if (0 < k) {
                    release_slot_in_pair(a_ring); // a_tile and b_tile may be filled again
                }
            }
            wgmma_wait<0>(); // for acc
            pin<128>(acc);
            if (0 < k_end) {
                release_slot_in_pair(a_ring); // a_tile and b_tile may be filled again
            }
            // 12: store(c, [i, j], acc as T);
            bf16 c_values[128];
            #pragma unroll
            for (int r = 0; r < 128; r += 2) set_pair(&c_values[r], bf16::pack(acc[r], acc[r + 1]));
            if (elect_one()) {
                tma_store_wait_read<1>(); // TMA has read the box that is written next
            }
            sync_warp(); // all lanes may now write that box
            const int c_boxes_lane = ((thread & 15) * 128 + (thread & 16) + (thread >> 5) * 4096) ^ ((thread & 7) * 16);
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                stmatrix<4, false>(c_boxes + (c_boxes_lane ^ ((r >> 3) * 32)), &c_values[r]);
            }
            fence_async_shared(); // orders ordinary accesses before those of TMA and wgmma
            sync_warp(); // all threads have written and fenced their parts
            if (elect_one()) {
                tma_store_2d(&c_map, c_boxes + warp * 4096, n_start, m_start + warp * 16);
                tma_store_commit();
            }
            if (elect_one()) {
                tma_store_wait_read<1>(); // TMA has read the box that is written next
            }
            sync_warp(); // all lanes may now write that box
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                stmatrix<4, false>(c_boxes + 2048 + (c_boxes_lane ^ ((r >> 3) * 32)), &c_values[r + 32]);
            }
            fence_async_shared(); // orders ordinary accesses before those of TMA and wgmma
            sync_warp(); // all threads have written and fenced their parts
            if (elect_one()) {
                tma_store_2d(&c_map, c_boxes + warp * 4096 + 2048, n_start + 64, m_start + warp * 16);
                tma_store_commit();
            }
            if (elect_one()) {
                tma_store_wait_read<1>(); // TMA has read the box that is written next
            }
            sync_warp(); // all lanes may now write that box
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                stmatrix<4, false>(c_boxes + (c_boxes_lane ^ ((r >> 3) * 32)), &c_values[r + 64]);
            }
            fence_async_shared(); // orders ordinary accesses before those of TMA and wgmma
            sync_warp(); // all threads have written and fenced their parts
            if (elect_one()) {
                tma_store_2d(&c_map, c_boxes + warp * 4096, n_start + 128, m_start + warp * 16);
                tma_store_commit();
            }
            if (elect_one()) {
                tma_store_wait_read<1>(); // TMA has read the box that is written next
            }
            sync_warp(); // all lanes may now write that box
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                stmatrix<4, false>(c_boxes + 2048 + (c_boxes_lane ^ ((r >> 3) * 32)), &c_values[r + 96]);
            }
            fence_async_shared(); // orders ordinary accesses before those of TMA and wgmma
            sync_warp(); // all threads have written and fenced their parts
            if (elect_one()) {
                tma_store_2d(&c_map, c_boxes + warp * 4096 + 2048, n_start + 192, m_start + warp * 16);
                tma_store_commit();
            }
        }
        tma_store_wait_read<0>(); // TMA has read all boxes
    }
}
