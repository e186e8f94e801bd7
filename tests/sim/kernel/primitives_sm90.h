// Host versions of the primitives that need sm_90. Each paragraph takes the place of the one in
// codegen/device that defines the same function.

template <int COUNT, bool TRANSPOSE, class T> void stmatrix(u32 row, const T *regs) {
    static_assert(COUNT == 1 || COUNT == 2 || COUNT == 4);
    sim::stmatrix(__SITE, row, regs, COUNT, TRANSPOSE);
}

inline bool elect_one() {
    return sim::elect_one(__SITE);
}

inline void sync_cluster() {
    sim::arrive_cluster(__SITE, false);
    sim::wait_cluster(__SITE);
}

inline void arrive_cluster() {
    sim::arrive_cluster(__SITE, true);
}

inline void wait_cluster() {
    sim::wait_cluster(__SITE);
}

inline u32 cluster_rank() {
    return sim::cluster_rank();
}

inline void wait_for_previous_kernel() {
    sim::wait_for_previous_kernel();
}

inline void let_next_kernel_start() {}

// The host versions of its users take the rank itself.
void remote_address();

inline void mbarrier_arrive_remote(u32 barrier, u32 rank, bool arrives = true) {
    if (arrives)
        sim::mbarrier_arrive(__SITE, barrier, rank, 0);
}

inline void mbarrier_expect(u32 barrier, int bytes) {
    sim::mbarrier_arrive(__SITE, barrier, sim::cluster_rank(), bytes);
}

inline void mbarrier_wait_cluster(u32 barrier, u32 parity) {
    sim::mbarrier_wait(__SITE, barrier, parity);
}

template <class T> void store_remote(u32 to, u32 rank, T value, u32 barrier) {
    static_assert(sizeof value == 4 || sizeof value == 8);
    sim::store_remote(__SITE, to, rank, &value, sizeof value, barrier);
}

inline void tma_prefetch_map(const TensorMap *) {}

inline void fence_async_shared() {
    sim::fence_async_shared();
}

inline void tma_load_bulk(u32 to, const void *from, int bytes, u32 barrier) {
    sim::tma_load_bulk(__SITE, to, from, bytes, barrier);
}

inline void tma_store_commit() {
    sim::tma_store_commit();
}

template <int PENDING> void tma_store_wait_read() {
    static_assert(PENDING >= 0);
    sim::tma_store_wait(PENDING, true);
}

template <int PENDING> void tma_store_wait() {
    static_assert(PENDING >= 0);
    sim::tma_store_wait(PENDING, false);
}

inline void wgmma_fence() {
    sim::wgmma_fence();
}

inline void end_basic_block() {}

template <int N> void renew(f32 *) {}

inline void wgmma_commit() {
    sim::wgmma_commit();
}

template <int PENDING> void wgmma_wait() {
    static_assert(PENDING >= 0);
    sim::wgmma_wait(PENDING);
}

template <int N> void raise_registers() {
    sim::set_register_count(__SITE, N, true);
}

template <int N> void lower_registers() {
    sim::set_register_count(__SITE, N, false);
}

inline void prefetch_to_l2(const void *, int) {}

inline void prefetch_line_to_l2(const void *, int) {}
