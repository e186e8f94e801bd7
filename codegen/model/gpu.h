// The figures of one GPU, which the driver can tell. It holds no pointers, so it can be hashed and stored.
#ifndef TILEC_CODEGEN_MODEL_GPU_H
#define TILEC_CODEGEN_MODEL_GPU_H

typedef struct GpuModel {
    int arch; // the GPU's own, which may be later than the code's
    int sm_count;
    int shared_bytes_per_sm, threads_per_sm;
    int largest_cluster; // in blocks
    int l2_kib;
    int clock_mhz;
    int memory_gb_per_s;
} GpuModel;

// The common GPUs in turn, then NULL. The first of each architecture is its default.
const GpuModel *known_gpu(int index);
GpuModel default_gpu(int arch);

// Fills in the figures that are 0, and gives a known GPU's where they are all but the same, so that cards of
// one kind make the same choices, and `prepare` can make them ahead.
GpuModel recognize_gpu(GpuModel measured);

#endif
