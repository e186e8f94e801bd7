// Matrix products.
#include "codegen/mma/plan.h"
#include "codegen/print/printer.h"
#include "codegen/print/scalar.h"

static const char *const OPERAND_NAMES[] = {"left", "right"};

static LinearMap steps_of(const MmaPlan *plan, const MmaOperand *matrix) {
    return linear_range(matrix->depth, plan->step_bits, matrix->depth.count);
}

static LinearMap pieces_of(const MmaPlan *plan, const MmaOperand *matrix) {
    return linear_compose(matrix->from_acc, plan->pieces);
}

void print_pack(Printer *printer, const Op *op) {
    const MmaOperand *matrix = &machine_of(op)->mma->operands[0];
    int word_bits = log2_of((uint64_t)(4 / dtype_bytes(matrix->type.dtype)));
    LinearMap order = matrix->layout.registers;
    declare(printer, result(op, 0));
    open_unrolled(printer, "r", order.count, word_bits);
    Place word = run_start(order, word_bits);
    word.elements = linear_compose(packed_elements(matrix), word.elements);
    const char *packed = print_word_source(printer, operand(op, 0), order, word_bits);
    print_line(printer, "%s = %s;", spell_element(printer, result(op, 0), word), packed);
    close_block(printer);
}

// The variable of an accumulator that nothing else will read, and whose registers are in the right order.
static const char *reusable_variable(Printer *printer, const Op *op) {
    const Value *acc = operand(op, MMA_ACC);
    while (acc && spelling_of(printer, acc)->uses == 1 && defining_region(acc) == op->parent) {
        if (is_defined_by(acc, OP_RESHAPE)) {
            acc = operand(acc->op, 0);
            continue;
        }
        LinearMap registers = layout_of(printer->backend, acc)->registers;
        bool fits = registers.count && linear_equal(registers, machine_of(op)->mma->acc.registers);
        return fits ? spelling_of(printer, acc)->variable : NULL;
    }
    return NULL;
}

static const char *print_accumulator(Printer *printer, const Op *op) {
    const char *variable = reusable_variable(printer, op);
    if (variable)
        return spelling_of(printer, result(op, 0))->variable = variable;
    variable = declare(printer, result(op, 0));
    const MmaPlan *plan = machine_of(op)->mma;
    if (operand(op, MMA_ACC))
        print_assignment(printer, result(op, 0), operand(op, MMA_ACC));
    else if (plan->used_columns < 1 << plan->column_bits)
        print_unrolled(printer, "r", plan->acc.registers.count, "%s[r] = 0;",
                       variable); // no wgmma writes the padding
    return variable;
}

static const char *spell_instruction(Printer *printer, const Op *op) {
    const MmaPlan *plan = machine_of(op)->mma;
    DType first = plan->operands[0].type.dtype, second = plan->operands[1].type.dtype;
    const char *types = spell(printer, "k%d_%s_%s", 1 << plan->step_bits,
                              dtype_name(result(op, 0)->type.dtype), dtype_name(first));
    if (second != first)
        types = spell(printer, "%s_%s", types, dtype_name(second));
    if (plan->instruction == MMA_SYNC)
        return spell(printer, "mma_m16n8%s", types);
    const char *left = plan->operands[0].transposed ? "true" : "false",
               *right = plan->operands[1].transposed ? "true" : "false";
    return spell(printer, "wgmma_%sm64n%d%s_%s%s>", plan->subtracts ? "sub_" : "", plan->used_columns, types,
                 plan->operands[0].in_registers ? "rs<" : spell(printer, "ss<%s, ", left), right);
}

// Over the steps as `ks` goes and the pieces as `piece` does.
static const char *spell_step_and_piece(Printer *printer, const MmaPlan *plan, const MmaOperand *matrix,
                                        LinearMap to_number) {
    return spell_sum(printer, spell_bits(printer, "ks", linear_compose(to_number, steps_of(plan, matrix))),
                     spell_bits(printer, "piece", linear_compose(to_number, pieces_of(plan, matrix))));
}

// wgmma takes a pointer to its words, so they must be an array in the instruction's order.
static const char *print_words(Printer *printer, const Op *op) {
    const MmaPlan *plan = machine_of(op)->mma;
    const MmaOperand *matrix = &plan->operands[0];
    const Value *words = operand(op, MMA_LEFT);
    LinearMap registers = relabel_layout(matrix->layout, packed_elements(matrix)).registers;
    const char *variable = spelling_of(printer, words)->variable;
    print_pin(printer, words);
    LinearMap to_register = linear_compose(linear_invert(registers), packed_elements(matrix));
    return spell(printer, "&%s[%s]", variable,
                 or_zero(spell_step_and_piece(printer, plan, matrix, to_register)));
}

static const char *print_descriptor(Printer *printer, const Op *op, int index) {
    const MmaPlan *plan = machine_of(op)->mma;
    const MmaOperand *matrix = &plan->operands[index];
    const char *start =
        spell_sum(printer, spell_slot(printer, matrix->tile.buffer, operand(op, MMA_LEFT_SLOT + index)),
                  spell_bits(printer, "warp", warpgroup_offsets(plan, index)));
    print_line(printer, "const u64 %s = wgmma_descriptor%s(%s, %d, %d, %d);", OPERAND_NAMES[index],
               plan->masks_descriptors ? "<true>" : "", start, matrix->leading_bytes, matrix->stride_bytes,
               matrix->tile.swizzle_bytes);
    LinearMap chunks = matrix->tile.offsets;
    for (int i = 0; i < chunks.count; i++)
        chunks.columns[i] /= VECTOR_BYTES;
    return spell_sum(printer, OPERAND_NAMES[index], spell_step_and_piece(printer, plan, matrix, chunks));
}

static const char *spell_piece(Printer *printer, const MmaPlan *plan) {
    return plan->pieces.count ? spell(printer, "piece * %d", 1 << linear_without(plan->fragment, 0).count)
                              : NULL;
}

static void print_promoted(Printer *printer, const Op *op, const char *acc, const char *left,
                           const char *right) {
    const MmaPlan *plan = machine_of(op)->mma;
    int step_bits = steps_of(plan, &plan->operands[0]).count,
        run_bits = min_int(step_bits, PROMOTED_DEPTH_BITS - plan->step_bits);
    bool has_runs = run_bits < step_bits;
    if (has_runs) {
        print_line(printer, "#pragma unroll");
        open_block(printer, "for (int step = 0; step < %d; step += %d)", 1 << step_bits, 1 << run_bits);
    }
    open_unrolled(printer, "piece", plan->pieces.count, 0);
    print_line(printer, "f32 sums[%d];", 1 << plan->fragment.count);
    print_line(printer, "renew<%d>(sums);", 1 << plan->fragment.count);
    print_line(printer, "wgmma_fence();");
    const char *call = spell(printer, "%s(sums, %s, %s", spell_instruction(printer, op), left, right);
    if (has_runs) {
        print_line(printer, "#pragma unroll");
        print_line(printer, "for (int ks = step; ks < step + %d; ++ks) %s, ks > step);", 1 << run_bits, call);
    } else {
        print_unrolled(printer, "ks", run_bits, "%s, %s);", call, run_bits ? "ks > 0" : "false");
    }
    print_line(printer, "wgmma_commit();");
    print_line(printer, "wgmma_wait<0>(); // for sums, which go on in full precision");
    print_line(printer, "pin<%d>(sums);", 1 << plan->fragment.count);
    print_unrolled(printer, "r", plan->fragment.count, "%s[%s] += sums[r];", acc,
                   spell_sum(printer, spell_piece(printer, plan), "r"));
    close_block(printer);
    if (has_runs)
        close_block(printer);
}

// Whether no branch is sure to come between `op` and the product before it. Awaiting an mbarrier is a loop.
static bool may_share_basic_block(const Op *op) {
    for (op = op->previous; op && !op->regions[0] && !is_machine(op, MACHINE_MMA); op = op->previous)
        if (is_machine(op, MACHINE_AWAIT))
            return false;
    return true;
}

static void print_wgmma(Printer *printer, const Op *op, const char *acc) {
    const MmaPlan *plan = machine_of(op)->mma;
    int step_bits = steps_of(plan, &plan->operands[0]).count;
    const Value *predicate = predicate_of(op);
    open_block(printer, "%s",
               predicate ? spell(printer, "if (%s)", spell_element(printer, predicate, (Place){0})) : "");
    const char *left =
        plan->operands[0].in_registers ? print_words(printer, op) : print_descriptor(printer, op, 0);
    const char *right = print_descriptor(printer, op, 1);
    if (plan->promotes) {
        print_promoted(printer, op, acc, left, right);
        close_block(printer);
        return;
    }
    if (!operand(op, MMA_ACC) && dtype_bytes(plan->input) == 1 && result(op, 0)->type.dtype == DTYPE_F32)
        print_line(printer, "renew<%d>(%s);", register_count(&plan->acc), acc);
    if (operand(op, MMA_ACC) && !predicate && may_share_basic_block(op))
        print_line(printer, "end_basic_block();");
    if (operand(op, MMA_ACC) && !machine_of(op)->runs_on)
        print_pin(printer, result(op, 0));
    print_line(printer, "wgmma_fence();");
    if (step_bits) {
        print_line(printer, "#pragma unroll");
        open_block(printer, "for (int ks = 0; ks < %d; ++ks)", plan->used_steps);
    }
    print_unrolled(printer, "piece", plan->pieces.count, "%s(&%s[%s], %s, %s, %s);",
                   spell_instruction(printer, op), acc, or_zero(spell_piece(printer, plan)), left, right,
                   operand(op, MMA_ACC) ? "true"
                   : step_bits          ? "ks > 0"
                                        : "false");
    if (step_bits)
        close_block(printer);
    print_line(printer, "wgmma_commit();");
    if (predicate) {
        print_else(printer);
        print_line(printer, "wgmma_fence(), wgmma_commit(); // an empty group, for the waits to count");
    }
    close_block(printer);
}

void print_pin(Printer *printer, const Value *value) {
    print_line(printer, "pin<%d>(%s);", register_count(layout_of(printer->backend, value)),
               spelling_of(printer, value)->variable);
}

void print_mma_wait(Printer *printer, const Op *op) {
    print_line(printer, "wgmma_wait<%d>();", machine_of(op)->pending);
    for (int i = 0; i < op->operands.count; i++)
        print_pin(printer, operand(op, i));
}

// The number of register `r` of step `ks`, as the operand's layouts count them.
static const char *spell_step_register(Printer *printer, const MmaPlan *plan, const MmaOperand *matrix) {
    int bits = matrix->step.registers.count;
    bool loops = bits > (matrix->in_registers ? 0 : matrix->reading.width_bits);
    return steps_of(plan, matrix).count == matrix->reading.step_offsets.count
               ? "r"
               : spell(printer, loops ? "(ks * %d + r)" : "(ks * %d)", 1 << bits);
}

static void print_step_read(Printer *printer, const MmaPlan *plan, int index, const Value *from_slot,
                            const char *name) {
    const MmaOperand *matrix = &plan->operands[index];
    const SharedAccess *reading = &matrix->reading;
    const char *variable = spell_step_register(printer, plan, matrix),
               *slot = spell_slot(printer, matrix->tile.buffer, from_slot);
    open_unrolled(printer, "r", matrix->step.registers.count, reading->width_bits);
    if (linear_contiguous(reading->order, 1) >= reading->width_bits) {
        const char *first = spell_place(printer, run_start(reading->order, reading->width_bits));
        print_shared_move(printer, reading, plan->input, false, slot, variable,
                          spell(printer, "&%s[%s]", name, or_zero(first)));
    } else {
        print_line(printer, "%s part[%d];", dtype_name(matrix->type.dtype), 1 << reading->width_bits);
        print_shared_move(printer, reading, plan->input, false, slot, variable, "part");
        print_unrolled(printer, "e", reading->width_bits, "%s[%s] = part[e];", name,
                       spell_place(printer, run_element(reading->order, reading->width_bits)));
    }
    close_block(printer);
}

// Fills `left` or `right` with what this thread needs for step `ks`.
static void print_step_operand(Printer *printer, const Op *op, int index) {
    const MmaPlan *plan = machine_of(op)->mma;
    const MmaOperand *matrix = &plan->operands[index];
    const char *name = OPERAND_NAMES[index];
    int bits = matrix->step.registers.count;
    print_line(printer, "%s %s[%d];", dtype_name(matrix->type.dtype), name, 1 << bits);
    if (!matrix->in_registers) {
        print_step_read(printer, plan, index, operand(op, MMA_LEFT_SLOT + index), name);
        return;
    }
    Place place = {spell_step_register(printer, plan, matrix),
                   linear_join(matrix->step.registers, steps_of(plan, matrix)), .constant = 0};
    print_unrolled(printer, "r", bits, "%s[r] = %s;", name,
                   spell_element(printer, operand(op, index), place));
}

void print_last_step_read(Printer *printer, const Op *op) {
    const MmaPlan *plan = machine_of(op)->mma;
    const char *names[] = {declare(printer, result(op, 0)), declare(printer, result(op, 1))};
    open_block(printer, "%s", "");
    print_line(printer, "constexpr int ks = %d; // is multiplied after the next barrier",
               plan->used_steps - 1);
    for (int i = 0; i < 2; i++)
        print_step_read(printer, plan, i, operand(op, i), names[i]);
    close_block(printer);
}

// Where in `left` or `right` the fragment for `piece` starts.
static const char *spell_fragment(Printer *printer, const MmaPlan *plan, int index) {
    const MmaOperand *matrix = &plan->operands[index];
    return spell_bits(printer, "piece",
                      linear_compose(linear_invert(matrix->step.registers), pieces_of(plan, matrix)));
}

static void print_sync_step(Printer *printer, const Op *op, const char *left, const char *right) {
    const MmaPlan *plan = machine_of(op)->mma;
    const char *matrices = spell(printer, "&%s[%s], &%s[%s]", left, or_zero(spell_fragment(printer, plan, 0)),
                                 right, or_zero(spell_fragment(printer, plan, 1)));
    if (!linear_unused_inputs(plan->fragment)) {
        print_unrolled(printer, "piece", plan->pieces.count, "%s(&%s[%s], %s);",
                       spell_instruction(printer, op), spelling_of(printer, result(op, 0))->variable,
                       or_zero(spell_piece(printer, plan)), matrices);
        return;
    }
    // The tile is smaller than the instruction, which computes some elements twice.
    Place place = {plan->pieces.count ? "(piece * 4 + e)" : "e", linear_join(plan->fragment, plan->pieces),
                   .constant = 0};
    const char *element = spell_element(printer, result(op, 0), place);
    open_unrolled(printer, "piece", plan->pieces.count, 0);
    print_line(printer, "%s sums[4];", dtype_name(result(op, 0)->type.dtype));
    print_unrolled(printer, "e", 2, "sums[e] = %s;", element);
    print_line(printer, "%s(sums, %s);", spell_instruction(printer, op), matrices);
    print_unrolled(printer, "e", 2, "%s = sums[e];", element);
    close_block(printer);
}

static void print_fma_step(Printer *printer, const Op *op) {
    const MmaPlan *plan = machine_of(op)->mma;
    const char *operands[3];
    for (int i = 0; i < 2; i++)
        operands[i] = spell(
            printer, "%s[%s]", OPERAND_NAMES[i],
            or_zero(spell_sum(printer, spell_fragment(printer, plan, i), plan->step_bits ? "e" : NULL)));
    operands[2] = spell_element(printer, result(op, 0), (Place){"piece", plan->pieces, .constant = 0});
    Value scalar = {.type = scalar_type(plan->input)};
    Op fma = {.code = OP_FMA,
              .operands = {(Value *[]){&scalar, &scalar, &scalar}, 3, 3},
              .results = {(Value *[]){&scalar}, 1, 1}};
    open_unrolled(printer, "e", plan->step_bits, 0);
    print_unrolled(printer, "piece", plan->pieces.count, "%s = %s;", operands[2],
                   spell_elementwise(printer->arena, &fma, operands, false));
    close_block(printer);
}

void print_mma(Printer *printer, const Op *op) {
    const MmaPlan *plan = machine_of(op)->mma;
    const char *acc = print_accumulator(printer, op);
    if (plan->instruction == MMA_WGMMA) {
        print_wgmma(printer, op, acc);
        return;
    }
    if (machine_of(op)->is_last_step) {
        open_block(printer, "if (%s)", spell_element(printer, predicate_of(op), (Place){0}));
        print_sync_step(printer, op, spelling_of(printer, operand(op, MMA_LEFT))->variable,
                        spelling_of(printer, operand(op, MMA_RIGHT))->variable);
        close_block(printer);
        return;
    }
    int step_bits = steps_of(plan, &plan->operands[0]).count;
    if (step_bits) {
        print_line(printer, plan->unrolled_steps >> step_bits ? "#pragma unroll" : "#pragma unroll %d",
                   plan->unrolled_steps);
        open_block(printer, "for (int ks = 0; ks < %d; ++ks)", plan->used_steps - plan->puts_off_last_step);
    } else {
        open_block(printer, "%s", "");
    }
    print_step_operand(printer, op, 0);
    print_step_operand(printer, op, 1);
    if (plan->instruction == MMA_SYNC)
        print_sync_step(printer, op, OPERAND_NAMES[0], OPERAND_NAMES[1]);
    else
        print_fma_step(printer, op);
    close_block(printer);
}
