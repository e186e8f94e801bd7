// The device that a call is compiled for.
#ifndef TILEC_RUNTIME_KERNEL_TARGET_H
#define TILEC_RUNTIME_KERNEL_TARGET_H

#include "runtime/cuda/driver.h"

typedef struct Target {
    tilec_options options; // with `arch` filled in
    int sm_count;
    Gpu *gpu; // NULL on the CPU, and where there is none
} Target;

tilec_status target_of_stream(tilec_stream stream, const tilec_options *options, Target *target);

// For showing code: the GPU that is present, which `peeked` then describes, or else an H100.
// With `peeked` NULL it does not look for one.
tilec_status target_for_output(const tilec_options *options, Gpu *peeked, Target *target);

#endif
