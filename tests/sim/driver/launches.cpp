// Checks a launch against the device's limits, and hands it to the machine.
#include <algorithm>
#include <cstring>

#include "tests/sim/driver/driver.h"

namespace sim {

constexpr int PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16, SYSTEM_SHARED_BYTES = 1024;

struct Shape {
    int cluster;
    bool overlaps_previous = false;
};

// A kernel is taken to use all the registers that it may, which keeps persistent grids small.
static int resident_blocks(const CUfunc_st &function, int threads, size_t shared_bytes) {
    if (threads < 1 || threads > function.kernel.max_threads ||
        shared_bytes > size_t(function.max_shared_bytes))
        return 0;
    int by_registers = 65536 / (function.kernel.registers_per_thread(threads) * threads);
    int by_threads = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / threads;
    int by_shared = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) /
                    (shared_bytes + SYSTEM_SHARED_BYTES);
    return std::min({by_registers, by_threads, by_shared});
}

static int cluster_count(int blocks_per_multiprocessor, int cluster) {
    return std::max(
        device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * blocks_per_multiprocessor / cluster, 1);
}

static int largest_cluster(const CUfunc_st &function) {
    int allowed = function.allows_large_clusters ? LARGEST_CLUSTER : PORTABLE_CLUSTER;
    return device_arch() < 90 ? 1 : std::min(allowed, setting("TILEC_SIM_CLUSTER", LARGEST_CLUSTER));
}

static CUresult read_shape(const CUlaunchConfig &config, const CUfunc_st &function, Shape &shape) {
    shape = {std::max(function.kernel.cluster, 1)};
    for (unsigned i = 0; i < config.numAttrs; i++) {
        const CUlaunchAttributeValue &value = config.attrs[i].value;
        if (config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            shape.overlaps_previous = value.programmaticStreamSerializationAllowed;
        if (config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT &&
            driver_version() < 12050)
            return refuse(CUDA_ERROR_INVALID_VALUE, "a launch has no carveout before CUDA 12.5");
        if (config.attrs[i].id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            continue;
        if (value.clusterDim.x < 1 || value.clusterDim.y != 1 || value.clusterDim.z != 1 ||
            (function.kernel.cluster && int(value.clusterDim.x) != function.kernel.cluster))
            return refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                          "a cluster must lie along x, and match __cluster_dims__");
        shape.cluster = value.clusterDim.x;
    }
    int largest = largest_cluster(function);
    if (shape.cluster > largest || config.gridDimX % shape.cluster)
        return refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                      format("clusters of %d do not suit a grid of %u, or exceed %d", shape.cluster,
                             config.gridDimX, largest));
    return CUDA_SUCCESS;
}

static CUresult check_limits(const CUlaunchConfig &config, const CUfunc_st &function) {
    if (function.context != context_of(config.hStream))
        return refuse(CUDA_ERROR_INVALID_HANDLE, "the function belongs to another context than the stream");
    if (config.gridDimX - 1 >= 0x7fffffff || config.gridDimY - 1 >= 65535 || config.gridDimZ - 1 >= 65535)
        return refuse(CUDA_ERROR_INVALID_VALUE, format("there is no grid of (%u, %u, %u) blocks",
                                                       config.gridDimX, config.gridDimY, config.gridDimZ));
    if (config.blockDimY != 1 || config.blockDimZ != 1)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "only blocks of one dimension are simulated");
    if (!resident_blocks(function, config.blockDimX, config.sharedMemBytes))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      format("%u threads and %u shared bytes exceed the function's %d and %d",
                             config.blockDimX, config.sharedMemBytes, function.kernel.max_threads,
                             function.max_shared_bytes));
    return CUDA_SUCCESS;
}

struct alignas(64) ArgumentSlot {
    char bytes[sizeof(CUtensorMap)];
};

static std::vector<ArgumentSlot> copy_arguments(const Entry &entry, void **arguments) {
    std::vector<ArgumentSlot> slots;
    for (const int *size = entry.argument_sizes; *size; size++)
        memcpy(slots.emplace_back().bytes, *arguments++, std::min<size_t>(*size, sizeof(ArgumentSlot)));
    return slots;
}

// Without TILEC_SIM_SEED, the seed comes from the launch, so that tests vary and each is repeatable.
static u32 seed_of(const CUlaunchConfig &config, const Kernel &kernel) {
    size_t hash = std::hash<std::string>()(kernel.name + format("%u %u %u %u %u", config.gridDimX,
                                                                config.gridDimY, config.gridDimZ,
                                                                config.blockDimX, config.sharedMemBytes));
    return setting("TILEC_SIM_SEED", hash % 1000000);
}

static void run_and_report(const CUlaunchConfig &config, const CUfunc_st &function, Shape shape,
                           std::vector<ArgumentSlot> slots) {
    if (!function.context->fault.empty())
        return;
    std::vector<void *> arguments;
    for (ArgumentSlot &slot : slots)
        arguments.push_back(slot.bytes);
    Index grid = {config.gridDimX, config.gridDimY, config.gridDimZ};
    std::string report =
        run({&function.kernel, arguments.data(), grid, int(config.blockDimX), int(config.sharedMemBytes),
             shape.cluster, shape.overlaps_previous, &allocations(), cluster_count(1, shape.cluster),
             setting("TILEC_SIM_SECONDS", 100), seed_of(config, function.kernel)});
    fflush(stdout);
    function.context->fault = report;
}

} // namespace sim

using namespace sim;

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    Lock lock;
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
        function->allows_large_clusters = value;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_SUCCESS;
    if (value < 0 || value > device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))
        return refuse(CUDA_ERROR_INVALID_VALUE, format("a block cannot have %d shared bytes", value));
    function->max_shared_bytes = value;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    Lock lock;
    *blocks = resident_blocks(*function, threads, shared_bytes);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config) {
    Lock lock;
    Shape shape;
    if (CUresult error = read_shape(*config, *function, shape))
        return error;
    int blocks = resident_blocks(*function, config->blockDimX, config->sharedMemBytes);
    *clusters = blocks ? cluster_count(blocks, shape.cluster) : 0;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialClusterSize(int *size, CUfunction function, const CUlaunchConfig *) {
    Lock lock;
    *size = largest_cluster(*function);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
    Lock lock;
    Shape shape;
    if (extra)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "arguments in one buffer are not simulated");
    if (CUresult error = check_limits(*config, *function))
        return error;
    if (CUresult error = read_shape(*config, *function, shape))
        return error;
    std::vector<ArgumentSlot> slots = copy_arguments(*function->kernel.entry, arguments);
    for (ArgumentSlot &slot : slots)
        if (CUresult error = unwrap_map(slot.bytes))
            return error;
    return enqueue(config->hStream, [config = *config, function = *function, shape, slots] {
        run_and_report(config, function, shape, slots);
    });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                             block_z, shared_bytes, stream, nullptr, 0};
    return cuLaunchKernelEx(&config, function, arguments, extra);
}
