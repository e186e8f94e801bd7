// Needs: the finished schedule. Leaves: the plan's pace, which with the workload gives the time of any
// launch.
#include <math.h>

#include "codegen/cost/passes.h"
#include "codegen/cost/pressure.h"
#include "codegen/cost/timeline.h"
#include "codegen/machine/build_ir.h"
#include "codegen/memory/transfer.h"

static const float NARROW_COPY_CYCLES = 9; // for a producer warp's `ldgsts` of 4 or 8 bytes a thread
static const float BRIEFLY_HELD = 0.125f;  // of a pass

static void time_section(Backend *backend, const Region *region, int section, int spilled) {
    Program *program = backend->program;
    Timing timing = time_region(backend, region);
    Pace *pace = &program->cost.pace;
    double passes =
        section && region->owner->code == OP_FOR && is_number(operand(region->owner, 2), 2) ? 2 : 1;
    pace->sections[section].alone = (float)with_spills(timing.cycles / passes, spilled);
    for (int pipe = 0; pipe < PIPE_COUNT; pipe++)
        pace->sections[section].busy[pipe] = (float)with_spills(timing.busy[pipe] / passes, spilled);
    // Only one of two teams is in its loop at a time.
    if (section && backend->plan.teams > 1)
        pace->sections[section].busy[PIPE_TENSOR] = pace->sections[section].alone;
    pace->sections[section].peeled =
        section && region->owner->code == OP_FOR && is_number(operand(region->owner, 0), 1);
    if (section)
        program->barriers = max_int(program->barriers, timing.barriers);
}

// The share of a loop's products during which the consumers hold the one slot of `ring`.
static float share_held(const Backend *backend, const Ring *ring) {
    FOR_EACH_NESTED_OP (await, computing_region(backend)) {
        if (!is_machine(await, MACHINE_AWAIT) || machine_of(await)->ring != ring)
            continue;
        int during = 0, all = 0;
        bool holds = false;
        FOR_EACH_OP (op, await->parent) {
            holds =
                op == await || (holds && !(is_machine(op, MACHINE_RELEASE) && machine_of(op)->ring == ring));
            all += is_machine(op, MACHINE_MMA);
            during += holds && is_machine(op, MACHINE_MMA);
        }
        return all > 2 ? (float)during / (float)all : 0;
    }
    return 0;
}

// Unlike `Transfer.feeds_mma`, this is known after the operands have been placed.
static bool feeds_product(const Backend *backend, const Ring *ring) {
    FOR_EACH_NESTED_OP (op, computing_region(backend))
        for (int i = 0; is_machine(op, MACHINE_MMA) && i < machine_of(op)->reads.count; i++)
            if (machine_of(op)->reads.items[i]->ring == ring)
                return true;
    return false;
}

// A slot that is being read is not in flight. Where a pass goes through several rings, it holds each for only
// a part of its time, and one that it just reads into registers for hardly any.
static float passes_in_flight(const Backend *backend, const Ring *ring, bool has_company, int room) {
    float held = ring->holds_two ? 2 : has_company && ring->by_producer && !ring->further_takes ? 0.5f : 1;
    if (ring->stages == 1 && held < 1)
        held = feeds_product(backend, ring) ? fmaxf(held, share_held(backend, ring)) : BRIEFLY_HELD;
    return fmaxf(0, (float)max_int(ring->stages, min_int(ring->max_stages, ring->stages * room)) - held) /
           (float)((1 + ring->further_takes) * backend->plan.teams);
}

// With `room` times the shared memory, the rings would be as much deeper.
static void time_rings(Backend *backend, Pace *pace, int room) {
    const Ring *first[MAX_SECTIONS] = {0};
    float copying[MAX_SECTIONS] = {0};
    uint32_t stalled = 0, with_several = 0;
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        if (!first[transfer->section])
            first[transfer->section] = transfer->ring;
        with_several |= (uint32_t)(transfer->ring != first[transfer->section]) << transfer->section;
    }
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        int section = transfer->section,
            stream = find_stream(&backend->program->cost.workload, section, transfer->access.array);
        float *in_flight = &pace->sections[section].passes_in_flight;
        float ahead = passes_in_flight(backend, transfer->ring, section && with_several >> section & 1, room);
        if (stream >= 0) {
            pace->by_tma |= (uint32_t)(transfer->path == COPY_TMA) << stream;
            pace->multicast |= (uint32_t)transfer->multicast << stream;
        }
        pace->sections[section].busy[PIPE_SHARED] += (float)transfer->bytes / BANK_LINE_BYTES / 2;
        if (transfer->by_producer && transfer->path == COPY_LDGSTS &&
            transfer->access.alignment < VECTOR_BYTES)
            copying[section] += NARROW_COPY_CYCLES * (float)transfer->bytes /
                                (float)(transfer->access.alignment * WARP_THREADS);
        if (ahead)
            *in_flight = *in_flight ? fminf(*in_flight, ahead) : ahead;
        else
            stalled |= 1u << section;
    }
    for (int section = 0; section < MAX_SECTIONS; section++) {
        Lap *pass = &pace->sections[section];
        pass->alone = fmaxf(pass->alone, copying[section]) + (stalled >> section & 1 ? MEMORY_LATENCY : 0);
        pass->busy[PIPE_SHARED] = fmaxf(pass->busy[PIPE_SHARED], copying[section]);
    }
}

void measure_pace(Backend *backend) {
    Program *program = backend->program;
    const Region *body = computing_region(backend);
    int tiles = fewest_registers(backend, body), limit = backend->registers.limit;
    // Where threads have few registers, ptxas works out again some addresses that it would otherwise hold.
    int spilled = backend->products.count ? tiles + min_int(ADDRESS_REGISTERS, limit / 4) - limit : 0;
    backend->needed_registers = tiles + ADDRESS_REGISTERS;
    backend->spilled_registers = max_int(0, spilled);
    program->cost.pace =
        (Pace){.resident = backend->registers.occupancy * program->pack * backend->plan.teams,
               .spread = 1 << backend->team.block_bits,
               .pack = program->pack,
               .is_persistent = program->grid_mode == GRID_PERSISTENT,
               .has_two_teams = backend->plan.teams > 1,
               .pair_axis = backend->blocks.pair_axis};
    time_section(backend, backend->blocks.loop ? backend->blocks.loop->regions[0] : body, 0, spilled);
    FOR_EACH_NESTED_OP (op, body)
        if (is_loop(op) && section_of(backend, op))
            time_section(backend, op->regions[0], section_of(backend, op), spilled);
    program->cost.lone_pace = program->cost.pace;
    program->cost.lone_pace.resident = backend->products.count ? 1 : program->cost.pace.resident;
    time_rings(backend, &program->cost.pace, 1);
    time_rings(backend, &program->cost.lone_pace, backend->products.count ? backend->registers.occupancy : 1);
}
