// Needs: the waits for products. Leaves: a release that needs a proxy fence behind the next such fence, if
// that comes soon. A fence stalls the warp until all its reads are back, so several make the reads take
// turns.
#include "codegen/cost/work.h"
#include "codegen/machine/build_ir.h"
#include "codegen/schedule/passes.h"
#include "ir/passes/patterns.h"

enum { MOST_CYCLES = 256 }; // that a release is put off by

// A release frees its ring's oldest slot, so one without a fence cannot go first.
static bool ends_stretch(const Op *op) {
    return op->regions[0] || is_memory_op(op) || is_machine(op, MACHINE_AWAIT) ||
           is_machine(op, MACHINE_SYNC) || is_machine(op, MACHINE_MMA) || is_machine(op, MACHINE_MMA_WAIT) ||
           is_machine(op, MACHINE_TAKE_TURN) || is_machine(op, MACHINE_STORE_WAIT_READ) ||
           is_machine(op, MACHINE_PASS_RINGS) || is_machine(op, MACHINE_LEAVE_RING) ||
           is_machine(op, MACHINE_RELEASE);
}

static void share_fences_in(Backend *backend, Region *region) {
    Op *fence = NULL;
    double distance = 0;
    for (Op *op = region->last, *previous; op; op = previous) {
        previous = op->previous;
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            share_fences_in(backend, op->regions[r]);
        bool needs_fence = is_machine(op, MACHINE_RELEASE) && machine_of(op)->release.fences;
        if (needs_fence && fence) {
            Cursor after = cursor_after(backend->kernel, fence);
            own_machine(backend->kernel, op)->release.fences = false;
            place_op(&after, op);
        } else if (needs_fence || is_machine(op, MACHINE_FENCE_ASYNC)) {
            fence = op;
            distance = 0;
        } else if (fence) {
            distance += work_of(backend, op).busy[PIPE_ISSUE];
            fence = ends_stretch(op) || distance > MOST_CYCLES ? NULL : fence;
        }
    }
}

void share_fences(Backend *backend) {
    if (backend->producer.exists)
        share_fences_in(backend, computing_region(backend));
}
