// Needs: stages and registers. Leaves: in a loop of `mma.sync`, the `ldgsts` copies at the end of each
// iteration, if the ring is deep enough to wait that long.
//
// The barrier at the start leaves all warps in step, and the tensor cores idle while they work out addresses.
// By the end they have drifted apart.
#include "codegen/cost/pressure.h"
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
    while (first && !is_machine(first, MACHINE_MMA))
        first = first->next;
    if (!first)
        return false;
    const MmaPlan *plan = machine_of(first)->mma;
    int operands = (register_count(&plan->operands[0].step) + register_count(&plan->operands[1].step)) *
                   dtype_bytes(plan->input) / 4;
    return peak_registers(new_meter(backend), computing_region(backend)) + operands + FEW_REGISTERS <=
           backend->registers.limit;
}

// The commit that follows the ring's refill, or NULL: a refill that never runs has been folded away.
static Op *find_commit(Backend *backend, const Ring *ring) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (op == ring->refill && is_machine(op->next, MACHINE_LDGSTS_COMMIT))
            return op->next;
    return NULL;
}

void put_off_copies(Backend *backend) {
    for (int i = 0; i < backend->rings.count; i++) {
        const Ring *ring = backend->rings.items[i];
        Op *commit = ring->refill && ring->stages >= FEWEST_STAGES ? find_commit(backend, ring) : NULL;
        if (!commit || strongest_mma(commit->parent) != MMA_SYNC || !copies_only_boxes(ring) ||
            !has_registers_to_spare(backend, commit->parent))
            continue;
        Cursor end = cursor_before(backend->kernel, commit->parent->last);
        place_op(&end, ring->refill);
        place_op(&end, commit);
    }
}
