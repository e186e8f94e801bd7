// Chooses the architecture and the number of multiprocessors that a call is compiled for.
#include "runtime/kernel/target.h"

#include "runtime/base/sized.h"
#include "runtime/cuda/nvrtc.h"

enum {
    CPU_SM_COUNT = 4, // more than one, so that the interpreter exercises a grid-stride loop
    H100_SM_COUNT = 132,
};

static void complete(Target *target, Gpu *gpu, int sm_count_without) {
    target->gpu = gpu;
    target->sm_count = gpu ? gpu->sm_count : sm_count_without;
    if (!target->options.arch)
        target->options.arch = gpu ? gpu->arch : DEFAULT_ARCH;
}

tilec_status target_of_stream(tilec_stream stream, const tilec_options *options, Target *target) {
    Gpu *gpu = NULL;
    TRY(take_options(options, &target->options));
    if (stream != TILEC_CPU)
        TRY(current_gpu(stream, &gpu));
    complete(target, gpu, CPU_SM_COUNT);
    // Code for sm_90a runs on nothing else.
    int arch = target->options.arch;
    if (gpu && arch != gpu->arch && (arch > gpu->arch || arch == 90))
        return FAIL(TILEC_ERROR_ARGUMENT, "%s is sm_%d, and cannot run code for %s", gpu->name, gpu->arch,
                    arch_name(arch).text);
    return TILEC_OK;
}

tilec_status target_for_output(const tilec_options *options, Gpu *peeked, Target *target) {
    TRY(take_options(options, &target->options));
    complete(target, peeked && peek_gpu(peeked) == TILEC_OK ? peeked : NULL, H100_SM_COUNT);
    return TILEC_OK;
}
