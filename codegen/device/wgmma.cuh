// What surrounds Hopper's warpgroup multiplications. They come in too many shapes to list, so
// codegen/device/mma_primitives.c writes each from its name.
// The formatter mistakes `::` in an asm statement for a scope.
// clang-format off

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

// A zero that ptxas does not know for one. It takes sums that start from a known zero to be in flight whenever
// another product is, and waits for that before reading them.
__device__ __forceinline__ u32 hidden_zero() {
    return blockDim.z - 1;
}

// Gives an accumulator that wgmmas will overwrite N registers that ptxas cannot confuse with earlier ones.
template <int N> __device__ __forceinline__ void renew(f32 *regs) {
#pragma unroll
    for (int i = 0; i < N; i++)
        asm volatile("" : "=f"(regs[i]));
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
