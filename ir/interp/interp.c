// Walks the IR of a kernel: blocks, control flow, and the choice of what runs each operation.
#include <fenv.h>
#include <string.h>

#include "ir/arithmetic/arithmetic.h"
#include "ir/interp/order.h"
#include "ir/interp/state.h"

static void run_elementwise(const Interpreter *interp, const Op *op) {
    Operation operation = operation_of(op);
    const void *inputs[MAX_ARITY] = {0};
    for (int i = 0; i < operation.arity; i++)
        inputs[i] = buffer_of(interp, operand(op, i));
    int count = type_size(result(op, 0)->type) * interp->width;
    apply_to_elements(&operation, buffer_of(interp, result(op, 0)), inputs, count);
}

static void run_arange(const Interpreter *interp, const Value *value) {
    char *out = buffer_of(interp, value);
    int bytes = dtype_bytes(value->type.dtype);
    for (int64_t i = 0; i < value->type.shape[0]; i++)
        memcpy(out + i * bytes, &i, (size_t)bytes);
}

static void run_assert(Interpreter *interp, const Op *op) {
    if (interp->outcome.assertion || read_bits(interp, operand(op, 0), 0))
        return;
    const int64_t *block = interp->block;
    interp->outcome = (RunResult){RUN_ASSERTION_FAILED, op, {block[0], block[1], block[2]}};
}

// Sets the results of `op` to the last operands of `source`.
static void set_results(const Interpreter *interp, const Op *op, const Op *source) {
    int first = source->operands.count - op->results.count;
    for (int i = 0; i < op->results.count; i++)
        copy_value(interp, result(op, i), operand(source, first + i));
}

// Between iterations the carried values rest in the loop's results, so a yield may permute the arguments.
static void run_iteration(Interpreter *interp, const Op *op) {
    const Region *body = op->regions[0];
    int first = body->arguments.count - op->results.count;
    for (int i = 0; i < op->results.count; i++)
        copy_value(interp, body->arguments.items[first + i], result(op, i));
    run_region(interp, body);
    set_results(interp, op, body->last);
}

static uint64_t trip_count(int64_t low, int64_t high, int64_t step) {
    if (step > 0 && low < high)
        return ((uint64_t)high - (uint64_t)low - 1) / (uint64_t)step + 1;
    if (step < 0 && low > high)
        return ((uint64_t)low - (uint64_t)high - 1) / -(uint64_t)step + 1;
    return 0;
}

static void run_for(Interpreter *interp, const Op *op) {
    int64_t low = read_integer(interp, operand(op, 0)), step = read_integer(interp, operand(op, 2));
    uint64_t trips = trip_count(low, read_integer(interp, operand(op, 1)), step);
    set_results(interp, op, op);
    for (uint64_t trip = 0; trip < trips; trip++) {
        fill_value(interp, op->regions[0]->arguments.items[0], (uint64_t)low + trip * (uint64_t)step);
        run_iteration(interp, op);
    }
}

static void run_loop(Interpreter *interp, const Op *op) {
    set_results(interp, op, op);
    do
        run_iteration(interp, op);
    while (read_bits(interp, operand(op->regions[0]->last, 0), 0));
}

static void run_if(Interpreter *interp, const Op *op) {
    const Region *taken = op->regions[read_bits(interp, operand(op, 0), 0) ? 0 : 1];
    run_region(interp, taken);
    set_results(interp, op, taken->last);
}

static void run_op(Interpreter *interp, const Op *op) {
    switch (op->code) {
    case OP_CONSTANT: fill_value(interp, result(op, 0), op->bits); break;
    case OP_BID: fill_value(interp, result(op, 0), (uint64_t)interp->block[op->axis]); break;
    case OP_NUM_BLOCKS: fill_value(interp, result(op, 0), (uint64_t)interp->launch->grid[op->axis]); break;
    case OP_SM_COUNT: fill_value(interp, result(op, 0), (uint64_t)interp->launch->sm_count); break;
    case OP_ARANGE: run_arange(interp, result(op, 0)); break;
    case OP_BROADCAST: run_broadcast(interp, op); break;
    case OP_RESHAPE: copy_value(interp, result(op, 0), operand(op, 0)); break;
    case OP_PERMUTE: run_permute(interp, op); break;
    case OP_CAT: run_cat(interp, op); break;
    case OP_EXTRACT: run_extract(interp, op); break;
    case OP_TAKE: run_take(interp, op); break;
    case OP_SORT: run_sort(interp, op); break;
    case OP_HISTOGRAM: run_histogram(interp, op); break;
    case OP_REDUCE: run_reduce(interp, op); break;
    case OP_SCAN: run_scan(interp, op); break;
    case OP_MMA: run_mma(interp, op); break;
    case OP_PRINT: run_print(interp, op); break;
    case OP_ASSERT: run_assert(interp, op); break;
    case OP_IF: run_if(interp, op); break;
    case OP_FOR: run_for(interp, op); break;
    case OP_LOOP: run_loop(interp, op); break;
    default:
        if (opcode_has(op->code, OP_ELEMENTWISE))
            run_elementwise(interp, op);
        else if (opcode_has(op->code, OP_READS | OP_WRITES))
            run_memory_access(interp, op);
    }
}

void run_region(Interpreter *interp, const Region *region) {
    poll_interruption(interp, region->last); // even if the region is empty
    for (const Op *op = region->first; op != region->last; op = op->next) {
        poll_interruption(interp, op);
        run_op(interp, op);
    }
}

static void run_grid(Interpreter *interp, const Region *region) {
    const int64_t *grid = interp->launch->grid;
    int64_t *block = interp->block;
    if (grid[0] < 1 || grid[1] < 1 || grid[2] < 1)
        return;
    assign_buffers(interp, region);
    for (block[2] = 0; block[2] < grid[2]; block[2]++)
        for (block[1] = 0; block[1] < grid[1]; block[1]++)
            for (block[0] = 0; block[0] < grid[0]; block[0]++)
                run_region(interp, region);
}

// The interpreter belongs to the caller, since a jump may spoil the local variables of this function.
static void run_guarded(Interpreter *interp, const Region *region) {
    jmp_buf escape;
    interp->arena.escape = &escape;
    switch (setjmp(escape)) {
    case 0: run_grid(interp, region); break;
    case ARENA_INTERRUPTED: interp->outcome = (RunResult){.status = RUN_INTERRUPTED}; break;
    default: interp->outcome = (RunResult){.status = RUN_OUT_OF_MEMORY}; break;
    }
    interp->arena.escape = NULL;
}

static RunResult interpret(const Kernel *kernel, const Region *region, const HostLaunch *launch,
                           uint64_t *yields) {
    Interpreter interp = {.kernel = kernel, .launch = launch, .width = 1};
    interp.line.arena = &interp.arena;
    // The host program may flush subnormals, round in another direction or trap on NaN.
    fenv_t host_environment;
    fegetenv(&host_environment);
    fesetenv(FE_DFL_ENV);
    run_guarded(&interp, region);
    fesetenv(&host_environment);
    for (int i = 0; yields && interp.outcome.status == RUN_OK && i < region->last->operands.count; i++)
        yields[i] = read_bits(&interp, operand(region->last, i), 0);
    arena_free(&interp.arena);
    return interp.outcome;
}

RunResult interpret_kernel(const Kernel *kernel, const HostLaunch *launch) {
    return interpret(kernel, kernel->body, launch, NULL);
}

RunResult interpret_launch_region(const Kernel *kernel, const HostLaunch *launch, uint64_t *yields) {
    return interpret(kernel, kernel->launch, launch, yields);
}
