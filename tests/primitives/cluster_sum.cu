// Each thread of a cluster of four gets the sum of its 256 values, through distributed shared memory.

constexpr u32 PARTS = 256, LANDED = PARTS + 32, EXCHANGED = LANDED + 8;

extern "C" __global__ void __cluster_dims__(4, 1, 1) __launch_bounds__(64) sum(const f32 *x, f32 *y) {
    int warp = warp_index(), lane = threadIdx.x % 32;
    if (threadIdx.x == 0) {
        mbarrier_init(LANDED, 1);
        mbarrier_init(EXCHANGED, 1);
        mbarrier_fence_init();
        mbarrier_expect(LANDED, 256);
        mbarrier_expect(EXCHANGED, 32);
        tma_load_bulk(0, x + blockIdx.x * 64, 256, LANDED);
    }
    arrive_cluster();
    wait_cluster();
    mbarrier_wait(LANDED, 0);
    f32 part, parts[8], total = 0;
    load_shared<1>(&part, threadIdx.x * 4);
    for (int mask = 1; mask < 32; mask *= 2)
        part += shuffle_xor(part, mask);
    if (lane < 4)
        store_remote(PARTS + cluster_rank() * 8 + warp * 4, lane, part, EXCHANGED);
    mbarrier_wait_cluster(EXCHANGED, 0);
    load_shared<4>(parts, PARTS);
    load_shared<4>(parts + 4, PARTS + 16);
    for (int i = 0; i < 8; i++)
        total += parts[i];
    y[blockIdx.x * 64 + threadIdx.x] = total;
    sync_cluster();
}
