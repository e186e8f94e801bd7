// Needs: layouts, and slots released. Leaves: each region that holds `wgmma`s in the order that overlaps them
// best with its other work, and each such loop rotated or unrolled if that overlaps more.
#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"
#include "codegen/schedule/reorder.h"
#include "codegen/schedule/rotate.h"
#include "codegen/schedule/unroll.h"

enum { MAX_SCHEDULED_REGIONS = 32 }; // keeps the time linear in a kernel that is unrolled at length

// A loop that is rotated or unrolled is at least twice the code.
static const double WORTH_COPYING = 0.97;

typedef struct Candidate {
    Region *region;
    int registers; // that are left for the tiles that it defines
} Candidate;

static bool issues_products(const Region *region) {
    FOR_EACH_OP (op, region)
        if (is_async_mma(op))
            return true;
    return false;
}

// Where a loop issues its products together and has no barrier, the warpgroups take turns to, so that one
// computes while another multiplies.
static bool take_turns(Backend *backend, const Region *body) {
    int groups = team_threads(backend->team) / WARPGROUP_THREADS;
    Op *first = NULL, *last = NULL;
    FOR_EACH_NESTED_OP (op, body) {
        if (op->parent == body ? is_machine(op, MACHINE_SYNC) : is_async_mma(op))
            return false;
        first = !first && is_async_mma(op) ? op : first;
        last = is_async_mma(op) ? op : last;
    }
    if (groups < 2 || !first || !last || first == last)
        return false;
    for (const Op *op = first; op && op != last; op = op->next)
        for (const Op *product = first; product != op; product = product->next)
            if (op->regions[0] || (is_async_mma(product) && must_wait_for(backend, op, product)))
                return false;
    Cursor before = cursor_before(backend->kernel, first), after = cursor_after(backend->kernel, last);
    Machine *take = machine_of(insert_counted(&before, MACHINE_TAKE_TURN, FIRST_TURN_BARRIER, groups));
    // Any barrier that the products need must come before the turn, which the other warpgroups wait for.
    for (const Op *op = first; op != last->next; op = op->next)
        for (int i = 0; op->code == OP_MACHINE && i < machine_of(op)->reads.count; i++)
            VEC_PUSH(backend->arena, &take->reads, machine_of(op)->reads.items[i]);
    insert_counted(&after, MACHINE_PASS_TURN, FIRST_TURN_BARRIER, groups);
    return true;
}

static void open_and_close_turns(Backend *backend) {
    Region *consumers = computing_region(backend);
    int groups = team_threads(backend->team) / WARPGROUP_THREADS;
    Cursor start = cursor_at_start(backend->kernel, consumers),
           end = cursor_before(backend->kernel, consumers->last);
    insert_counted(&start, MACHINE_BEGIN_TURNS, FIRST_TURN_BARRIER, groups);
    insert_counted(&end, MACHINE_END_TURNS, FIRST_TURN_BARRIER, groups);
}

static bool holds_loop(const Region *region) {
    FOR_EACH_NESTED_OP (op, region)
        if (is_loop(op) && strongest_mma(op->regions[0]) >= 0)
            return true;
    return false;
}

typedef struct Pipelined {
    bool overlaps, takes_turns;
} Pipelined;

// Tries each way of letting one iteration overlap the next, and carries out the best if it is worth its code.
static Pipelined pipeline_loop(Backend *backend, Meter *meter, const int *uses, Candidate candidate,
                               double cycles) {
    Op *loop = candidate.region->owner;
    if (!backend->producer.exists || loop->code != OP_FOR || is_block_loop(backend, loop) ||
        holds_loop(candidate.region))
        return (Pipelined){0};
    Rotation best = {0};
    for (Cut cut = 0; cut < CUT_COUNT; cut++) {
        Rotation rotation;
        if (!propose_rotation(&rotation, backend, loop, cut, uses))
            continue;
        double rotated = reorder_region(backend, meter, rotation.steady->regions[0], candidate.registers);
        remove_op(rotation.steady);
        if (rotated < WORTH_COPYING * cycles && may_use(backend, ALLOW_ROTATION)) {
            best = rotation;
            cycles = rotated;
        }
    }
    Op *pairs = propose_pairs(backend, loop);
    if (pairs) {
        double paired = reorder_region(backend, meter, pairs->regions[0], candidate.registers) / 2;
        if (paired < WORTH_COPYING * cycles && may_use(backend, ALLOW_ROTATION)) {
            carry_out_pairs(backend, loop, pairs);
            return (Pipelined){.overlaps = true};
        }
        remove_op(pairs);
    }
    if (!best.steady)
        return (Pipelined){0};
    carry_out_rotation(&best);
    return (Pipelined){true, best.cut == CUT_AT_SUMS && take_turns(backend, best.steady->regions[0])};
}

void overlap_products(Backend *backend) {
    if (!backend->uses_wgmma)
        return;
    Meter *meter = new_meter(backend);
    Region *consumers = computing_region(backend);
    Candidate candidates[MAX_SCHEDULED_REGIONS];
    int count = 0, registers = most_registers(backend) - ADDRESS_REGISTERS;
    bool spills = peak_registers(meter, consumers) > registers;
    FOR_EACH_NESTED_OP (op, consumers)
        if (is_machine(op, MACHINE_PACK))
            info_of(backend, look_through_views(operand(op, 0), NULL))->becomes_words = true;
    // A yield comes after all that its region holds, so inner regions are met first.
    FOR_EACH_NESTED_OP (op, consumers)
        if (op->code == OP_YIELD && count < MAX_SCHEDULED_REGIONS &&
            (issues_products(op->parent) || (spills && holds_loop(op->parent))))
            candidates[count++] = (Candidate){op->parent, registers - registers_around(meter, op->parent)};
    const int *uses = count_uses(backend->kernel);
    bool rotates = false, takes_turns = false;
    for (int i = 0; i < count; i++) {
        double cycles = reorder_region(backend, meter, candidates[i].region, candidates[i].registers);
        Pipelined loop = pipeline_loop(backend, meter, uses, candidates[i], cycles);
        rotates |= loop.overlaps;
        takes_turns |= loop.takes_turns;
    }
    if (takes_turns)
        open_and_close_turns(backend);
    if (backend->producer.exists)
        report_schedule(
            backend, "mma_overlap", rotates,
            rotates ? "the products of one iteration run during the other work of the next or the last"
                    : "no loop would gain from letting its iterations overlap");
}
