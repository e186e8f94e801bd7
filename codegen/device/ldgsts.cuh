// Asynchronous copies from global to shared memory, issued by each thread for itself.
// The formatter mistakes `::` in an asm statement for a scope.
// clang-format off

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

// Arrives on an mbarrier once this thread's copies so far have landed.
__device__ __forceinline__ void ldgsts_arrive(u32 barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];"
                 :: "r"(shared_address(barrier)) : "memory");
}
