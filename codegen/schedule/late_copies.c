// Needs: stages and registers. Leaves: in a loop of `mma.sync`, the `ldgsts` copies at the end of each
// iteration, if the ring is deep enough to wait that long.
//
// The barrier at the start leaves all warps in step, and the tensor cores idle while they work out addresses.
// By the end they have drifted apart.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"

enum { FEWEST_STAGES = 3 }; // with two, the next iteration would wait for copies that have only just started

// A gather's indices would take registers all through the iteration.
static bool copies_only_boxes(const Ring *ring) {
    for (int i = 0; i < ring->transfers.count; i++) {
        const Transfer *transfer = ring->transfers.items[i];
        if (transfer->path != COPY_LDGSTS || !transfer->access.is_box || operand(transfer->load, MEMORY_MASK))
            return false;
    }
    return true;
}

// The copies' addresses are held through the first product, beside its operands for one step.
static bool has_registers_to_spare(Backend *backend, const Region *body) {
    const Op *first = body->first;
    while (first && !is_mma_with(first, MMA_SYNC))
        first = first->next;
    return first && spare_registers(backend, body) >= step_registers(machine_of(first)->mma);
}

// Whether `op` commits the copies of the `if` before it. A refill that never runs has been folded away.
static bool commits_refill(const Op *op) {
    const Op *branch = op->previous;
    if (!is_machine(op, MACHINE_LDGSTS_COMMIT) || !branch || branch->code != OP_IF)
        return false;
    const Op *last = branch->regions[0]->last->previous;
    return is_machine(last, MACHINE_PASS_SLOT) && machine_of(last)->ring == machine_of(op)->ring;
}

void put_off_copies(Backend *backend) {
    FOR_EACH_NESTED_OP (loop, backend->kernel->body) {
        const Region *body = loop->code == OP_FOR ? loop->regions[0] : NULL;
        Op *commit = body ? body->first : NULL;
        while (commit && !commits_refill(commit))
            commit = commit->next;
        const Ring *ring = commit ? machine_of(commit)->ring : NULL;
        if (!ring || ring->stages < FEWEST_STAGES || strongest_mma(body) != MMA_SYNC ||
            !copies_only_boxes(ring) || !has_registers_to_spare(backend, body))
            continue;
        Cursor end = cursor_before(backend->kernel, body->last);
        place_op(&end, commit->previous);
        place_op(&end, commit);
    }
}
