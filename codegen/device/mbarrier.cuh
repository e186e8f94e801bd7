// Barriers in shared memory that count arrivals and bytes, and signals between the blocks of a cluster.
// The formatter mistakes `::` in an asm statement for a scope.
// clang-format off

// Sets up an mbarrier, each phase of which takes `count` arrivals.
__device__ __forceinline__ void mbarrier_init(u32 barrier, int count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(shared_address(barrier)), "r"(count) : "memory");
}

// Publishes the mbarriers that this thread has set up to TMA and to the cluster.
__device__ __forceinline__ void mbarrier_fence_init() {
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
}

// Arrives on an mbarrier, if `arrives`. A branch in place of the predicate can make ptxas serialize wgmmas.
__device__ __forceinline__ void mbarrier_arrive(u32 barrier, bool arrives = true) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared.b64 _, [%0]; }"
                 :: "r"(shared_address(barrier)), "r"((u32)arrives) : "memory");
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

// Arrives on an mbarrier, and makes its phase wait for `bytes` more bytes to land.
__device__ __forceinline__ void mbarrier_expect(u32 barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 :: "r"(shared_address(barrier)), "r"(bytes) : "memory");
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

// Waits until an mbarrier's phase of this parity is complete, and sees what other blocks wrote for it.
__device__ __forceinline__ void mbarrier_wait_cluster(u32 barrier, u32 parity) {
    asm volatile("{ .reg .pred done; retry:"
                 "  mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%0], %1;"
                 "  @!done bra retry; }"
                 :: "r"(shared_address(barrier)), "r"(parity) : "memory");
}

// Sends a 4- or 8-byte value to block `rank` of the cluster, and counts its bytes on an mbarrier there.
template <class T> __device__ __forceinline__ void store_remote(u32 to, u32 rank, T value, u32 barrier) {
    static_assert(sizeof value == 4 || sizeof value == 8);
    u32 address = remote_address(to, rank), signal = remote_address(barrier, rank);
    if constexpr (sizeof value == 4)
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                     :: "r"(address), "r"(pack_registers<u32>(&value)), "r"(signal) : "memory");
    else
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];"
                     :: "r"(address), "l"(pack_registers<u64>(&value)), "r"(signal) : "memory");
}
