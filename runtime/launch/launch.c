// The steps of a launch, on either device.
#include "runtime/launch/launch.h"

#include "runtime/base/parallel.h"
#include "runtime/base/value.h"
#include "runtime/kernel/last_call.h"
#include "runtime/tune/records.h"

static tilec_status fill_and_run(const Call *call, const Variant *variant, tilec_stream stream) {
    for (uint64_t rest = call->instance->filled; rest; rest &= rest - 1) {
        int index = __builtin_ctzll(rest);
        TRY(fill_array(stream, &call->arrays[index], call->fills[index]));
    }
    // An empty grid leaves outputs unwritten, which the sanitizer reports.
    if (!call->grid[0] && !call->target->options.sanitize)
        return TILEC_OK;
    return stream == TILEC_CPU ? launch_on_cpu(call) : launch_on_gpu(call, variant, stream);
}

// All scratch arrays share one allocation. Returns its size, and places them if `memory` is not NULL.
static size_t place_scratch(Call *call, char *memory) {
    const Kernel *kernel = call->instance->kernel;
    size_t total = 0;
    for (int i = kernel->arrays.count - 1; i >= 0 && kernel->arrays.items[i]->role == ARRAY_SCRATCH; i--) {
        size_t bytes = array_span(&call->arrays[i]).bytes;
        if (memory)
            call->arrays[i].as.data = memory + total;
        if (__builtin_add_overflow(total, (bytes + SCRATCH_ALIGNMENT - 1) & -(size_t)SCRATCH_ALIGNMENT,
                                   &total))
            return SIZE_MAX;
    }
    return total;
}

tilec_status enqueue_call(Call *call, const Variant *variant, tilec_stream stream) {
    size_t scratch_bytes = place_scratch(call, NULL);
    if (scratch_bytes == 0)
        return fill_and_run(call, variant, stream);
    void *scratch;
    TRY(tilec_alloc(stream, scratch_bytes, &scratch));
    place_scratch(call, scratch);
    tilec_status status = fill_and_run(call, variant, stream), freed = tilec_free(stream, scratch);
    return status ? status : freed;
}

static tilec_status resolve_arguments(Call *call, const Visit *visit, const Target *target,
                                      const tilec_value *args, int count, ArrayData data,
                                      const Variant **variant) {
    TRY(call_start(call, visit->configuration->kernel, target, args, count, data));
    return resolve_call(call, visit->configuration, variant);
}

static tilec_status launch_afresh(tilec_kernel *kernel, const Target *target, const tilec_value *args,
                                  int count, tilec_stream stream) {
    Visit visit;
    Call call;
    const Variant *variant;
    visit_begin(&visit, kernel);
    tilec_status status = resolve_arguments(&call, &visit, target, args, count, DATA_REQUIRED, &variant);
    if (!status)
        status = enqueue_call(&call, variant, stream);
    visit_end(&visit);
    return status;
}

static tilec_status renew_last_call(tilec_kernel *kernel, const Occasion *occasion, const tilec_value *args,
                                    int count) {
    LastCall *last = kernel->last_call;
    Visit visit;
    visit_begin(&visit, kernel);
    tilec_status status =
        resolve_arguments(&last->call, &visit, &occasion->target, args, count, DATA_REQUIRED, &last->variant);
    if (!status)
        last_call_keep(last, occasion);
    visit_end(&visit);
    return status;
}

tilec_status tilec_launch(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                          const tilec_options *options) {
    REQUIRE_POINTER(kernel);
    Occasion occasion = {.changes = kernel->changes, .tuning_generation = tuning_generation()};
    TRY(target_of_stream(stream, options, &occasion.target));
    LastCall *last = kernel->last_call;
    if (stream == TILEC_CPU || atomic_exchange_explicit(&last->is_taken, true, memory_order_acquire))
        return launch_afresh(kernel, &occasion.target, args, count, stream);
    tilec_status status = last_call_repeat(last, &occasion, args, count)
                              ? TILEC_OK
                              : renew_last_call(kernel, &occasion, args, count);
    if (!status)
        status = enqueue_call(&last->call, last->variant, stream);
    atomic_store_explicit(&last->is_taken, false, memory_order_release);
    return status;
}

typedef struct Preparation {
    const tilec_call *calls;
    tilec_stream stream;
    const Driver *driver; // NULL on the CPU
    CUcontext context;
    atomic_bool failed;
} Preparation;

static tilec_status prepare(const tilec_call *request, tilec_stream stream) {
    REQUIRE_POINTER(request->kernel);
    Target target;
    Call call;
    const Variant *variant;
    TRY(target_of_stream(stream, request->options, &target));
    Visit visit;
    visit_begin(&visit, request->kernel);
    tilec_status status =
        resolve_arguments(&call, &visit, &target, request->args, request->count, DATA_OPTIONAL, &variant);
    visit_end(&visit);
    return status;
}

static void prepare_in_worker(int index, void *data) {
    Preparation *job = data;
    if ((job->driver && job->driver->cuCtxSetCurrent(job->context)) ||
        prepare(&job->calls[index], job->stream))
        job->failed = true;
}

tilec_status tilec_prepare(const tilec_call *calls, int count, tilec_stream stream) {
    if (count <= 0)
        return TILEC_OK;
    REQUIRE_POINTER(calls);
    Preparation job = {.calls = calls, .stream = stream};
    if (stream != TILEC_CPU) {
        Gpu *gpu;
        TRY(current_gpu(stream, &gpu));
        job.driver = gpu->driver;
        TRY(DRIVER_CALL(job.driver, cuCtxGetCurrent, &job.context));
    }
    TRY(parallel_for(count, prepare_in_worker, &job));
    // A message belongs to its thread, so the first failure is repeated in this one.
    for (int i = 0; i < count && job.failed; i++)
        TRY(prepare(&calls[i], stream));
    return TILEC_OK;
}
