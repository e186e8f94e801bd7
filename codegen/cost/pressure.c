#include "codegen/cost/pressure.h"

#include "codegen/mma/plan.h"

// In the numbering of operations, which goes on from one measurement to the next.
typedef struct Range {
    int start, end;
    int extracted; // elements, over all its `extract`s
    int uses;
    int words; // that it is counted as
    bool is_used_whole;
    bool outlasts_loop;
    bool is_read; // from shared memory in this region, or computed from such tiles alone
    bool is_data; // it cannot be made again from indices
} Range;

typedef struct Span {
    const Region *region;
    int first, last;
} Span;

struct Meter {
    Backend *backend;
    bool has_layouts, widens_late;
    VEC(Range) ranges; // by id
    int origin, position;
    ValueList tiles;
    OpList flight; // products whose left operands are still being read from registers
    VEC(int) pauses;
    VEC(Span) spans;
    VEC(int64_t) held;
};

Meter *new_meter(Backend *backend) {
    Meter *meter = ARENA_NEW(backend->arena, Meter);
    *meter = (Meter){backend, .has_layouts = true};
    return meter;
}

static Range *range_of(const Meter *meter, const Value *value) {
    return &meter->ranges.items[behind_views(value)->id];
}

static void define(Meter *meter, Value *value, bool is_data) {
    if (is_view(value->op))
        return;
    is_data &= type_size(value->type) > 1;
    *range_of(meter, value) = (Range){meter->position, meter->position, .is_data = is_data};
    if (is_data)
        VEC_PUSH(meter->backend->arena, &meter->tiles, value);
}

static void follow_products(Meter *meter, Op *op) {
    int finished = meter->flight.count == MAX_IN_FLIGHT;
    for (int i = 0; i < meter->flight.count; i++) {
        const Op *product = meter->flight.items[i];
        if (is_machine(op, MACHINE_MMA_WAIT) ? i < meter->flight.count - machine_of(op)->pending
                                             : must_wait_for(meter->backend, op, product))
            finished = i + 1;
    }
    for (int i = 0; i < meter->flight.count; i++) {
        const Value *words = operand(meter->flight.items[i], MMA_LEFT);
        if (words && range_of(meter, words)->end < meter->position)
            range_of(meter, words)->end = meter->position;
        if (i >= finished)
            meter->flight.items[i - finished] = meter->flight.items[i];
    }
    meter->flight.count -= finished;
    if (finished)
        VEC_PUSH(meter->backend->arena, &meter->pauses, meter->position - 1);
    if (is_async_mma(op))
        VEC_PUSH(meter->backend->arena, &meter->flight, op);
}

static bool is_pause(const Meter *meter, const Op *op) {
    if (!meter->has_layouts)
        return is_collective(op) || op->code == OP_MACHINE;
    return is_machine(op, MACHINE_MMA) || is_machine(op, MACHINE_SYNC) || is_machine(op, MACHINE_AWAIT) ||
           is_machine(op, MACHINE_FOLD) || is_machine(op, MACHINE_READ) || op->code == OP_GATHER ||
           op->code == OP_IF;
}

// Dividing by a constant is a multiplication and a shift.
static bool is_slow_to_repeat(const Op *op) {
    int64_t divisor;
    bool divides = op->code == OP_DIV || op->code == OP_MOD;
    return opcode_has(op->code, OP_COSTLY) && !(divides && constant_integer(operand(op, 1), &divisor));
}

static void measure_region(Meter *meter, const Region *region) {
    Arena *arena = meter->backend->arena;
    int first_position = ++meter->position;
    for (int i = 0; i < region->arguments.count; i++)
        define(meter, region->arguments.items[i], true);
    FOR_EACH_OP (op, region) {
        bool is_data = is_slow_to_repeat(op) ||
                       (!is_view(op) && !opcode_has(op->code, OP_ELEMENTWISE) && op->code != OP_ARANGE);
        bool is_read = opcode_has(op->code, OP_ELEMENTWISE);
        meter->position++;
        if (meter->has_layouts)
            follow_products(meter, op);
        for (int i = 0; i < op->operands.count; i++) {
            if (!operand(op, i))
                continue;
            Range *range = range_of(meter, operand(op, i));
            range->end = meter->position;
            range->uses += !is_view(op);
            range->extracted += op->code == OP_EXTRACT ? type_size(result(op, 0)->type) : 0;
            range->is_used_whole |= op->code != OP_EXTRACT && !is_machine(op, MACHINE_MMA_WAIT);
            is_data |= range->is_data;
            is_read &= !range->is_data || (range->is_read && range->start > first_position);
        }
        // Words need a run of free registers, and ptxas finds none among the elements that they are made
        // from.
        bool makes_words = meter->has_layouts && op->code == OP_CAST &&
                           info_of(meter->backend, result(op, 0))->becomes_words;
        if (makes_words)
            range_of(meter, operand(op, 0))->end++;
        if (makes_words || is_pause(meter, op))
            VEC_PUSH(arena, &meter->pauses, op->code == OP_SCAN ? meter->position - 1 : meter->position);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            measure_region(meter, op->regions[r]);
        for (int i = 0; i < op->results.count; i++)
            define(meter, result(op, i), is_data);
        if (op->results.count && (is_read || is_machine(op, MACHINE_READ)))
            range_of(meter, result(op, 0))->is_read = true;
        // All prefixes wait for the totals.
        if (is_machine(op, MACHINE_SCAN))
            VEC_PUSH(arena, &meter->pauses, meter->position);
    }
    VEC_PUSH(arena, &meter->spans, (Span){region, first_position, meter->position});
    if (!region->owner || !is_loop(region->owner))
        return;
    VEC_PUSH(arena, &meter->pauses, meter->position - 1);
    // What comes from outside a loop is needed again in its next iteration.
    FOR_EACH_NESTED_OP (op, region)
        for (int i = 0; i < op->operands.count; i++)
            if (operand(op, i) && range_of(meter, operand(op, i))->start < first_position) {
                range_of(meter, operand(op, i))->end = meter->position;
                range_of(meter, operand(op, i))->outlasts_loop = true;
            }
}

// Narrow elements are packed only if they are as they were converted or loaded in whole words, or if a
// product takes them as words.
static bool is_packed(const Meter *meter, const Value *tile, const Layout *layout) {
    if (reads_tile(tile->op)) {
        Access access = describe_access(tile->op);
        return dtype_bytes(tile->type.dtype) << vector_bits(&access, layout) >= 4;
    }
    return !tile->op || !opcode_has(tile->op->code, OP_ELEMENTWISE) || tile->op->code == OP_CAST ||
           info_of(meter->backend, tile)->becomes_words;
}

static int words_of(const Meter *meter, const Value *tile) {
    int bytes = dtype_bytes(tile->type.dtype);
    if (meter->has_layouts) {
        const Layout *layout = layout_of(meter->backend, tile);
        int words = register_count(layout) * (bytes >= 4 || is_packed(meter, tile, layout) ? bytes : 4) / 4;
        Prefix needed = info_of(meter->backend, tile)->needed;
        return needed.axis && !reads_tile(tile->op)
                   ? words * needed.count >> linear_of_mask(needed.axis).count
                   : words;
    }
    if (reads_tile(tile->op))
        return meter->backend->products.count ? 0 : type_size(tile->type) * bytes / 4;
    return type_size(tile->type) * max_int(bytes, 4) / 4;
}

// A tile that is only taken apart, once, hands its registers over to the parts.
static bool takes_over_registers(const Meter *meter, const Value *tile) {
    const Value *whole = is_defined_by(tile, OP_EXTRACT) ? operand(tile->op, 0) : NULL;
    const Range *range = whole && !is_view(whole->op) ? range_of(meter, whole) : NULL;
    return range && range->is_data && range->start > meter->origin && !range->is_used_whole &&
           range->extracted <= type_size(whole->type) && defining_region(whole) == tile->op->parent;
}

// NVVM computes a value where it is used, if its operands are held until then anyway.
static bool is_put_off(const Meter *meter, const Value *tile) {
    const Op *op = tile->op;
    bool is_cheap = is_machine(op, MACHINE_PACK) ||
                    (op && opcode_has(op->code, OP_ELEMENTWISE) && !opcode_has(op->code, OP_COSTLY));
    if (!meter->has_layouts || !is_cheap || range_of(meter, tile)->uses > 1)
        return false;
    for (int i = 0; i < op->operands.count; i++) {
        const Range *input = range_of(meter, operand(op, i));
        if (input->is_data && input->end < range_of(meter, tile)->end)
            return false;
    }
    return !range_of(meter, tile)->outlasts_loop;
}

// Where registers are short, ptxas widens what was read from shared memory only as it is used.
static int words_held(const Meter *meter, const Value *tile) {
    const Op *op = tile->op;
    int own = words_of(meter, tile), narrow = 0;
    if (!meter->widens_late || !op || !opcode_has(op->code, OP_ELEMENTWISE) ||
        opcode_has(op->code, OP_COSTLY) || range_of(meter, tile)->uses > 1 || !range_of(meter, tile)->is_read)
        return own;
    for (int i = 0; i < op->operands.count; i++)
        if (range_of(meter, operand(op, i))->is_data)
            narrow += range_of(meter, operand(op, i))->words;
    return min_int(own, narrow);
}

int peak_registers(Meter *meter, const Region *region) {
    Arena *arena = meter->backend->arena;
    while (meter->ranges.count < meter->backend->kernel->value_count)
        VEC_PUSH(arena, &meter->ranges, (Range){0});
    meter->tiles.count = meter->flight.count = meter->pauses.count = meter->spans.count = meter->held.count =
        0;
    meter->origin = meter->position;
    measure_region(meter, region);
    while (meter->held.count <= meter->position - meter->origin)
        VEC_PUSH(arena, &meter->held, 0);
    int64_t *held = meter->held.items, most = 0;
    for (int i = 0; i < meter->tiles.count; i++) {
        Range *range = range_of(meter, meter->tiles.items[i]);
        range->words = words_held(meter, meter->tiles.items[i]);
        if (is_put_off(meter, meter->tiles.items[i]))
            continue;
        held[range->start - meter->origin] += range->words;
        held[range->end - meter->origin] -= range->words;
        if (takes_over_registers(meter, meter->tiles.items[i])) {
            held[range->start - meter->origin] -= words_of(meter, meter->tiles.items[i]);
            held[range_of(meter, operand(meter->tiles.items[i]->op, 0))->end - meter->origin] +=
                words_of(meter, meter->tiles.items[i]);
        }
    }
    for (int i = 1; i < meter->held.count; i++)
        held[i] += held[i - 1];
    for (int i = 0; i < meter->pauses.count; i++)
        if (held[meter->pauses.items[i] - meter->origin] > most)
            most = held[meter->pauses.items[i] - meter->origin];
    return most < INT32_MAX ? (int)most : INT32_MAX;
}

int registers_around(const Meter *meter, const Region *region) {
    const Span *span = meter->spans.items;
    while (span->region != region)
        span++;
    int words = 0;
    for (int i = 0; i < meter->tiles.count; i++) {
        const Range *range = range_of(meter, meter->tiles.items[i]);
        if (range->start < span->first && range->end >= span->last)
            words += words_of(meter, meter->tiles.items[i]);
    }
    return words;
}

int fewest_registers(Backend *backend, const Region *region) {
    return peak_registers(&(Meter){backend, .has_layouts = true, .widens_late = true}, region);
}

int held_words(Backend *backend) {
    return peak_registers(&(Meter){backend, .has_layouts = false}, backend->kernel->body);
}
