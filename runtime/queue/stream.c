// Streams: making them, waiting for them, and calling the host from them.
#include "runtime/cuda/function.h"
#include "runtime/queue/cpu_queue.h"

tilec_status tilec_stream_create(int priority, tilec_stream *stream) {
    REQUIRE_POINTER(stream);
    Gpu *gpu;
    TRY(current_gpu(NULL, &gpu));
    return DRIVER_CALL(gpu->driver, cuStreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, priority);
}

void tilec_stream_destroy(tilec_stream stream) {
    const Driver *driver;
    if (stream && stream != TILEC_CPU && open_driver(&driver) == TILEC_OK)
        driver->cuStreamDestroy(stream);
}

tilec_status tilec_synchronize(tilec_stream stream) {
    if (stream == TILEC_CPU)
        return cpu_synchronize();
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    return finish_wait(gpu, gpu->driver->cuStreamSynchronize(stream), "cuStreamSynchronize");
}

tilec_status tilec_poll(tilec_stream stream, bool *done) {
    REQUIRE_POINTER(done);
    *done = true;
    if (stream == TILEC_CPU)
        return cpu_synchronize();
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    CUresult result = gpu->driver->cuStreamQuery(stream);
    *done = result != CUDA_ERROR_NOT_READY;
    return *done ? finish_wait(gpu, result, "cuStreamQuery") : TILEC_OK;
}

typedef struct Callback {
    void (*function)(void *user);
    void *user;
} Callback;

static tilec_status run_callback(void *data) {
    const Callback *callback = data;
    callback->function(callback->user);
    return TILEC_OK;
}

tilec_status tilec_callback(tilec_stream stream, void (*function)(void *user), void *user) {
    REQUIRE_POINTER(function);
    if (stream == TILEC_CPU)
        return cpu_submit((CpuWork){run_callback, NULL, &(Callback){function, user}, sizeof(Callback)});
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    return DRIVER_CALL(gpu->driver, cuLaunchHostFunc, stream, function, user);
}
