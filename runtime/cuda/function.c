// Loads programs through the memory and disk caches, and reports how they failed when they ran.
#include "runtime/cuda/function.h"

#include <inttypes.h>
#include <stdlib.h>

enum { RECORD_EMPTY = 0, RECORD_COMPLETE = 1 };

NvrtcJob job_for_gpu(const Gpu *gpu, const Program *program, const CodegenOptions *options) {
    return (NvrtcJob){.cuda = program->cuda,
                      .arch = options->arch,
                      .line_info = options->line_directives,
                      .fallback_blocks = program->fallback_blocks,
                      .product = options->arch == gpu->arch ? PRODUCT_CUBIN : PRODUCT_PTX,
                      .driver_version = gpu->driver->version};
}

tilec_status describe_assertion(const Source *source, Assertion assertion) {
    return fail_at(TILEC_ERROR_ASSERTION, source, assertion.pos, "assertion failed: %s", assertion.message);
}

static tilec_status copy_texts(const FunctionSource *source, Function *function) {
    int count = source->program->assertions.count;
    function->name = strdup(source->kernel->name);
    function->assertion_messages = calloc((size_t)count + 1, sizeof(char *));
    if (!function->name || !function->assertion_messages)
        return FAIL_OUT_OF_MEMORY();
    for (int i = 0; i < count; i++) {
        Assertion assertion = source->program->assertions.items[i];
        if (describe_assertion(source->kernel->compilation->source, assertion) == TILEC_ERROR_MEMORY ||
            !(function->assertion_messages[function->assertion_count++] = strdup(tilec_error_message())))
            return FAIL_OUT_OF_MEMORY();
    }
    return TILEC_OK;
}

static tilec_status count_resident_clusters(const Gpu *gpu, const Program *program, Function *function) {
    int count = 0;
    if (program->cluster > 1) {
        unsigned cluster = (unsigned)program->cluster;
        CUlaunchAttribute size = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                  .value.clusterDim = {cluster, 1, 1}};
        CUlaunchConfig config = {.gridDimX = cluster,
                                 .gridDimY = 1,
                                 .gridDimZ = 1,
                                 .blockDimX = (unsigned)program->threads,
                                 .blockDimY = 1,
                                 .blockDimZ = 1,
                                 .sharedMemBytes = (unsigned)program->shared_bytes,
                                 .attrs = &size,
                                 .numAttrs = 1};
        CUresult result = gpu->driver->cuOccupancyMaxActiveClusters(&count, function->handle, &config);
        if (result == CUDA_ERROR_INVALID_CLUSTER_SIZE || (result == CUDA_SUCCESS && count == 0))
            return FAIL(
                TILEC_ERROR_PROGRAM,
                "%s cannot hold a cluster of %d blocks of '%s'; give the hint cluster a smaller value",
                gpu->name, program->cluster, function->name);
        TRY(driver_status(gpu->driver, result, "cuOccupancyMaxActiveClusters"));
    } else {
        TRY(DRIVER_CALL(gpu->driver, cuOccupancyMaxActiveBlocksPerMultiprocessor, &count, function->handle,
                        program->threads, (size_t)program->shared_bytes));
        count *= gpu->sm_count;
    }
    function->resident_clusters = count > 0 ? count : 1;
    return TILEC_OK;
}

static tilec_status load_image(const Gpu *gpu, const Program *program, Bytes image, Function *function) {
    const Driver *driver = gpu->driver;
    TRY(DRIVER_CALL(driver, cuModuleLoadData, &function->module, image.data));
    TRY(DRIVER_CALL(driver, cuModuleGetFunction, &function->handle, function->module, program->entry));
    TRY(DRIVER_CALL(driver, cuFuncSetAttribute, function->handle,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, program->shared_bytes));
    if (program->cluster > MAX_PORTABLE_CLUSTER)
        TRY(DRIVER_CALL(driver, cuFuncSetAttribute, function->handle,
                        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    if (program->grid_mode == GRID_PERSISTENT || program->cluster > 1)
        TRY(count_resident_clusters(gpu, program, function));
    if (program->assertions.count > 0) {
        void *record;
        TRY(DRIVER_CALL(driver, cuMemHostAlloc, &record, sizeof(FailureRecord), CU_MEMHOSTALLOC_DEVICEMAP));
        function->failure = memset(record, 0, sizeof(FailureRecord));
    }
    return TILEC_OK;
}

tilec_status function_load(const Gpu *gpu, const FunctionSource *source, Bytes image, Function **loaded) {
    Function *function = calloc(1, sizeof *function);
    if (!function)
        return FAIL_OUT_OF_MEMORY();
    tilec_status status = copy_texts(source, function);
    if (!status) {
        CUstreamCaptureMode mode = relax_capture_mode(gpu->driver);
        status = load_image(gpu, source->program, image, function);
        restore_capture_mode(gpu->driver, mode);
    }
    if (status)
        function_unload(gpu, function);
    else
        *loaded = function;
    return status;
}

void function_unload(const Gpu *gpu, Function *function) {
    CUstreamCaptureMode mode = relax_capture_mode(gpu->driver);
    if (function->module)
        gpu->driver->cuModuleUnload(function->module);
    if (function->failure)
        gpu->driver->cuMemFreeHost(function->failure);
    restore_capture_mode(gpu->driver, mode);
    for (int i = 0; i < function->assertion_count; i++)
        free(function->assertion_messages[i]);
    free(function->assertion_messages);
    free(function->name);
    free(function);
}

// Two sources may give the same CUDA C and yet word their failed assertions differently.
static Hash function_key(const FunctionSource *source) {
    Hash key = nvrtc_job_key(&source->job);
    for (int i = 0; i < source->program->assertions.count; i++) {
        describe_assertion(source->kernel->compilation->source, source->program->assertions.items[i]);
        key = hash_string(key, tilec_error_message());
    }
    return key;
}

// A key that some thread is compiling.
typedef struct Pending {
    struct Pending *next;
    Hash key;
} Pending;

static bool is_pending(const Gpu *gpu, Hash key) {
    const Pending *pending = gpu->pending;
    while (pending && !same_hash(pending->key, key))
        pending = pending->next;
    return pending;
}

// Returns the function once no other thread is compiling it. If there is none, the caller must `publish`.
static Function *find_or_claim(Gpu *gpu, Pending *claim) {
    pthread_mutex_lock(&gpu->lock);
    while (is_pending(gpu, claim->key))
        pthread_cond_wait(&gpu->published, &gpu->lock);
    Function *function = gpu->functions;
    while (function && !same_hash(function->key, claim->key))
        function = function->next;
    if (!function) {
        claim->next = gpu->pending;
        gpu->pending = claim;
    }
    pthread_mutex_unlock(&gpu->lock);
    return function;
}

// `function` is NULL after a failure.
static void publish(Gpu *gpu, const Pending *claim, Function *function) {
    pthread_mutex_lock(&gpu->lock);
    Pending **link = &gpu->pending;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    if (function) {
        function->shared = true;
        function->key = claim->key;
        function->next = gpu->functions;
        gpu->functions = function;
    }
    if (function && function->failure) {
        function->next_asserting = gpu->asserting;
        gpu->asserting = function;
    }
    pthread_cond_broadcast(&gpu->published);
    pthread_mutex_unlock(&gpu->lock);
}

tilec_status shared_function(Gpu *gpu, const FunctionSource *source, const Function **function) {
    Pending claim = {.key = function_key(source)};
    if ((*function = find_or_claim(gpu, &claim)))
        return TILEC_OK;
    Bytes image = {0};
    Function *fresh = NULL;
    tilec_status status = compile_cached(&source->job, &image);
    if (!status)
        status = function_load(gpu, source, image, &fresh);
    free(image.data);
    publish(gpu, &claim, fresh);
    *function = fresh;
    return status;
}

tilec_status fail_assertion(const char *message, const char *kernel, const int64_t block[3]) {
    return FAIL(TILEC_ERROR_ASSERTION,
                "%s\nnote: in block (%" PRId64 ", %" PRId64 ", %" PRId64 ") of kernel '%s'", message,
                block[0], block[1], block[2], kernel);
}

tilec_status take_failed_assertion(const Function *function) {
    FailureRecord *record = function->failure;
    if (!record || __atomic_load_n(&record->state, __ATOMIC_ACQUIRE) != RECORD_COMPLETE)
        return TILEC_OK;
    uint32_t assertion = record->assertion;
    int64_t block[] = {record->block[0], record->block[1], record->block[2]};
    __atomic_store_n(&record->state, RECORD_EMPTY, __ATOMIC_RELEASE);
    bool known = assertion < (uint32_t)function->assertion_count;
    return fail_assertion(known ? function->assertion_messages[assertion] : "assertion failed",
                          function->name, block);
}

static bool is_kernel_fault(CUresult result) {
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

tilec_status finish_wait(Gpu *gpu, CUresult result, const char *call) {
    if (result != CUDA_SUCCESS) {
        tilec_status status = driver_failure(gpu->driver, result, call);
        const char *name = gpu->last_kernel;
        if (name && is_kernel_fault(result))
            set_error_message(
                "%s\nnote: '%s' is the %s that tilec has launched since the last wait; check that "
                "its arrays are in GPU memory and as large as their shapes say",
                tilec_error_message(), name,
                gpu->several_kernels ? "last of several kernels" : "only kernel");
        return status;
    }
    gpu->last_kernel = NULL;
    gpu->several_kernels = false;
    // Every record is emptied, so that no failure is blamed on later work.
    tilec_status status = TILEC_OK;
    pthread_mutex_lock(&gpu->lock);
    for (const Function *function = gpu->asserting; function; function = function->next_asserting)
        if (take_failed_assertion(function))
            status = TILEC_ERROR_ASSERTION;
    pthread_mutex_unlock(&gpu->lock);
    return status;
}
