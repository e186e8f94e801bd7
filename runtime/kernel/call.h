// One set of arguments, checked against a kernel: all that a launch needs apart from code.
#ifndef TILEC_RUNTIME_KERNEL_CALL_H
#define TILEC_RUNTIME_KERNEL_CALL_H

#include "codegen/model/estimate.h"
#include "runtime/base/value.h"
#include "runtime/kernel/instance.h"

// Stands in for the arguments where code is only shown or prepared. Arrays are row-major, apart, and aligned
// as `tilec_options.alignment` says. What is not set is unknown.
typedef struct Imagined {
    const Setting *values; // of extents, scalars and optional arrays, beyond the configuration's; the names
                           // are the symbols' own
    int count;
    bool for_launcher; // the unit axis is the last one even where its extent is 1, as the C signature needs
    bool needs_all_values; // the grid counts as unknown if any scalar is, as launchers of version 0.1 had it
} Imagined;

#define NO_SPLIT ((Split){.parts = 1})

// Large, and only ever filled as far as the kernel needs. Never clear one in a launch.
struct Call {
    const Target *target;
    const tilec_value *args;
    int count;
    const Imagined *imagined; // NULL if there are arguments
    uint64_t absent;          // a bit for each optional array that is left out; it is then empty
    uint64_t
        missing;    // and for each other array that is, in tilec_infer; it gets the shape that it would need
    GpuModel model; // that the choices and the code are for
    // The choices are those that `prepare` makes for any GPU of the architecture, whatever the scalars and
    // the tuning records. `model` is the usual one.
    bool is_portable;
    bool insists; // looks again for a variant that could not be had before

    Instance *instance;
    bool is_vague;     // the grid depends on what is unknown, and is all 0
    int first_unknown; // among the named parameters, preferably one that steers, or -1; each that is unknown
                       // has its `stand_in`
    int64_t grid[3];   // all 0 when no block runs
    Split split;       // binding leaves none
    // By `Array.index`. A scratch array has its data only during a launch.
    tilec_value arrays[MAX_ARRAYS];
    ArrayFacts facts[MAX_ARRAYS];
    Span spans[MAX_ARRAYS]; // of those that were passed
    uint64_t fills[MAX_ARRAYS];
    uint64_t parameters[MAX_PARAMETERS];
};

typedef enum ArrayData { DATA_REQUIRED, DATA_OPTIONAL } ArrayData;

// Checks each array by itself, and against the others for overlap.
tilec_status call_start(Call *call, const tilec_kernel *kernel, const Target *target, const tilec_value *args,
                        int count, ArrayData data);

void call_imagine(Call *call, const Target *target, const Imagined *imagined);

// Finds or builds the instance of `configuration` that suits the arguments, and fills in the rest of the
// call. It may be repeated with another configuration. Use it during a visit.
tilec_status call_bind(Call *call, const Configuration *configuration);

// Also changes the grid, where tiles are trimmed.
void call_set_split(Call *call, Split split);

// Whether there is anything to pick for a launch.
static inline bool has_picks(const Instance *instance) {
    return instance->combination_count > 1 || instance->may_split || instance->trimmable[SIDE_COLUMNS].tile ||
           instance->trimmable[SIDE_ROWS].tile;
}

// Only finds one, and returns whether there is.
bool call_find(Call *call, const Configuration *configuration);

// Given the named parameters, works out the others, the grid and, unless `fills` is NULL, the fills.
typedef enum Fit { FITS, NEEDS_OTHER_CONSTANTS, IS_REFUSED } Fit;
Fit run_launch_code(const Instance *instance, int sm_count, uint64_t *parameters, int64_t grid[3],
                    uint64_t *fills);

// What an unknown extent or scalar is taken to be, for estimates.
uint64_t stand_in(DType dtype);

// Gives a bound call the addresses of `args`, which are like its own in all else. It is of no further use if
// that changes which arrays overlap, and the result is then false.
bool call_move_arrays(Call *call, const tilec_value *args);

// Arrays without data are put far apart.
static inline void *placeholder(int index) {
    return (void *)((uintptr_t)(index + 1) << 48); // NOLINT(performance-no-int-to-ptr)
}

// Whether the value of `extent`, one of `Array.extents`, is a parameter's.
static inline bool is_parameter(const Value *extent) {
    return !extent->op;
}

static inline int64_t extent_value(const Call *call, const Value *extent) {
    return (int64_t)(is_parameter(extent) ? call->parameters[extent->index] : extent->op->bits);
}

#endif
