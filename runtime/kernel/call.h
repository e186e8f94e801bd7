// One set of arguments, checked against a kernel: all that a launch needs apart from code.
#ifndef TILEC_RUNTIME_KERNEL_CALL_H
#define TILEC_RUNTIME_KERNEL_CALL_H

#include "runtime/base/value.h"
#include "runtime/kernel/instance.h"

// Large, and only ever filled as far as the kernel needs. Never clear one in a launch.
typedef struct Call {
    const Target *target;
    const tilec_value *args;
    int count;

    Instance *instance;
    int64_t grid[3]; // all 0 when no block runs
    // By `Array.index`. A scratch array has its data only during a launch.
    tilec_value arrays[MAX_ARRAYS];
    ArrayFacts facts[MAX_ARRAYS];
    Span spans[MAX_ARRAYS]; // of those that were passed
    uint64_t fills[MAX_ARRAYS];
    uint64_t parameters[MAX_PARAMETERS];
} Call;

typedef enum ArrayData { DATA_REQUIRED, DATA_OPTIONAL } ArrayData;

// Checks each array by itself, and against the others for overlap.
tilec_status call_start(Call *call, const tilec_kernel *kernel, const Target *target, const tilec_value *args,
                        int count, ArrayData data);

// Finds or builds the instance of `configuration` that suits the arguments, and fills in the rest of the
// call. It may be repeated with another configuration.
tilec_status call_bind(Call *call, Configuration *configuration);

// Gives a bound call the addresses of `args`, which are like its own in all else. It is of no further use if
// that changes which arrays overlap, and the result is then false.
bool call_move_arrays(Call *call, const tilec_value *args);

// Fills in a call without arguments from an instance that has none, as `tilec_options.alignment` describes.
// The grid is 0 unless the settings decide it.
void call_assume(Call *call, const Target *target, Instance *instance);

// Whether the value of `extent`, one of `Array.extents`, is a parameter's.
static inline bool is_parameter(const Value *extent) {
    return !extent->op;
}

static inline int64_t extent_value(const Call *call, const Value *extent) {
    return (int64_t)(is_parameter(extent) ? call->parameters[extent->index] : extent->op->bits);
}

#endif
