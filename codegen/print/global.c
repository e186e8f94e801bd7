// Accesses to global memory by each thread: loads, stores, atomics and `ldgsts`.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/transfer.h"
#include "codegen/print/printer.h"
#include "codegen/print/scalar.h"
#include "ir/passes/facts/order.h"

enum { L2_LINE_BYTES = 128, MAX_UNROLLED_COPY_BITS = 3 };

// An access as a loop over runs of neighbouring elements.
typedef struct Runs {
    const Op *op;
    Access access;
    Layout layout;
    LinearMap order; // from the number of a thread's element to its bits, a run's first
    int width_bits;
    bool is_ragged;    // a run may be partly inside
    int shift;         // of a run from the aligned one that it starts in
    const Value *mask; // if it may differ within a run
    // Of the current run.
    const char *pointer;
    const char *inside;                // NULL: always; leaves out the unit axis's end in a ragged run
    const char *unit_index, *unit_end; // of a ragged run
} Runs;

static Runs describe_runs(const Op *op, Access access, const Layout *layout, int width_bits) {
    LinearMap run = linear_range(memory_order(&access), 0, width_bits);
    const Value *mask = operand(op, MEMORY_MASK);
    int shift = access.shift % (1 << width_bits);
    return (Runs){op,
                  access,
                  *layout,
                  linear_join(run, linear_without(layout->registers, linear_reach(run))),
                  width_bits,
                  .is_ragged = dtype_bytes(access.type.dtype) << width_bits > access.edge_alignment,
                  .shift = shift,
                  .mask = mask && uniform_bits(&access, mask) < width_bits ? mask : NULL};
}

// The threads of a gather work out each row's place afresh, in half the instructions if that takes 32 bits.
// Those of a box gain more from rows that lie at known distances.
const char *spell_pointer(Printer *printer, const Access *access, const char *const *indices) {
    const Array *array = access->array;
    bool is_short = !access->is_box && access->type.rank && array->facts.small && array->rank > 2;
    const char *pointer = printer->backend->interface.array_names[array->index], *offset = NULL;
    printer->uses_array[array->index] = true;
    for (int axis = 0; axis < array->rank; axis++) {
        if (axis == array->facts.unit_axis || !indices[axis])
            continue;
        const char **stride = &printer->stride_names[array->index][axis];
        if (!*stride)
            *stride = claim_name(&printer->backend->names, spell(printer, "%s_stride%d", array->name, axis));
        offset = spell_sum(
            printer, offset,
            spell(printer, "%s(%s, %s)", is_short ? "short_offset" : "offset_of", indices[axis], *stride));
    }
    pointer = spell_sum(printer, pointer, offset && is_short ? spell(printer, "i32(%s)", offset) : offset);
    return spell_sum(printer, pointer, array->facts.unit_axis < 0 ? NULL : indices[array->facts.unit_axis]);
}

static const char *print_index(Printer *printer, const Runs *runs, int axis) {
    const Value *index = axis_operand(runs->op, axis, AXIS_INDEX);
    Place start = run_start(runs->order, runs->width_bits);
    const char *text =
        is_number(index, 0) ? NULL : spell_element(printer, index, runs->access.is_box ? (Place){0} : start);
    if (runs->access.is_box)
        text = spell_sum(printer, text ? as_primary(printer, text) : NULL,
                         spell_position(printer, &runs->layout, start, axis_bits(runs->access.type, axis),
                                        axis == runs->access.axis ? "lane_column" : "lane_row"));
    if (!text || as_primary(printer, text) == text)
        return text;
    const char *name = claim_local_name(
        &printer->backend->names, spell(printer, "at_%s", name_of_axis(printer, runs->access.array, axis)));
    print_line(printer, "const %s %s = %s;", dtype_name(index->type.dtype), name, text);
    return name;
}

static void print_bounds(Printer *printer, Runs *runs, int axis, const char *text) {
    const Array *array = runs->access.array;
    const Value *index = axis_operand(runs->op, axis, AXIS_INDEX);
    const Value *lower = axis_operand(runs->op, axis, AXIS_LOWER),
                *upper = axis_operand(runs->op, axis, AXIS_UPPER);
    bool is_unit = axis == array->facts.unit_axis;
    // Without its sign, a negative index is beyond every extent.
    if (!lower && !is_never_negative(index) && !(is_unit && (runs->shift || runs->is_ragged)) &&
        has_short_axes(array)) {
        runs->inside = spell_and(printer, runs->inside,
                                 spell(printer, "u%d(%s) < u32(%s)", 8 * dtype_bytes(index->type.dtype), text,
                                       spell_bound(printer, upper ? upper : array->extents[axis])));
        return;
    }
    if ((lower || !is_never_negative(index)) && !(runs->shift && is_unit))
        runs->inside =
            spell_and(printer, runs->inside,
                      spell(printer, "%s >= %s", text, lower ? spell_scalar(printer, lower) : "0"));
    if (!upper)
        upper = array->extents[axis];
    int span = runs->access.is_box ? runs->access.type.shape[axis] : 1;
    bool is_below = is_provably_ordered(printer->backend->kernel, index, span, upper);
    if (runs->is_ragged && is_unit) {
        runs->unit_index = text;
        runs->unit_end = spell_bound(printer, upper);
    } else if (!is_below) {
        runs->inside =
            spell_and(printer, runs->inside, spell(printer, "%s < %s", text, spell_bound(printer, upper)));
    }
}

// Works out where the run at `r` is, and whether it counts.
static void locate_run(Printer *printer, Runs *runs) {
    const Array *array = runs->access.array;
    const char *indices[MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++) {
        indices[axis] = print_index(printer, runs, axis);
        print_bounds(printer, runs, axis, or_zero(indices[axis]));
    }
    const Value *mask = operand(runs->op, MEMORY_MASK);
    if (mask && !runs->mask)
        runs->inside = spell_and(printer, runs->inside,
                                 spell_operand(printer, mask, run_start(runs->order, runs->width_bits)));
    runs->pointer = spell_pointer(printer, &runs->access, indices);
}

static void open_runs(Printer *printer, Runs *runs) {
    open_unrolled(printer, "r", runs->order.count, runs->width_bits);
    locate_run(printer, runs);
}

static const char *or_true(const char *condition) {
    return condition ? condition : "true";
}

static const char *spell_count(Printer *printer, const Runs *runs) {
    return spell(printer, "count_inside<%d>(%s, %s, %s)", 1 << runs->width_bits, or_true(runs->inside),
                 runs->unit_index, runs->unit_end);
}

// True in one of the threads that hold copies of the same elements; NULL if there are no copies.
static const char *spell_is_first_copy(Printer *printer, const Runs *runs, int block_bits) {
    LinearMap threads = runs->layout.threads;
    threads.count = LANE_BITS + team_of(printer->backend, runs->op->parent).warp_bits + block_bits;
    uint32_t copies = linear_unused_inputs(threads);
    if (copies == (1u << threads.count) - 1 && block_bits == printer->backend->team.block_bits)
        return "thread == 0";
    return copies ? spell(printer, "(thread & %u) == 0", copies) : NULL;
}

static const char *spell_if(Printer *printer, const char *condition) {
    return condition ? spell(printer, "if (%s) ", condition) : "";
}

static const char *spell_zero(Printer *printer, DType dtype) {
    return spell_constant(printer->arena, dtype, 0);
}

static Runs vector_runs(Printer *printer, const Op *op) {
    const Layout *layout =
        layout_of(printer->backend, op->results.count ? result(op, 0) : operand(op, MEMORY_VALUE));
    Access access = describe_access(op);
    return describe_runs(op, access, layout, vector_bits(&access, layout));
}

static const char *spell_pad(Printer *printer, const Op *load) {
    const Value *pad = operand(load, MEMORY_OTHER);
    return pad ? spell_scalar(printer, pad) : spell_zero(printer, load->memory.array->dtype);
}

// The template arguments of a load or store.
static const char *spell_form(Printer *printer, const Runs *runs) {
    Backend *backend = printer->backend;
    bool is_done_with =
        reads_tile(runs->op) ? info_of(backend, result(runs->op, 0))->is_last_read : backend->survey.rereads;
    return spell(printer, "%d%s", 1 << runs->width_bits, is_done_with ? ", true" : "");
}

static void print_run_load(Printer *printer, Runs *runs) {
    const Value *value = result(runs->op, 0);
    const char *pad = spell_pad(printer, runs->op);
    const char *form = spell_form(printer, runs);
    locate_run(printer, runs);
    const char *target = print_run_target(printer, value, runs->order, runs->width_bits, 0);
    if (runs->shift)
        print_line(printer, "load_shifted<%d, %d>(%s, %s, %s, %s, %s, %s);", 1 << runs->width_bits,
                   runs->shift, target, runs->pointer, or_true(runs->inside), runs->unit_index,
                   runs->unit_end, pad);
    else if (runs->is_ragged)
        print_line(printer, "load_first<%s>(%s, %s, %s, %s);", form, target, runs->pointer,
                   spell_count(printer, runs), pad);
    else if (runs->inside)
        print_line(printer, "load_if<%s>(%s, %s, %s, %s);", form, target, runs->pointer, runs->inside, pad);
    else
        print_line(printer, "load_global<%s>(%s, %s);", form, target, runs->pointer);
    finish_run(printer, value, runs->order, runs->width_bits, 0);
}

// Whether a load that the plan has no registers for can be made a run at a time, inside the store that uses
// it.
static bool streams_into_store(Printer *printer, const Runs *runs) {
    const Op *store = spelling_of(printer, result(runs->op, 0))->only_user;
    if (!printer->backend->registers.streams_loads || !store || store->code != OP_STORE || runs->mask ||
        is_written(printer->backend, runs->access.array) || printer->backend->survey.acquires)
        return false;
    for (const Op *between = runs->op->next; between != store; between = between->next)
        if (between->regions[0] || opcode_has(between->code, OP_WRITES))
            return false;
    Runs stored = vector_runs(printer, store);
    return stored.width_bits == runs->width_bits && linear_equal(stored.order, runs->order);
}

void print_load(Printer *printer, const Op *op) {
    const Value *value = result(op, 0);
    Runs runs = vector_runs(printer, op);
    declare(printer, value);
    if (streams_into_store(printer, &runs)) {
        VEC_PUSH(printer->arena, &printer->streamed, op);
        return;
    }
    open_unrolled(printer, "r", runs.order.count, runs.width_bits);
    print_run_load(printer, &runs);
    close_block(printer);
    // Reading an element that is masked off does no harm, and keeps the vectors whole.
    Place place = whole_place(printer, value);
    if (runs.mask)
        print_unrolled(printer, "r", place.elements.count, "if (!%s) %s = %s;",
                       spell_operand(printer, runs.mask, place), spell_element(printer, value, place),
                       spell_pad(printer, op));
}

void print_store(Printer *printer, const Op *op) {
    const Value *value = operand(op, MEMORY_VALUE);
    Runs runs = vector_runs(printer, op);
    runs.inside = spell_is_first_copy(printer, &runs, printer->backend->team.block_bits);
    open_unrolled(printer, "r", runs.order.count, runs.width_bits);
    for (int i = 0; i < printer->streamed.count; i++) {
        Runs loaded = vector_runs(printer, printer->streamed.items[i]);
        open_block(printer, "%s", "");
        print_run_load(printer, &loaded);
        close_block(printer);
    }
    printer->streamed.count = 0;
    locate_run(printer, &runs);
    const char *source = print_run_source(printer, value, runs.order, runs.width_bits, 0);
    const char *keep =
        runs.is_ragged ? spell(printer, "%s < %s", spell_sum(printer, runs.unit_index, "e"), runs.unit_end)
                       : NULL;
    if (runs.mask)
        keep = spell_and(printer, keep,
                         spell_operand(printer, runs.mask, run_element(runs.order, runs.width_bits)));
    if (keep) {
        print_line(printer, "bool keep[%d];", 1 << runs.width_bits);
        print_unrolled(printer, "e", runs.width_bits, "keep[e] = %s;", keep);
        print_line(printer, "%sstore_where<%s>(%s, %s, keep);", spell_if(printer, runs.inside),
                   spell_form(printer, &runs), runs.pointer, source);
    } else {
        print_line(printer, "%sstore_global<%s>(%s, %s);", spell_if(printer, runs.inside),
                   spell_form(printer, &runs), runs.pointer, source);
    }
    close_block(printer);
}

// An addition whose old values nobody wants can take a vector at once.
static void print_reduction(Printer *printer, const Op *op, Access access, const Layout *layout) {
    const Value *mask = operand(op, MEMORY_MASK);
    access.alignment = access.edge_alignment;
    int width_bits = min_int(vector_bits(&access, layout), mask ? uniform_bits(&access, mask) : INT32_MAX);
    Runs runs = describe_runs(op, access, layout, width_bits);
    runs.inside = spell_is_first_copy(printer, &runs, printer->backend->team.block_bits);
    open_runs(printer, &runs);
    const char *source = print_run_source(printer, operand(op, MEMORY_VALUE), runs.order, width_bits, 0);
    print_line(printer, "%sreduce_add<scope_%s, %d>(%s, %s);", spell_if(printer, runs.inside),
               SCOPE_NAMES[op->memory.scope], 1 << width_bits, runs.pointer, source);
    close_block(printer);
}

static void print_exchange(Printer *printer, Runs *runs, const Value *old) {
    const Op *op = runs->op;
    Place place = run_start(runs->order, 0);
    if (old)
        declare(printer, old);
    open_runs(printer, runs);
    const char *arguments = runs->pointer;
    for (int i = MEMORY_OTHER; i >= MEMORY_VALUE; i--)
        if (operand(op, i))
            arguments = spell(printer, "%s, %s", arguments, spell_element(printer, operand(op, i), place));
    const char *call = spell(printer, "atomic_%s<scope_%s>(%s)", ATOMIC_NAMES[op->memory.atomic],
                             SCOPE_NAMES[op->memory.scope], arguments);
    if (old)
        print_line(printer, "%s = %s ? %s : %s;", spell_element(printer, old, place), or_true(runs->inside),
                   call, spell_zero(printer, old->type.dtype));
    else
        print_line(printer, "%s%s;", spell_if(printer, runs->inside), call);
    close_block(printer);
}

void print_atomic(Printer *printer, const Op *op) {
    MemoryOrder order = op->memory.order;
    const Value *old = op->results.count && spelling_of(printer, result(op, 0))->uses ? result(op, 0) : NULL;
    const Layout *layout =
        layout_of(printer->backend, op->results.count ? result(op, 0) : operand(op, MEMORY_VALUE));
    Runs runs = describe_runs(op, describe_access(op), layout, 0);
    runs.inside = spell_is_first_copy(printer, &runs, printer->backend->team.block_bits);
    // A barrier beside the fence extends it to the whole block's accesses.
    const char *fence =
        spell(printer, "%sfence<scope_%s>();", spell_if(printer, runs.inside), SCOPE_NAMES[op->memory.scope]);
    if (order == ORDER_RELEASE || order == ORDER_ACQ_REL)
        print_line(printer, "%s", fence);
    if (op->memory.atomic == ATOMIC_ADD && !old && order == ORDER_RELAXED)
        print_reduction(printer, op, runs.access, layout);
    else
        print_exchange(printer, &runs, old);
    if (order == ORDER_ACQUIRE || order == ORDER_ACQ_REL)
        print_line(printer, "%s", fence);
}

void print_ldgsts(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    Layout layout = ldgsts_layout(&machine->access, team_of(printer->backend, op->parent));
    Runs runs = describe_runs(op, machine->access, &layout, max_vector_bits(&machine->access));
    int element_bytes = dtype_bytes(machine->access.type.dtype), bytes = machine->access.alignment;
    LinearMap offsets = swizzled_offsets(&machine->tile);
    // Fully unrolled, many copies would each keep an address in registers from one iteration to the next.
    if (machine->access.is_box && !operand(op, MEMORY_MASK) &&
        runs.order.count - runs.width_bits > MAX_UNROLLED_COPY_BITS) {
        print_line(printer, "#pragma unroll 4");
        open_block(printer, "for (int r = 0; r < %d; r += %d)", 1 << runs.order.count, 1 << runs.width_bits);
        locate_run(printer, &runs);
    } else {
        open_runs(printer, &runs);
    }
    const char *to = spell_shared_offset(
        printer, spell_slot(printer, machine->tile.buffer, operand(op, op->operands.count - 1)),
        linear_compose(offsets, layout.threads), "r",
        linear_compose(offsets, run_start(runs.order, runs.width_bits).elements));
    const char *valid = runs.is_ragged ? spell(printer, "%d * %s", element_bytes, spell_count(printer, &runs))
                        : runs.inside  ? spell(printer, "%s ? %d : 0", runs.inside, bytes)
                                       : spell(printer, "%d", bytes);
    print_line(printer, "%sldgsts<%d>(%s, %s, %s);",
               spell_if(printer, spell_is_first_copy(printer, &runs, 0)), bytes, to, runs.pointer, valid);
    close_block(printer);
}

// A thread asks for a whole row at once. The blocks of a cluster each ask for a part of the tile.
void print_prefetch(Printer *printer, const Op *op) {
    const Access *access = &machine_of(op)->access;
    Team team = printer->backend->team;
    LinearMap order = memory_order(access);
    int own_bits = order.count - team.block_bits;
    int row_bits = min_int(own_bits, axis_bits(access->type, access->axis).count);
    Layout layout = blocked_layout(linear_range(order, row_bits, own_bits), 0, (Team){team.warp_bits, 0});
    layout.registers = linear_join(linear_range(order, 0, row_bits), layout.registers);
    layout.threads = linear_join(layout.threads, linear_range(order, own_bits, order.count));
    Runs runs = describe_runs(op, *access, &layout, row_bits);
    runs.inside = spell_is_first_copy(printer, &runs, 0);
    open_runs(printer, &runs);
    bool is_line = dtype_bytes(access->type.dtype) << row_bits <= L2_LINE_BYTES;
    print_line(printer, "%s(%s, %d * %s);", is_line ? "prefetch_line_to_l2" : "prefetch_to_l2", runs.pointer,
               dtype_bytes(access->type.dtype), spell_count(printer, &runs));
    close_block(printer);
}
