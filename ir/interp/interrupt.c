// Lets the host stop a run, as for Ctrl-C, even inside one endless block.
#include "ir/interp/state.h"

// Work is counted in elements. Asking costs as much as a scalar operation, so it is done only after a
// millisecond or so of work.
enum { WORK_PER_OPERATION = 16, WORK_BETWEEN_POLLS = 1 << 16 };

void poll_interruption(Interpreter *interp, const Op *op) {
    const Value *output = op->results.count ? result(op, 0) : NULL;
    const Value *input = op->operands.count ? operand(op, 0) : NULL;
    interp->work +=
        WORK_PER_OPERATION + (output ? type_size(output->type) : 0) + (input ? type_size(input->type) : 0);
    if (interp->work < WORK_BETWEEN_POLLS)
        return;
    interp->work = 0;
    bool (*interrupted)(void) = interp->kernel->compilation->arena.interrupted;
    if (interrupted && interrupted())
        longjmp(*interp->arena.escape, ARENA_INTERRUPTED);
}
