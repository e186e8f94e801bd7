// Accesses to shared memory: by threads and by other blocks.
#include <string.h>

#include "codegen/print/layout_operations.h"

const char *spell_slot(Printer *printer, const Buffer *buffer, const Value *slot) {
    return slot
               ? spell(printer, "%s + %s * %d", buffer->name, spell_scalar(printer, slot), buffer->slot_bytes)
               : buffer->name;
}

// Only the bits that two of the thread, the step and the variable change need an XOR. The rest are added, and
// so become the instruction's immediate offset.
static uint32_t contested_bits(LinearMap threads, LinearMap steps, LinearMap offsets) {
    return linear_reach(threads) | (linear_reach(steps) & linear_reach(offsets));
}

static const char *spell_offset_in_step(Printer *printer, const char *base, LinearMap threads,
                                        LinearMap steps, const char *variable, LinearMap offsets) {
    uint32_t contested = contested_bits(threads, steps, offsets);
    const char *name = base ? spell(printer, "%.*s_lane", (int)strcspn(base, " "), base) : NULL;
    const char *own = spell_lane_part(printer, threads, name);
    const char *twists[] = {spell_bits(printer, "ks", linear_masked(steps, contested)),
                            spell_bits(printer, variable, linear_masked(offsets, contested))};
    for (int i = 0; i < COUNT_OF(twists); i++)
        if (twists[i])
            own = own ? spell(printer, "(%s ^ %s)", as_primary(printer, own), as_primary(printer, twists[i]))
                      : twists[i];
    own = spell_sum(printer, own, spell_bits(printer, "ks", linear_masked(steps, ~contested)));
    return spell_sum(printer, spell_sum(printer, base, own),
                     spell_bits(printer, variable, linear_masked(offsets, ~contested)));
}

const char *spell_shared_offset(Printer *printer, const char *base, LinearMap threads, const char *variable,
                                LinearMap offsets) {
    return spell_offset_in_step(printer, base, threads, (LinearMap){0}, variable, offsets);
}

void print_shared_move(Printer *printer, const SharedAccess *plan, DType dtype, bool writes, const char *base,
                       const char *variable, const char *registers) {
    const char *function =
        spell(printer, "%s<%d>", writes ? "store_shared" : "load_shared", 1 << plan->width_bits);
    if (plan->instruction != SHARED_PLAIN)
        function = spell(printer, "%s<%d, %s>", writes ? "stmatrix" : "ldmatrix",
                         (dtype_bytes(dtype) << plan->width_bits) / 4,
                         plan->instruction == SHARED_MATRIX_TRANSPOSED ? "true" : "false");
    // Added to a slot's offset, the constants would each cost an instruction, since the sum might wrap.
    uint32_t apart = plan->instruction == SHARED_PLAIN
                         ? ~contested_bits(plan->thread_offsets, plan->step_offsets, plan->offsets)
                         : 0;
    const char *offset = spell_offset_in_step(printer, base, plan->thread_offsets, plan->step_offsets,
                                              variable, linear_masked(plan->offsets, ~apart));
    const char *further = spell_bits(printer, variable, linear_masked(plan->offsets, apart));
    print_line(printer, "%s(%s, %s%s%s);", function, writes ? offset : registers, writes ? registers : offset,
               further ? ", " : "", further ? further : "");
}

static const char *spell_start(Printer *printer, const Machine *machine, const Value *slot) {
    const char *base = spell_slot(printer, machine->tile.buffer, slot);
    return machine->part.offset ? spell(printer, "%s + %d", base, machine->part.offset) : base;
}

void print_shared_read(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    const SharedAccess *plan = &machine->plan;
    const Value *value = result(op, 0);
    if (operand(op, 0))
        spelling_of(printer, value)->variable = spelling_of(printer, operand(op, 0))->variable;
    else
        declare(printer, value);
    open_unrolled(printer, "r", plan->order.count, plan->width_bits);
    const char *target =
        print_run_target(printer, value, plan->order, plan->width_bits, machine->part.element);
    print_shared_move(printer, plan, value->type.dtype, false, spell_start(printer, machine, operand(op, 1)),
                      "r", target);
    finish_run(printer, value, plan->order, plan->width_bits, machine->part.element);
    close_block(printer);
}

// Opens the loop over runs, in those threads that write, and gives how many blocks that took.
static int open_writes(Printer *printer, const SharedAccess *plan, const Value *mask) {
    if (plan->idle_threads)
        open_block(printer, "if ((thread & %u) == 0)", plan->idle_threads);
    bool loops = plan->order.count > plan->width_bits || !plan->idle_threads;
    if (loops)
        open_unrolled(printer, "r", plan->order.count, plan->width_bits);
    if (mask)
        open_block(printer, "if (%s)",
                   spell_element(printer, mask, run_start(plan->order, plan->width_bits)));
    return !!plan->idle_threads + loops + !!mask;
}

void print_shared_write(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    const SharedAccess *plan = &machine->plan;
    const Value *value = operand(op, 0);
    int blocks = open_writes(printer, plan, operand(op, 2));
    const char *source =
        print_run_source(printer, value, plan->order, plan->width_bits, machine->part.element);
    print_shared_move(printer, plan, value->type.dtype, true, spell_start(printer, machine, operand(op, 1)),
                      "r", source);
    while (blocks--)
        close_block(printer);
}

void print_count(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    const Value *weights = operand(op, 0);
    const Layout *layout = layout_of(printer->backend, weights);
    int bytes = dtype_bytes(weights->type.dtype), copies = machine->counts[0];
    uint32_t idle = linear_unused_inputs(
        linear_join(lane_columns(layout), warp_columns(layout, team_of(printer->backend, op->parent))));
    Place place = whole_place(printer, weights);
    const char *counts = spell_and(printer, idle ? spell(printer, "(thread & %u) == 0", idle) : NULL,
                                   spell_operand(printer, operand(op, 2), place));
    const char *copy = copies > 1 ? spell(printer, "(thread & %d) * %d", copies - 1, bytes) : NULL;
    print_unrolled(printer, "r", place.elements.count, "add_to_shared(%s + (%s & %d) * %d, %s, %s);",
                   spell_sum(printer, machine->tile.buffer->name, copy),
                   spell_operand(printer, operand(op, 1), place), machine->counts[1] - 1, copies * bytes,
                   spell_element(printer, weights, place), counts);
}

// The bits of the plan's offsets that lie above the buffer are the rank of the block that receives.
void print_send(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    const SharedAccess *plan = &machine->plan;
    const Value *value = operand(op, 0);
    uint32_t size = (uint32_t)machine->tile.buffer->slot_bytes;
    LinearMap rank_of = linear_invert(linear_run(size, printer->backend->team.block_bits));
    LinearMap ranks = linear_without(linear_compose(rank_of, machine->tile.offsets), 0);
    const char *barrier = spell(printer, "full_barrier(%s, 0)", machine->ring->name);
    print_line(printer, "if (threadIdx.x == 0) mbarrier_expect(%s, %d);", barrier,
               (type_size(value->type) >> ranks.count) * max_int(4, dtype_bytes(value->type.dtype)));
    int blocks = open_writes(printer, plan, NULL);
    const char *offset = spell_shared_offset(printer, machine->tile.buffer->name,
                                             linear_masked(plan->thread_offsets, size - 1), "r",
                                             linear_masked(plan->offsets, size - 1));
    const char *rank = spell_shared_offset(printer, NULL, linear_compose(rank_of, plan->thread_offsets), "r",
                                           linear_compose(rank_of, plan->offsets));
    print_line(printer, "send_to_blocks<%d%s>(%s, %s, %s%s);", 1 << printer->backend->team.block_bits,
               rank ? spell(printer, ", %u", linear_reach(ranks)) : "", offset,
               spell_element(printer, value, run_start(plan->order, 0)), barrier,
               rank ? spell(printer, ", %s", rank) : "");
    while (blocks--)
        close_block(printer);
}
