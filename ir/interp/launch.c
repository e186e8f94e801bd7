// Evaluates the launch region. Nearly always that is a few scalar operations, which run as a flat list over
// slots on the stack; anything else goes to the interpreter proper.
#include "ir/arithmetic/arithmetic.h"
#include "ir/interp/state.h"

enum { MAX_SLOTS = 512 };

// An elementwise operation, or an assertion about its first operand.
typedef struct Step {
    Operation operation;
    int result, operands[MAX_ARITY];
    const Op *assertion;
} Step;

// The slots hold the parameters, the count of multiprocessors, the constants and then the steps' results.
struct LaunchCode {
    const Kernel *kernel;
    bool is_flat;
    int parameter_count;
    VEC(uint64_t) constants;
    VEC(Step) steps;
    VEC(int) yields;
};

static bool can_flatten(const Kernel *kernel) {
    int slot_count = kernel->parameters.count + 1;
    FOR_EACH_OP (op, kernel->launch) {
        bool computes =
            op->code == OP_CONSTANT || op->code == OP_SM_COUNT || opcode_has(op->code, OP_ELEMENTWISE);
        if (computes ? result(op, 0)->type.rank > 0 : op->code != OP_ASSERT && op->code != OP_YIELD)
            return false;
        slot_count += 1 + op->operands.count; // an operand may be a constant extent
    }
    return slot_count <= MAX_SLOTS;
}

// Returns the slot of each value, by id, for the values that no step computes.
static int *place_inputs(Arena *arena, LaunchCode *code) {
    const Kernel *kernel = code->kernel;
    int *slots = ARENA_ARRAY(arena, int, kernel->value_count);
    for (int i = 0; i < code->parameter_count; i++)
        slots[kernel->parameters.items[i].value->id] = i;
    FOR_EACH_OP (op, kernel->launch)
        for (int i = 0; i < op->operands.count; i++) {
            const Value *input = operand(op, i);
            if (is_defined_by(input, OP_SM_COUNT)) {
                slots[input->id] = code->parameter_count;
            } else if (is_defined_by(input, OP_CONSTANT) && !slots[input->id]) {
                slots[input->id] = code->parameter_count + 1 + code->constants.count;
                VEC_PUSH(arena, &code->constants, input->op->bits);
            }
        }
    return slots;
}

const LaunchCode *flatten_launch(Arena *arena, const Kernel *kernel) {
    LaunchCode *code = ARENA_NEW(arena, LaunchCode);
    code->kernel = kernel;
    code->parameter_count = kernel->parameters.count;
    code->is_flat = can_flatten(kernel);
    if (!code->is_flat)
        return code;

    int *slots = place_inputs(arena, code);
    int next_slot = code->parameter_count + 1 + code->constants.count;
    FOR_EACH_OP (op, kernel->launch) {
        if (op->code == OP_ASSERT) {
            VEC_PUSH(arena, &code->steps, (Step){.operands = {slots[operand(op, 0)->id]}, .assertion = op});
        } else if (op->code == OP_YIELD) {
            for (int i = 0; i < op->operands.count; i++)
                VEC_PUSH(arena, &code->yields, slots[operand(op, i)->id]);
        } else if (opcode_has(op->code, OP_ELEMENTWISE)) {
            Step step = {.operation = operation_of(op), .result = next_slot++};
            for (int i = 0; i < op->operands.count; i++)
                step.operands[i] = slots[operand(op, i)->id];
            slots[result(op, 0)->id] = step.result;
            VEC_PUSH(arena, &code->steps, step);
        }
    }
    return code;
}

RunResult evaluate_launch(const LaunchCode *code, const uint64_t *parameters, int64_t sm_count,
                          uint64_t *yields) {
    if (!code->is_flat) {
        HostLaunch launch = {.grid = {1, 1, 1}, .parameters = parameters, .sm_count = sm_count};
        return interpret_launch_region(code->kernel, &launch, yields);
    }
    uint64_t slots[MAX_SLOTS], *next = slots;
    for (int i = 0; i < code->parameter_count; i++)
        *next++ = parameters[i];
    *next++ = (uint64_t)sm_count;
    for (int i = 0; i < code->constants.count; i++)
        *next++ = code->constants.items[i];

    for (int i = 0; i < code->steps.count; i++) {
        const Step *step = &code->steps.items[i];
        uint64_t operands[] = {slots[step->operands[0]], slots[step->operands[1]], slots[step->operands[2]]};
        if (!step->assertion)
            slots[step->result] = apply_to_bits(&step->operation, operands);
        else if (!operands[0])
            return (RunResult){.status = RUN_ASSERTION_FAILED, .assertion = step->assertion};
    }
    for (int i = 0; i < code->yields.count; i++)
        yields[i] = slots[code->yields.items[i]];
    return (RunResult){.status = RUN_OK};
}
