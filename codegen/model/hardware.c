#include "codegen/model/hardware.h"

#include "support/bits.h"

// From the CUDA Programming Guide's table of instruction throughput, and the data sheets' tensor rates with
// f32 sums. On Hopper and later, `mma.sync` reaches about two thirds of what `wgmma` does.
static Rates rates_of(int arch) {
    if (arch == 80)
        return (Rates){0, 1024, 64, 64, 32, 16};
    if (arch == 90)
        return (Rates){2048, 1400, 128, 128, 64, 16};
    if (arch == 100)
        return (Rates){0, 1400, 64, 128, 64, 16};
    return (Rates){0, arch > 100 && arch < 120 ? 1400 : 256, 0, 128, 2, 16};
}

// Little's law, at the latency that makes it the 32 KiB that an H100 is measured to need. Rings come in
// coarse steps, and slower GPUs lose nothing by having as much.
static int bytes_in_flight(GpuModel gpu) {
    enum { NANOSECONDS = 1200, STEP = 16 * KIB };
    return min_int(4 * STEP,
                   max_int(2 * STEP, round_up(gpu.memory_gb_per_s * NANOSECONDS / gpu.sm_count, STEP)));
}

Hardware describe_hardware(int arch, GpuModel gpu) {
    if (!gpu.arch)
        gpu = default_gpu(arch);
    return (Hardware){gpu, rates_of(gpu.arch), .has_wgmma = arch == 90, .has_tma = arch >= 90,
                      .needed_bytes_in_flight = bytes_in_flight(gpu)};
}
