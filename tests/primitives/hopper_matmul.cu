// c = a @ transpose(b) in bf16, as a persistent kernel with a producer warpgroup and two consumers, in
// clusters of two that share their tile of b by multicast. M is a multiple of 256.

constexpr int STAGES = 3, A_BYTES = 128 * 128, B_BYTES = 256 * 128, STAGE_BYTES = A_BYTES + B_BYTES;
constexpr u32 STAGING = STAGES * STAGE_BYTES, FULL = STAGING + 2 * 64 * 512, EMPTY = FULL + 8 * STAGES;

extern "C" __global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1)
    matmul(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
           const __grid_constant__ TensorMap c, int m, int n, int k) {
    int warp = warp_index(), lane = threadIdx.x % 32, rank = cluster_rank();
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < STAGES; stage++) {
            mbarrier_init(FULL + 8 * stage, 1);
            mbarrier_init(EMPTY + 8 * stage, 4);
        }
        mbarrier_fence_init();
    }
    arrive_cluster();
    wait_cluster();
    int tiles = m / 256 * ((n + 255) / 256), steps = (k + 63) / 64, turn = 0;
    if (warp < 4) {
        lower_registers<40>();
        if (warp == 0 && elect_one()) {
            for (int tile = blockIdx.x / 2; tile < tiles; tile += gridDim.x / 2) {
                int row = tile % (m / 256) * 256 + rank * 128, column = tile / (m / 256) * 256;
                for (int step = 0; step < steps; step++, turn++) {
                    u32 stage = turn % STAGES, slot = stage * STAGE_BYTES, full = FULL + 8 * stage;
                    mbarrier_wait(EMPTY + 8 * stage, turn / STAGES % 2 ^ 1);
                    mbarrier_expect(full, STAGE_BYTES);
                    tma_load_2d(slot, &a, full, step * 64, row);
                    tma_multicast_2d(slot + A_BYTES + rank * B_BYTES / 2, &b, full, 3, step * 64,
                                     column + rank * 128);
                }
            }
        }
    } else {
        raise_registers<232>();
        int group = warp / 4 - 1, thread = threadIdx.x % 128;
        u32 staging = STAGING + group * 64 * 512;
        for (int tile = blockIdx.x / 2; tile < tiles; tile += gridDim.x / 2) {
            int row = tile % (m / 256) * 256 + rank * 128 + group * 64, column = tile / (m / 256) * 256;
            f32 acc[128];
            for (int step = 0; step < steps; step++, turn++) {
                u32 stage = turn % STAGES, slot = stage * STAGE_BYTES;
                u64 left = wgmma_descriptor(slot + group * A_BYTES / 2, 16, 1024, 128);
                u64 right = wgmma_descriptor(slot + A_BYTES, 16, 1024, 128);
                mbarrier_wait(FULL + 8 * stage, turn / STAGES % 2);
                wgmma_fence();
#pragma unroll
                for (int i = 0; i < 4; i++)
                    wgmma_m64n256k16_f32_bf16_ss<false, false>(acc, left + 2 * i, right + 2 * i, step || i);
                wgmma_commit();
                wgmma_wait<1>();
                if (step > 0 && thread < 2)
                    mbarrier_arrive_remote(EMPTY + (turn - 1) % STAGES * 8, thread);
            }
            wgmma_wait<0>();
            pin<128>(acc);
            if (thread < 2)
                mbarrier_arrive_remote(EMPTY + (turn - 1) % STAGES * 8, thread);

            if (thread == 0)
                tma_store_wait_read<0>(); // the previous tile
            sync_named(1 + group, 128);   // the staging area is free
#pragma unroll
            for (int j = 0; j < 16; j++) {
                bf16 narrow[8];
#pragma unroll
                for (int i = 0; i < 8; i++)
                    narrow[i] = f32_to_bf16(acc[8 * j + i]);
                int line = warp % 4 * 16 + lane % 16, chunk = j % 4 * 2 + lane / 16;
                stmatrix<4, false>(staging + j / 4 * 8192 + line * 128 + (chunk ^ line % 8) * 16, narrow);
            }
            fence_async_shared();
            sync_named(1 + group, 128); // the staging area is full
            if (thread == 0) {
                for (int panel = 0; panel < 4; panel++)
                    tma_store_2d(&c, staging + panel * 8192, column + panel * 64, row);
                tma_store_commit();
            }
        }
        if (thread == 0)
            tma_store_wait_read<0>(); // the last tile
    }
    sync_cluster();
}
