// The CPU interpreter: runs a kernel's body over a grid, and its launch region ahead of any launch.
#ifndef TILEC_IR_INTERP_INTERP_H
#define TILEC_IR_INTERP_INTERP_H

#include "ir/ir.h"

// An array's extents are not here, since they are parameters or constants of the kernel.
typedef struct HostArray {
    void *data;                // may be NULL when the array is empty
    int64_t strides[MAX_RANK]; // in elements
} HostArray;

typedef struct Sanitizer Sanitizer;

typedef struct HostLaunch {
    int64_t grid[3];
    const HostArray *arrays;    // one for each of `Kernel.arrays`
    const uint64_t *parameters; // the bits of each of `Kernel.parameters`
    int64_t sm_count;
    void (*print)(void *context, const char *line); // gets each line without its line end; may be NULL
    void *print_context;
    Sanitizer *sanitizer; // set by `sanitize_kernel`
} HostLaunch;

typedef enum RunStatus { RUN_OK, RUN_ASSERTION_FAILED, RUN_OUT_OF_MEMORY, RUN_INTERRUPTED } RunStatus;

typedef struct RunResult {
    RunStatus status;
    const Op *assertion; // the first OP_ASSERT that failed, if any
    int64_t block[3];    // where it failed
} RunResult;

// Runs the blocks one after another, carrying on after a failed assertion. It only reads the kernel, so
// threads may share one. Like `evaluate_launch`, it keeps asking `interrupted` of the kernel's arena whether
// to stop.
RunResult interpret_kernel(const Kernel *kernel, const HostLaunch *launch);

// `Kernel.launch`, flattened so that it can be evaluated on every launch at next to no cost.
typedef struct LaunchCode LaunchCode;

// The code lives in `arena`. The kernel must outlive it.
const LaunchCode *flatten_launch(Arena *arena, const Kernel *kernel);

// Gives the bits of each of the region's yields, or stops at the first failed assertion. Threads may share
// the code. It allocates only for a region with control flow, tiles or hundreds of operations.
RunResult evaluate_launch(const LaunchCode *code, const uint64_t *parameters, int64_t sm_count,
                          uint64_t *yields);

#endif
