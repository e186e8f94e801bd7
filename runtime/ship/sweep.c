#include "runtime/ship/sweep.h"

#include <stdlib.h>

#include "runtime/base/interrupt.h"
#include "runtime/launch/launch.h"

enum { MAX_VARIANTS = 1024 };

typedef struct Cursor {
    Sweep *sweep;
    const Call *only; // in place of the ranges
    int *points;      // of the current shape, for each range
    Setting *values;
    int64_t cell;
    int found;           // the current shape's variant, or -1
    const char *refusal; // why the first shape that breaks `requires` does
} Cursor;

static Arena *arena_of(const Cursor *cursor) {
    return &cursor->sweep->compilation.arena;
}

static void add_variant(Compilation *compilation, void *data) {
    Sweep *sweep = data;
    Arena *arena = &compilation->arena;
    ShippedVariant *variant = ARENA_NEW(arena, ShippedVariant);
    variant->lowest = ARENA_ARRAY(arena, int64_t, sweep->shipment->range_count);
    variant->highest = ARENA_ARRAY(arena, int64_t, sweep->shipment->range_count);
    for (int i = 0; i < sweep->shipment->range_count; i++)
        variant->lowest[i] = INT64_MAX;
    VEC_PUSH(arena, &sweep->variants, variant);
}

// The cache needs only one program with each text, and a program's compilation is large.
static void find_twin(Sweep *sweep, ShippedVariant *variant) {
    variant->code_key = hash_string(HASH_START, variant->generated.program->cuda);
    if (sweep->destination != FOR_CACHE)
        return;
    remember_variant(&variant->call, variant->generated.program);
    for (ShippedVariant **earlier = sweep->variants.items; *earlier != variant; earlier++)
        if (same_hash((*earlier)->code_key, variant->code_key)) {
            compilation_free(&variant->generated.compilation);
            variant->generated = (Generated){0};
            return;
        }
}

static tilec_status generate_variant(Sweep *sweep, const Call *call, Hash key) {
    if (sweep->variants.count == MAX_VARIANTS)
        return fail_at(TILEC_ERROR_MEMORY, call->instance->compilation.source, call->instance->kernel->pos,
                       "these ranges need more than %d variants; give fewer or shorter ones", MAX_VARIANTS);
    // In a run of its own, so that no jump for lack of memory passes through the callers.
    TRY(run_compiler(&sweep->compilation, add_variant, sweep, TILEC_ERROR_PROGRAM));
    ShippedVariant *variant = sweep->variants.items[sweep->variants.count - 1];
    variant->key = key;
    variant->target = *call->target;
    variant->call = *call;
    variant->call.target = &variant->target;
    variant->call.imagined = call->imagined ? &variant->imagined : NULL;
    tilec_status status = generate_program(&variant->call, &variant->generated);
    if (status) {
        compilation_free(&variant->generated.compilation);
        sweep->variants.count--;
        return status;
    }
    find_twin(sweep, variant);
    return TILEC_OK;
}

static tilec_status fail_on_unknown(const Call *call) {
    const Symbol *symbol = call->instance->sources[call->first_unknown].symbol;
    const tilec_kernel *kernel = call->instance->configuration->kernel;
    return fail_at(TILEC_ERROR_PROGRAM, kernel_source(kernel), symbol->pos,
                   "the variants depend on '%s'; give %s%s=..., as a value or a range", symbol->name,
                   kernel->advise_flags ? "-D " : "", symbol->name);
}

static tilec_status acquire(const Call *call, void *data) {
    Cursor *cursor = data;
    Sweep *sweep = cursor->sweep;
    Hash key = variant_key(call);
    for (cursor->found = sweep->variants.count - 1; cursor->found >= 0; cursor->found--)
        if (same_hash(sweep->variants.items[cursor->found]->key, key))
            return TILEC_OK;
    TRY(generate_variant(sweep, call, key));
    cursor->found = sweep->variants.count - 1;
    return TILEC_OK;
}

static tilec_status resolve_shape(Cursor *cursor, bool takes_empty) {
    Sweep *sweep = cursor->sweep;
    bool for_launcher = sweep->destination == FOR_LAUNCHER;
    Imagined imagined = {cursor->values, sweep->shipment->range_count, for_launcher,
                         .needs_all_values = for_launcher && !sweep->shipment->range_count};
    Call call;
    call_imagine(&call, &sweep->target, &imagined);
    call.is_portable = sweep->is_portable;
    TRY(call_bind(&call, sweep->configuration));
    if (call.is_vague && !for_launcher)
        return call.first_unknown < 0 ? FAIL_OUT_OF_MEMORY() : fail_on_unknown(&call);
    if (!call.grid[0] && !call.is_vague && !takes_empty)
        return TILEC_OK;
    TRY(for_launcher ? choose_and_acquire(&call, acquire, cursor) : tune_and_acquire(&call, acquire, cursor));
    if (for_launcher)
        VEC_PUSH(arena_of(cursor), &sweep->picks, (Pick){cursor->cell + 1, cursor->found, call.split});
    return TILEC_OK;
}

static void join_last_picks(Sweep *sweep) {
    if (sweep->picks.count < 2)
        return;
    Pick *last = &sweep->picks.items[sweep->picks.count - 1], *before = last - 1;
    if (before->variant == last->variant && memcmp(&before->split, &last->split, sizeof last->split) == 0) {
        before->end = last->end;
        sweep->picks.count--;
    }
}

static void note_shape(const Cursor *cursor) {
    Sweep *sweep = cursor->sweep;
    if (cursor->found < 0 && sweep->destination == FOR_LAUNCHER)
        VEC_PUSH(arena_of(cursor), &sweep->picks, (Pick){cursor->cell + 1, -1, NO_SPLIT});
    join_last_picks(sweep);
    for (int i = 0; cursor->found >= 0 && i < sweep->shipment->range_count; i++) {
        ShippedVariant *variant = sweep->variants.items[cursor->found];
        int64_t value = sweep->shipment->ranges[i].points[cursor->points[i]];
        variant->lowest[i] = value < variant->lowest[i] ? value : variant->lowest[i];
        variant->highest[i] = value > variant->highest[i] ? value : variant->highest[i];
    }
}

// Returns false after the last shape.
static bool advance(Cursor *cursor) {
    const Shipment *shipment = cursor->sweep->shipment;
    int axis = shipment->range_count - 1;
    for (; axis >= 0 && ++cursor->points[axis] == shipment->ranges[axis].point_count; axis--)
        cursor->points[axis] = 0;
    cursor->cell++;
    return axis >= 0;
}

static tilec_status add_shape_to_message(const Cursor *cursor, tilec_status status) {
    Text shape = {.arena = arena_of(cursor)};
    for (int i = 0; i < cursor->sweep->shipment->range_count; i++)
        text_printf(&shape, " %s=%s", cursor->values[i].name,
                    constant_text(shape.arena, cursor->values[i].value));
    if (status == TILEC_ERROR_PROGRAM && cursor->cell > 0)
        set_error_message("%s\nnote: at%s", tilec_error_message(), text_string(&shape));
    return status;
}

// Shapes that break `requires` are passed over, unless all do.
static tilec_status walk_shapes(Cursor *cursor, bool takes_empty) {
    const Shipment *shipment = cursor->sweep->shipment;
    bool any_accepted = false;
    cursor->cell = cursor->sweep->picks.count = 0;
    do {
        for (int i = 0; i < shipment->range_count; i++)
            cursor->values[i] = range_setting(&shipment->ranges[i], cursor->points[i]);
        cursor->found = -1;
        tilec_status status = interrupted() ? FAIL_INTERRUPTED() : resolve_shape(cursor, takes_empty);
        if (status == TILEC_ERROR_ARGUMENT && !cursor->refusal)
            cursor->refusal = arena_printf(arena_of(cursor), "%s", tilec_error_message());
        else if (status && status != TILEC_ERROR_ARGUMENT)
            return add_shape_to_message(cursor, status);
        any_accepted |= !status;
        note_shape(cursor);
    } while (advance(cursor));
    return any_accepted ? TILEC_OK : FAIL(TILEC_ERROR_ARGUMENT, "%s", cursor->refusal);
}

static void walk(Compilation *compilation, void *data) {
    Cursor *cursor = data;
    Sweep *sweep = cursor->sweep;
    cursor->points = ARENA_ARRAY(&compilation->arena, int, sweep->shipment->range_count);
    cursor->values = ARENA_ARRAY(&compilation->arena, Setting, sweep->shipment->range_count);
    sweep->status = cursor->only ? acquire(cursor->only, cursor) : walk_shapes(cursor, false);
    if (cursor->only)
        VEC_PUSH(&compilation->arena, &sweep->picks, (Pick){1, 0, cursor->only->split});
    // A launcher needs a variant for its signature, even if no block ever runs.
    if (!sweep->status && !sweep->variants.count && sweep->destination == FOR_LAUNCHER)
        sweep->status = walk_shapes(cursor, true);
    if (sweep->status)
        sweep->message = arena_printf(&compilation->arena, "%s", tilec_error_message());
}

void sweep_call(Sweep *sweep, const Call *call) {
    tilec_status status =
        run_compiler(&sweep->compilation, walk, &(Cursor){.sweep = sweep, .only = call}, TILEC_ERROR_PROGRAM);
    if (status) {
        sweep->status = status;
        sweep->message = status == TILEC_ERROR_CANCELLED ? "interrupted" : "out of memory";
    }
}

void run_sweep(Sweep *sweep) {
    sweep_call(sweep, NULL);
}

void sweep_free(Sweep *sweep) {
    for (int i = 0; i < sweep->variants.count; i++) {
        ShippedVariant *variant = sweep->variants.items[i];
        if (variant->twin == variant) {
            free(variant->cubin.data);
            free(variant->log.data);
        }
        compilation_free(&variant->generated.compilation);
    }
    compilation_free(&sweep->compilation);
}
