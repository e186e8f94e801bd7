#include "ir/check/terms/view.h"

#include <string.h>

#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/walk/names.h"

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

bool is_strided(const View *view) {
    for (int axis = 0; axis < view->symbol->rank; axis++)
        if (is_present(view->axes[axis].step) && !is_present(view->axes[axis].fixed))
            return true;
    return false;
}

static Term upper_bound(const ViewAxis *axis, Term extent) {
    return is_present(axis->upper) ? axis->upper : extent;
}

static Term axis_length(Builder *builder, const ViewAxis *axis, Term extent) {
    Term span = upper_bound(axis, extent);
    if (is_present(axis->lower))
        span = apply_binary(builder, OP_SUB, span, axis->lower);
    return is_present(axis->step) ? apply_binary(builder, OP_CDIV, span, axis->step) : span;
}

// An index is first brought near enough to the view for its product not to wrap. With a constant step the
// limits are constants, which the ranges of most indices prove needless.
static Term times_step(Builder *builder, const View *view, int axis, Term index) {
    const ViewAxis *bounds = &view->axes[axis];
    Term limit = is_known(bounds->step)
                     ? integer_term(((ExactInteger)2 << MAX_EXTENT_BITS) / exact_value(bounds->step))
                     : axis_length(builder, bounds, array_extent(builder, view->symbol, axis));
    Term floor = is_known(bounds->step) ? integer_term(-limit.integer) : integer_term(-1);
    return apply_binary(builder, OP_MUL, apply_clamp(builder, index, floor, limit), bounds->step);
}

// A sum that wraps is negative, and so as much outside as it should be.
static Term from_array_start(Builder *builder, const View *view, int axis, Term index) {
    const ViewAxis *bounds = &view->axes[axis];
    if (is_present(bounds->step))
        index = times_step(builder, view, axis, index);
    if (!is_present(bounds->lower))
        return index;
    return is_zero(index) ? bounds->lower : apply_binary(builder, OP_ADD, bounds->lower, index);
}

void fix_axis(Builder *builder, View *view, int axis, Term index) {
    view->axes[axis].fixed = from_array_start(builder, view, axis, cast_term(builder, index, DTYPE_I64));
    view->rank--;
}

// Where an index from 0 to the length of the view lies in the array. The last step may be cut short.
static Term boundary(Builder *builder, const View *view, int axis, Term extent, Term index) {
    Term place = from_array_start(builder, view, axis, index);
    if (!is_present(view->axes[axis].step))
        return place;
    return apply_binary(builder, OP_MINIMUM, place, upper_bound(&view->axes[axis], extent));
}

void narrow_axis(Builder *builder, View *view, int axis, Term extent, Term lowest, Term end) {
    ViewAxis narrowed = view->axes[axis];
    Term length = axis_length(builder, &narrowed, extent);
    Term start = apply_binary(builder, OP_MAXIMUM, saturate_to_i64(builder, lowest), integer_term(0));
    end = saturate_to_i64(builder, end);
    if (!same_term(end, extent))
        narrowed.upper = boundary(builder, view, axis, extent, apply_clamp(builder, end, start, length));
    if (!is_zero(start))
        narrowed.lower =
            boundary(builder, view, axis, extent, apply_binary(builder, OP_MINIMUM, start, length));
    view->axes[axis] = narrowed;
}

void stride_axis(Builder *builder, View *view, int axis, Term step) {
    ViewAxis *bounds = &view->axes[axis];
    Term extent = array_extent(builder, view->symbol, axis), one = integer_term(1);
    Term longest = integer_term((ExactInteger)1 << MAX_EXTENT_BITS);
    step = saturate_to_i64(builder, step);
    if (is_known(step) && exact_value(step) == 1)
        return;
    Term stride = is_present(bounds->step) ? times_step(builder, view, axis, step) : step;
    Term is_empty = apply_binary(builder, OP_LT, step, one);
    if (!is_false(is_empty))
        bounds->upper =
            apply_where(builder, is_empty, is_present(bounds->lower) ? bounds->lower : integer_term(0),
                        upper_bound(bounds, extent));
    bounds->step = apply_clamp(builder, stride, one, longest);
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
    const ViewAxis only_element = {.fixed = typed_constant(DTYPE_I64, 0)};
    for (int axis = 0; axis < op->memory.array->rank; axis++) {
        const ViewAxis *bounds = symbol->rank ? &view.view->axes[axis] : &only_element;
        Term index = is_present(bounds->fixed) ? bounds->fixed
                                               : from_array_start(builder, view.view, axis, *indices++);
        add_operand(kernel, op, broadcast_term(builder, index, index_shape, "an index"));
        add_operand(kernel, op, optional_value(builder, bounds->lower));
        add_operand(kernel, op, optional_value(builder, bounds->upper));
    }
    return op;
}
