// The simulated driver's devices, which are alike and share their memory, their contexts and its errors.
#include <atomic>
#include <cstdlib>
#include <map>

#include "tests/sim/driver/driver.h"

namespace sim {

static std::recursive_mutex mutex;
static std::map<CUdevice, CUctx_st> primary_contexts;
static thread_local std::vector<CUcontext> context_stack;
static thread_local CUresult last_error;
static thread_local std::string last_reason;

Lock::Lock() : guard(mutex) {}

unsigned long long new_id() {
    static std::atomic<unsigned long long> last;
    return ++last;
}

int setting(const char *variable, int fallback) {
    const char *text = getenv(variable);
    return text && *text ? atoi(text) : fallback;
}

int device_arch() {
    return setting("TILEC_SIM_ARCH", 90);
}

int driver_version() {
    return setting("TILEC_SIM_DRIVER_VERSION", CUDA_VERSION);
}

int device_attribute(CUdevice_attribute attribute) {
    int arch = device_arch();
    int shared_kilobytes = arch == 80 ? 164 : arch == 90 || arch == 100 ? 228 : 100;
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return arch / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return arch % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return setting("TILEC_SIM_SMS", 4);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return shared_kilobytes * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return (shared_kilobytes - 1) * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return 48 * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return shared_kilobytes > 100 ? 2048 : 1536;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 1 << 20;
    // An H100's clocks, and for each multiprocessor about its share of the bus.
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return 1980000;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 2619000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 5120 * setting("TILEC_SIM_SMS", 4) / 132;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return arch >= 90;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
    default: return -1;
    }
}

CUcontext current_context() {
    return context_stack.empty() ? nullptr : context_stack.back();
}

CUresult refuse(CUresult error, const std::string &reason) {
    last_error = error;
    last_reason = reason;
    return error;
}

static CUresult check_device(CUdevice device) {
    return device >= 0 && device < setting("TILEC_SIM_GPUS", 1)
               ? CUDA_SUCCESS
               : refuse(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal");
}

} // namespace sim

using namespace sim;

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(code)                                                                                           \
    { code, #code }
    static const std::pair<CUresult, const char *> names[] = {
        NAME(CUDA_SUCCESS),
        NAME(CUDA_ERROR_INVALID_VALUE),
        NAME(CUDA_ERROR_OUT_OF_MEMORY),
        NAME(CUDA_ERROR_INVALID_DEVICE),
        NAME(CUDA_ERROR_INVALID_IMAGE),
        NAME(CUDA_ERROR_INVALID_CONTEXT),
        NAME(CUDA_ERROR_NO_BINARY_FOR_GPU),
        NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
        NAME(CUDA_ERROR_INVALID_HANDLE),
        NAME(CUDA_ERROR_ILLEGAL_STATE),
        NAME(CUDA_ERROR_NOT_FOUND),
        NAME(CUDA_ERROR_LAUNCH_FAILED),
        NAME(CUDA_ERROR_NOT_SUPPORTED),
        NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
        NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
        NAME(CUDA_ERROR_INVALID_CLUSTER_SIZE),
    };
    *name = "CUDA_ERROR_UNKNOWN";
    for (auto [code, text] : names)
        if (code == error)
            *name = text;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    if (error != last_error)
        return cuGetErrorName(error, text);
    *text = last_reason.c_str();
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) {
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    *version = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = setting("TILEC_SIM_GPUS", 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, size, "Simulated sm_%d", device_arch());
    return check_device(device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = device_attribute(attribute);
    if (*value < 0)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, format("device attribute %d is not simulated", attribute));
    return check_device(device);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    *bytes = DEVICE_BYTES;
    return check_device(device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    Lock lock;
    if (CUresult error = check_device(device))
        return error;
    *context = &primary_contexts.try_emplace(device, CUctx_st{new_id(), device, ""}).first->second;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    Lock lock;
    *flags = 0;
    *active = primary_contexts.count(device);
    return check_device(device);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return check_device(device);
}

CUresult cuCtxPushCurrent(CUcontext context) {
    context_stack.push_back(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    if (context)
        *context = current_context();
    if (context_stack.empty())
        return CUDA_ERROR_INVALID_CONTEXT;
    context_stack.pop_back();
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *, unsigned, CUdevice device) {
    if (CUresult error = check_device(device))
        return error;
    *context = new CUctx_st{new_id(), device, ""};
    return cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context) {
    if (context == current_context())
        context_stack.pop_back();
    delete context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    cuCtxPopCurrent(nullptr);
    return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = current_context() ? current_context()->device : 0;
    return current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    context = context ? context : current_context();
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
    CUresult error = check_no_capture_forbids("cuCtxSynchronize");
    return error ? error : synchronize(nullptr);
}
