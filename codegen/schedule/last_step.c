// Needs: registers. Leaves: in a loop that adds up a product with `mma.sync`, the product's last step put off
// until after the next iteration's barrier. Its operands wait in registers.
//
// A barrier leaves all warps waiting for shared memory at once, and the tensor cores with nothing to do.
#include "codegen/cost/pressure.h"
#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"

enum { FEWEST_PIECE_BITS = 4 }; // a shorter step hides less than its registers cost

// What the team holds of an operand for one step, thread after thread.
static Value *describe_held(Backend *backend, Value *held, const MmaPlan *plan, int index) {
    int bits = plan->operands[index].step.registers.count;
    held->type = (Type){plan->operands[index].type.dtype, 1, {team_threads(backend->team) << bits}};
    held->name = index ? "last_right" : "last_left";
    set_layout(backend, held,
               (Layout){linear_run(1, bits), linear_run(1u << bits, LANE_BITS + backend->team.warp_bits)});
    return held;
}

// Makes the users of `sums` see them with the step added, if `is_due`.
static void finish_sums(Backend *backend, const Cursor *cursor, const Op *product, Value *const held[2],
                        Value *sums, Value *is_due) {
    is_due->name = "holds_step";
    Op *step =
        insert_machine(cursor, MACHINE_MMA, 6, (Value *[]){held[0], held[1], NULL, NULL, NULL, is_due});
    step->pos = product->pos;
    machine_of(step)->mma = machine_of(product)->mma;
    machine_of(step)->is_last_step = true;
    Value *finished = add_result(backend->kernel, step, sums->type);
    set_layout(backend, finished, *layout_of(backend, sums));
    supersede(sums, finished);
    apply_replacements(cursor->region);
    sums->replacement = NULL;
    step->operands.items[MMA_ACC] = sums;
}

static void put_off(Backend *backend, Op *loop, Carried sums, Op *barrier) {
    Kernel *kernel = backend->kernel;
    Region *body = loop->regions[0];
    Op *product = sums.yielded->op;
    MmaPlan *plan = machine_of(product)->mma;
    plan->puts_off_last_step = true;
    Cursor before = cursor_before(kernel, loop), reading = cursor_after(kernel, product);
    Op *read = insert_machine(&reading, MACHINE_READ_LAST_STEP, 2, &product->operands.items[MMA_LEFT_SLOT]);
    machine_of(read)->mma = plan;
    machine_of(read)->reads = machine_of(product)->reads;
    Value *arguments[2], *results[2];
    for (int i = 0; i < 2; i++) {
        Value *held = describe_held(backend, add_result(kernel, read, (Type){0}), plan, i);
        Value *zeros = insert_broadcast(&before, insert_constant(&before, held->type.dtype, 0), held->type);
        add_operand(kernel, loop, describe_held(backend, zeros, plan, i));
        add_operand(kernel, body->last, held);
        arguments[i] = describe_held(backend, add_argument(kernel, body, held->type), plan, i);
        results[i] = describe_held(backend, add_result(kernel, loop, held->type), plan, i);
    }
    Cursor inside = cursor_after(kernel, barrier), after = cursor_after(kernel, loop);
    finish_sums(backend, &inside, product, arguments, sums.argument,
                insert_binary(&inside, OP_LT, operand(loop, 0), body->arguments.items[0]));
    finish_sums(backend, &after, product, results, sums.result,
                insert_binary(&after, OP_LT, operand(loop, 0), operand(loop, 1)));
}

static bool only_accumulates(Backend *backend, Carried sums, const int *uses) {
    const Op *product = sums.yielded->op;
    if (!is_mma_with(product, MMA_SYNC) || product->parent != sums.argument->region ||
        operand(product, MMA_ACC) != sums.argument)
        return false;
    return uses[sums.argument->id] == 1 && uses[sums.yielded->id] == 1 &&
           linear_equal(layout_of(backend, sums.argument)->registers,
                        machine_of(product)->mma->acc.registers);
}

static bool reads_in_whole_steps(const MmaPlan *plan) {
    return !plan->operands[0].in_registers && !plan->operands[1].in_registers && plan->used_steps > 1 &&
           plan->pieces.count >= FEWEST_PIECE_BITS && plan->unrolled_steps >= plan->used_steps &&
           !linear_unused_inputs(plan->fragment);
}

static Op *barrier_before(Op *op) {
    while (op && !is_machine(op, MACHINE_SYNC))
        op = op->previous;
    return op;
}

void put_off_last_steps(Backend *backend) {
    if (strongest_mma(backend->kernel->body) != MMA_SYNC)
        return;
    const int *uses = count_uses(backend->kernel);
    FOR_EACH_NESTED_OP (loop, backend->kernel->body) {
        for (int i = loop->code == OP_FOR ? loop->results.count - 1 : -1; i >= 0; i--) {
            Carried sums = carried_value(loop, i);
            if (!only_accumulates(backend, sums, uses))
                continue;
            const MmaPlan *plan = machine_of(sums.yielded->op)->mma;
            Op *barrier = barrier_before(sums.yielded->op);
            // The next step's operands are read while these are multiplied.
            if (barrier && reads_in_whole_steps(plan) &&
                spare_registers(backend, loop->regions[0]) >= 2 * step_registers(plan)) {
                put_off(backend, loop, sums, barrier);
                break;
            }
        }
    }
}
