#include "codegen/schedule/pressure.h"

#include "ir/passes/patterns.h"

typedef struct Meter {
    int *last_use; // by id: the position of the last operation that needs the value
    int *start;    // by id: that of its definition
    bool *is_data; // by id: it cannot be made again from indices
    int position;
    ValueList tiles;
    VEC(int) pauses; // positions of reductions, scans, products and ends of loops
    Arena *arena;
} Meter;

static void define(Meter *meter, Value *value, bool is_data) {
    meter->start[value->id] = meter->last_use[value->id] = meter->position;
    meter->is_data[value->id] = is_data && type_size(value->type) > 1;
    if (meter->is_data[value->id] && !is_view(value->op))
        VEC_PUSH(meter->arena, &meter->tiles, value);
}

static void measure_region(Meter *meter, const Region *region) {
    int first_position = ++meter->position, outer_tiles = meter->tiles.count;
    for (int i = 0; i < region->arguments.count; i++)
        define(meter, region->arguments.items[i], true);
    FOR_EACH_OP (op, region) {
        bool is_data = !is_view(op) && !opcode_has(op->code, OP_ELEMENTWISE) && op->code != OP_ARANGE;
        meter->position++;
        for (int i = 0; i < op->operands.count; i++) {
            const Value *value = operand(op, i);
            while (value && is_view(value->op))
                value = operand(value->op, 0);
            if (value)
                meter->last_use[value->id] = meter->position;
            is_data |= value && meter->is_data[value->id];
        }
        if (op->code == OP_REDUCE || op->code == OP_SCAN || op->code == OP_MACHINE)
            VEC_PUSH(meter->arena, &meter->pauses,
                     op->code == OP_SCAN ? meter->position - 1 : meter->position);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            measure_region(meter, op->regions[r]);
        for (int i = 0; i < op->results.count; i++)
            define(meter, result(op, i), is_data);
    }
    if (!region->owner || !is_loop(region->owner))
        return;
    VEC_PUSH(meter->arena, &meter->pauses, meter->position - 1);
    for (int i = 0; i < outer_tiles; i++)
        if (meter->last_use[meter->tiles.items[i]->id] > first_position)
            meter->last_use[meter->tiles.items[i]->id] = meter->position;
}

int held_words(Backend *backend) {
    int count = backend->kernel->value_count;
    Arena *arena = backend->arena;
    Meter meter = {ARENA_ARRAY(arena, int, count), ARENA_ARRAY(arena, int, count),
                   ARENA_ARRAY(arena, bool, count), .arena = arena};
    measure_region(&meter, backend->kernel->body);
    int64_t *held = ARENA_ARRAY(arena, int64_t, meter.position + 1), most = 0;
    for (int i = 0; i < meter.tiles.count; i++) {
        const Value *tile = meter.tiles.items[i];
        if (reads_tile(tile->op) && backend->program->mmas.count)
            continue;
        // Narrow elements stay packed only as long as they are as they were loaded.
        int words =
            type_size(tile->type) * max_int(dtype_bytes(tile->type.dtype), reads_tile(tile->op) ? 1 : 4) / 4;
        held[meter.start[tile->id]] += words;
        held[meter.last_use[tile->id]] -= words;
    }
    for (int i = 1; i <= meter.position; i++)
        held[i] += held[i - 1];
    for (int i = 0; i < meter.pauses.count; i++)
        most = held[meter.pauses.items[i]] > most ? held[meter.pauses.items[i]] : most;
    return most < INT32_MAX ? (int)most : INT32_MAX;
}
