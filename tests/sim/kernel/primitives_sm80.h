// Host versions of the primitives that every architecture has. Each paragraph takes the place of the one in
// codegen/device that defines the same function.

inline u32 shared_address(u32 offset) {
    return sim::shared_address(offset);
}

template <int N, bool DONE_WITH = false, class T> void load_global(T *regs, const T *from) {
    sim::load_global(__SITE, regs, from, N * sizeof(T));
}

template <int N, bool DONE_WITH = false, class T> void store_global(T *to, const T *regs) {
    sim::store_global(__SITE, to, regs, N * sizeof(T));
}

template <int N, class T> void load_shared(T *regs, u32 from, int further = 0) {
    sim::load_shared(__SITE, regs, from + further, N * sizeof(T));
}

template <int N, class T> void store_shared(u32 to, const T *regs, int further = 0) {
    sim::store_shared(__SITE, to + further, regs, N * sizeof(T));
}

template <class T> void add_to_shared(u32 at, T value, bool adds) {
    value = adds ? value : 0;
    sim::add_to_shared(__SITE, at, &value, sizeof value, T(1) / 2 != 0);
}

template <int COUNT, bool TRANSPOSE, class T> void ldmatrix(T *regs, u32 row) {
    static_assert(COUNT == 1 || COUNT == 2 || COUNT == 4);
    sim::ldmatrix(__SITE, regs, row, COUNT, TRANSPOSE);
}

template <class T> T shuffle(T value, int lane) {
    sim::shuffle(__SITE, &value, sizeof value, lane);
    return value;
}

template <class T> T shuffle_xor(T value, int mask) {
    sim::shuffle(__SITE, &value, sizeof value, threadIdx.x ^ mask);
    return value;
}

inline u32 pick_bytes(u32 low, u32 high, u32 choices) {
    u32 word = 0;
    for (int i = 0; i < 4; i++)
        word |= u32((u64(high) << 32 | low) >> 8 * (choices >> 4 * i & 7) & 0xff) << 8 * i;
    return word;
}

inline int warp_index() {
    int index = threadIdx.x / 32;
    sim::shuffle(__SITE, &index, sizeof index, 0);
    return index;
}

inline void sync_warp() {
    sim::sync_warp(__SITE);
}

inline void sync_block() {
    sim::sync_block(__SITE);
}

inline void sync_named(int id, int threads) {
    sim::named_barrier(__SITE, id, threads, true);
}

inline void arrive_named(int id, int threads) {
    sim::named_barrier(__SITE, id, threads, false);
}

template <int BYTES> void ldgsts(u32 to, const void *from, int valid_bytes) {
    static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16);
    sim::ldgsts(__SITE, to, from, BYTES, valid_bytes);
}

inline void ldgsts_commit() {
    sim::ldgsts_commit();
}

template <int PENDING> void ldgsts_wait() {
    static_assert(PENDING >= 0);
    sim::ldgsts_wait(PENDING);
}

inline void ldgsts_arrive(u32 barrier) {
    sim::ldgsts_arrive(__SITE, barrier);
}

inline void mbarrier_init(u32 barrier, int count) {
    sim::mbarrier_init(__SITE, barrier, count);
}

inline void mbarrier_fence_init() {
    sim::mbarrier_fence_init();
}

inline void mbarrier_arrive(u32 barrier, bool arrives = true) {
    if (arrives)
        sim::mbarrier_arrive(__SITE, barrier, sim::cluster_rank(), 0);
}

inline void mbarrier_wait(u32 barrier, u32 parity) {
    sim::mbarrier_wait(__SITE, barrier, parity);
}

template <int N, class T> void pin(T *) {
    static_assert(sizeof(T) == 4);
}
