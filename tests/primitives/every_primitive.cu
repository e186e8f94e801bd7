// Instantiates every device primitive that the architecture has. It is compiled, and never run.

template <class T> __device__ void move_elements(T *p) {
    constexpr int N = 16 / sizeof(T);
    T regs[N];
    load_global<N>(regs, p + threadIdx.x * N);
    store_shared<N>(threadIdx.x * 16, regs);
    load_global<1>(regs, p + 1);
    load_global<N / 2>(regs, p + N);
    store_shared<N / 2>(8, regs);
    sync_block();
    load_shared<N>(regs, threadIdx.x * 32);
    regs[0] = shuffle(regs[1], 3);
    regs[1] = shuffle_xor(regs[0], 4);
    store_global<N>(p, regs);
    ldmatrix<4, true>(regs, threadIdx.x * 16);
#if __CUDA_ARCH__ >= 900
    stmatrix<4, false>(threadIdx.x * 16, regs);
    stmatrix<2, true>(threadIdx.x * 16, regs);
#endif
    ldmatrix<2, false>(regs, threadIdx.x * 16);
    store_global<N>(p + N, regs);
}

template <Scope SCOPE, class T> __device__ void add_elements(T *p) {
    T regs[8];
    for (int i = 0; i < 8; i++)
        regs[i] = p[i];
    p[0] = atomic_add<SCOPE>(p + 1, regs[0]);
    reduce_add<SCOPE, 1>(p + 8, regs);
    reduce_add<SCOPE, 2>(p + 16, regs);
    reduce_add<SCOPE, 8>(p + 24, regs);
}

template <Scope SCOPE, class T> __device__ void update_elements(T *p) {
    add_elements<SCOPE>(p);
    T value = atomic_min<SCOPE>(p, atomic_max<SCOPE>(p + 1, atomic_load<SCOPE>(p + 2)));
    atomic_store<SCOPE>(p, atomic_cas<SCOPE>(p, value, atomic_xchg<SCOPE>(p + 3, value)));
    if constexpr (T(0.5) == 0)
        atomic_and<SCOPE>(p, atomic_or<SCOPE>(p, atomic_xor<SCOPE>(p, value)));
}

template <Scope SCOPE> __device__ void use_atomics(void *p) {
    add_elements<SCOPE>((f16 *)p);
    add_elements<SCOPE>((bf16 *)p);
    update_elements<SCOPE>((i32 *)p);
    update_elements<SCOPE>((u32 *)p);
    update_elements<SCOPE>((i64 *)p);
    update_elements<SCOPE>((u64 *)p);
    update_elements<SCOPE>((f32 *)p);
    update_elements<SCOPE>((f64 *)p);
    fence<SCOPE>();
}

extern "C" __global__ void moves(void *p) {
    move_elements((bool *)p);
    move_elements((i8 *)p);
    move_elements((f8e4m3 *)p);
    move_elements((bf16 *)p);
    move_elements((tf32 *)p);
    move_elements((f32 *)p);
    move_elements((f64 *)p);
}

extern "C" __global__ void atomics(void *p, FailureRecord *record) {
    use_atomics<scope_block>(p);
    use_atomics<scope_device>(p);
    use_atomics<scope_system>(p);
    record_failure(record, 1, 2, 3, warp_index());
    print_lock();
    print_unlock();
}

extern "C" __global__ void ampere(f32 *f, i32 *i, const void *p) {
    mbarrier_init(0, 32);
    mbarrier_fence_init();
    sync_warp();
    ldgsts<4>(16, p, *i);
    ldgsts<8>(32, p, 8);
    ldgsts<16>(48, p, 0);
    ldgsts_arrive(0);
    ldgsts_commit();
    ldgsts_wait<1>();
    mbarrier_arrive(0);
    mbarrier_wait(0, 1);
    arrive_named(1, 64);
    sync_named(*i, 64);
    mma_m16n8k16_f32_f16(f, (f16 *)p, (f16 *)p);
    mma_m16n8k16_f32_bf16(f, (bf16 *)p, (bf16 *)p);
    mma_m16n8k8_f32_tf32(f, (tf32 *)p, (tf32 *)p);
    mma_m16n8k32_i32_i8(i, (i8 *)p, (i8 *)p);
    mma_m16n8k32_i32_u8(i, (u8 *)p, (u8 *)p);
#if __CUDA_ARCH__ >= 890
    mma_m16n8k32_f32_f8e4m3(f, (f8e4m3 *)p, (f8e4m3 *)p);
    mma_m16n8k32_f32_f8e5m2(f, (f8e5m2 *)p, (f8e5m2 *)p);
#endif
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void __cluster_dims__(2, 1, 1)
    clusters(const __grid_constant__ TensorMap map, void *p) {
    wait_for_previous_kernel();
    let_next_kernel_start();
    arrive_cluster();
    wait_cluster();
    if (elect_one()) {
        tma_prefetch_map(&map);
        mbarrier_expect(0, 128);
        tma_load_bulk(128, p, 16, 0);
        tma_load_1d(128, &map, 0, 1);
        tma_load_2d(128, &map, 0, 1, 2);
        tma_load_3d(128, &map, 0, 1, 2, 3);
        tma_load_4d(128, &map, 0, 1, 2, 3, 4);
        tma_load_5d(128, &map, 0, 1, 2, 3, 4, 5);
#if __CUDA_ARCH__ == 900
        tma_multicast_1d(128, &map, 0, 3, 1);
        tma_multicast_2d(128, &map, 0, 3, 1, 2);
        tma_multicast_3d(128, &map, 0, 3, 1, 2, 3);
        tma_multicast_4d(128, &map, 0, 3, 1, 2, 3, 4);
        tma_multicast_5d(128, &map, 0, 3, 1, 2, 3, 4, 5);
#endif
        fence_async_shared();
        tma_store_1d(&map, 128, 1);
        tma_store_2d(&map, 128, 1, 2);
        tma_store_3d(&map, 128, 1, 2, 3);
        tma_store_4d(&map, 128, 1, 2, 3, 4);
        tma_store_5d(&map, 128, 1, 2, 3, 4, 5);
        tma_store_commit();
        tma_store_wait_read<1>();
        tma_store_wait<0>();
    }
    store_remote(16, cluster_rank() ^ 1, 1.0f, 0);
    store_remote(24, 0, 1.0, 0);
    mbarrier_arrive_remote(0, 1);
    mbarrier_wait_cluster(0, 0);
    sync_cluster();
}
#endif

#if __CUDA_ARCH__ == 900
extern "C" __global__ void __launch_bounds__(384, 1) warpgroups(f32 *floats, i32 *integers, const bf16 *p) {
    if (warp_index() < 4) {
        lower_registers<40>();
        return;
    }
    raise_registers<232>();
    f32 f[128];
    i32 i[4];
    u32 a[4] = {pack_word(p), pack_word(p + 2), pack_word(p + 4), pack_word(p + 6)};
    u64 b = wgmma_descriptor(1024, 16, 1024, 128);
    pin<4>(a);
    wgmma_fence();
    wgmma_m64n256k16_f32_bf16_ss<true, false>(f, b, b + 2, false);
    wgmma_m64n256k16_f32_f16_rs<true>(f, a, b, true);
    wgmma_m64n256k8_f32_tf32_ss<false, false>(f, b, b, true);
    wgmma_m64n256k32_f32_f8e4m3_rs<false>(f, a, b, true);
    wgmma_m64n256k32_f32_f8e5m2_ss<false, false>(f, b, b, true);
    wgmma_m64n8k32_i32_i8_ss<false, false>(i, b, b, false);
    wgmma_m64n8k32_i32_u8_rs<false>(i, a, b, true);
    wgmma_commit();
    wgmma_wait<0>();
    pin<128>(f);
    pin<4>(i);
#pragma unroll
    for (int k = 0; k < 128; k += 4)
        store_global<4>(floats + k, f + k);
    store_global<4>(integers, i);
}
#endif
