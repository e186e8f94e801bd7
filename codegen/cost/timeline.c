#include "codegen/cost/timeline.h"

#include <math.h>

#include "codegen/cost/work.h"
#include "codegen/mma/plan.h"

// Fitted to an H100, like the figures in model/estimate.c.
static const double LONE_WARP_ISSUE = 2; // cycles for each instruction, with no other warp to fill stalls
static const double DIRECT_BYTES_PER_CYCLE = 20; // from L2 to the registers of warps that all ask at once
static const double INTERFERENCE = 0.1;          // of the shorter, where tensor and other work overlap

typedef struct Timeline {
    Backend *backend;
    double in_step; // the warps of one scheduler that run each operation at the same time
    double now, queued[PIPE_COUNT];
    double stretch_start; // ptxas lifts a load as far as the last wait
    double loads_land, tensor_free;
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
    return timeline->now += longest;
}

static void wait_until(Timeline *timeline, double time) {
    timeline->now = fmax(settle(timeline), time);
}

static void wait_for_inputs(Timeline *timeline, const Op *op) {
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
    for (int i = MAX_IN_FLIGHT - 1; i > 0; i--)
        timeline->flight[i] = timeline->flight[i - 1];
    timeline->flight[0].product = op;
    timeline->flight[0].end = timeline->tensor_free;
}

static void run_region(Timeline *timeline, const Region *region);

static void run_op(Timeline *timeline, const Op *op) {
    Backend *backend = timeline->backend;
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
    if (work.latency)
        timeline->now = settle(timeline) + work.latency;
    if (is_machine(op, MACHINE_SYNC) || is_machine(op, MACHINE_AWAIT))
        timeline->stretch_start = timeline->now;
    if (reads_tile(op)) {
        // Beside products, what is loaded directly is small or has been prefetched, and so in L2.
        double latency = backend->products.count ? L2_LATENCY : MEMORY_LATENCY;
        if (backend->products.count)
            latency += type_bytes(result(op, 0)->type) / DIRECT_BYTES_PER_CYCLE + work.busy[PIPE_SHARED];
        timeline->loads_land = (op->code == OP_GATHER ? timeline->now : timeline->stretch_start) + latency;
    }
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
    run_region(&timeline, region);
    double end = settle(&timeline);
    timeline.total.cycles = end - start + fmax(0, timeline.tensor_free - end - backlog);
    return timeline;
}

Timing time_region(Backend *backend, const Region *region) {
    double warps = (double)(1 << backend->team.warp_bits) / SCHEDULERS, each = fmax(1, warps);
    Timing timing = run_passes(backend, region, 1).total;
    bool is_in_step = timing.barriers && each > 1;
    if (is_in_step)
        timing = run_passes(backend, region, each).total;
    double own = 0;
    for (int pipe = 0; pipe < PIPE_COUNT; pipe++) {
        own = fmax(own, timing.busy[pipe] * (pipe == PIPE_SHARED ? warps / each : 1));
        timing.busy[pipe] *= warps;
    }
    // Without barriers the warps of a scheduler drift apart. Each then finds another at the busiest pipe for
    // the share of the time that it is there itself.
    if (!is_in_step && own)
        timing.cycles = fmax(each * own, timing.cycles + (each - 1) * own * fmin(1, own / timing.cycles));
    double other = fmax(timing.busy[PIPE_ISSUE], timing.busy[PIPE_SPECIAL]);
    timing.cycles += INTERFERENCE * fmin(other, timing.busy[PIPE_TENSOR]);
    return timing;
}
