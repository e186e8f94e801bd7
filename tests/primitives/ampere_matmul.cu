// c[64, 32] = a[64, k] @ b[k, 32] in f16, on mma.sync, behind a pipeline of LDGSTS. k is a multiple of 8.

constexpr int STAGES = 3, A_BYTES = 64 * 32, STAGE_BYTES = A_BYTES + 16 * 64;

extern "C" __global__ void __launch_bounds__(128) matmul(const f16 *a, const f16 *b, f32 *c, int k) {
    int thread = threadIdx.x, warp = warp_index(), lane = thread % 32;
    auto fetch = [&](int step) {
        u32 slot = step % STAGES * STAGE_BYTES;
        int column = step * 16 + thread % 2 * 8, row = step * 16 + thread / 8;
        ldgsts<16>(slot + thread * 16, a + thread / 2 * k + column, column < k ? 16 : 0);
        ldgsts<8>(slot + A_BYTES + thread * 8, b + row * 32 + thread % 8 * 4, row < k ? 8 : 0);
        ldgsts_commit();
    };
    f32 acc[16] = {};
    fetch(0);
    fetch(1);
    for (int step = 0; step * 16 < k; step++) {
        u32 slot = step % STAGES * STAGE_BYTES;
        ldgsts_wait<1>();
        sync_block();
        fetch(step + 2);
        f16 left[8], right[8];
        ldmatrix<4, false>(left, slot + (warp * 16 + lane % 16) * 32 + lane / 16 * 16);
#pragma unroll
        for (int j = 0; j < 2; j++) {
            ldmatrix<4, true>(right, slot + A_BYTES + lane % 16 * 64 + j * 32 + lane / 16 * 16);
            mma_m16n8k16_f32_f16(acc + 8 * j, left, right);
            mma_m16n8k16_f32_f16(acc + 8 * j + 4, left, right + 4);
        }
    }
    ldgsts_wait<0>();
#pragma unroll
    for (int i = 0; i < 16; i += 2)
        store_global<2>(c + (warp * 16 + lane / 4 + i / 2 % 2 * 8) * 32 + i / 4 * 8 + lane % 4 * 2, acc + i);
}
