#include "codegen/cost/timeline.h"

#include <math.h>

#include "codegen/cost/work.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"

// Fitted to an H100, like the figures in model/estimate.c.
static const double LONE_WARP_ISSUE = 2; // cycles for each instruction, with no other warp to fill stalls
static const double DIRECT_BYTES_PER_CYCLE = 20; // from L2 to the registers of warps that all ask at once
static const double FAR_BYTES_PER_CYCLE = 10;    // from memory
static const double INTERFERENCE = 0.35;         // of the work that a warp does while its own product runs
static const double ISSUED_AHEAD = 128;          // the cycles of `wgmma`s that can wait with their registers
// How much it costs a warp to find another at a pipe. Products queue, which soon puts the two out of step.
static const double COLLISION[PIPE_COUNT] = {
    [PIPE_TENSOR] = 0.5, [PIPE_ISSUE] = 1, [PIPE_SPECIAL] = 1.2, [PIPE_SHARED] = 0.2};
static const double IN_TURNS = 0.75;  // of that, where warpgroups take turns at the special functions
static const double IN_A_CROWD = 1.1; // where it may find several

typedef struct Timeline {
    Backend *backend;
    double in_step; // the warps of one scheduler that run each operation at the same time
    double now, queued[PIPE_COUNT];
    double stretch_start; // ptxas lifts a load as far as the last wait
    double loads_land, tensor_free;
    double operands_read;       // when the last product has all that it takes from registers
    double overlapped;          // the cycles of work beside the warp's own products
    double before_turn;         // `special_excess` as the turn began
    bool has_functions_in_turn; // and they bound it
    struct {
        const Op *product;
        double end;
    } flight[MAX_IN_FLIGHT]; // the latest first
    Timing total;
} Timeline;

static double settle(Timeline *timeline) {
    double longest = timeline->queued[PIPE_ISSUE] * (timeline->in_step + LONE_WARP_ISSUE - 1);
    for (int pipe = 0; pipe < PIPE_COUNT; pipe++) {
        longest = fmax(longest, timeline->queued[pipe] * timeline->in_step);
        timeline->queued[pipe] = 0;
    }
    timeline->overlapped += fmin(longest, fmax(0, timeline->tensor_free - timeline->now));
    return timeline->now += longest;
}

static void wait_until(Timeline *timeline, double time) {
    timeline->now = fmax(settle(timeline), time);
}

static void wait_for_inputs(Timeline *timeline, const Op *op) {
    // A `wgmma` reads its registers only as it starts, so the warp stands still until most of such a product
    // has run. ptxas puts other instructions among them, but none from beyond an await.
    if (is_machine(op, MACHINE_AWAIT) && timeline->operands_read > timeline->now)
        wait_until(timeline, timeline->operands_read);
    for (int i = 0; i < MAX_IN_FLIGHT && timeline->flight[i].product; i++) {
        bool is_awaited = is_machine(op, MACHINE_MMA_WAIT) && i >= machine_of(op)->pending;
        if (is_awaited || must_wait_for(timeline->backend, op, timeline->flight[i].product)) {
            wait_until(timeline, timeline->flight[i].end + WGMMA_LATENCY);
            timeline->stretch_start = timeline->now;
            timeline->flight[i].product = NULL;
            break;
        }
    }
    for (int i = 0; i < op->operands.count && timeline->loads_land && !is_view(op); i++) {
        const Value *input = behind_views(operand(op, i));
        if (input && reads_tile(input->op)) {
            wait_until(timeline, timeline->loads_land);
            timeline->loads_land = 0;
        }
    }
}

static void issue_product(Timeline *timeline, const Op *op, Work *work) {
    double cycles = fmax(work->busy[PIPE_TENSOR], work->busy[PIPE_SHARED]) * timeline->in_step;
    timeline->tensor_free = fmax(timeline->tensor_free, settle(timeline)) + cycles;
    work->busy[PIPE_TENSOR] = work->busy[PIPE_SHARED] = 0;
    if (!is_async_mma(op)) {
        wait_until(timeline, timeline->tensor_free + WGMMA_LATENCY);
        return;
    }
    if (machine_of(op)->mma->operands[0].in_registers)
        timeline->operands_read = timeline->tensor_free - ISSUED_AHEAD;
    for (int i = MAX_IN_FLIGHT - 1; i > 0; i--)
        timeline->flight[i] = timeline->flight[i - 1];
    timeline->flight[0].product = op;
    timeline->flight[0].end = timeline->tensor_free;
}

// Through registers, if no asynchronous copy takes it.
static bool is_copied_to_shared(const Backend *backend, const Array *array) {
    for (int i = 0; i < backend->transfers.count; i++)
        if (backend->transfers.items[i]->access.array == array)
            return true;
    return false;
}

// Beside products, scalars, operands and the tiles of an epilogue are mostly found in L2. A loop's other
// tiles come from memory, one behind another.
static double landing_time(const Timeline *timeline, const Op *op, const Work *work) {
    const Backend *backend = timeline->backend;
    Type type = result(op, 0)->type;
    double start = op->code == OP_GATHER ? timeline->now : timeline->stretch_start;
    if (!backend->products.count)
        return start + MEMORY_LATENCY;
    if (type_size(type) == 1 || !enclosing_loop(backend, op) ||
        is_copied_to_shared(backend, op->memory.array))
        return start + L2_LATENCY + type_bytes(type) / DIRECT_BYTES_PER_CYCLE + work->busy[PIPE_SHARED];
    return fmax(timeline->loads_land, start + MEMORY_LATENCY) + type_bytes(type) / FAR_BYTES_PER_CYCLE +
           work->busy[PIPE_SHARED];
}

static double special_excess(const Timeline *timeline) {
    return timeline->total.busy[PIPE_SPECIAL] - timeline->total.busy[PIPE_ISSUE];
}

static void run_region(Timeline *timeline, const Region *region);

static void run_op(Timeline *timeline, const Op *op) {
    Backend *backend = timeline->backend;
    // Its loop is charged for it, in the pass that skips one.
    if (is_async_mma(op) && machine_of(op)->ends_rotation)
        return;
    wait_for_inputs(timeline, op);
    const Region *inside = op->code == OP_IF ? likely_branch(backend, op)
                           : is_loop(op)     ? op->regions[0]
                                             : NULL;
    if (inside && !(is_loop(op) && section_of(backend, op)))
        run_region(timeline, inside);
    Work work = work_of(backend, op);
    for (int pipe = 0; pipe < PIPE_COUNT; pipe++)
        timeline->total.busy[pipe] += work.busy[pipe];
    timeline->total.barriers += is_machine(op, MACHINE_SYNC);
    if (is_mma_with(op, MMA_WGMMA))
        issue_product(timeline, op, &work);
    // The multiply-adds of a product are independent, so even a lone warp issues one in each cycle.
    if (is_mma_with(op, MMA_FMA))
        work.busy[PIPE_ISSUE] *= timeline->in_step / (timeline->in_step + LONE_WARP_ISSUE - 1);
    for (int pipe = 0; pipe < PIPE_COUNT; pipe++)
        timeline->queued[pipe] += work.busy[pipe];
    if (is_machine(op, MACHINE_TAKE_TURN))
        timeline->before_turn = special_excess(timeline);
    if (is_machine(op, MACHINE_PASS_TURN))
        timeline->has_functions_in_turn = special_excess(timeline) > timeline->before_turn;
    if (work.latency)
        timeline->now = settle(timeline) + work.latency;
    if (is_machine(op, MACHINE_SYNC) || is_machine(op, MACHINE_AWAIT))
        timeline->stretch_start = timeline->now;
    if (reads_tile(op))
        timeline->loads_land = landing_time(timeline, op, &work);
}

static void run_region(Timeline *timeline, const Region *region) {
    FOR_EACH_OP (op, region)
        run_op(timeline, op);
}

static Timeline run_passes(Backend *backend, const Region *region, double in_step) {
    Timeline timeline = {backend, in_step, .now = 0};
    if (region->owner && is_loop(region->owner) && !is_block_loop(backend, region->owner))
        run_region(&timeline, region);
    double start = timeline.stretch_start = settle(&timeline),
           backlog = fmax(0, timeline.tensor_free - start);
    timeline.total = (Timing){0};
    timeline.overlapped = 0;
    run_region(&timeline, region);
    double end = settle(&timeline);
    timeline.total.cycles = end - start + fmax(0, timeline.tensor_free - end - backlog);
    return timeline;
}

Timing time_region(Backend *backend, const Region *region) {
    double warps = (double)(1 << backend->team.warp_bits) / SCHEDULERS, each = fmax(1, warps);
    Timeline lone = run_passes(backend, region, 1);
    Timing timing = lone.total;
    bool is_in_step = timing.barriers && each > 1;
    if (is_in_step)
        timing = run_passes(backend, region, each).total;
    double own = 0, collisions = 0;
    for (int pipe = 0; pipe < PIPE_COUNT; pipe++) {
        double busy = timing.busy[pipe] * (pipe == PIPE_SHARED ? warps / each : 1);
        own = fmax(own, busy);
        collisions += COLLISION[pipe] * busy * busy * (lone.has_functions_in_turn ? IN_TURNS : 1);
        timing.busy[pipe] *= warps;
    }
    // Without barriers the warps of a scheduler drift apart. Each then finds another at a pipe for the share
    // of the time that it is there itself.
    if (!is_in_step && own)
        timing.cycles = fmax(each * own, timing.cycles + (each - 1) * (each > 2 ? IN_A_CROWD : 1) *
                                                             collisions / timing.cycles);
    timing.cycles += INTERFERENCE * lone.overlapped;
    return timing;
}
