// A block's time is the longest of its own critical path, its share of the busiest pipe, and the time that
// its bytes take to arrive. A launch is as many rounds of blocks as the multiprocessors need.
#include "codegen/model/estimate.h"

#include <math.h>

#include "codegen/model/hardware.h"
#include "support/bits.h"

// Fitted to an H100; docs/performance.md has the method and the error.
static const double LAUNCH_MICROSECONDS = 6;  // as events see it, with the first trip to memory
static const double THROTTLING = 0.24;        // what the power limit adds to products that read shared memory
static const double MEMORY_EFFICIENCY = 0.92; // of the data sheet's bandwidth
static const double DIRTY_L2 = 0.5;           // of L2, which holds what the previous kernel wrote
static const double SM_BYTES_PER_CYCLE = 62;  // into one multiprocessor, padding included
static const double L2_BYTES_PER_CYCLE = 55;  // for each multiprocessor, when all ask
static const double UPDATING = 4;             // times as much for the bytes of atomics
static const double FILLING = 5.5;            // times as much for the zeros that TMA makes up
static const double NEAR_CYCLES = 900;        // for a copy from L2 to start landing
static const double FAR_CYCLES = 1300;        // from memory
static const double CONTENTION = 0.21;        // what two equal limits add to each other
static const double BLOCK_START_CYCLES = 160; // between two blocks on one multiprocessor
static const double UNHIDDEN_LATENCY = 0.85;  // of a block's idle time, that its neighbours fail to fill
static const double UNHIDDEN_BY_TEAMS = 0.5;  // which are kept out of step
static const double SPLIT_CYCLES = 2300;      // for a fence, an atomic and a trip to L2
static const double PARTIAL_BYTES_PER_CYCLE = 40; // as one block reads the sums of another
static const double TRIM_CYCLES = 300;            // for boxes that end inside lines of L2
static const double LEFT_ROWS = 80;               // as trimming sees them, with their copy to shared memory
static const double TRIMMED_EPILOGUE = 0.6;       // of its time, that goes with the columns
static const double SAVING = 2.2;                 // of the time for reading them
static const double WORTH_SPLITTING = 0.97;
static const double WORTH_TRIMMING = 0.97;
static const double SWAPPING = 1.06; // half for stores in narrower boxes, and half to spare variants

enum { MAX_PARTS = 32, MORE_ROUNDS = 3, FEW_RESIDENT = 4 };

// Work that does not depend on how blocks are dealt out, for one block.
typedef struct Demand {
    double alone, busy[PIPE_COUNT];
    double bytes, l2_bytes, padded_bytes; // that are inside their arrays, that L2 sends, and that land
    double waiting; // the cycles that latency takes of loads with only so many in flight
} Demand;

typedef struct Launch {
    const Cost *cost;
    const GpuModel *gpu;
    const uint64_t *parameters;
    const int64_t *grid;
    double blocks, clock;     // in cycles a microsecond
    double kept;              // of each tile, along `trimmed`
    const Trimmable *trimmed; // or NULL
    double any_extent;        // stands for each parameter, if they are unknown
    bool is_past_middle;      // of the two blocks in the middle of an even axis
    double passes[MAX_SECTIONS];
    double stream_bytes[MAX_STREAMS]; // for one block
    double filled[MAX_STREAMS];       // see `share_filled`
    double from_memory;               // the share of all those that L2 does not have
} Launch;

static double leaf_value(const Launch *launch, Term term) {
    switch (term.kind) {
    case TERM_PARAMETER:
        return !launch->parameters ? launch->any_extent
                                   : (double)(int64_t)launch->parameters[(int)term.number];
    case TERM_BLOCKS: return (double)launch->grid[(int)term.number];
    case TERM_MEAN_BLOCK:
        return floor((double)(launch->grid[(int)term.number] - !launch->is_past_middle) / 2);
    case TERM_SM_COUNT: return launch->gpu->sm_count;
    default: return term.number;
    }
}

static double least(double a, double b) {
    return a < b ? a : b;
}

static double most(double a, double b) {
    return a > b ? a : b;
}

static double combine(TermKind kind, double a, double b) {
    switch (kind) {
    case TERM_ADD: return a + b;
    case TERM_SUB: return a - b;
    case TERM_MUL: return a * b;
    case TERM_DIV: return b ? floor(a / b) : 0;
    default: return kind == TERM_MIN ? least(a, b) : most(a, b);
    }
}

static double evaluate(const Launch *launch, const Postfix *formula) {
    double stack[MAX_TERMS + 1];
    stack[0] = 1;
    int top = 0;
    for (const Term *term = formula->terms; term < formula->terms + formula->count; term++) {
        if (term->kind < TERM_ADD) {
            stack[++top] = leaf_value(launch, *term);
        } else if (top > 1) {
            top--;
            stack[top] = combine(term->kind, stack[top], stack[top + 1]);
        }
    }
    return most(0, stack[top]);
}

// A block halfway between two would round its trips differently from both.
static double mean_trips(Launch *launch, const Postfix *trips) {
    launch->is_past_middle = false;
    double before = evaluate(launch, trips);
    launch->is_past_middle = true;
    return launch->cost->workload.is_uneven ? (before + evaluate(launch, trips)) / 2 : before;
}

static double kept_of(const Launch *launch, const Stream *stream) {
    return launch->trimmed && launch->trimmed->arrays >> stream->array & 1 ? launch->kept : 1;
}

// The share of a stream's boxes that lies beyond the end of its array. TMA makes up those zeros slowly, at a
// rate that neighbouring multiprocessors share, and the blocks at an edge are mostly neighbours. So the
// cost falls with only the 0.75th power of their number.
static double share_filled(const Launch *launch, const Stream *stream) {
    double share = 0;
    for (int axis = 0; stream->block_axes >> axis; axis++) {
        if (!(stream->block_axes >> axis & 1))
            continue;
        double boxes =
            leaf_value(launch, stream->extents[axis]) / (stream->box[axis] * kept_of(launch, stream));
        double count = ceil(boxes);
        share += boxes < count ? (count - boxes) / sqrt(count * sqrt(count)) : 0;
    }
    return share;
}

// Only what lies inside an array is fetched, and memory supplies each byte of it at most once.
static void measure_launch(Launch *launch) {
    const Workload *workload = &launch->cost->workload;
    launch->passes[0] = 1;
    for (int i = 1; i < workload->section_count; i++)
        launch->passes[i] =
            launch->passes[workload->sections[i].parent] * mean_trips(launch, &workload->sections[i].trips);
    double total = 0, unique = 0, of_array = 0;
    for (int i = 0; i < workload->stream_count; i++) {
        const Stream *stream = &workload->streams[i];
        double bytes = stream->bytes * kept_of(launch, stream) * launch->passes[stream->section],
               size = stream->element_bytes;
        for (int axis = 0; axis < stream->rank; axis++) {
            double extent = leaf_value(launch, stream->extents[axis]);
            size *= extent;
            if (extent < stream->box[axis])
                bytes *= extent / stream->box[axis];
        }
        launch->stream_bytes[i] = bytes;
        launch->filled[i] = share_filled(launch, stream);
        total += bytes;
        of_array += bytes;
        if (i + 1 == workload->stream_count || stream[1].array != stream->array) {
            unique += least(of_array, size / launch->blocks);
            of_array = 0;
        }
    }
    // What came before has left lines in L2 that must first be written back.
    unique += DIRTY_L2 * least(unique, (double)launch->gpu->l2_kib * KIB / launch->blocks);
    launch->from_memory = total ? unique / total : 0;
}

// With fewer columns, a product still reads all 64 rows of its left operand for each instruction.
static Lap trimmed_pass(const Launch *launch, Lap pass) {
    double tile = launch->trimmed->tile, kept = launch->kept;
    double limit = most(pass.busy[PIPE_TENSOR], pass.busy[PIPE_SHARED]), multiplies = pass.busy[PIPE_TENSOR];
    pass.busy[PIPE_TENSOR] *= (float)kept;
    pass.busy[PIPE_SHARED] *= (float)(multiplies ? (LEFT_ROWS + kept * tile) / (LEFT_ROWS + tile) : kept);
    pass.busy[PIPE_SPECIAL] *= (float)kept;
    pass.busy[PIPE_ISSUE] *= (float)(multiplies ? 1 : kept);
    pass.alone -= (float)(multiplies ? limit - most(pass.busy[PIPE_TENSOR], pass.busy[PIPE_SHARED])
                                     : (1 - kept) * TRIMMED_EPILOGUE * pass.alone);
    return pass;
}

static void add_demand(Demand *sum, const Demand *more, double times) {
    sum->alone += times * more->alone;
    for (int pipe = 0; pipe < PIPE_COUNT; pipe++)
        sum->busy[pipe] += times * more->busy[pipe];
    sum->bytes += times * more->bytes;
    sum->l2_bytes += times * more->l2_bytes;
    sum->padded_bytes += times * more->padded_bytes;
    sum->waiting += times * more->waiting;
}

// Of a whole block. `shared` gets what the loop that blocks can share contributes to it, if it is not NULL.
static Demand measure_demand(const Launch *launch, const Pace *pace, Demand *shared) {
    const Workload *workload = &launch->cost->workload;
    Demand sections[MAX_SECTIONS];
    double latency = NEAR_CYCLES + (FAR_CYCLES - NEAR_CYCLES) * least(1, 4 * launch->from_memory);
    for (int i = 0; i < workload->section_count; i++) {
        double passes = most(0, launch->passes[i] -
                                    launch->passes[workload->sections[i].parent] * pace->sections[i].peeled);
        Lap pass = launch->trimmed ? trimmed_pass(launch, pace->sections[i]) : pace->sections[i];
        sections[i] = (Demand){passes * pass.alone, .waiting = passes * latency};
        for (int pipe = 0; pipe < PIPE_COUNT; pipe++)
            sections[i].busy[pipe] = passes * pass.busy[pipe];
    }
    bool is_paired = pace->pair_axis >= 0 && launch->grid[pace->pair_axis] % 2 == 0;
    double share = 1.0 / pace->spread;
    for (int i = 0; i < workload->stream_count; i++) {
        const Stream *stream = &workload->streams[i];
        Demand *demand = &sections[stream->section];
        double bytes = launch->stream_bytes[i] * share,
               padded = stream->bytes * kept_of(launch, stream) * launch->passes[stream->section] * share;
        demand->padded_bytes += padded;
        demand->bytes += bytes;
        demand->l2_bytes += bytes * (stream->is_atomic                       ? UPDATING
                                     : is_paired && pace->multicast >> i & 1 ? 0.5
                                                                             : 1);
        if (pace->by_tma >> i & 1)
            demand->l2_bytes += FILLING * padded * launch->filled[i];
    }
    for (int i = 0; i < workload->section_count; i++) {
        double in_flight = pace->sections[i].passes_in_flight;
        sections[i].waiting =
            in_flight
                ? (sections[i].waiting + sections[i].padded_bytes * (1 / SM_BYTES_PER_CYCLE)) / in_flight
                : 0;
    }
    for (int i = workload->section_count - 1; i > 0; i--)
        add_demand(&sections[workload->sections[i].parent], &sections[i], 1);
    if (shared)
        *shared = sections[workload->split_section];
    return sections[0];
}

// Two limits that are close slow each other down.
static double soft_most(double a, double b) {
    double high = most(a, b), ratio = high ? least(a, b) / high : 0, square = ratio * ratio;
    return high * (1 + CONTENTION * square * square);
}

static const char *const PIPE_NAMES[] = {"tensor cores", "instruction issue", "special functions",
                                         "shared memory"};

// The cycles for `blocks` that are all resident at once, with `each` on the fullest multiprocessor.
static double time_round(const Launch *launch, const Pace *pace, const Demand *demand, double blocks,
                         double each, const char **bound) {
    int sm_count = launch->gpu->sm_count, busiest = 0;
    for (int pipe = 1; pipe < PIPE_COUNT; pipe++)
        busiest = demand->busy[pipe] > demand->busy[busiest] ? pipe : busiest;
    double busy = demand->busy[busiest];
    double unhidden = pace->has_two_teams ? UNHIDDEN_BY_TEAMS : UNHIDDEN_LATENCY;
    double computing = most(demand->alone, each * busy + unhidden * (demand->alone - busy));
    computing += THROTTLING * blocks / sm_count * least(demand->busy[PIPE_TENSOR], demand->busy[PIPE_SHARED]);
    double memory_rate = MEMORY_EFFICIENCY * launch->gpu->memory_gb_per_s * 1e3 / launch->clock;
    double in_memory = blocks * demand->bytes * launch->from_memory / memory_rate;
    double in_l2 = most(each * demand->padded_bytes * (1 / SM_BYTES_PER_CYCLE),
                        blocks * demand->l2_bytes / (L2_BYTES_PER_CYCLE * sm_count));
    double moving = soft_most(soft_most(in_memory, in_l2), demand->waiting);
    double starting = pace->is_persistent ? 0 : each * BLOCK_START_CYCLES / pace->pack;
    *bound = starting > most(computing, moving) ? "starting blocks"
             : computing >= moving ? (2 * each * busy > computing ? PIPE_NAMES[busiest] : "latency")
             : demand->waiting > most(in_memory, in_l2) ? "bytes in flight"
             : in_memory > in_l2                        ? "memory"
                                                        : "L2";
    return most(soft_most(computing, moving), starting);
}

static double time_blocks(const Launch *launch, const Pace *pace, const Demand *demand, double blocks,
                          const char **bound) {
    double at_once = (double)pace->resident * launch->gpu->sm_count;
    blocks *= pace->spread;
    double rounds = floor(blocks / at_once), rest = blocks - rounds * at_once, cycles = 0;
    // Blocks of different lengths fill one another's gaps.
    if (rounds && launch->cost->workload.is_uneven) {
        rounds = blocks / at_once + 0.25;
        rest = 0;
    }
    // The few large blocks of a multiprocessor end together, and as many take their place, even if others
    // then get none. With more rounds they drift apart.
    double each = ceil(rest / launch->gpu->sm_count);
    if (rounds && !pace->is_persistent && pace->resident <= FEW_RESIDENT)
        each += (pace->resident - each) / rounds;
    if (rest)
        cycles += time_round(launch, pace, demand, rest, each, bound);
    if (rounds)
        cycles += rounds * time_round(launch, pace, demand, at_once, pace->resident, bound);
    return cycles;
}

// A grid of no more blocks than multiprocessors gets code for one block on each, and so does a split of it.
static const Pace *pace_of(const Launch *launch, bool splits) {
    const Cost *cost = launch->cost;
    bool is_lone = launch->blocks <= launch->gpu->sm_count || (splits && cost->pace.has_two_teams);
    if (launch->trimmed && launch->trimmed->swaps)
        return is_lone ? &cost->swapped_lone_pace : &cost->swapped_pace;
    return is_lone ? &cost->lone_pace : &cost->pace;
}

// A block of a launch that is split, and the loop that its parts share.
typedef struct Divisible {
    Demand whole, loop;
} Divisible;

static Divisible measure_divisible(const Launch *launch) {
    Divisible block;
    block.whole = measure_demand(launch, pace_of(launch, true), &block.loop);
    return block;
}

// All parts but the first save their sums, and that one reads them.
static double time_parts(const Launch *launch, const Divisible *block, Split split, const char **bound) {
    const Workload *workload = &launch->cost->workload;
    const Pace *pace = pace_of(launch, true);
    double trips = most(1, launch->passes[workload->split_section]),
           moving = workload->partial_bytes / PARTIAL_BYTES_PER_CYCLE;
    Demand demand = block->whole;
    add_demand(&demand, &block->loop, ceil(trips / split.parts) / trips - 1);
    double pieces = (double)split.blocks * split.parts,
           rounds = ceil(pieces / ((double)pace->resident * launch->gpu->sm_count));
    return time_blocks(launch, pace, &demand, pieces, bound) + rounds * (SAVING * moving + SPLIT_CYCLES) +
           (split.parts - 1) * moving;
}

static int most_split_blocks(const Workload *workload, int parts) {
    return min_int(MAX_SPLIT_BLOCKS, MAX_PARTIAL_BYTES / workload->partial_bytes / parts);
}

// Only the blocks of the last round are split, since the others keep every multiprocessor busy. The parts
// that are worth trying fill one, two or three rounds, or leave some multiprocessors idle for cheaper sums.
static void consider_splits(const Launch *launch, double *cycles, Estimate *best) {
    const Workload *workload = &launch->cost->workload;
    double at_once = (double)pace_of(launch, true)->resident * launch->gpu->sm_count;
    int last = (int)fmod(launch->blocks, at_once),
        limit = (int)least(MAX_PARTS, launch->passes[workload->split_section] / 2);
    const char *bound = NULL, *whole_bound = NULL;
    Divisible block = measure_divisible(launch);
    double whole =
               time_blocks(launch, pace_of(launch, true), &block.whole, launch->blocks - last, &whole_bound),
           to_beat = *cycles * WORTH_SPLITTING;
    static const double FILLS[] = {0.5, 0.75, 1, 2, 3};
    for (int i = 0, tried = 1; last && i < COUNT_OF(FILLS) && whole + SPLIT_CYCLES < to_beat; i++) {
        Split split = {min_int(limit, (int)(FILLS[i] * launch->gpu->sm_count / last)), .blocks = last};
        if (split.parts <= tried || last > most_split_blocks(workload, split.parts))
            continue;
        tried = split.parts;
        double time = whole + time_parts(launch, &block, split, &bound);
        if (time < to_beat) {
            *cycles = to_beat = time;
            *best = (Estimate){.bound = whole_bound ? whole_bound : bound, .split = split};
        }
    }
}

static double time_launch(const Launch *launch, const char **bound) {
    const Pace *pace = pace_of(launch, false);
    Demand demand = measure_demand(launch, pace, NULL);
    return time_blocks(launch, pace, &demand, launch->blocks, bound);
}

// The widths that are worth trying are the least that take as many rounds as whole tiles do, or a few more.
static void consider_widths(const Launch *whole, TileSide side, double to_beat, double *cycles,
                            Estimate *best) {
    Trimmable trimmable = whole->cost->workload.trimmable[side];
    int64_t grid[] = {whole->grid[0], whole->grid[1], whole->grid[2]};
    double extent = (double)whole->parameters[trimmable.parameter],
           others = whole->blocks / (double)grid[trimmable.axis];
    double fewest = ceil(whole->blocks / whole->gpu->sm_count),
           least_work = WORTH_TRIMMING * fewest * trimmable.tile;
    // A single step was measured to be worth its variant only in the rows of the smallest tiles.
    int least_cut = side == SIDE_ROWS && trimmable.tile <= 4 * WIDTH_STEP ? WIDTH_STEP : 2 * WIDTH_STEP;
    for (int more = 0; more < MORE_ROUNDS; more++) {
        double rounds = fewest + more, count = floor(rounds * whole->gpu->sm_count / others);
        int width =
            max_int(trimmable.tile / 2 + WIDTH_STEP, WIDTH_STEP * (int)ceil(extent / count / WIDTH_STEP));
        if (rounds * width >= least_work || width > trimmable.tile - least_cut)
            continue;
        least_work = rounds * width;
        grid[trimmable.axis] = (int64_t)ceil(extent / width);
        Launch launch = {whole->cost,
                         whole->gpu,
                         whole->parameters,
                         grid,
                         others * (double)grid[trimmable.axis],
                         whole->clock,
                         .kept = (double)width / trimmable.tile,
                         .trimmed = &trimmable};
        measure_launch(&launch);
        const char *bound;
        double time = time_launch(&launch, &bound) * (trimmable.swaps ? SWAPPING : 1) + TRIM_CYCLES;
        if (time < to_beat) {
            *cycles = to_beat = time;
            *best = (Estimate){.bound = bound, .split = {1, .width = width, .side = side}};
        }
    }
}

double typical_cycles(const Cost *cost, const GpuModel *gpu, int blocks, int extent, double from_memory) {
    const int64_t grid[] = {16, 16, 2};
    Launch launch = {cost, gpu, NULL, grid, blocks, .clock = gpu->clock_mhz, .kept = 1, .any_extent = extent};
    measure_launch(&launch);
    launch.from_memory = from_memory;
    const char *bound;
    Demand demand = measure_demand(&launch, &cost->pace, NULL);
    return time_blocks(&launch, &cost->pace, &demand, blocks, &bound);
}

static const Estimate NO_BLOCKS = {0, "starting blocks", {.parts = 1}};

static double to_microseconds(const Launch *launch, double cycles) {
    return LAUNCH_MICROSECONDS + cycles / launch->clock;
}

static void start_launch(Launch *launch, const Cost *cost, const GpuModel *gpu, const uint64_t *parameters,
                         const int64_t *grid) {
    *launch = (Launch){cost,
                       gpu,
                       parameters,
                       grid,
                       .blocks = (double)grid[0] * (double)grid[1] * (double)grid[2],
                       .clock = gpu->clock_mhz,
                       .kept = 1};
    if (launch->blocks)
        measure_launch(launch);
}

// The least share of its tiles that trimming could leave.
static double least_kept(const Launch *launch) {
    double kept = 1;
    for (TileSide side = 0; side < SIDE_COUNT; side++) {
        const Trimmable *trimmable = &launch->cost->workload.trimmable[side];
        if (trimmable->tile)
            kept = least(kept, (double)launch->parameters[trimmable->parameter] /
                                   (double)(launch->grid[trimmable->axis] * trimmable->tile));
    }
    return most(kept, 0.5);
}

// As one round of blocks that have an equal share each. Trimming cannot do that for very few, so they must
// split.
static double time_if_even(const Launch *launch, const Pace *pace, const Demand *demand) {
    double at_once = (double)pace->resident * launch->gpu->sm_count,
           rounds = launch->blocks * pace->spread / at_once;
    Demand even = {0};
    add_demand(&even, demand, rounds * least_kept(launch));
    even.bytes = demand->bytes * rounds;
    even.l2_bytes = least(even.l2_bytes, even.bytes);
    const char *bound;
    double splitting = SPLIT_CYCLES + SAVING * launch->cost->workload.partial_bytes / PARTIAL_BYTES_PER_CYCLE;
    return time_round(launch, pace, &even, at_once, pace->resident, &bound) + (rounds < 0.5 ? splitting : 0);
}

Outlook estimate_undivided(const Cost *cost, const GpuModel *gpu, const uint64_t *parameters,
                           const int64_t *grid) {
    Launch launch;
    start_launch(&launch, cost, gpu, parameters, grid);
    Outlook outlook = {NO_BLOCKS, 0};
    if (!launch.blocks)
        return outlook;
    const Pace *pace = pace_of(&launch, false);
    Demand demand = measure_demand(&launch, pace, NULL);
    double cycles = time_blocks(&launch, pace, &demand, launch.blocks, &outlook.estimate.bound);
    outlook.estimate.microseconds = to_microseconds(&launch, cycles);
    outlook.hope = to_microseconds(&launch, time_if_even(&launch, pace, &demand));
    return outlook;
}

Estimate estimate_time(const Cost *cost, const GpuModel *gpu, const uint64_t *parameters,
                       const int64_t *grid) {
    const Workload *workload = &cost->workload;
    Launch launch;
    start_launch(&launch, cost, gpu, parameters, grid);
    Estimate estimate = NO_BLOCKS;
    if (!launch.blocks)
        return estimate;
    double cycles = time_launch(&launch, &estimate.bound), undivided = cycles;
    if (workload->split_section && workload->split_hint > 1) {
        int parts = workload->split_hint;
        estimate.split =
            (Split){parts, .blocks = (int)least(launch.blocks, most_split_blocks(workload, parts) & ~1)};
        Divisible block = measure_divisible(&launch);
        cycles = time_blocks(&launch, pace_of(&launch, true), &block.whole,
                             launch.blocks - estimate.split.blocks, &estimate.bound) +
                 time_parts(&launch, &block, estimate.split, &estimate.bound);
    } else if (workload->split_section) {
        consider_splits(&launch, &cycles, &estimate);
    }
    for (TileSide side = 0; side < SIDE_COUNT && workload->split_hint <= 1; side++)
        if (workload->trimmable[side].tile)
            consider_widths(&launch, side, least(cycles, WORTH_TRIMMING * undivided), &cycles, &estimate);
    estimate.microseconds = to_microseconds(&launch, cycles);
    return estimate;
}
