// Exchanges and barriers between the threads of a warp, a block, a cluster or a chain of kernels.
// The formatter mistakes `::` in an asm statement for a scope.
// clang-format off

// The value that another lane holds.
template <class T> __device__ __forceinline__ T shuffle(T value, int lane) {
    u32 words[2] = {};
    memcpy(words, &value, sizeof value);
    words[0] = __shfl_sync(0xffffffff, words[0], lane);
    if constexpr (sizeof value == 8)
        words[1] = __shfl_sync(0xffffffff, words[1], lane);
    memcpy(&value, words, sizeof value);
    return value;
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

// Waits for the warp, and orders its memory accesses.
__device__ __forceinline__ void sync_warp() {
    __syncwarp();
}

// Waits for the block, and orders its memory accesses.
__device__ __forceinline__ void sync_block() {
    __syncthreads();
}

// Waits until `threads` threads have reached barrier `id`, and orders their memory accesses.
__device__ __forceinline__ void sync_named(int id, int threads) {
    asm volatile("bar.sync %0, %1;" :: "r"(id), "r"(threads) : "memory");
}

// Counts towards barrier `id` without waiting for it.
__device__ __forceinline__ void arrive_named(int id, int threads) {
    asm volatile("bar.arrive %0, %1;" :: "r"(id), "r"(threads) : "memory");
}

// Waits for every block of the cluster, and orders their memory accesses.
__device__ __forceinline__ void sync_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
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

// Waits until the previous kernel of the stream has finished and its writes are visible.
__device__ __forceinline__ void wait_for_previous_kernel() {
    asm volatile("griddepcontrol.wait;" ::: "memory");
}

// Lets the next kernel of the stream begin, as far as its own wait.
__device__ __forceinline__ void let_next_kernel_start() {
    asm volatile("griddepcontrol.launch_dependents;");
}

// Stops the compiler turning the branch that this is in into selections, which every pass would pay for.
__device__ __forceinline__ void keep_branch() {
    asm volatile("");
}
