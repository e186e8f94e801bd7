// Kernel `attention`, compiled by tilec for sm_90a.
//
// Launch as many blocks along x as can be resident, with 384 threads and 229472 bytes of dynamic shared memory.
// It assumes that what it writes overlaps no other array unless said here, and:
//   q: stride 1 along axis 3, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   k: stride 1 along axis 3, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   v: stride 1 along axis 3, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   o: stride 1 along axis 3, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//
// Schedule
//   256 threads hold each tile together.
//   warp_roles: a producer warpgroup loads while the others multiply.
//   persistent: the producer loads the next block's tiles during this one's epilogue.
//   tma_store: results leave through shared memory and TMA, while the warps go on.
//   mma_overlap: the products of one iteration run during the other work of the next or the last.
//
// Layouts. A tile is an array of one thread's elements, and entry r is this element:
//   total of shape [128, 4]:
//       [(thread >> 2 & 7) + (thread >> 5) * 16 + r * 8, (thread & 3)]
//   peak, new_peak, decay of shape [128]:
//       [(thread >> 2 & 7) + (thread >> 5) * 16 + r * 8]
//   words of shape [8192]:
//       [(thread & 3) + (thread & 28) * 16 + (thread >> 5) * 1024 + (r & 1) * 512 + (r >> 1) * 4]
//   scores, p of shape [128, 128]:
//       [(thread >> 2 & 7) + (thread >> 5) * 16 + (r & 2) * 4, (thread & 3) * 2 + (r & 1) + (r >> 2) * 8]
//   cols of shape [128]:
//       [(thread & 3) * 2 + (r & 1) + (r >> 1) * 8]
//
// Shared memory, in bytes. Buffers that overlap are never in use together.
//        0..65536  q_tile, for line 15: 2 slots of q_ring
//    65536..131072 k_tile, for line 21: 2 slots of k_ring
//   131072..196608 v_tile, for line 30: 2 slots of v_ring
//   196608..229376 o_boxes, for line 33: a share for each warp
//   229376..229408 the mbarriers of q_ring
//   229408..229440 the mbarriers of k_ring
//   229440..229472 the mbarriers of v_ring
//
// The kernel starts at line 489, after the primitives that it uses.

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

// Positive infinity, for which there is no literal.
template <class T> __device__ __forceinline__ T infinity() {
    return T(__uint_as_float(0x7f800000));
}

// 2^x, within 2 ulp.
__device__ __forceinline__ f32 fast_exp2(f32 x) {
    f32 y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// The reciprocal square root, within 2 ulp.
__device__ __forceinline__ f32 fast_rsqrt(f32 x) {
    f32 y;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// 1 / x, within 1 ulp. Subnormal results are kept, so that a quotient of two huge numbers survives.
__device__ __forceinline__ f32 fast_reciprocal(f32 x) {
    f32 y;
    asm("rcp.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// The larger of two floats. NaN wins, and +0 is above -0.
__device__ __forceinline__ f32 max_f32(f32 a, f32 b) {
    f32 larger;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
    return larger;
}

// Subtracts modulo the range of T.
template <class T> __device__ __forceinline__ T wrapping_sub(T a, T b) {
    return T(u64(a) - u64(b));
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

// Arrives on an mbarrier, if `arrives`. A branch in place of the predicate can make ptxas serialize wgmmas.
__device__ __forceinline__ void mbarrier_arrive(u32 barrier, bool arrives = true) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared.b64 _, [%0]; }"
                 :: "r"(shared_address(barrier)), "r"((u32)arrives) : "memory");
}

// Waits for the warp, and orders its memory accesses.
__device__ __forceinline__ void sync_warp() {
    __syncwarp();
}

// Tells the producer that this warp has finished with its oldest slot, if it holds one. That takes no branch,
// beyond which NVVM would put off arithmetic that should overlap the products.
template <class R> __device__ __forceinline__ void release_slot(R &ring, bool holds = true) {
    u32 barrier = empty_barrier(ring, ring.free.next(holds));
    sync_warp();
    mbarrier_arrive(barrier, holds & (threadIdx.x % 32 == 0));
}

// Waits until `threads` threads have reached barrier `id`, and orders their memory accesses.
__device__ __forceinline__ void sync_named(int id, int threads) {
    asm volatile("bar.sync %0, %1;" :: "r"(id), "r"(threads) : "memory");
}

// Warpgroups use a pipe in turn. Each waits on a named barrier of its own, counting from `first`.
__device__ __forceinline__ void take_turn(int first, int warp) {
    sync_named(first + warp / 4, 256);
}

// Counts towards barrier `id` without waiting for it.
__device__ __forceinline__ void arrive_named(int id, int threads) {
    asm volatile("bar.arrive %0, %1;" :: "r"(id), "r"(threads) : "memory");
}

// Gives the turn to the next of GROUPS warpgroups.
template <int GROUPS> __device__ __forceinline__ void pass_turn(int first, int warp) {
    arrive_named(first + (warp / 4 + 1) % GROUPS, 256);
}

// Gives the first turn to the first warpgroup.
template <int GROUPS> __device__ __forceinline__ void begin_turns(int first, int warp) {
    if (warp / 4 == GROUPS - 1)
        pass_turn<GROUPS>(first, warp);
}

// Takes the turn that was passed last, which leaves the barriers idle.
__device__ __forceinline__ void end_turns(int first, int warp) {
    if (warp / 4 == 0)
        take_turn(first, warp);
}

// The value of the lane whose number differs from this one's in the bits of `mask`.
template <class T> __device__ __forceinline__ T shuffle_xor(T value, int mask) {
    u32 words[2] = {};
    memcpy(words, &value, sizeof value);
    words[0] = __shfl_xor_sync(0xffffffff, words[0], mask);
    if constexpr (sizeof value == 8)
        words[1] = __shfl_xor_sync(0xffffffff, words[1], mask);
    memcpy(&value, words, sizeof value);
    return value;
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

// Stops the compiler turning the branch that this is in into selections, which every pass would pay for.
__device__ __forceinline__ void keep_branch() {
    asm volatile("");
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
__device__ __forceinline__ void tma_load_4d(u32 to, const TensorMap *map, u32 barrier,
                                            int c0, int c1, int c2, int c3) {
    asm volatile("cp.async.bulk.tensor.4d" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %4, %5, %6}], [%2];"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3) : "memory");
}

// Starts copying a box from shared memory, dropping what lies outside the array.
__device__ __forceinline__ void tma_store_4d(const TensorMap *map, u32 from, int c0, int c1, int c2, int c3) {
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];"
                 :: "l"(map), "r"(shared_address(from)),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3) : "memory");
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

// Within a basic block, ptxas takes what is computed from an accumulator after one group of wgmmas to be still
// right after the next. This parts the two with a loop that does nothing, but that ptxas cannot remove.
__device__ __forceinline__ void end_basic_block() {
    asm volatile("{ .reg .pred p; .reg .u32 now;"
                 "  again: mov.u32 now, %clock; setp.eq.u32 p, now, 0; @p bra.uni again; }");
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

// The warpgroup starts multiplying A (64 x 16, in shared memory) by B (16 x 128, in shared memory).
template <bool TRANSPOSE_A, bool TRANSPOSE_B>
__device__ __forceinline__ void wgmma_m64n128k16_f32_bf16_ss(f32 *regs, u64 a, u64 b, bool accumulate) {
    asm volatile(
        "{ .reg .pred accumulate; setp.ne.b32 accumulate, %66, 0;"
        "  wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16"
        "  {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
        "   %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"
        "   %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"
        "   %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63},"
        "  %64, %65, accumulate, 1, 1, %67, %68; }"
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
          "+f"(regs[60]), "+f"(regs[61]), "+f"(regs[62]), "+f"(regs[63])
        : "l"(a), "l"(b), "r"((int)accumulate), "n"((int)TRANSPOSE_A), "n"((int)TRANSPOSE_B));
}

// The warpgroup starts multiplying A (64 x 16, in registers) by B (16 x 128, in shared memory).
template <bool TRANSPOSE_B>
__device__ __forceinline__ void wgmma_m64n128k16_f32_bf16_rs(f32 *regs, const u32 *a, u64 b, bool accumulate) {
    asm volatile(
        "{ .reg .pred accumulate; setp.ne.b32 accumulate, %69, 0;"
        "  wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16"
        "  {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
        "   %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"
        "   %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"
        "   %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63},"
        "  {%64, %65, %66, %67}, %68, accumulate, 1, 1, %70; }"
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
          "+f"(regs[60]), "+f"(regs[61]), "+f"(regs[62]), "+f"(regs[63])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"((int)accumulate), "n"((int)TRANSPOSE_B));
}

extern "C" __global__ void __launch_bounds__(384, 1) attention_kernel(
    const __grid_constant__ TensorMap q_map,
    const __grid_constant__ TensorMap k_map,
    const __grid_constant__ TensorMap v_map,
    const __grid_constant__ TensorMap o_map,
    i32 H,
    i32 D,
    i32 G,
    i32 L,
    i32 blocks0,
    i32 blocks1,
    i32 blocks2) {
    const int thread = threadIdx.x;
    const int warp = warp_index();
    // Shared memory, by byte offset.
    constexpr u32 q_tile = 0; // 2 slots of 32768 bytes
    constexpr u32 k_tile = 65536; // 2 slots of 32768 bytes
    constexpr u32 v_tile = 131072; // 2 slots of 32768 bytes
    constexpr u32 o_boxes = 196608; // 32768 bytes
    Ring<2, 229376> q_ring;
    Ring<2, 229408> k_ring;
    Ring<2, 229440> v_ring;
    if (threadIdx.x == 0) {
        tma_prefetch_map(&q_map);
        tma_prefetch_map(&k_map);
        tma_prefetch_map(&v_map);
        tma_prefetch_map(&o_map);
        init_ring(q_ring, 1, 8);
        init_ring(k_ring, 1, 8);
        init_ring(v_ring, 1, 8);
        mbarrier_fence_init();
    }
    sync_block(); // the mbarriers are set up
    if (warp >= 8) {
        // The producer fills each slot as soon as it is free.
        lower_registers<24>();
        if (warp == 8 && elect_one()) {
            const u32 plane = u32(blocks0) * u32(blocks1);
            const u32 work_count = plane * u32(blocks2);
            #pragma unroll 1
            for (u32 work = blockIdx.x; work < work_count; work += gridDim.x) {
                const u32 in_plane = work % plane;
                // 9: let (i, h, b) = (bid(0), bid(1), bid(2));
                const i32 i = i32(in_plane % u32(blocks0));
                const i32 h = i32(in_plane / u32(blocks0));
                const i32 b = i32(work / plane);
                // 10: let g = h / (H / G);
                const i32 g = i32(floor_div<u32>(h, i32(u32(H) / u32(G))));
                const i32 s_start = i * 128;
                const u32 q_slot = reserve_slot(q_ring); // waits until its last readers are done
                mbarrier_expect(full_barrier(q_ring, q_slot), 32768);
                // 15: let queries = load(q[b, h], [i, 0], [TM, TD]);
                #pragma unroll
                for (int box = 0; box < 2; ++box) {
                    tma_load_4d(q_tile + q_slot * 32768 + box * 16384, &q_map, full_barrier(q_ring, q_slot), box * 64, s_start, h, b);
                }
                // 19: for j in 0..cdiv(visible, TN) {
                #pragma unroll 1
                for (i32 j = 0; j < ((L + 127) >> 7); ++j) {
                    const i32 l_start = j * 128;
                    const u32 k_slot = reserve_slot(k_ring); // waits until its last readers are done
                    mbarrier_expect(full_barrier(k_ring, k_slot), 32768);
                    // 21: var scores = queries @ transpose(load(k[b, g], [j, 0], [TN, TD]));
                    #pragma unroll
                    for (int box = 0; box < 2; ++box) {
                        tma_load_4d(k_tile + k_slot * 32768 + box * 16384, &k_map, full_barrier(k_ring, k_slot), box * 64, l_start, g, b);
                    }
                    const u32 v_slot = reserve_slot(v_ring); // waits until its last readers are done
                    mbarrier_expect(full_barrier(v_ring, v_slot), 32768);
                    // 30: acc = mma(p as T, load(v[b, g], [j, 0], [TN, TD]), acc * decay[:, none]);
                    #pragma unroll
                    for (int box = 0; box < 2; ++box) {
                        tma_load_4d(v_tile + v_slot * 32768 + box * 16384, &v_map, full_barrier(v_ring, v_slot), box * 64, l_start, g, b);
                    }
                }
            }
        }
    } else {
        // The consumers compute.
        raise_registers<240>();
        begin_turns<2>(3, warp); // the first warpgroup has the first turn
        const u32 plane = u32(blocks0) * u32(blocks1);
        const u32 work_count = plane * u32(blocks2);
        #pragma unroll 1
        for (u32 work = blockIdx.x; work < work_count; work += gridDim.x) {
            const u32 in_plane = work % plane;
            // 9: let (i, h, b) = (bid(0), bid(1), bid(2));
            const i32 i = i32(in_plane % u32(blocks0));
            const i32 h = i32(in_plane / u32(blocks0));
            const i32 b = i32(work / plane);
            // 11: let scale = rsqrt(D) * 1.4426950408889634;
            const f32 scale = fast_rsqrt(f32(D)) * 1.442695f;
            const i32 s_start = i * 128;
            const u32 q_slot = await_slot(q_ring); // waits for q_tile to land
            // 19: for j in 0..cdiv(visible, TN) {
            f32 total[2];
            #pragma unroll
            for (int r = 0; r < 2; ++r) total[r] = 0.0f;
            f32 peak[2];
            #pragma unroll
            for (int r = 0; r < 2; ++r) peak[r] = -infinity<f32>();
            u32 words[32];
            #pragma unroll
            for (int r = 0; r < 32; ++r) words[r] = 0u;
            f32 acc[64];
            #pragma unroll
            for (int r = 0; r < 64; ++r) acc[r] = 0.0f;
            u32 v_slot = 0u;
            #pragma unroll 1
            for (i32 j = 0; j < ((L + 127) >> 7); ++j) {
                const bool has_pending = 0 < j;
                const u32 k_slot = await_slot(k_ring); // waits for k_tile to land
                const i32 j_start = j * 128;
                const bool is_unmasked = (j_start + 127) < L;
                take_turn(3, warp); // waits until the previous warpgroup is done with the busiest pipe
                // 21: var scores = queries @ transpose(load(k[b, g], [j, 0], [TN, TD]));
                f32 scores[64];
                {
                    const u64 left = wgmma_descriptor(q_tile + q_slot * 32768 + (warp >> 2) * 8192, 16, 1024, 128);
                    const u64 right = wgmma_descriptor(k_tile + k_slot * 32768, 16, 1024, 128);
                    wgmma_fence();
                    #pragma unroll
                    for (int ks = 0; ks < 8; ++ks) {
                        wgmma_m64n128k16_f32_bf16_ss<false, false>(&scores[0], left + (ks & 3) * 2 + (ks >> 2) * 1024, right + (ks & 3) * 2 + (ks >> 2) * 1024, ks > 0);
                    }
                    wgmma_commit();
                }
                // 30: acc = mma(p as T, load(v[b, g], [j, 0], [TN, TD]), acc * decay[:, none]);
                if (has_pending) {
                    pin<32>(words);
                    const u64 right = wgmma_descriptor(v_tile + v_slot * 32768, 16384, 1024, 128);
                    pin<64>(acc);
                    wgmma_fence();
                    #pragma unroll
                    for (int ks = 0; ks < 8; ++ks) {
                        wgmma_m64n128k16_f32_bf16_rs<true>(&acc[0], &words[ks * 4], right + ks * 128, true);
                    }
                    wgmma_commit();
                } else {
                    wgmma_fence(), wgmma_commit(); // an empty group, for the waits to count
                }
                pass_turn<2>(3, warp); // the next warpgroup takes over that pipe
                wgmma_wait<1>(); // for scores; the latest product runs on
                pin<64>(scores);
                release_slot(k_ring); // k_tile may be filled again
                // 22: scores = where(cols < L, scores, -inf);
                if (is_unmasked) {
                    // scores stays as it is.
                } else {
                    keep_branch();
                    // 20: let cols = j * TN + arange(TN);
                    const int lane_position = (thread & 3) * 2;
                    i32 cols[32];
                    #pragma unroll
                    for (int r = 0; r < 32; ++r) cols[r] = j_start + (lane_position + (r & 1) + (r >> 1) * 8);
                    // 22: scores = where(cols < L, scores, -inf);
                    bool cols_mask[32];
                    #pragma unroll
                    for (int r = 0; r < 32; ++r) cols_mask[r] = cols[r] < L;
                    #pragma unroll
                    for (int r = 0; r < 64; ++r) scores[r] = cols_mask[(r & 1) + (r >> 2) * 2] ? scores[r] : (-infinity<f32>());
                }
                // 26: let new_peak = maximum(peak, max(scores, axis = 1) * scale);
                f32 scores_max[2];
                #pragma unroll
                for (int r = 0; r < 2; ++r) {
                    f32 tree[63];
                    #pragma unroll
                    for (int e = 0; e < 32; ++e) tree[e] = scores[r * 2 + (e & 1) + (e >> 1) * 4];
                    #pragma unroll
                    for (int e = 0; e < 31; ++e) tree[32 + e] = max_f32(tree[2 * e], tree[2 * e + 1]);
                    scores_max[r] = tree[62];
                }
                #pragma unroll
                for (int step = 1; step <= 2; step *= 2) {
                    #pragma unroll
                    for (int r = 0; r < 2; ++r) scores_max[r] = max_f32(scores_max[r], shuffle_xor(scores_max[r], step));
                }
                f32 new_peak[2];
                #pragma unroll
                for (int r = 0; r < 2; ++r) new_peak[r] = max_f32(peak[r], scores_max[r] * scale);
                // 27: let p = exp2(scores * scale - new_peak[:, none]);
                f32 p[64];
                #pragma unroll
                for (int r = 0; r < 64; ++r) p[r] = fast_exp2(scores[r] * scale - new_peak[r >> 1 & 1]);
                // 28: let decay = exp2(peak - new_peak);
                f32 decay[2];
                #pragma unroll
                for (int r = 0; r < 2; ++r) decay[r] = fast_exp2(peak[r] - new_peak[r]);
                // 29: total = total * decay + sum(p, axis = 1);
                f32 p_sum[2];
                #pragma unroll
                for (int r = 0; r < 2; ++r) {
                    f32 tree[63];
                    #pragma unroll
                    for (int e = 0; e < 32; ++e) tree[e] = p[r * 2 + (e & 1) + (e >> 1) * 4];
                    #pragma unroll
                    for (int e = 0; e < 31; ++e) tree[32 + e] = tree[2 * e] + tree[2 * e + 1];
                    p_sum[r] = tree[62];
                }
                #pragma unroll
                for (int r = 0; r < 2; ++r) total[r] = total[r] * decay[r] + p_sum[r];
                const u32 v_slot2 = await_slot(v_ring); // waits for v_tile to land
                wgmma_wait<0>(); // for acc
                pin<64>(acc);
                release_slot(v_ring, has_pending); // v_tile may be filled again
                // 30: acc = mma(p as T, load(v[b, g], [j, 0], [TN, TD]), acc * decay[:, none]);
                #pragma unroll
                for (int r = 0; r < 64; r += 2) {
                    words[r >> 1] = bf16::pack(p[r], p[r + 1]);
                }
                #pragma unroll
                for (int r = 0; r < 2; ++r) peak[r] = new_peak[r];
                #pragma unroll
                for (int r = 0; r < 64; ++r) acc[r] = acc[r] * decay[r >> 1 & 1];
                v_slot = v_slot2;
            }
            {
                pin<32>(words);
                const u64 right = wgmma_descriptor(v_tile + v_slot * 32768, 16384, 1024, 128);
                end_basic_block();
                pin<64>(acc);
                wgmma_fence();
                #pragma unroll
                for (int ks = 0; ks < 8; ++ks) {
                    wgmma_m64n128k16_f32_bf16_rs<true>(&acc[0], &words[ks * 4], right + ks * 128, true);
                }
                wgmma_commit();
            }
            release_slot(q_ring); // q_tile may be filled again
            // 29: total = total * decay + sum(p, axis = 1);
            #pragma unroll
            for (int step = 1; step <= 2; step *= 2) {
                #pragma unroll
                for (int r = 0; r < 2; ++r) total[r] = total[r] + shuffle_xor(total[r], step);
            }
            // 33: store(o[b, h], [i, 0], (acc / total[:, none]) as T);
            f32 total_reciprocal[2];
            #pragma unroll
            for (int r = 0; r < 2; ++r) total_reciprocal[r] = fast_reciprocal(total[r]);
            wgmma_wait<0>(); // for acc
            pin<64>(acc);
            release_slot(v_ring); // v_tile may be filled again
            bf16 acc_bf16[64];
            #pragma unroll
            for (int r = 0; r < 64; r += 2) set_pair(&acc_bf16[r], bf16::pack(acc[r] * total_reciprocal[r >> 1 & 1], acc[r + 1] * total_reciprocal[r >> 1 & 1]));
            if (elect_one()) {
                tma_store_wait_read<1>(); // TMA has read the box that is written next
            }
            sync_warp(); // all lanes may now write that box
            const int o_boxes_lane = ((thread & 15) * 128 + (thread & 16) + (thread >> 5) * 4096) ^ ((thread & 7) * 16);
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                stmatrix<4, false>(o_boxes + (o_boxes_lane ^ ((r >> 3) * 32)), &acc_bf16[r]);
            }
            fence_async_shared(); // orders ordinary accesses before those of TMA and wgmma
            sync_warp(); // all threads have written and fenced their parts
            if (elect_one()) {
                tma_store_4d(&o_map, o_boxes + warp * 4096, 0, s_start + warp * 16, h, b);
                tma_store_commit();
            }
            if (elect_one()) {
                tma_store_wait_read<1>(); // TMA has read the box that is written next
            }
            sync_warp(); // all lanes may now write that box
            #pragma unroll
            for (int r = 0; r < 32; r += 8) {
                stmatrix<4, false>(o_boxes + 2048 + (o_boxes_lane ^ ((r >> 3) * 32)), &acc_bf16[r + 32]);
            }
            fence_async_shared(); // orders ordinary accesses before those of TMA and wgmma
            sync_warp(); // all threads have written and fenced their parts
            if (elect_one()) {
                tma_store_4d(&o_map, o_boxes + warp * 4096 + 2048, 64, s_start + warp * 16, h, b);
                tma_store_commit();
            }
        }
        tma_store_wait_read<0>(); // TMA has read all boxes
        end_turns(3, warp); // leaves the barriers of the turns idle
    }
}
