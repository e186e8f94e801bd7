// c[64, 128] = a[64, K] @ b[K, 128] for 128 bytes of k, with both operands in shared memory as TMA leaves
// them: in panels WIDTH bytes wide. The test supplies T, Sum, WGMMA_SS, WGMMA_RS, SWIZZLE, MN_MAJOR and
// A_IN_REGISTERS.

constexpr int WIDTH = SWIZZLE ? SWIZZLE : 16, K = 128 / sizeof(T), B_START = 64 * 128, BARRIER = 192 * 128;

__device__ void fetch(u32 start, const TensorMap *map, int lines) {
    int rows = MN_MAJOR ? K : lines;
    for (int panel = 0; panel < lines * 128 / (rows * WIDTH); panel++)
        tma_load_2d(start + panel * rows * WIDTH, map, BARRIER, panel * WIDTH / sizeof(T), 0);
}

__device__ u64 describe(u32 start, int lines, int step) {
    int panel_bytes = (MN_MAJOR ? K : lines) * WIDTH;
    start += MN_MAJOR ? step * 16 * WIDTH : step * 32 / WIDTH * panel_bytes + step * 32 % WIDTH;
    if (MN_MAJOR && !SWIZZLE)
        return wgmma_descriptor(start, 8 * WIDTH, panel_bytes, 0);
    return wgmma_descriptor(start, panel_bytes, 8 * WIDTH, SWIZZLE);
}

extern "C" __global__ void __launch_bounds__(128)
    product(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, const T *a_rows,
            Sum *c) {
    int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, quad = threadIdx.x % 4;
    if (threadIdx.x == 0) {
        mbarrier_init(BARRIER, 1);
        mbarrier_fence_init();
        mbarrier_expect(BARRIER, BARRIER);
        fetch(0, &a, 64);
        fetch(B_START, &b, 128);
    }
    sync_block();
    u32 fragments[16];
#pragma unroll
    for (int i = 0; i < 16; i++)
        load_global<1>(fragments + i, (const u32 *)a_rows + (row + i % 2 * 8) * 32 + i / 2 * 4 + quad);
    Sum acc[64];
    mbarrier_wait(BARRIER, 0);
    pin<16>(fragments);
    wgmma_fence();
#pragma unroll
    for (int step = 0; step < 4; step++) {
        if (A_IN_REGISTERS)
            WGMMA_RS<MN_MAJOR>(acc, fragments + 4 * step, describe(B_START, 128, step), step > 0);
        else
            WGMMA_SS<MN_MAJOR, MN_MAJOR>(acc, describe(0, 64, step), describe(B_START, 128, step), step > 0);
    }
    wgmma_commit();
    wgmma_wait<0>();
    pin<64>(acc);
#pragma unroll
    for (int i = 0; i < 64; i++)
        c[(row + i / 2 % 2 * 8) * 128 + i / 4 * 8 + quad * 2 + i % 2] = acc[i];
}
