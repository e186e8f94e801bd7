// Events, which mark a point in a GPU stream or a moment on the CPU.
#include <stdlib.h>
#include <time.h>

#include "runtime/cuda/function.h"
#include "runtime/queue/cpu_queue.h"

typedef enum EventPlace { NOT_RECORDED, RECORDED_ON_CPU, RECORDED_ON_GPU } EventPlace;

struct tilec_event {
    bool timed;
    _Atomic(EventPlace) place;
    _Atomic(double) cpu_seconds;
    // Made by the first record on a GPU, so that an event needs no driver until then.
    pthread_mutex_t lock;
    Gpu *gpu;
    CUevent handle;
};

tilec_status tilec_event_create(bool timed, tilec_event **event) {
    REQUIRE_POINTER(event);
    if (!(*event = calloc(1, sizeof **event)))
        return FAIL_OUT_OF_MEMORY();
    (*event)->timed = timed;
    pthread_mutex_init(&(*event)->lock, NULL);
    return TILEC_OK;
}

void tilec_event_destroy(tilec_event *event) {
    if (!event)
        return;
    if (event->gpu)
        event->gpu->driver->cuEventDestroy(event->handle);
    pthread_mutex_destroy(&event->lock);
    free(event);
}

static tilec_status record_on_cpu(void *data) {
    tilec_event *event = *(tilec_event **)data;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->cpu_seconds = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    event->place = RECORDED_ON_CPU;
    return TILEC_OK;
}

static tilec_status create_handle(tilec_event *event, Gpu *gpu) {
    TRY(DRIVER_CALL(gpu->driver, cuEventCreate, &event->handle,
                    event->timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING));
    event->gpu = gpu;
    return TILEC_OK;
}

tilec_status tilec_event_record(tilec_event *event, tilec_stream stream) {
    REQUIRE_POINTER(event);
    if (stream == TILEC_CPU)
        return cpu_submit((CpuWork){record_on_cpu, NULL, &event, sizeof(tilec_event *)});
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    pthread_mutex_lock(&event->lock);
    tilec_status status = event->gpu ? TILEC_OK : create_handle(event, gpu);
    pthread_mutex_unlock(&event->lock);
    TRY(status);
    TRY(DRIVER_CALL(gpu->driver, cuEventRecord, event->handle, stream));
    event->place = RECORDED_ON_GPU;
    return TILEC_OK;
}

tilec_status tilec_event_wait(tilec_event *event, tilec_stream stream) {
    REQUIRE_POINTER(event);
    if (event->place != RECORDED_ON_GPU)
        return TILEC_OK;
    if (stream == TILEC_CPU)
        return finish_wait(event->gpu, event->gpu->driver->cuEventSynchronize(event->handle),
                           "cuEventSynchronize");
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    return DRIVER_CALL(gpu->driver, cuStreamWaitEvent, stream, event->handle, CU_EVENT_WAIT_DEFAULT);
}

tilec_status tilec_event_poll(tilec_event *event, bool *done) {
    REQUIRE_POINTER(event);
    REQUIRE_POINTER(done);
    *done = true;
    if (event->place != RECORDED_ON_GPU)
        return TILEC_OK;
    CUresult result = event->gpu->driver->cuEventQuery(event->handle);
    *done = result != CUDA_ERROR_NOT_READY;
    return *done ? finish_wait(event->gpu, result, "cuEventQuery") : TILEC_OK;
}

tilec_status tilec_event_elapsed(tilec_event *start, tilec_event *end, double *seconds) {
    REQUIRE_POINTER(start);
    REQUIRE_POINTER(end);
    REQUIRE_POINTER(seconds);
    if (!start->timed || !end->timed || start->place == NOT_RECORDED || start->place != end->place)
        return FAIL(TILEC_ERROR_ARGUMENT, "both events must be timed, and recorded on one device");
    if (start->place == RECORDED_ON_CPU) {
        *seconds = end->cpu_seconds - start->cpu_seconds;
        return TILEC_OK;
    }
    float milliseconds;
    TRY(tilec_event_wait(end, TILEC_CPU));
    TRY(tilec_event_wait(start, TILEC_CPU));
    TRY(DRIVER_CALL(end->gpu->driver, cuEventElapsedTime, &milliseconds, start->handle, end->handle));
    *seconds = 1e-3 * milliseconds;
    return TILEC_OK;
}
