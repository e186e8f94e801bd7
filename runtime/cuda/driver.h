// The CUDA driver, opened once for the process, and what the runtime keeps for each of its contexts.
#ifndef TILEC_RUNTIME_CUDA_DRIVER_H
#define TILEC_RUNTIME_CUDA_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>
#include <pthread.h>
#include <stdatomic.h>

#include "runtime/base/error.h"
#include "runtime/cuda/entry_points.h"
#include "runtime/cuda/library.h"

#if CUDA_VERSION < 12080
#error "building tilec needs the headers of CUDA 12.8 or later; it runs on drivers from CUDA 12.0"
#endif

typedef struct Driver {
    DRIVER_ENTRY_POINTS(DECLARE_ENTRY_POINT)
    int version;                                    // 13000 for CUDA 13.0
    PFN_cuStreamGetCaptureInfo_v11030 capture_info; // the one form that CUDA 12 and 13 share
    // cuMemcpyBatchAsync lost a parameter in CUDA 13. Either or both may be missing.
    PFN_cuMemcpyBatchAsync_v12080 copy_batch_12;
#if CUDA_VERSION >= 13000
    PFN_cuMemcpyBatchAsync_v13000 copy_batch_13;
#endif
} Driver;

tilec_status open_driver(const Driver **driver);

// Describes a failed call.
tilec_status driver_failure(const Driver *driver, CUresult result, const char *call);

static inline tilec_status driver_status(const Driver *driver, CUresult result, const char *call) {
    return result == CUDA_SUCCESS ? TILEC_OK : driver_failure(driver, result, call);
}

// Calls a function of the driver, and gives a tilec_status.
#define DRIVER_CALL(driver, function, ...) driver_status(driver, (driver)->function(__VA_ARGS__), #function)

enum { MAX_PORTABLE_CLUSTER = 8 }; // a larger one must be asked for

// A figure that the driver does not give is 0.
typedef struct GpuFigures {
    int shared_bytes_per_sm, shared_bytes_per_block, threads_per_sm, l2_bytes;
    int clock_khz, memory_clock_khz, memory_bus_bits; // memory moves data twice in each cycle
    int largest_cluster;                              // a power of two, up to MAX_PORTABLE_CLUSTER
} GpuFigures;

// One CUDA context. It is never freed, and its id is never reused, so a context that the caller destroys
// leaves an entry that nothing finds.
typedef struct Gpu {
    struct Gpu *next;
    const Driver *driver;
    unsigned long long context_id;
    CUdevice device;
    int arch, sm_count;
    GpuFigures figures;
    char name[sizeof((tilec_gpu_info *)0)->name];

    pthread_mutex_t lock;
    CUmemoryPool pool;          // made on first use
    tilec_kernel *fill_kernel;  // likewise
    struct Function *functions; // all that are shared
    struct Function *asserting; // those of them that have a failure record
    struct Pending *pending;    // those that are being compiled
    pthread_cond_t published;
    struct Workspace *stream_workspaces, *graph_workspaces;

    // What has been launched since the last successful wait, to put a name to a fault.
    _Atomic(const char *) last_kernel;
    atomic_bool several_kernels;
} Gpu;

// The thread's current context. If there is none it takes the stream's, or else the first GPU's primary one.
tilec_status current_gpu(tilec_stream stream, Gpu **gpu);

// Describes the GPU that `current_gpu` would give, without the cost of making a context. Only its driver,
// device, architecture, multiprocessors, figures and name are filled in.
tilec_status peek_gpu(Gpu *gpu);

// The first takes every cluster to fit. The second corrects that, and needs the GPU's context to be current.
void read_figures(Gpu *gpu);
void measure_largest_cluster(Gpu *gpu);

// While a stream is being captured, the driver refuses calls such as loading code, and the capture is lost.
// This permits them in the calling thread until `restore_capture_mode`.
CUstreamCaptureMode relax_capture_mode(const Driver *driver);
void restore_capture_mode(const Driver *driver, CUstreamCaptureMode mode);

tilec_status is_capturing(const Gpu *gpu, tilec_stream stream, bool *capturing);

static inline CUdeviceptr device_address(const void *pointer) {
    return (CUdeviceptr)(uintptr_t)pointer;
}

#endif
