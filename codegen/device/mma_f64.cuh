// Products of doubles on the tensor cores, which round as fused multiply-adds do.

// The warp adds the product of A (16 x 4) and B (4 x 8) to `regs`. Hopper needs this shape for its full rate.
__device__ __forceinline__ void mma_m16n8k4_f64_f64(f64 *regs, const f64 *a, const f64 *b) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
                 " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(regs[0]), "+d"(regs[1]), "+d"(regs[2]), "+d"(regs[3])
                 : "d"(a[0]), "d"(a[1]), "d"(b[0]));
#else
#pragma unroll
    for (int half = 0; half < 2; half++)
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : "+d"(regs[2 * half]), "+d"(regs[2 * half + 1])
                     : "d"(a[half]), "d"(b[0]));
#endif
}
