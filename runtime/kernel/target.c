// Chooses the architecture and the GPU that a call is compiled for.
#include "runtime/kernel/target.h"

#include "runtime/base/sized.h"
#include "runtime/cuda/nvrtc.h"

enum { CPU_SM_COUNT = 4 }; // more than one, so that the interpreter exercises a grid-stride loop

static void complete(Target *target, Gpu *gpu) {
    target->gpu = gpu;
    target->model = NULL;
    target->sm_count = gpu ? gpu->sm_count : CPU_SM_COUNT;
    if (!target->options.arch)
        target->options.arch = gpu ? gpu->arch : DEFAULT_ARCH;
}

// Code for sm_90a runs on nothing else.
static bool can_run(const Gpu *gpu, int arch) {
    return arch == gpu->arch || (arch < gpu->arch && arch != 90);
}

tilec_status target_of_stream(tilec_stream stream, const tilec_options *options, Target *target) {
    Gpu *gpu = NULL;
    TRY(take_options(options, &target->options));
    if (stream != TILEC_CPU && target->options.sanitize)
        return FAIL(TILEC_ERROR_ARGUMENT, "sanitize runs only on the CPU");
    if (stream != TILEC_CPU)
        TRY(current_gpu(stream, &gpu));
    complete(target, gpu);
    int arch = target->options.arch;
    if (gpu && !can_run(gpu, arch))
        return FAIL(TILEC_ERROR_ARGUMENT, "%s is sm_%d, and cannot run code for %s", gpu->name, gpu->arch,
                    arch_name(arch).text);
    return TILEC_OK;
}

tilec_status target_for_output(const tilec_options *options, Gpu *peeked, Target *target) {
    TRY(take_options(options, &target->options));
    int arch = target->options.arch;
    complete(target,
             peeked && peek_gpu(peeked) == TILEC_OK && (!arch || can_run(peeked, arch)) ? peeked : NULL);
    if (!target->gpu)
        target->sm_count = default_gpu(target->options.arch).sm_count;
    return TILEC_OK;
}

GpuModel model_of(const Gpu *gpu) {
    const GpuFigures *figures = &gpu->figures;
    int64_t bits_per_millisecond = 2 * (int64_t)figures->memory_clock_khz * figures->memory_bus_bits;
    return recognize_gpu((GpuModel){.arch = gpu->arch,
                                    .sm_count = gpu->sm_count,
                                    .shared_bytes_per_sm = figures->shared_bytes_per_sm,
                                    .threads_per_sm = figures->threads_per_sm,
                                    .largest_cluster = figures->largest_cluster,
                                    .l2_kib = figures->l2_bytes / 1024,
                                    .clock_mhz = figures->clock_khz / 1000,
                                    .memory_gb_per_s = (int)(bits_per_millisecond / 8 / 1000 / 1000)});
}

GpuModel target_model(const Target *target) {
    return target->model ? *target->model
           : target->gpu ? model_of(target->gpu)
                         : default_gpu(target->options.arch);
}
