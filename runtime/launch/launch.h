// Queues a checked call.
#ifndef TILEC_RUNTIME_LAUNCH_LAUNCH_H
#define TILEC_RUNTIME_LAUNCH_LAUNCH_H

#include "runtime/kernel/choose.h"
#include "runtime/kernel/variant.h"

enum { SCRATCH_ALIGNMENT = 256 };

// Binds a started call to the caller's settings and, on a GPU, to what the tuner recorded and the model
// picks, and finds its variant. That is NULL on the CPU and where no block runs.
tilec_status resolve_call(Call *call, const Configuration *configuration, const Variant **variant);

// `choose_and_acquire`, after the settings that the tuner recorded for the target's GPU, if any.
tilec_status tune_and_acquire(Call *call, Acquire *acquire, void *data);

// Provides the scratch arrays, fills what has a fill, and runs the blocks.
tilec_status enqueue_call(Call *call, const Variant *variant, tilec_stream stream);

// These only run the blocks.
tilec_status launch_on_gpu(const Call *call, const Variant *variant, tilec_stream stream);
tilec_status launch_on_cpu(const Call *call);

// Sets each element of a valid array to `bits`.
tilec_status fill_array(tilec_stream stream, const tilec_value *array, uint64_t bits);

#endif
