// Takes a call from what the caller set to the variant that runs: through tuning records, the choices and,
// where nothing can be compiled, what `prepare` left for any GPU.
#include "runtime/launch/launch.h"
#include "runtime/tune/records.h"

tilec_status tune_and_acquire(Call *call, Acquire *acquire, void *data) {
    const Configuration *configuration = call->instance->configuration;
    Tuning *tuning = NULL;
    if (call->target->gpu && !call->is_portable)
        TRY(find_tuning(call, &tuning));
    if (!tuning)
        return choose_and_acquire(call, acquire, data);
    tilec_status status = call_bind(call, tuning->configuration);
    if (!status)
        status = choose_and_acquire(call, acquire, data);
    // What won for one shape need not fit another of its class.
    if (status == TILEC_ERROR_ARGUMENT || status == TILEC_ERROR_PROGRAM)
        abandon_tuning(call, tuning, status);
    else if (status != TILEC_ERROR_UNAVAILABLE || call->insists)
        return status;
    TRY(call_bind(call, configuration));
    return choose_and_acquire(call, acquire, data);
}

static tilec_status acquire_variant(const Call *call, void *variant) {
    return call->grid[0] ? find_variant(call, variant) : TILEC_OK;
}

static tilec_status resolve_again(Call *call, const Configuration *configuration, GpuModel model,
                                  const Variant **variant) {
    call->model = model;
    TRY(call_bind(call, configuration));
    return tune_and_acquire(call, acquire_variant, variant);
}

static bool can_run_as(const GpuModel *own, const GpuModel *other) {
    return other->shared_bytes_per_sm <= own->shared_bytes_per_sm &&
           other->largest_cluster <= own->largest_cluster;
}

tilec_status resolve_call(Call *call, const Configuration *configuration, const Variant **variant) {
    *variant = NULL;
    TRY(call_bind(call, configuration));
    if (!call->target->gpu || !call->grid[0])
        return TILEC_OK;
    tilec_status status = tune_and_acquire(call, acquire_variant, variant);
    if (status != TILEC_ERROR_UNAVAILABLE)
        return status;
    GpuModel own = call->model, usual = default_gpu(own.arch);
    call->is_portable = true;
    if (can_run_as(&own, &usual) && resolve_again(call, configuration, usual, variant) == TILEC_OK)
        return TILEC_OK;
    // For the message about its own variant, or because the cache has gained that since.
    call->is_portable = false;
    call->insists = true;
    return resolve_again(call, configuration, own, variant);
}
