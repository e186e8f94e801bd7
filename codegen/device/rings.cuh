// Rings of shared-memory slots, and turns at a pipe.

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

// Tells the producer that this warp has finished with its oldest slot, if it holds one. That takes no branch,
// beyond which NVVM would put off arithmetic that should overlap the products.
template <class R> __device__ __forceinline__ void release_slot(R &ring, bool holds = true) {
    u32 barrier = empty_barrier(ring, ring.free.next(holds));
    sync_warp();
    mbarrier_arrive(barrier, holds & (threadIdx.x % 32 == 0));
}

// Tells the producers of both blocks of a pair, since each of them writes to the slot.
template <class R> __device__ __forceinline__ void release_slot_in_pair(R &ring, bool holds = true) {
    u32 barrier = empty_barrier(ring, ring.free.next(holds));
    sync_warp();
    mbarrier_arrive_remote(barrier, threadIdx.x % 2, holds & (threadIdx.x % 32 < 2));
}

// The same from every thread. Where threads fill the slot, racecheck follows no other path from each reader.
template <class R> __device__ __forceinline__ void release_slot_by_thread(R &ring, bool holds = true) {
    mbarrier_arrive(empty_barrier(ring, ring.free.next(holds)), holds);
}

// Each thread tells its own block's producer, and each warp the other block's.
template <class R>
__device__ __forceinline__ void release_slot_in_pair_by_thread(R &ring, bool holds = true) {
    u32 barrier = empty_barrier(ring, ring.free.next(holds));
    mbarrier_arrive(barrier, holds);
    sync_warp();
    mbarrier_arrive_remote(barrier, cluster_rank() ^ 1, holds & (threadIdx.x % 32 == 0));
}

// Waits for the last releases, so that the other block of the pair never signals one that has exited.
template <class R> __device__ __forceinline__ void await_releases(R &ring) {
#pragma unroll 1
    for (int slot = 0; slot < R::stages; ++slot)
        reserve_slot(ring);
}

// Waits until the other blocks of the cluster have sent their part of a tile.
template <class R> __device__ __forceinline__ void await_cluster(R &ring) {
    mbarrier_wait_cluster(full_barrier(ring, 0), ring.drain.parity);
    ring.drain.next();
}

// Warpgroups use a pipe in turn. Each waits on a named barrier of its own, counting from `first`.
__device__ __forceinline__ void take_turn(int first, int warp) {
    sync_named(first + warp / 4, 256);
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

// Notes how far a ring has been drained, for the other of two teams. Each team has a word at `places`.
template <class R> __device__ __forceinline__ void leave_ring(const R &ring, u32 places, int team) {
    u32 place = ring.drain.slot * 2 + ring.drain.parity;
    if (threadIdx.x % 128 == 0)
        store_shared<1>(places + 4 * (1 - team), &place);
}

// Goes on from where the other team left a ring.
template <class R> __device__ __forceinline__ void resume_ring(R &ring, u32 places, int team) {
    u32 place;
    load_shared<1>(&place, places + 4 * team);
    place = shuffle(place, 0); // shows the compiler that all lanes agree
    ring.drain.slot = ring.free.slot = place / 2;
    ring.drain.parity = place % 2;
}
