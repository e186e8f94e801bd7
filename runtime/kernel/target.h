// The device that a call is compiled for.
#ifndef TILEC_RUNTIME_KERNEL_TARGET_H
#define TILEC_RUNTIME_KERNEL_TARGET_H

#include "codegen/model/gpu.h"
#include "runtime/cuda/driver.h"

typedef struct Target {
    tilec_options options; // with `arch` filled in
    int sm_count;
    Gpu *gpu;              // NULL on the CPU, and where there is none
    const GpuModel *model; // to plan for in place of `gpu`, or NULL
} Target;

tilec_status target_of_stream(tilec_stream stream, const tilec_options *options, Target *target);

// For showing code: the GPU that is present, which `peeked` then describes, or else the architecture's usual
// one. With `peeked` NULL it does not look for one.
tilec_status target_for_output(const tilec_options *options, Gpu *peeked, Target *target);

GpuModel model_of(const Gpu *gpu);
GpuModel target_model(const Target *target);

#endif
