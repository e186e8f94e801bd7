#include "codegen/trim.h"

#include "codegen/algebra/layout.h"
#include "codegen/machine/build_ir.h"

static const int64_t FAR_OUTSIDE = INT64_C(1) << 52; // any array

// How a value depends on the block's index along one axis of the grid.
typedef enum Dependence {
    FIXED,    // not at all
    COUNTING, // not at all either: it is `arange(tile)`
    INDEX,    // it is the index
    START,    // it is the index times the tile
    SHIFTED,  // it is that plus something fixed
    BY_COLUMN // only through the start plus an element's place along `bits`
} Dependence;

typedef struct Trace {
    Dependence dependence;
    uint32_t bits; // of an element's number; if it is FIXED, all on which it may depend
} Trace;

typedef struct Tracer {
    Kernel *kernel;
    TileSide side;
    Trimmable found;
    Trace *traces;               // by id
    int column_axes[MAX_ARRAYS]; // of the arrays that are written, plus one
    bool fails, has_changed, multiplies;
} Tracer;

static Trace trace_of(const Tracer *tracer, const Value *value) {
    return value ? tracer->traces[value->id] : (Trace){FIXED, 0};
}

static bool is_fixed(Trace trace) {
    return trace.dependence <= COUNTING;
}

// Whatever meets a column must be the same for all columns, or be for that very column.
static Trace meet(Tracer *tracer, Trace a, Trace b) {
    if (is_fixed(a) && is_fixed(b))
        return (Trace){FIXED, a.bits | b.bits};
    Trace column = is_fixed(a) ? b : a, other = is_fixed(a) ? a : b;
    tracer->fails |= column.dependence != BY_COLUMN ||
                     (is_fixed(other) ? other.bits & column.bits
                                      : other.dependence != BY_COLUMN || other.bits != column.bits);
    return column;
}

static Trace trace_view(Tracer *tracer, const Op *op) {
    Trace trace = trace_of(tracer, operand(op, 0));
    LinearMap bits = linear_compose(linear_invert(view_source(op)), linear_of_mask(trace.bits));
    bool stays_whole = linear_contiguous(bits, bits.columns[0]) == bits.count;
    tracer->fails |= !stays_whole && !is_fixed(trace);
    return (Trace){stays_whole ? trace.dependence : FIXED, linear_reach(bits)};
}

static Trace trace_elementwise(Tracer *tracer, const Op *op) {
    Trace trace = trace_of(tracer, operand(op, 0));
    bool is_wide = result(op, 0)->type.dtype == DTYPE_I64 || result(op, 0)->type.dtype == DTYPE_I32;
    if (op->code == OP_CAST && is_wide && trace.dependence != BY_COLUMN)
        return trace;
    for (int i = 0; i < 2 && op->operands.count == 2; i++) {
        Trace own = trace_of(tracer, operand(op, i)), other = trace_of(tracer, operand(op, !i));
        int64_t number = 0;
        constant_integer(operand(op, !i), &number);
        // The builder clamps indices and corners so that they cannot overflow.
        bool is_clamp = (op->code == OP_MAXIMUM && number < -FAR_OUTSIDE) ||
                        (op->code == OP_MINIMUM && number > FAR_OUTSIDE);
        if (is_clamp && !is_fixed(own))
            return own;
        if (own.dependence == INDEX && op->code == OP_MUL && number == tracer->found.tile)
            return (Trace){START, 0};
        if ((own.dependence == START || own.dependence == SHIFTED) && op->code == OP_ADD && is_fixed(other))
            return other.dependence == COUNTING ? (Trace){BY_COLUMN, other.bits}
                   : other.bits                 ? meet(tracer, own, other)
                                                : (Trace){SHIFTED, 0};
    }
    trace = (Trace){FIXED, 0};
    for (int i = 0; i < op->operands.count; i++)
        trace = meet(tracer, trace, trace_of(tracer, operand(op, i)));
    return trace;
}

// The axis of a load or a store whose corner moves with the block, or -1.
static int column_axis(const Tracer *tracer, const Op *op) {
    for (int axis = 0; axis < op->memory.array->rank && op->code != OP_GATHER; axis++) {
        Dependence corner = trace_of(tracer, axis_operand(op, axis, AXIS_INDEX)).dependence;
        if ((corner == START || corner == SHIFTED) && accessed_type(op).shape[axis] == tracer->found.tile)
            return axis;
    }
    return -1;
}

// Blocks must keep out of one another's way however the columns are dealt, and must reach the same elements.
// So what is written is accessed only by whole columns, which end where the grid does.
static void check_written(Tracer *tracer, const Op *op, int axis) {
    const Array *array = op->memory.array;
    int *known = &tracer->column_axes[array->index];
    tracer->fails |= axis < 0 || (*known && *known != axis + 1) || operand(op, MEMORY_MASK) ||
                     axis_operand(op, axis, AXIS_LOWER) || axis_operand(op, axis, AXIS_UPPER) ||
                     trace_of(tracer, axis_operand(op, axis, AXIS_INDEX)).dependence != START ||
                     array->extents[axis] != tracer->kernel->parameters.items[tracer->found.parameter].value;
    *known = axis + 1;
}

static Trace trace_access(Tracer *tracer, const Op *op) {
    const Array *array = op->memory.array;
    Type type = accessed_type(op);
    int axis = column_axis(tracer, op);
    Trace trace = {FIXED, op->code == OP_GATHER ? 0 : (uint32_t)type_size(type) - 1};
    if (axis >= 0) {
        trace = (Trace){BY_COLUMN, linear_reach(axis_bits(type, axis))};
        tracer->found.arrays |= UINT64_C(1) << array->index;
    }
    for (int i = 0; i < op->operands.count; i++)
        if (axis < 0 || i != axis_operand_index(axis, AXIS_INDEX))
            trace = meet(tracer, trace, trace_of(tracer, operand(op, i)));
    if (array->role != ARRAY_INPUT)
        check_written(tracer, op, axis);
    tracer->fails |= array->facts.overlaps != 0;
    return trace;
}

static Trace trace_product(Tracer *tracer, const Op *op) {
    const Value *factor = operand(op, tracer->side == SIDE_COLUMNS), *sums = result(op, 0);
    Trace trace = trace_of(tracer, factor);
    int axis = sums->type.rank - (tracer->side == SIDE_COLUMNS ? 1 : 2);
    tracer->multiplies = true;
    tracer->fails |= !is_fixed(trace_of(tracer, operand(op, tracer->side != SIDE_COLUMNS))) ||
                     trace.dependence != BY_COLUMN || sums->type.shape[axis] != tracer->found.tile ||
                     trace.bits != linear_reach(axis_bits(factor->type, axis));
    trace.bits = linear_reach(axis_bits(sums->type, axis));
    return meet(tracer, trace, trace_of(tracer, operand(op, 2)));
}

static void carry(Tracer *tracer, const Value *from, const Value *to) {
    Trace *known = &tracer->traces[to->id], met = meet(tracer, *known, trace_of(tracer, from));
    tracer->has_changed |= met.dependence != known->dependence || met.bits != known->bits;
    *known = met;
}

// Gives the trace of the results, unless they are those of a region.
static Trace trace_op(Tracer *tracer, const Op *op) {
    const Op *owner = op->parent->owner;
    if (opcode_has(op->code, OP_ELEMENTWISE))
        return trace_elementwise(tracer, op);
    if (is_view(op))
        return trace_view(tracer, op);
    if (op->code == OP_LOAD || op->code == OP_STORE || op->code == OP_GATHER)
        return trace_access(tracer, op);
    if (op->code == OP_MMA)
        return trace_product(tracer, op);
    if (op->code == OP_BID && op->axis == tracer->found.axis)
        return (Trace){INDEX, 0};
    tracer->fails |= opcode_has(op->code, OP_WRITES | OP_OBSERVED) ||
                     (op->code == OP_NUM_BLOCKS && op->axis == tracer->found.axis);
    bool leaves_control = op->code == OP_YIELD && owner && (is_loop(owner) || owner->code == OP_IF);
    int own = is_loop(op)      ? leading_operands(op)
              : leaves_control ? leading_yields(owner)
                               : op->operands.count;
    for (int i = 0; i < op->operands.count; i++) {
        const Op *control = leaves_control ? owner : op;
        if (i < own) {
            tracer->fails |= !is_fixed(trace_of(tracer, operand(op, i)));
            continue;
        }
        carry(tracer, operand(op, i), result(control, i - own));
        if (is_loop(control))
            carry(tracer, operand(op, i), carried_value(control, i - own).argument);
    }
    int size = op->results.count ? type_size(result(op, 0)->type) : 1;
    return (Trace){op->code == OP_ARANGE && size == tracer->found.tile ? COUNTING : FIXED,
                   (uint32_t)size - 1};
}

// Traces only ever grow, so this ends.
static Tracer trace_kernel(Kernel *kernel, TileSide side, Trimmable trimmable) {
    Tracer tracer = {kernel, side, trimmable, ARENA_ARRAY(kernel_arena(kernel), Trace, kernel->value_count),
                     .has_changed = true};
    while (tracer.has_changed && !tracer.fails) {
        tracer.has_changed = false;
        FOR_EACH_NESTED_OP (op, kernel->body) {
            Trace trace = trace_op(&tracer, op);
            for (int i = 0; i < op->results.count && !is_loop(op) && op->code != OP_IF; i++)
                tracer.traces[result(op, i)->id] = trace;
        }
    }
    return tracer;
}

Trimmable find_trimmable(Kernel *kernel, TileSide side) {
    for (int axis = 0; axis < 3; axis++) {
        const Op *count = operand(kernel->launch->last, axis)->op;
        int64_t tile;
        if (!count || count->code != OP_CDIV || operand(count, 0)->op || operand(count, 0)->region ||
            !constant_integer(operand(count, 1), &tile) || tile <= WIDTH_STEP || tile > WIDEST_TRIMMED_TILE)
            continue;
        Tracer tracer =
            trace_kernel(kernel, side, (Trimmable){(int)tile, axis, .parameter = operand(count, 0)->index});
        if (tracer.multiplies && !tracer.fails)
            return tracer.found;
    }
    return (Trimmable){0};
}

static void end_at_width(Kernel *kernel, Op *access, int axis, int width) {
    Cursor before = cursor_before(kernel, access);
    Value *end = insert_binary(&before, OP_ADD, axis_operand(access, axis, AXIS_INDEX),
                               insert_integer(&before, DTYPE_I64, width));
    access->operands.items[axis_operand_index(axis, AXIS_UPPER)] =
        insert_binary(&before, OP_MINIMUM, end, access->memory.array->extents[axis]);
}

void trim_tiles(Kernel *kernel, TileSide side, int width) {
    Trimmable trimmable = find_trimmable(kernel, side);
    if (!trimmable.tile)
        report_fatal(kernel->compilation, kernel->pos, "the tiles of this kernel cannot be trimmed");
    Tracer tracer = trace_kernel(kernel, side, trimmable);
    FOR_EACH_NESTED_OP (op, kernel->body) {
        Cursor before = cursor_before(kernel, op);
        if (op->code == OP_MUL && trace_of(&tracer, result(op, 0)).dependence == START) {
            Value **tile = &op->operands.items[trace_of(&tracer, operand(op, 0)).dependence == INDEX];
            *tile = insert_splat(&before, insert_integer(&before, (*tile)->type.dtype, width), (*tile)->type);
        } else if (is_memory_op(op) && op->memory.array->role != ARRAY_INPUT) {
            end_at_width(kernel, op, column_axis(&tracer, op), width);
        }
    }
    Cursor end = cursor_before(kernel, kernel->launch->last);
    end.before->operands.items[trimmable.axis] =
        insert_binary(&end, OP_CDIV, kernel->parameters.items[trimmable.parameter].value,
                      insert_integer(&end, DTYPE_I64, width));
}
