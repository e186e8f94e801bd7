// Instruction counts are those of the SASS that CUDA 13.0 makes of each operation.
#include "codegen/cost/work.h"

#include <math.h>

#include "codegen/algebra/banks.h"
#include "codegen/layout/operations.h"
#include "codegen/machine/philox.h"
#include "codegen/machine/quotients.h"
#include "codegen/mma/plan.h"

// For one element.
typedef struct Instructions {
    double plain, special;
} Instructions;

enum { PHILOX_INSTRUCTIONS = 64 }; // 40, of which the 20 wide products issue at half the rate, and a counter
static const double FMA_CYCLES = 1.2; // in a product, where many read two registers from one bank
static const double CYCLES_PER_LINE = 1.5;
static const double HALF_RATE = 1.5; // comparisons, selections and conversions overlap arithmetic in part

static Instructions of_function(Opcode code, bool is_fast) {
    switch (code) {
    case OP_EXP2: return (Instructions){is_fast ? 0 : 3, 1};
    case OP_EXP: return (Instructions){is_fast ? 1 : 7, 1};
    case OP_DIV:
    case OP_SQRT:
    case OP_RSQRT: return (Instructions){is_fast ? 1 : 7, 1};
    case OP_SIGMOID: return (Instructions){is_fast ? 2 : 14, 2};
    case OP_ERF: return (Instructions){is_fast ? 12 : 18, 1};
    case OP_POW: return (Instructions){60, 2};
    default: return (Instructions){is_fast ? 2 : 20, 1};
    }
}

static Instructions of_elementwise(Backend *backend, const Op *op) {
    DType dtype = operand(op, op->code == OP_WHERE)->type.dtype;
    bool is_fast = backend->kernel->fast_math, is_float = !dtype_is(dtype, KIND_INTEGER | KIND_BOOL);
    Instructions each = {HALF_RATE, 0};
    if (op->code == OP_RANDOM_BITS)
        return (Instructions){
            PHILOX_INSTRUCTIONS >> run_in_registers(op, layout_of(backend, result(op, 0))).bits.count, 0};
    if (run_of_dividends(backend, op).count)
        each.plain = info_of(backend, result(op, 0))->division == DIVIDE_EXACTLY ? 6 : 2;
    else if (opcode_has(op->code, OP_COSTLY))
        each = is_float ? of_function(op->code, is_fast && dtype != DTYPE_F64) : (Instructions){8, 0};
    else if (op->code == OP_BITCAST || op->code == OP_NEG || op->code == OP_ABS)
        each.plain = 0; // these become a part of their user's instruction
    else if (op->code == OP_ADD || op->code == OP_SUB)
        each.plain = !(is_fast && is_float && is_defined_by(operand(op, 0), OP_MUL));
    else if (op->code == OP_MUL || op->code == OP_FMA || op->code == OP_CAST)
        each.plain = 1;
    const Rates *rates = &backend->hardware.rates;
    double lanes = SCHEDULERS * WARP_THREADS;
    each.plain *= dtype == DTYPE_F64 ? lanes / rates->f64
                  : is_float         ? lanes / rates->f32
                                     : max_int(1, dtype_bytes(dtype) / 4);
    return each;
}

static double elements_of(Backend *backend, const Value *value) {
    return register_count(layout_of(backend, value));
}

static void add_instructions(const Backend *backend, Work *work, Instructions each, double elements) {
    work->busy[PIPE_ISSUE] += (each.plain + each.special) * elements;
    work->busy[PIPE_SPECIAL] +=
        each.special * elements * SCHEDULERS * WARP_THREADS / backend->hardware.rates.special;
}

// An instruction that moves less than a word for each thread still takes a cycle of shared memory.
static void add_shared_traffic(Work *work, double thread_bytes, int instruction_bytes) {
    double instructions = thread_bytes / instruction_bytes;
    work->busy[PIPE_SHARED] +=
        instructions * max_int(4, instruction_bytes) * SCHEDULERS * WARP_THREADS / BANK_LINE_BYTES;
    work->busy[PIPE_ISSUE] += 1 + instructions + thread_bytes / VECTOR_BYTES;
}

static Work of_product(const Backend *backend, const Op *op) {
    const MmaPlan *plan = machine_of(op)->mma;
    const Rates *rates = &backend->hardware.rates;
    int bytes = dtype_bytes(plan->input);
    double sums = 1 << (plan->fragment.count + plan->pieces.count), steps = plan->used_steps;
    double products = sums * plan->used_columns / (1 << plan->column_bits) * steps * (1 << plan->step_bits) *
                      SCHEDULERS * WARP_THREADS;
    Work work = {0};
    if (plan->instruction == MMA_WGMMA) {
        // All four warps read the right operand together, and each its own rows of the left.
        double instructions = steps * (1 << plan->pieces.count);
        int lines = plan->used_columns + (plan->operands[0].in_registers ? 0 : 1 << WGMMA_ROW_BITS);
        work.busy[PIPE_SHARED] = instructions * lines * MMA_DEPTH_BYTES / BANK_LINE_BYTES;
        work.busy[PIPE_TENSOR] = products * bytes / 2 / backend->hardware.rates.wgmma;
        work.busy[PIPE_ISSUE] = 8 + 3 * instructions + (plan->promotes ? sums * steps / 4 : 0);
        return work;
    }
    for (int i = 0; i < 2; i++)
        if (!plan->operands[i].in_registers)
            add_shared_traffic(&work, steps * (bytes << plan->operands[i].step.registers.count),
                               bytes << plan->operands[i].reading.width_bits);
    if (plan->instruction == MMA_FMA) {
        work.busy[PIPE_SHARED] /= 4; // lanes that read the same word share it
        work.busy[PIPE_ISSUE] += products / (plan->input == DTYPE_F64 ? rates->f64 : rates->f32) * FMA_CYCLES;
    } else {
        work.busy[PIPE_TENSOR] =
            plan->input == DTYPE_F64 ? products / rates->tensor_f64 : products * bytes / 2 / rates->mma_sync;
        // Warps stall on their operands, unless they have a step in hand.
        work.busy[PIPE_TENSOR] += plan->puts_off_last_step ? 0 : work.busy[PIPE_SHARED] / 8;
        work.busy[PIPE_ISSUE] += 2 * steps * (1 << plan->pieces.count);
    }
    work.latency = plan->instruction == MMA_FMA ? 2 * SHARED_LATENCY : 0;
    return work;
}

static Work of_reduction(Backend *backend, const Op *op) {
    LinearMap lanes = linear_within(layout_of(backend, operand(op, 0))->threads, machine_of(op)->fold.bits);
    double elements = elements_of(backend, operand(op, 0)) * max_int(1, lanes.count);
    Work work = {.latency = lanes.count * SHUFFLE_LATENCY};
    FOR_EACH_OP (inner, op->regions[0])
        if (opcode_has(inner->code, OP_ELEMENTWISE))
            add_instructions(backend, &work, of_elementwise(backend, inner), elements);
    work.busy[PIPE_ISSUE] += lanes.count ? 2 * elements : 0;
    return work;
}

static Work of_machine(Backend *backend, const Op *op) {
    const Machine *machine = machine_of(op);
    const Value *tile = op->results.count ? result(op, 0) : op->operands.count ? operand(op, 0) : NULL;
    double bytes = tile ? elements_of(backend, tile) * dtype_bytes(tile->type.dtype) : 0;
    Work work = {.busy[PIPE_ISSUE] = machine_has(op, IS_PURE) ? 0 : 10};
    switch (machine->kind) {
    // A product is charged for the step that it puts off.
    case MACHINE_MMA: return machine->is_last_step ? (Work){0} : of_product(backend, op);
    case MACHINE_READ_LAST_STEP: return (Work){0};
    case MACHINE_FOLD:
    case MACHINE_SCAN: return of_reduction(backend, op);
    case MACHINE_NETWORK:
        for (int i = 0; i < machine->network->steps.count; i++)
            work.busy[PIPE_ISSUE] +=
                bytes / 4 * (machine->network->steps.items[i].kind == STEP_LANES ? 5 : 2);
        break;
    case MACHINE_SHUFFLE:
    case MACHINE_TAKE: work = (Work){{[PIPE_ISSUE] = bytes, [PIPE_SHARED] = bytes}, SHUFFLE_LATENCY}; break;
    case MACHINE_PACK:
    case MACHINE_PIN:
    case MACHINE_MMA_WAIT: break;
    case MACHINE_SYNC:
    case MACHINE_FENCE_ASYNC: work.latency = BARRIER_LATENCY; break;
    case MACHINE_AWAIT: work.latency = SHARED_LATENCY; break;
    case MACHINE_LDGSTS:
        bytes = (double)type_bytes(machine->access.type) / team_threads(team_of(backend, op->parent));
        work.busy[PIPE_ISSUE] = 8 * bytes / machine->access.alignment;
        work.latency = 2 * SHARED_LATENCY; // later reads of shared memory queue behind it
        break;
    default:
        if (tile && bytes > 4) {
            bool is_planned = machine->kind == MACHINE_READ || machine->kind == MACHINE_READ_AT ||
                              machine->kind == MACHINE_WRITE;
            add_shared_traffic(&work, bytes / (1 << linear_of_mask(machine->part.mask).count),
                               is_planned ? dtype_bytes(tile->type.dtype) << machine->plan.width_bits
                                          : VECTOR_BYTES);
            if (is_planned && machine->kind != MACHINE_READ_AT)
                work.busy[PIPE_SHARED] *= 1 << conflict_bits(&machine->plan, dtype_bytes(tile->type.dtype));
            work.latency = op->results.count ? SHARED_LATENCY : 0;
        }
    }
    return work;
}

// By one instruction of a warp. L1, which is the same memory as shared memory, looks them up one at a time.
static int lines_touched(const Access *access, const Layout *layout) {
    int in_line = log2_of((uint64_t)(BANK_LINE_BYTES / dtype_bytes(access->type.dtype)));
    LinearMap near = access->axis < 0 || (access->is_box && !access->has_unit_stride)
                         ? (LinearMap){0}
                         : axis_bits(access->type, access->axis);
    return 1 << linear_without(lane_columns(layout), linear_reach(linear_range(near, 0, in_line))).count;
}

Work work_of(Backend *backend, const Op *op) {
    Work work = {0};
    if (op->code == OP_MACHINE)
        return of_machine(backend, op);
    if (opcode_has(op->code, OP_ELEMENTWISE))
        add_instructions(backend, &work, of_elementwise(backend, op), elements_of(backend, result(op, 0)));
    if (is_memory_op(op)) {
        const Value *tile =
            reads_tile(op) || !operand(op, MEMORY_VALUE) ? result(op, 0) : operand(op, MEMORY_VALUE);
        Access access = describe_access(op);
        const Layout *layout = layout_of(backend, tile);
        double vectors = elements_of(backend, tile) / (1 << vector_bits(&access, layout));
        work.busy[PIPE_ISSUE] = 5 * vectors; // an address, a bounds check and the instruction itself
        work.busy[PIPE_SHARED] = SCHEDULERS * vectors * lines_touched(&access, layout) * CYCLES_PER_LINE;
    }
    return work;
}
