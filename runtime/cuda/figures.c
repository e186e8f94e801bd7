// Asks the driver for the figures of a GPU.
#include "runtime/cuda/driver.h"

// A cluster lies within one group of multiprocessors, and no GPU has more than 12 groups.
enum { SMS_THAT_HOLD_ANY_CLUSTER = 12 * MAX_PORTABLE_CLUSTER };

void read_figures(Gpu *gpu) {
    GpuFigures *figures = &gpu->figures;
    const struct {
        CUdevice_attribute attribute;
        int *figure;
    } queries[] = {
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &figures->shared_bytes_per_sm},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &figures->shared_bytes_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &figures->threads_per_sm},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &figures->l2_bytes},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &figures->clock_khz},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &figures->memory_clock_khz},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &figures->memory_bus_bits},
    };
    for (int i = 0; i < COUNT_OF(queries); i++)
        if (gpu->driver->cuDeviceGetAttribute(queries[i].figure, queries[i].attribute, gpu->device))
            *queries[i].figure = 0;
    figures->largest_cluster = gpu->arch >= 90 ? MAX_PORTABLE_CLUSTER : 1;
}

// The driver answers only for a function. With one that takes a multiprocessor's whole shared memory, the
// answer holds for any other.
void measure_largest_cluster(Gpu *gpu) {
    static const char PROBE[] = ".version 7.8\n.target sm_90\n.address_size 64\n"
                                ".visible .entry probe() { ret; }\n";
    const Driver *driver = gpu->driver;
    GpuFigures *figures = &gpu->figures;
    if (figures->largest_cluster == 1 || gpu->sm_count >= SMS_THAT_HOLD_ANY_CLUSTER)
        return;
    CUlaunchConfig config = {.gridDimX = MAX_PORTABLE_CLUSTER,
                             .gridDimY = 1,
                             .gridDimZ = 1,
                             .blockDimX = 1024,
                             .blockDimY = 1,
                             .blockDimZ = 1,
                             .sharedMemBytes = (unsigned)figures->shared_bytes_per_block};
    CUmodule module;
    CUfunction function;
    int size;
    CUstreamCaptureMode mode = relax_capture_mode(driver);
    if (driver->cuModuleLoadData(&module, PROBE) == CUDA_SUCCESS) {
        if (!driver->cuModuleGetFunction(&function, module, "probe") &&
            !driver->cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        figures->shared_bytes_per_block) &&
            !driver->cuOccupancyMaxPotentialClusterSize(&size, function, &config))
            while (figures->largest_cluster > 1 && figures->largest_cluster > size)
                figures->largest_cluster /= 2;
        driver->cuModuleUnload(module);
    }
    restore_capture_mode(driver, mode);
}
