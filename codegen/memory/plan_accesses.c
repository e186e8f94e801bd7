// Needs: layouts. Leaves: an instruction and its addresses for each read and write of shared memory. The
// plan's `order` then leads to elements, not registers.
#include "codegen/memory/passes.h"

static SharedAccess plan_access(Backend *backend, const Op *op, const Value *value) {
    const Machine *machine = machine_of(op);
    const Layout *layout = layout_of(backend, value);
    Team team = team_of(backend, op->parent);
    int warp_bytes = machine->tile.buffer->warp_bytes, element_bytes = dtype_bytes(value->type.dtype);
    LinearMap offsets = swizzled_offsets(&machine->tile), threads = linear_compose(offsets, layout->threads);
    threads.count = LANE_BITS + team.warp_bits + team.block_bits;
    for (int i = 0; i < team.warp_bits && warp_bytes; i++)
        threads.columns[LANE_BITS + i] = (uint32_t)warp_bytes << i;

    // Of the threads that hold copies, one writes to each place.
    uint32_t idle = 0;
    if (machine->kind != MACHINE_READ)
        idle = linear_unused_inputs(
            machine->kind == MACHINE_SEND ? threads : linear_range(threads, 0, LANE_BITS + team.warp_bits));
    SharedLimits limits = {element_bytes, VECTOR_BYTES,
                           machine->kind == MACHINE_READ ||
                               (backend->hardware.has_tma && !(idle % WARP_THREADS))};
    if (machine->kind == MACHINE_SEND || (machine->kind == MACHINE_WRITE && operand(op, 2)))
        limits = (SharedLimits){element_bytes, element_bytes << machine->mask_run_bits, false};

    LinearMap moved = linear_without(layout->registers, machine->part.mask);
    SharedAccess plan = plan_shared_access(linear_compose(offsets, moved), threads, limits);
    plan.order = linear_compose(moved, plan.order);
    plan.idle_threads = idle;
    return plan;
}

void plan_shared_accesses(Backend *backend) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (is_machine(op, MACHINE_READ))
            own_machine(backend->kernel, op)->plan = plan_access(backend, op, result(op, 0));
        else if (is_machine(op, MACHINE_WRITE) || is_machine(op, MACHINE_SEND))
            own_machine(backend->kernel, op)->plan = plan_access(backend, op, operand(op, 0));
    }
}
