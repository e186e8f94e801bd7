// Needs: layouts, and slots released. Leaves: each region that holds `wgmma`s in the order that overlaps them
// best with its other work, and each such loop rotated or unrolled if that overlaps more.
#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"
#include "codegen/schedule/reorder.h"
#include "codegen/schedule/rotate.h"
#include "codegen/schedule/turns.h"
#include "codegen/schedule/unroll.h"

enum { MAX_SCHEDULED_REGIONS = 32 }; // keeps the time linear in a kernel that is unrolled at length

// A loop that is rotated or unrolled is more code, often twice as much.
static const double WORTH_COPYING = 0.97;
// Measured for loops that are cut at their functions and take no turns, beside the same cut at their sums.
static const double IN_STEP = 1.1;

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

static bool holds_loop(const Region *region) {
    FOR_EACH_NESTED_OP (op, region)
        if (is_loop(op) && strongest_mma(op->regions[0]) >= 0)
            return true;
    return false;
}

typedef struct Pipelined {
    bool overlaps, takes_turns;
} Pipelined;

// ptxas interleaves the functions with the first product, so the sums of both iterations are held at once,
// whichever stands first.
static double time_cut_at_function(Backend *backend, Meter *meter, const Region *body, int registers) {
    const Op *op = body->first;
    bool follows_functions = false;
    for (; !is_async_mma(op) && op != body->last; op = op->next)
        follows_functions |= opcode_has(op->code, OP_COSTLY);
    if (follows_functions && is_async_mma(op) && !operand(op, MMA_ACC))
        registers -= max_int(0, register_count(layout_of(backend, result(op, 0))) - FEW_REGISTERS);
    return time_with_spills(backend, meter, body, registers);
}

// Tries each way of letting one iteration overlap the next, and carries out the best if it is worth its code.
static Pipelined pipeline_loop(Backend *backend, Meter *meter, const int *uses, Candidate candidate,
                               double cycles) {
    Op *loop = candidate.region->owner;
    if (!backend->producer.exists || loop->code != OP_FOR || is_block_loop(backend, loop) ||
        holds_loop(candidate.region))
        return (Pipelined){0};
    Rotation best = {0};
    bool takes_turns = false;
    for (Cut cut = 0; cut < CUT_COUNT; cut++) {
        Rotation rotation;
        if (!propose_rotation(&rotation, backend, loop, cut, uses))
            continue;
        Region *body = rotation.steady->regions[0];
        double rotated = reorder_region(backend, meter, body, candidate.registers);
        bool turns = take_turns(backend, body, cut);
        if (cut == CUT_AT_FUNCTION)
            rotated = time_cut_at_function(backend, meter, body, candidate.registers) *
                      (turns || !best.steady ? 1 : IN_STEP);
        remove_op(rotation.steady);
        if (rotated < (best.steady ? 1 : WORTH_COPYING) * cycles && may_use(backend, ALLOW_ROTATION)) {
            best = rotation;
            takes_turns = turns;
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
    return (Pipelined){true, takes_turns};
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
