// Needs: all buffers and their users. Leaves: the stages of each ring, and an offset for each buffer and
// mbarrier. Buffers that are never live together share bytes.
#include <stdlib.h>

#include "codegen/memory/passes.h"
#include "codegen/memory/transfer.h"
#include "ir/passes/patterns.h"

enum {
    MBARRIER_BYTES = 8,
    AMPLE_BYTES = 128 * KIB, // for loops: more help less than a second slot for a tile that is loaded once
    SMALL_BUFFER_BYTES = 4 * KIB, // whose own bytes are worth more than a further stage
    MIN_SHARED_STAGES = 3,        // with fewer, a multiprocessor is better left to fewer blocks
};

// In the numbering of operations.
typedef struct Span {
    Buffer *buffer;
    int first, last;
} Span;

typedef struct Planner {
    Backend *backend;
    Span *spans; // by `Buffer.index`, then sorted by `first`
    int position;
    int64_t apart_bytes; // a buffer whose slots are no larger shares with no other of its loop
    const Span **live;   // while placing: the buffers that are, by offset
    int64_t *ends;       // of those
} Planner;

static void touch(Planner *planner, const Buffer *buffer) {
    Span *span = &planner->spans[buffer->index];
    span->first = min_int(span->first, planner->position);
    span->last = planner->position;
}

static void measure_spans(Planner *planner, const Region *region) {
    Backend *backend = planner->backend;
    FOR_EACH_OP (op, region) {
        int start = ++planner->position;
        const Machine *machine = op->code == OP_MACHINE ? machine_of(op) : &(Machine){0};
        for (int i = 0; i < machine->reads.count; i++)
            touch(planner, machine->reads.items[i]);
        for (int i = 0; i < machine->writes.count; i++)
            touch(planner, machine->writes.items[i]);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            measure_spans(planner, op->regions[r]);
        for (int i = 0; i < backend->buffers.count && is_loop(op); i++) {
            Span *span = &planner->spans[i];
            // The next iteration needs what came from outside, and TMA must not meet another tenant.
            if (span->last > start && (span->first < start || span->buffer->lifetime != LIVES_WHILE_USED ||
                                       span->buffer->slot_bytes <= planner->apart_bytes)) {
                span->first = min_int(span->first, start);
                span->last = planner->position;
            }
        }
        if (region == backend->producer.region && op == region->last)
            for (int i = 0; i < backend->buffers.count; i++)
                if (planner->spans[i].last && !planner->spans[i].buffer->ring)
                    planner->spans[i].buffer->lifetime = LIVES_THROUGHOUT;
    }
}

static int compare_spans(const void *a, const void *b) {
    const Span *left = a, *right = b;
    if (left->first != right->first)
        return left->first < right->first ? -1 : 1;
    if (left->buffer->alignment != right->buffer->alignment)
        return right->buffer->alignment - left->buffer->alignment;
    return left->buffer->index - right->buffer->index;
}

static void find_spans(Planner *planner) {
    Backend *backend = planner->backend;
    planner->spans = ARENA_ARRAY(backend->arena, Span, backend->buffers.count);
    for (int i = 0; i < backend->buffers.count; i++)
        planner->spans[i] = (Span){backend->buffers.items[i], INT32_MAX, 0};
    measure_spans(planner, backend->kernel->body);
    for (int i = 0; i < backend->buffers.count; i++) {
        Span *span = &planner->spans[i];
        if (backend->plan.teams > 1 && !span->buffer->ring && !span->buffer->is_common) {
            span->buffer->copies = backend->plan.teams;
            span->buffer->lifetime = LIVES_THROUGHOUT;
        }
        if (span->buffer->lifetime >= LIVES_FROM_START)
            span->first = 0;
        if (span->buffer->lifetime == LIVES_THROUGHOUT)
            span->last = INT32_MAX;
    }
    qsort(planner->spans, (size_t)backend->buffers.count, sizeof *planner->spans, compare_spans);
}

// Puts each buffer, in the order in which they come to life, at the lowest offset that is free.
static int64_t place_buffers(const Planner *planner) {
    const Span **live = planner->live;
    int64_t *ends = planner->ends;
    int64_t total = 0;
    int live_count = 0;
    for (int i = 0; i < planner->backend->buffers.count; i++) {
        const Span *span = &planner->spans[i];
        int kept = 0;
        for (int j = 0; j < live_count; j++)
            if (live[j]->last >= span->first) {
                ends[kept] = ends[j];
                live[kept++] = live[j];
            }
        live_count = kept;
        int64_t offset = 0, bytes = buffer_bytes(span->buffer), alignment = span->buffer->alignment;
        int at = 0;
        for (; at < live_count && offset + bytes > ends[at] - buffer_bytes(live[at]->buffer); at++)
            offset = (ends[at] + alignment - 1) / alignment * alignment;
        for (int j = live_count++; j > at; j--) {
            live[j] = live[j - 1];
            ends[j] = ends[j - 1];
        }
        live[at] = span;
        ends[at] = offset + bytes;
        span->buffer->offset = (int)(offset % INT32_MAX);
        total = ends[at] > total ? ends[at] : total;
    }
    return total;
}

static int64_t lay_out(const Planner *planner) {
    Backend *backend = planner->backend;
    int64_t total = place_buffers(planner);
    for (int i = 0; i < backend->rings.count; i++) {
        Ring *ring = backend->rings.items[i];
        ring->barrier_offset = (int)(total % INT32_MAX);
        total += (int64_t)MBARRIER_BYTES * ring->stages * (!!ring->full_arrivals + !!ring->empty_arrivals);
    }
    int pack = backend->program->pack;
    return pack == 1 ? total : pack * ((total + BANK_LINE_BYTES - 1) & -BANK_LINE_BYTES);
}

// Gives a stage to one ring after another, while they fit.
static void grow_rings(const Planner *planner, int budget, bool in_loop, int most) {
    for (int stages = 2; stages <= most; stages++) {
        for (int i = 0; i < planner->backend->rings.count; i++) {
            Ring *ring = planner->backend->rings.items[i];
            if (ring->in_loop != in_loop || ring->stages != stages - 1 || stages > ring->max_stages)
                continue;
            ring->stages++;
            if (lay_out(planner) > budget) {
                ring->stages--;
                return;
            }
        }
    }
}

static int ample_stages(const Backend *backend) {
    int64_t stage_bytes = 1;
    for (int i = 0; i < backend->buffers.count; i++) {
        const Buffer *buffer = backend->buffers.items[i];
        stage_bytes += buffer->ring && buffer->ring->in_loop ? buffer->slot_bytes : 0;
    }
    return max_int(2, min_int(MIN_SHARED_STAGES, (int)(AMPLE_BYTES / stage_bytes)));
}

static int budget_for(const Backend *backend, int occupancy) {
    return backend->hardware.gpu.shared_bytes_per_sm / occupancy - SYSTEM_SHARED_BYTES;
}

static void set_stages(Backend *backend, int in_loops) {
    for (int i = 0; i < backend->rings.count; i++) {
        Ring *ring = backend->rings.items[i];
        ring->stages = max_int(ring->min_stages, ring->in_loop ? min_int(in_loops, ring->max_stages) : 1);
    }
}

static void refuse_size(Backend *backend, int64_t bytes) {
    const Buffer *largest = backend->buffers.items[0];
    for (int i = 1; i < backend->buffers.count; i++)
        if (buffer_bytes(backend->buffers.items[i]) > buffer_bytes(largest))
            largest = backend->buffers.items[i];
    bool has_stages = largest->ring && largest->ring->stages > 1;
    refuse(
        backend, largest->pos,
        "the kernel needs %lld bytes of shared memory, but the limit on sm_%d%s is %d; use smaller tiles%s",
        (long long)bytes, backend->options->arch, backend->hardware.has_wgmma ? "a" : "",
        budget_for(backend, 1),
        has_stages ? arena_printf(backend->arena, " or fewer than %d stages", largest->ring->stages) : "");
}

static void report_stages(Backend *backend) {
    Program *program = backend->program;
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        program->loads.items[transfer->report].stages = transfer->ring->stages;
    }
    for (int i = 0; i < backend->rings.count; i++) {
        const Ring *ring = backend->rings.items[i];
        if (ring->in_loop || !backend->products.count)
            program->bytes_in_flight += backend->occupancy_by_memory * program->pack * loaded_bytes(ring) *
                                        max_int(1, ring->stages - 1);
    }
}

// What a block should have, if it is to share its multiprocessor. The warps of a small block work in step, so
// unless they only issue wgmmas, a second block is worth more than a third stage.
static int64_t wanted_bytes(const Planner *planner) {
    Backend *backend = planner->backend;
    set_stages(backend, backend->kernel->hints.occupancy ? 2 : MIN_SHARED_STAGES);
    bool only_issues = backend->producer.exists && backend->products.count == 1;
    if (backend->sizing.occupancy > 1 && backend->products.count && !only_issues &&
        lay_out(planner) > budget_for(backend, 2))
        set_stages(backend, 2);
    return lay_out(planner);
}

// Two buffers of a loop that share bytes need barriers between them. The smallest are the cheapest to part.
static void keep_apart(Planner *planner, int budget, int most_bytes) {
    Planner apart = *planner;
    for (apart.apart_bytes = most_bytes;
         apart.apart_bytes > planner->apart_bytes && apart.apart_bytes >= BANK_LINE_BYTES;
         apart.apart_bytes /= 2) {
        find_spans(&apart);
        if (lay_out(&apart) <= budget)
            *planner = apart;
    }
}

void plan_shared_memory(Backend *backend) {
    Planner planner = {backend, .live = ARENA_ARRAY(backend->arena, const Span *, backend->buffers.count),
                       .ends = ARENA_ARRAY(backend->arena, int64_t, backend->buffers.count)};
    find_spans(&planner);
    int64_t wanted = wanted_bytes(&planner);
    int occupancy = backend->sizing.occupancy;
    while (occupancy > 1 && wanted > budget_for(backend, occupancy))
        occupancy--;
    backend->occupancy_by_memory = occupancy;
    // The next kernel can only start early if there is room for it.
    bool leaves_room =
        backend->options->dependent_launch && occupancy == 1 && wanted <= budget_for(backend, 2);
    int budget = budget_for(backend, leaves_room ? 2 : occupancy);
    set_stages(backend, 1);
    if (lay_out(&planner) > budget) {
        refuse_size(backend, lay_out(&planner));
        return;
    }
    grow_rings(&planner, budget, true, ample_stages(backend));
    keep_apart(&planner, budget, SMALL_BUFFER_BYTES);
    grow_rings(&planner, budget, false, MAX_STAGES);
    grow_rings(&planner, budget, true, MAX_STAGES);
    if (backend->uses_wgmma)
        keep_apart(&planner, budget, 1 << log2_of(budget));
    backend->program->shared_bytes = (int)lay_out(&planner);
    report_stages(backend);
}
