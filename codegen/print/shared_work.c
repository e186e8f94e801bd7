// Elementwise operations in which several of a thread's elements share most of the work.
#include "codegen/machine/philox.h"
#include "codegen/machine/quotients.h"
#include "codegen/print/printer.h"
#include "codegen/print/scalar_parts.h"

static LinearMap run_first(const Layout *layout, LinearMap run) {
    return linear_join(run, linear_without(layout->registers, linear_reach(run)));
}

// The primitive that does this cast for two elements, or NULL. pairs.c does better for integers that are
// known to be short.
static const char *widening_of(const Op *cast) {
    DType from = operand(cast, 0)->type.dtype, to = result(cast, 0)->type.dtype;
    if (from == DTYPE_F8E4M3 && (to == DTYPE_F16 || to == DTYPE_BF16 || to == DTYPE_F32))
        return "widen_floats";
    IntegerRange range = from == DTYPE_I8 ? integer_range(operand(cast, 0)) : (IntegerRange){0};
    return to == DTYPE_BF16 && range.highest - range.lowest > INT8_MAX ? "widen_integers" : NULL;
}

// The register bits over which the work is shared.
static LinearMap find_run(Printer *printer, const Op *op) {
    const Layout *layout = layout_of(printer->backend, result(op, 0));
    if (op->code == OP_RANDOM_BITS)
        return run_in_registers(op, layout).bits;
    if (op->code == OP_CAST)
        return linear_range(layout->registers, 0, widening_of(op) != NULL);
    return run_of_dividends(printer->backend, op);
}

bool shares_work(Printer *printer, const Op *op) {
    return find_run(printer, op).count > 0;
}

static void print_run(Printer *printer, const Op *op, LinearMap order, int bits) {
    static const char *const DIVISIONS[] = {"divide_by", "divide_sums_by", "divide_sums_by_moderate"};
    const Value *value = result(op, 0);
    Place start = run_start(order, bits), next = start;
    next.constant = order.columns[0];
    const char *run = op->code == OP_DIV ? print_run_source(printer, value, order, bits, 0)
                                         : print_run_target(printer, value, order, bits, 0);
    if (op->code == OP_DIV)
        print_line(printer, "%s<%d>(%s, %s);", DIVISIONS[info_of(printer->backend, value)->division],
                   1 << bits, run, spell_element(printer, operand(op, 1), start));
    else if (op->code == OP_CAST)
        print_line(printer, "%s(%s, %s, %s);", widening_of(op), run,
                   spell_element(printer, operand(op, 0), start),
                   spell_element(printer, operand(op, 0), next));
    else if (run_in_registers(op, layout_of(printer->backend, value)).is_aligned)
        print_line(printer, "philox4(%s, %s, %s >> 2);", run, spell_element(printer, operand(op, 0), start),
                   spell_operand(printer, operand(op, 1), start));
    else
        print_line(printer, "random_run(%s, %s, %s);", run, spell_element(printer, operand(op, 0), start),
                   spell_element(printer, operand(op, 1), start));
    finish_run(printer, value, order, bits, 0);
}

void print_shared_work(Printer *printer, const Op *op) {
    const Value *value = result(op, 0);
    LinearMap run = find_run(printer, op), order = run_first(layout_of(printer->backend, value), run);
    declare(printer, value);
    if (op->code == OP_DIV)
        print_assignment(printer, value, operand(op, 0));
    open_unrolled(printer, "r", order.count, run.count);
    print_run(printer, op, order, run.count);
    close_block(printer);
}
