// Formats the line of a `print`.
#include <inttypes.h>
#include <math.h>

#include "ir/interp/state.h"
#include "ir/scalar.h"

static void append_element(Text *line, DType dtype, uint64_t bits) {
    if (dtype == DTYPE_BOOL) {
        text_append(line, bits ? "true" : "false");
    } else if (dtype_is(dtype, KIND_SIGNED)) {
        text_printf(line, "%" PRId64, scalar_to_int(dtype, bits));
    } else if (dtype_is(dtype, KIND_UNSIGNED)) {
        text_printf(line, "%" PRIu64, bits);
    } else {
        double value = scalar_to_double(dtype, bits);
        text_printf(line, "%g", isnan(value) ? NAN : value); // the sign of a NaN means nothing
    }
}

// Appends the sub-tile number `position` among those that span `axis` and the axes after it.
static void append_tile(Interpreter *interp, const Value *value, int axis, int position) {
    if (axis == value->type.rank) {
        append_element(&interp->line, value->type.dtype, read_bits(interp, value, position));
        return;
    }
    int extent = value->type.shape[axis];
    for (int i = 0; i < extent; i++) {
        text_append(&interp->line, i ? ", " : "[");
        append_tile(interp, value, axis + 1, position * extent + i);
    }
    text_append(&interp->line, "]");
}

void run_print(Interpreter *interp, const Op *op) {
    if (!interp->launch->print)
        return;
    interp->line.length = 0;
    for (int i = 0; i < op->operands.count; i++) {
        text_append(&interp->line, op->print.texts[i]);
        append_tile(interp, operand(op, i), 0, 0);
    }
    text_append(&interp->line, op->print.texts[op->operands.count]);
    interp->launch->print(interp->launch->print_context, text_string(&interp->line));
}
