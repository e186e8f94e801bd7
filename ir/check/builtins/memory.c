// The built-ins that read and write arrays.
#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/view.h"
#include "support/bits.h"

enum {
    CORNER_BITS = MAX_EXTENT_BITS + 1, // a corner beyond this is as far outside as need be, and cannot wrap
    MAX_LATENCY = 10,
};

typedef enum Corner { CORNER_IN_TILES, CORNER_IN_ELEMENTS } Corner;

static const char *array_text(Builder *builder, Term view) {
    const Symbol *symbol = view.view->symbol;
    return arena_printf(builder->arena, "%s '%s'",
                        view.view->rank < symbol->rank ? "this view of" : "the array", symbol->name);
}

// Checks the array and the length of the index, which are the first two arguments of each of these built-ins.
static Term view_argument(Builder *builder, const Call *call, bool writes) {
    Term view = call->arguments[0].term;
    if (view.kind == TERM_UNKNOWN)
        give_up(builder);
    point_at(builder, call->arguments[0].expr->whole);
    if (view.kind != TERM_VIEW)
        reject(builder, "'%s' takes an array first, not %s%s", call->builtin.name,
               describe_term(builder->arena, view),
               call->arguments[0].expr->kind == EXPR_SUBSCRIPT ? "; fixing every axis reads one element"
                                                               : "");
    const Symbol *symbol = view.view->symbol;
    if (writes && symbol->role == ARRAY_INPUT) {
        builder->reads = 0;
        complain(builder, "'%s' is read-only", symbol->name);
        add_note(builder, symbol->pos, "declare it as '%s: mut %s[...]', or make it an output", symbol->name,
                 symbol->type_text);
        give_up(builder);
    }
    point_at(builder, call->expr->pos);
    expect_list(builder, call->arguments[1], view.view->rank, "the index", array_text(builder, view));
    return view;
}

static Term value_argument(Builder *builder, const Call *call, int index, Term view) {
    point_at(builder, call->arguments[index].expr->whole);
    Term value = convert_term(builder, call->arguments[index].term, view.dtype, array_text(builder, view));
    point_at(builder, call->expr->pos);
    return value;
}

static Value *pad_operand(Builder *builder, const Call *call, DType dtype) {
    const Argument *pad = call->options[OPTION_PAD];
    if (!pad || pad->term.kind == TERM_UNKNOWN)
        return NULL;
    point_at(builder, pad->expr->whole);
    Term term = convert_exactly(builder, pad->term, dtype, "the pad");
    point_at(builder, call->expr->pos);
    return is_known(term) && !term.bits ? NULL : materialize(builder, term);
}

static Term mask_term(Builder *builder, const Call *call) {
    const Argument *mask = call->options[OPTION_MASK];
    if (!mask || mask->term.kind == TERM_UNKNOWN)
        return bool_term(true);
    return argument_of_kind(builder, *mask, KIND_BOOL, "the mask");
}

// Broadcasts to the tile that the user sees, then adds the axes that the view has fixed.
static Value *as_operand(Builder *builder, Term term, Type shape, Type box, const char *what) {
    return reshape_value(
        builder,
        term_type(term).rank ? broadcast_term(builder, term, shape, what) : materialize(builder, term), box);
}

static Value *mask_operand(Builder *builder, const Call *call, Type shape, Type box) {
    Term mask = mask_term(builder, call);
    if (is_true(mask))
        return NULL;
    point_at(builder, call->options[OPTION_MASK]->expr->whole);
    Value *value = as_operand(builder, mask, shape, box, "the mask");
    point_at(builder, call->expr->pos);
    return value;
}

// ---- Boxes

static Term corner_coordinate(Builder *builder, Argument argument, int unit) {
    if (argument.term.kind == TERM_UNKNOWN)
        return valueless_term(TERM_CONSTANT, DTYPE_I64);
    if (term_type(argument_of_kind(builder, argument, KIND_INTEGER, "an index")).rank) {
        point_at(builder, argument.expr->whole);
        reject(builder, "this index must be a scalar, not %s; 'gather' and 'scatter' take tiles of indices",
               describe_term(builder->arena, argument.term));
    }
    Term index = saturate_to_i64(builder, argument.term);
    ExactInteger limit = ((ExactInteger)1 << CORNER_BITS) / unit;
    if (argument.term.dtype == DTYPE_I64 || argument.term.dtype == DTYPE_U64)
        index = apply_clamp(builder, index, integer_term(-limit), integer_term(limit));
    return unit == 1 ? index : apply_binary(builder, OP_MUL, index, integer_term(unit));
}

static Type box_type(Term view, Type shape) {
    Type box = {.dtype = view.dtype, .rank = max_int(view.view->symbol->rank, 1), .shape = {1}};
    for (int axis = 0, next = 0; axis < view.view->symbol->rank; axis++)
        box.shape[axis] = view.view->axes[axis].fixed.kind == TERM_ABSENT ? shape.shape[next++] : 1;
    return box;
}

// The indices of a box along one of its axes, shaped to broadcast over the others.
static Term box_indices(Builder *builder, Term corner, Type shape, int axis) {
    Type line = {DTYPE_I64, 1, {shape.shape[axis]}}, upright = {.rank = shape.rank - axis};
    for (int i = 0; i < upright.rank; i++)
        upright.shape[i] = i ? 1 : line.shape[0];
    Value *offsets =
        reshape_value(builder, insert_value(&builder->cursor, OP_ARANGE, line, 0, NULL), upright);
    return apply_binary(builder, OP_ADD, corner, value_term(offsets));
}

// An atomic, or an access through a view with a step, takes tiles of indices. `moved` receives the type of
// the tile that the operation moves.
static Op *new_box_access(Builder *builder, const Call *call, Opcode code, Term view, Type shape,
                          Type *moved) {
    bool is_box = code != OP_ATOMIC && !is_strided(view.view);
    Term indices[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        indices[axis] =
            corner_coordinate(builder, list_item(call->arguments[1], axis),
                              call->builtin.variant == CORNER_IN_TILES ? max_int(shape.shape[axis], 1) : 1);
        if (!is_box)
            indices[axis] = box_indices(builder, indices[axis], shape, axis);
    }
    *moved = is_box ? box_type(view, shape) : type_with_dtype(shape, view.dtype);
    if (is_box)
        return new_access(builder, code, view, indices, scalar_type(DTYPE_I64));
    return new_access(builder,
                      code == OP_LOAD    ? OP_GATHER
                      : code == OP_STORE ? OP_SCATTER
                                         : code,
                      view, indices, shape);
}

static Term build_load(Builder *builder, const Call *call) {
    Term view = view_argument(builder, call, false);
    expect_list(builder, call->arguments[2], view.view->rank, "the shape", array_text(builder, view));
    Type shape = shape_argument(builder, call->arguments[2]), box;
    Op *op = new_box_access(builder, call, OP_LOAD, view, shape, &box);
    op->operands.items[MEMORY_OTHER] = pad_operand(builder, call, view.dtype);
    op->operands.items[MEMORY_MASK] = mask_operand(builder, call, shape, box);
    op->memory.copy = (CopyHint)word_option(builder, call, OPTION_COPY, COPY_HINT_NAMES, HINT_AUTO);
    if (call->options[OPTION_LATENCY])
        op->memory.latency =
            bounded_argument(builder, *call->options[OPTION_LATENCY], 1, MAX_LATENCY, "'latency'");
    place_op(&builder->cursor, op);
    return value_term(reshape_value(builder, add_result(builder->cursor.kernel, op, box), shape));
}

static Op *write_box(Builder *builder, const Call *call, Opcode code, Term view) {
    Term value = value_argument(builder, call, 2, view);
    Type given = term_type(value), shape = {.rank = view.view->rank};
    if (given.rank > shape.rank) {
        point_at(builder, call->arguments[2].expr->whole);
        reject(builder, "%s has rank %d, so it cannot take a tile of shape %s", array_text(builder, view),
               shape.rank, shape_text(builder->arena, given));
    }
    for (int axis = 0, added = shape.rank - given.rank; axis < shape.rank; axis++)
        shape.shape[axis] = axis < added ? 1 : given.shape[axis - added];
    Type box;
    Op *op = new_box_access(builder, call, code, view, shape, &box);
    op->operands.items[MEMORY_VALUE] = reshape_value(builder, materialize(builder, value), box);
    op->operands.items[MEMORY_MASK] = mask_operand(builder, call, shape, box);
    place_op(&builder->cursor, op);
    return op;
}

static Term build_store(Builder *builder, const Call *call) {
    write_box(builder, call, OP_STORE, view_argument(builder, call, true));
    return nothing_term();
}

// ---- Tiles of indices

// The arguments after the index are values: the last is written, and one before it is what `atomic_cas`
// expects. `shape` receives what the indices, the values and the mask broadcast to.
static Op *new_indexed_access(Builder *builder, const Call *call, Opcode code, Term view, Type *shape) {
    Term indices[MAX_RANK], values[2];
    int value_count = call->count - 2;
    *shape = scalar_type(view.dtype);
    for (int axis = 0; axis < view.view->rank; axis++) {
        indices[axis] = cast_term(
            builder, argument_of_kind(builder, list_item(call->arguments[1], axis), KIND_INTEGER, "an index"),
            DTYPE_I64);
        *shape = broadcast_shapes(builder, *shape, term_type(indices[axis]));
    }
    for (int i = 0; i < value_count; i++) {
        values[i] = value_argument(builder, call, 2 + i, view);
        *shape = broadcast_shapes(builder, *shape, term_type(values[i]));
    }
    if (call->options[OPTION_MASK] && call->options[OPTION_MASK]->term.kind == TERM_UNKNOWN)
        give_up(builder);
    *shape =
        type_with_dtype(broadcast_shapes(builder, *shape, term_type(mask_term(builder, call))), view.dtype);
    Op *op = new_access(builder, code, view, indices, *shape);
    for (int i = 0; i < value_count; i++)
        op->operands.items[i + 1 == value_count ? MEMORY_VALUE : MEMORY_OTHER] =
            broadcast_term(builder, values[i], *shape, "the value");
    op->operands.items[MEMORY_MASK] = mask_operand(builder, call, *shape, *shape);
    return op;
}

static Term place_access(Builder *builder, Op *op, bool has_result, Type type) {
    place_op(&builder->cursor, op);
    return has_result ? value_term(add_result(builder->cursor.kernel, op, type)) : nothing_term();
}

static Term build_gather(Builder *builder, const Call *call) {
    Type type;
    Op *op = new_indexed_access(builder, call, OP_GATHER, view_argument(builder, call, false), &type);
    op->operands.items[MEMORY_OTHER] = pad_operand(builder, call, type.dtype);
    return place_access(builder, op, true, type);
}

static Term build_scatter(Builder *builder, const Call *call) {
    Type type;
    Op *op = new_indexed_access(builder, call, OP_SCATTER, view_argument(builder, call, true), &type);
    return place_access(builder, op, false, type);
}

static void check_atomic_dtype(Builder *builder, const Call *call, AtomicKind kind, Term view) {
    bool bitwise = kind == ATOMIC_AND || kind == ATOMIC_OR || kind == ATOMIC_XOR;
    DTypeKind kinds = bitwise ? KIND_INTEGER : kind >= ATOMIC_XCHG ? KIND_ANY : KIND_NUMBER;
    if (view.dtype == DTYPE_UNKNOWN || (dtype_is(view.dtype, kinds) && dtype_bytes(view.dtype) >= 4) ||
        (kind == ATOMIC_ADD && dtype_is(view.dtype, KIND_FLOAT)))
        return;
    reject(builder, "'%s' works on 32- and 64-bit %s, but '%s' holds %s", call->builtin.name,
           bitwise              ? "integers"
           : kind == ATOMIC_ADD ? "numbers, f16 and bf16"
                                : "numbers",
           view.view->symbol->name, dtype_name(view.dtype));
}

static MemoryOrder order_option(Builder *builder, const Call *call) {
    AtomicKind kind = (AtomicKind)call->builtin.variant;
    MemoryOrder strongest = kind == ATOMIC_LOAD    ? ORDER_ACQUIRE
                            : kind == ATOMIC_STORE ? ORDER_RELEASE
                                                   : ORDER_ACQ_REL;
    MemoryOrder order = (MemoryOrder)word_option(builder, call, OPTION_ORDER, ORDER_NAMES,
                                                 (int)(kind >= ATOMIC_XCHG ? strongest : ORDER_RELAXED));
    if (strongest != ORDER_ACQ_REL && order != strongest && order != ORDER_RELAXED) {
        point_at(builder, call->options[OPTION_ORDER]->expr->whole);
        reject(builder, "the order of '%s' must be relaxed or %s", call->builtin.name,
               ORDER_NAMES[strongest]);
    }
    return order;
}

// With one scalar index, adding a whole tile to an element is a common way to sum it.
static void warn_of_single_target(Builder *builder, const Call *call) {
    Term index = call->arguments[1].term;
    for (int axis = 0; axis < index.count; axis++)
        if (term_type(index.items[axis]).rank)
            return;
    Type value = call->count > 2 ? term_type(call->arguments[call->count - 1].term) : scalar_type(DTYPE_BOOL);
    if (index.count < 2 || !value.rank || type_size(value) == 1)
        return;
    warn(builder, "the indices are scalars, so every element of this %s goes to one element of '%s'; %s",
         type_text(builder->arena, value), call->arguments[0].term.view->symbol->name,
         call->builtin.variant == ATOMIC_ADD ? "'accumulate' adds a tile where 'store' would put it"
                                             : "index with tiles, or reduce the value first");
}

static Term build_accumulate(Builder *builder, const Call *call) {
    Term view = view_argument(builder, call, true);
    check_atomic_dtype(builder, call, ATOMIC_ADD, view);
    Op *op = write_box(builder, call, OP_ATOMIC, view);
    op->memory.atomic = ATOMIC_ADD;
    op->memory.order = ORDER_RELAXED;
    op->memory.scope = SCOPE_DEVICE;
    add_result(builder->cursor.kernel, op, operand(op, MEMORY_VALUE)->type);
    return nothing_term();
}

static Term build_atomic(Builder *builder, const Call *call) {
    AtomicKind kind = (AtomicKind)call->builtin.variant;
    Term view = view_argument(builder, call, kind != ATOMIC_LOAD);
    check_atomic_dtype(builder, call, kind, view);
    Type type;
    Op *op = new_indexed_access(builder, call, OP_ATOMIC, view, &type);
    warn_of_single_target(builder, call);
    op->memory.atomic = kind;
    op->memory.order = order_option(builder, call);
    op->memory.scope = (MemoryScope)word_option(builder, call, OPTION_SCOPE, SCOPE_NAMES, SCOPE_DEVICE);
    return place_access(builder, op, kind != ATOMIC_STORE, type);
}

enum {
    WRITE_OPTIONS = 1 << OPTION_MASK,
    READ_OPTIONS = 1 << OPTION_MASK | 1 << OPTION_PAD,
    LOAD_OPTIONS = READ_OPTIONS | 1 << OPTION_COPY | 1 << OPTION_LATENCY,
    ATOMIC_OPTIONS = 1 << OPTION_MASK | 1 << OPTION_ORDER | 1 << OPTION_SCOPE,
};

const Builtin MEMORY_BUILTINS[] = {
    {"load", 3, "x, [index], [shape]", build_load, LOAD_OPTIONS, .variant = CORNER_IN_TILES},
    {"load_at", 3, "x, [corner], [shape]", build_load, LOAD_OPTIONS, .variant = CORNER_IN_ELEMENTS},
    {"store", 3, "x, [index], t", build_store, WRITE_OPTIONS, .variant = CORNER_IN_TILES},
    {"store_at", 3, "x, [corner], t", build_store, WRITE_OPTIONS, .variant = CORNER_IN_ELEMENTS},
    {"accumulate", 3, "x, [index], t", build_accumulate, WRITE_OPTIONS, .variant = CORNER_IN_TILES},
    {"gather", 2, "x, [indices]", build_gather, .options = READ_OPTIONS},
    {"scatter", 3, "x, [indices], t", build_scatter, .options = WRITE_OPTIONS},
    {"atomic_add", 3, "x, [indices], t", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_ADD},
    {"atomic_min", 3, "x, [indices], t", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_MIN},
    {"atomic_max", 3, "x, [indices], t", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_MAX},
    {"atomic_and", 3, "x, [indices], t", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_AND},
    {"atomic_or", 3, "x, [indices], t", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_OR},
    {"atomic_xor", 3, "x, [indices], t", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_XOR},
    {"atomic_xchg", 3, "x, [indices], t", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_XCHG},
    {"atomic_cas", 4, "x, [indices], expected, desired", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_CAS},
    {"atomic_load", 2, "x, [indices]", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_LOAD},
    {"atomic_store", 3, "x, [indices], t", build_atomic, ATOMIC_OPTIONS, .variant = ATOMIC_STORE},
    {0},
};
