// Opens the CUDA driver, and finds the context that a thread works in.
#include "runtime/cuda/driver.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/sized.h"

enum { OLDEST_DRIVER = 12000 };

// A process has one driver, so this is the one place for what is known about it.
static struct {
    pthread_once_t once;
    Driver driver;
    char problem[512]; // empty if the driver works
    pthread_mutex_t lock;
    _Atomic(Gpu *) gpus;
} process = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

#define NOTE_PROBLEM(...) snprintf(process.problem, sizeof process.problem, __VA_ARGS__)

static const char *error_string(const Driver *driver, CUresult result) {
    const char *text = NULL;
    return driver->cuGetErrorString(result, &text) == CUDA_SUCCESS && text ? text : "unknown error";
}

static void find_batch_copies(void *library, Driver *driver) {
    const char *name = "cuMemcpyBatchAsync";
    if (driver->version >= 12080)
        find_entry_points(library, &(EntryPoint){name, name, &driver->copy_batch_12}, 1);
#if CUDA_VERSION >= 13000
    name = SPELLING(cuMemcpyBatchAsync_v2);
    if (driver->version >= 13000)
        find_entry_points(library, &(EntryPoint){name, name, &driver->copy_batch_13}, 1);
#endif
}

static void load_driver(void) {
    Driver *driver = &process.driver;
    const char *path = getenv("TILEC_CUDA_DRIVER");
    void *library = dlopen(path && *path ? path : "libcuda.so.1", RTLD_NOW);
    if (!library) {
        NOTE_PROBLEM("the CUDA driver is missing (%s); install NVIDIA's driver, or run on the CPU",
                     dlerror());
        return;
    }
#define X(name) {SPELLING(name), #name, &driver->name},
    const EntryPoint entries[] = {
        {"cuStreamGetCaptureInfo_v2", "cuStreamGetCaptureInfo_v2", &driver->capture_info},
        DRIVER_ENTRY_POINTS(X)};
#undef X
    const char *missing = find_entry_points(library, entries, COUNT_OF(entries));
    if (missing || driver->cuDriverGetVersion(&driver->version) || driver->version < OLDEST_DRIVER) {
        NOTE_PROBLEM("the CUDA driver is too old%s%s; update it to one for CUDA 12 or later",
                     missing ? " to have " : "", missing ? missing : "");
        return;
    }
    find_batch_copies(library, driver);
    CUresult result = driver->cuInit(0);
    if (result != CUDA_SUCCESS)
        NOTE_PROBLEM(
            "the CUDA driver cannot start (%s); check nvidia-smi and CUDA_VISIBLE_DEVICES, or run on "
            "the CPU",
            error_string(driver, result));
}

tilec_status open_driver(const Driver **driver) {
    pthread_once(&process.once, load_driver);
    *driver = &process.driver;
    return process.problem[0] ? FAIL(TILEC_ERROR_UNAVAILABLE, "%s", process.problem) : TILEC_OK;
}

tilec_status driver_failure(const Driver *driver, CUresult result, const char *call) {
    const char *name = NULL;
    driver->cuGetErrorName(result, &name);
    return FAIL(result == CUDA_ERROR_OUT_OF_MEMORY ? TILEC_ERROR_MEMORY : TILEC_ERROR_CUDA, "%s: %s (%s)",
                call, error_string(driver, result), name ? name : "no name");
}

int tilec_gpu_count(void) {
    const Driver *driver;
    int count = 0;
    if (open_driver(&driver) || DRIVER_CALL(driver, cuDeviceGetCount, &count))
        return 0;
    if (count == 0)
        set_error_message("the CUDA driver sees no GPU; check CUDA_VISIBLE_DEVICES, or run on the CPU");
    return count;
}

// The primary context stays retained, as it does in the CUDA runtime: code is loaded into it.
static tilec_status primary_context(int ordinal, CUcontext *context) {
    int count = tilec_gpu_count();
    if (count == 0)
        return TILEC_ERROR_UNAVAILABLE;
    if (ordinal < 0 || ordinal >= count)
        return FAIL(TILEC_ERROR_ARGUMENT, "there is no GPU %d; the last is GPU %d", ordinal, count - 1);
    const Driver *driver = &process.driver;
    CUdevice device;
    TRY(DRIVER_CALL(driver, cuDeviceGet, &device, ordinal));
    return DRIVER_CALL(driver, cuDevicePrimaryCtxRetain, context, device);
}

tilec_status tilec_gpu_select(int ordinal) {
    CUcontext context;
    TRY(primary_context(ordinal, &context));
    return DRIVER_CALL(&process.driver, cuCtxSetCurrent, context);
}

int tilec_gpu_current(void) {
    const Driver *driver;
    CUdevice device;
    return open_driver(&driver) || driver->cuCtxGetDevice(&device) ? -1 : device;
}

tilec_status tilec_gpu_push(int ordinal) {
    CUcontext context;
    TRY(primary_context(ordinal, &context));
    return DRIVER_CALL(&process.driver, cuCtxPushCurrent, context);
}

tilec_status tilec_gpu_pop(void) {
    const Driver *driver;
    CUcontext context;
    TRY(open_driver(&driver));
    return DRIVER_CALL(driver, cuCtxPopCurrent, &context);
}

static tilec_status adopt_context(const Driver *driver, tilec_stream stream) {
    CUcontext context = NULL;
    TRY(DRIVER_CALL(driver, cuCtxGetCurrent, &context));
    if (context)
        return TILEC_OK;
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return tilec_gpu_select(0);
    TRY(DRIVER_CALL(driver, cuStreamGetCtx, stream, &context));
    return DRIVER_CALL(driver, cuCtxSetCurrent, context);
}

tilec_status peek_gpu(Gpu *gpu) {
    const Driver *driver;
    int major, minor;
    TRY(open_driver(&driver));
    gpu->driver = driver;
    if (driver->cuCtxGetDevice(&gpu->device) != CUDA_SUCCESS)
        TRY(DRIVER_CALL(driver, cuDeviceGet, &gpu->device, 0));
    CUdevice device = gpu->device;
    TRY(DRIVER_CALL(driver, cuDeviceGetName, gpu->name, (int)sizeof gpu->name, device));
    TRY(DRIVER_CALL(driver, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                    device));
    TRY(DRIVER_CALL(driver, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                    device));
    TRY(DRIVER_CALL(driver, cuDeviceGetAttribute, &gpu->sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                    device));
    gpu->arch = 10 * major + minor;
    if (gpu->arch < OLDEST_ARCH)
        return FAIL(
            TILEC_ERROR_UNAVAILABLE,
            "%s is sm_%d, but tilec needs sm_80 (Ampere) or later; choose another GPU, or run on the CPU",
            gpu->name, gpu->arch);
    read_figures(gpu);
    return TILEC_OK;
}

static Gpu *find_gpu(unsigned long long context_id) {
    Gpu *gpu = atomic_load_explicit(&process.gpus, memory_order_acquire);
    while (gpu && gpu->context_id != context_id)
        gpu = gpu->next;
    return gpu;
}

static tilec_status add_gpu(unsigned long long context_id, Gpu **added) {
    Gpu described = {.next = process.gpus, .context_id = context_id};
    TRY(peek_gpu(&described));
    measure_largest_cluster(&described);
    Gpu *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return FAIL_OUT_OF_MEMORY();
    *gpu = described;
    pthread_mutex_init(&gpu->lock, NULL);
    pthread_cond_init(&gpu->published, NULL);
    process.gpus = *added = gpu;
    return TILEC_OK;
}

tilec_status current_gpu(tilec_stream stream, Gpu **gpu) {
    const Driver *driver;
    unsigned long long id;
    TRY(open_driver(&driver));
    if (driver->cuCtxGetId(NULL, &id) != CUDA_SUCCESS) {
        TRY(adopt_context(driver, stream));
        TRY(DRIVER_CALL(driver, cuCtxGetId, NULL, &id));
    }
    if ((*gpu = find_gpu(id)))
        return TILEC_OK;
    pthread_mutex_lock(&process.lock);
    tilec_status status = (*gpu = find_gpu(id)) ? TILEC_OK : add_gpu(id, gpu);
    pthread_mutex_unlock(&process.lock);
    return status;
}

tilec_status tilec_gpu_describe(tilec_gpu_info *info) {
    REQUIRE_POINTER(info);
    Gpu *gpu;
    size_t memory_bytes;
    TRY(current_gpu(NULL, &gpu));
    TRY(DRIVER_CALL(gpu->driver, cuDeviceTotalMem, &memory_bytes, gpu->device));
    tilec_gpu_info full = {
        .ordinal = gpu->device, .arch = gpu->arch, .sm_count = gpu->sm_count, .memory_bytes = memory_bytes};
    memcpy(full.name, gpu->name, sizeof full.name);
    return give_sized(info, &full, sizeof full, "tilec_gpu_info");
}

CUstreamCaptureMode relax_capture_mode(const Driver *driver) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver->cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void restore_capture_mode(const Driver *driver, CUstreamCaptureMode mode) {
    driver->cuThreadExchangeStreamCaptureMode(&mode);
}

tilec_status is_capturing(const Gpu *gpu, tilec_stream stream, bool *capturing) {
    CUstreamCaptureStatus status;
    TRY(DRIVER_CALL(gpu->driver, cuStreamIsCapturing, stream, &status));
    *capturing = status != CU_STREAM_CAPTURE_STATUS_NONE;
    return TILEC_OK;
}
