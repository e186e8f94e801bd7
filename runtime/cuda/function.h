// Generated programs, compiled and loaded into a CUDA context.
#ifndef TILEC_RUNTIME_CUDA_FUNCTION_H
#define TILEC_RUNTIME_CUDA_FUNCTION_H

#include "codegen/codegen.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/nvrtc.h"

typedef struct Function {
    struct Function *next, *next_asserting;
    bool shared;
    Hash key;
    CUmodule module;
    CUfunction handle;
    int64_t resident_clusters;   // for GRID_PERSISTENT
    atomic_int carveout_percent; // as last set, for a driver that cannot take it with each launch

    // Copies, since a function outlives the module that it came from.
    char *name;
    char **assertion_messages;
    int assertion_count;
    FailureRecord *failure; // pinned host memory; NULL if nothing asserts
} Function;

typedef struct FunctionSource {
    const Kernel *kernel;
    const Program *program;
    NvrtcJob job;
} FunctionSource;

// The job whose product `gpu` can load.
NvrtcJob job_for_gpu(const Gpu *gpu, const Program *program, const CodegenOptions *options);

// For a function that its caller owns. The context of `gpu` must be current.
tilec_status function_load(const Gpu *gpu, const FunctionSource *source, Bytes image, Function **loaded);
void function_unload(const Gpu *gpu, Function *function);

// Finds the function in memory, or compiles and loads it. It then stays loaded as long as the context lives,
// because there is no telling when the last of the caller's graphs and streams is done with it.
tilec_status shared_function(Gpu *gpu, const FunctionSource *source, const Function **function);

static inline void note_launch(Gpu *gpu, const Function *function) {
    const char *name = function->shared ? function->name : "a kernel being tuned";
    const char *previous = atomic_load_explicit(&gpu->last_kernel, memory_order_relaxed);
    if (previous == name)
        return;
    atomic_store_explicit(&gpu->last_kernel, name, memory_order_release);
    if (previous)
        atomic_store_explicit(&gpu->several_kernels, true, memory_order_relaxed);
}

// Turns the result of waiting for the GPU into a status: a fault, with the kernel to blame, or a failed
// assertion, which is reported once.
tilec_status finish_wait(Gpu *gpu, CUresult result, const char *call);

// Reports and empties the function's failure record. `finish_wait` does this for those that are shared.
tilec_status take_failed_assertion(const Function *function);

// Leaves the located message of an assertion.
tilec_status describe_assertion(const Source *source, Assertion assertion);

// Adds the place in the grid to a failed assertion's message.
tilec_status fail_assertion(const char *message, const char *kernel, const int64_t block[3]);

#endif
