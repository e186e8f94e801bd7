#include "ir/check/terms/view.h"

#include <string.h>

#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"

static size_t view_bytes(const Symbol *symbol) {
    return sizeof(View) + (size_t)symbol->rank * sizeof(ViewAxis);
}

Term view_of_array(Builder *builder, const Symbol *symbol, DType dtype) {
    View *view = arena_alloc(builder->arena, 1, view_bytes(symbol));
    view->symbol = symbol;
    view->rank = symbol->rank;
    return (Term){.kind = TERM_VIEW, .dtype = dtype, .view = view};
}

View *copy_view(Builder *builder, const View *view) {
    return memcpy(arena_alloc(builder->arena, 1, view_bytes(view->symbol)), view, view_bytes(view->symbol));
}

static bool is_present(Term term) {
    return term.kind != TERM_ABSENT;
}

int array_axis(const View *view, int view_axis) {
    int axis = 0;
    while (is_present(view->axes[axis].fixed) || view_axis--)
        axis++;
    return axis;
}

static bool is_zero(Term index) {
    return is_known(index) && !exact_value(index);
}

// A sum that wraps is negative, and so as much outside as it should be.
static Term from_array_start(Builder *builder, const ViewAxis *axis, Term index) {
    if (!is_present(axis->lower))
        return index;
    return is_zero(index) ? axis->lower : apply_binary(builder, OP_ADD, axis->lower, index);
}

void fix_axis(Builder *builder, View *view, int axis, Term index) {
    view->axes[axis].fixed =
        from_array_start(builder, &view->axes[axis], cast_term(builder, index, DTYPE_I64));
    view->rank--;
}

static Term axis_length(Builder *builder, const ViewAxis *axis, Term extent) {
    Term upper = is_present(axis->upper) ? axis->upper : extent;
    return is_present(axis->lower) ? apply_binary(builder, OP_SUB, upper, axis->lower) : upper;
}

void narrow_axis(Builder *builder, View *view, int axis, Term extent, Term lowest, Term end) {
    ViewAxis *bounds = &view->axes[axis];
    Term length = axis_length(builder, bounds, extent);
    Term start = apply_binary(builder, OP_MAXIMUM, saturate_to_i64(builder, lowest), integer_term(0));
    end = saturate_to_i64(builder, end);
    if (!same_term(end, extent))
        bounds->upper = from_array_start(builder, bounds, apply_clamp(builder, end, start, length));
    if (!is_zero(start))
        bounds->lower = from_array_start(builder, bounds, apply_binary(builder, OP_MINIMUM, start, length));
}

Term view_extent(Builder *builder, const View *view, int axis, const Term *extents) {
    Term length = axis_length(builder, &view->axes[axis], extents[axis]);
    for (int other = 0; other < view->symbol->rank; other++) {
        const ViewAxis *bounds = &view->axes[other];
        if (!is_present(bounds->fixed))
            continue;
        Term above = apply_binary(builder, OP_LE, is_present(bounds->lower) ? bounds->lower : integer_term(0),
                                  bounds->fixed);
        Term below = apply_binary(builder, OP_LT, bounds->fixed,
                                  is_present(bounds->upper) ? bounds->upper : extents[other]);
        length = apply_where(builder, apply_binary(builder, OP_AND, above, below), length, integer_term(0));
    }
    return length;
}

static Value *optional_value(Builder *builder, Term term) {
    return is_present(term) ? materialize(builder, term) : NULL;
}

Op *new_access(Builder *builder, Opcode code, Term view, const Term *indices, Type index_shape) {
    const Symbol *symbol = view.view->symbol;
    if (!builder->in_body)
        reject(builder, "the elements of '%s' can be used only in the kernel's body", symbol->name);
    Kernel *kernel = builder->cursor.kernel;
    Op *op = new_op(kernel, code, builder->cursor.pos);
    op->memory.array = kernel->arrays.items[symbol->array_index];
    for (int i = 0; i < MEMORY_AXES; i++)
        add_operand(kernel, op, NULL);
    for (int axis = 0; axis < symbol->rank; axis++) {
        const ViewAxis *bounds = &view.view->axes[axis];
        Term index =
            is_present(bounds->fixed) ? bounds->fixed : from_array_start(builder, bounds, *indices++);
        add_operand(kernel, op, broadcast_term(builder, index, index_shape, "an index"));
        add_operand(kernel, op, optional_value(builder, bounds->lower));
        add_operand(kernel, op, optional_value(builder, bounds->upper));
    }
    return op;
}
