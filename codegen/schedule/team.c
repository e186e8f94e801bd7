// Needs: mma instructions. Leaves: the warps and blocks that share a tile, and the occupancy to plan for.
#include "codegen/cost/pressure.h"
#include "codegen/memory/slice.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"
#include "ir/passes/patterns.h"
#include "ir/scalar.h"

enum {
    OTHER_REGISTERS = 24, // for addresses, counters and temporaries
    // Elements for each thread.
    GATHERED_ELEMENTS = 8,
    FEWEST_ELEMENTS = 16,
    USUAL_ELEMENTS = 32,
    FMA_ELEMENTS = 64,
    MOST_ELEMENTS = 256,
    MANY = 16, // times as many as are selected
    // A block with a larger tile has a multiprocessor to itself, so nothing hides its loads and reductions.
    LARGEST_UNSPREAD_TILE = 16384,
    SPREAD_SHARE = 8192,
    // An H100 starts 1.6 blocks a nanosecond, so those that move less than this cannot keep its memory busy.
    MAX_PACKED_BYTES = 2 * KIB,
    MAX_PACKED_TILE = 1024,
    PACKED_BLOCKS = 4,
};

typedef struct Sizes {
    int largest;     // of any tile
    int accumulated; // words, over the products that are held at once
    int largest_accumulator;
    int held;              // words: see pressure.h
    bool is_held;          // the largest tile, roughly, as opposed to streaming into a reduction
    int64_t loaded, moved; // bytes, over all memory operations
    bool has_folds, has_loops, has_copy_hints;
    bool selects; // a few of many elements, by `topk`
    bool gathers_in_loop;
} Sizes;

static Sizes measure(Backend *backend) {
    Sizes sizes = {.largest = 1};
    const Op *loop = NULL;
    int in_loop = 0, most_in_a_loop = 0;
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        for (int i = 0; i < op->results.count; i++)
            sizes.largest = max_int(sizes.largest, type_size(result(op, i)->type));
        sizes.has_folds |= is_collective(op);
        sizes.has_loops |= is_loop(op);
        sizes.selects |=
            op->code == OP_SORT && type_size(result(op, 0)->type) * MANY <= type_size(operand(op, 0)->type);
        if (is_memory_op(op)) {
            int bytes = type_bytes(accessed_type(op));
            sizes.moved += bytes;
            sizes.loaded += reads_tile(op) ? bytes : 0;
            sizes.gathers_in_loop |=
                op->code == OP_GATHER && result(op, 0)->type.rank && enclosing_loop(backend, op);
            sizes.has_copy_hints |= op->memory.copy != HINT_AUTO;
        }
        if (!is_machine(op, MACHINE_MMA))
            continue;
        int words = type_bytes(result(op, 0)->type) / 4;
        if (words >= REGISTERS_PER_SM)
            refuse(backend, op->pos,
                   "an accumulator of type %s takes %d registers, which leaves none of a block's %d; use "
                   "smaller tiles",
                   type_name(backend->arena, result(op, 0)->type), words, REGISTERS_PER_SM);
        sizes.largest_accumulator = max_int(sizes.largest_accumulator, words);
        if (is_machine(operand(op, MMA_ACC)->op, MACHINE_MMA))
            continue;
        sizes.accumulated = min_int(REGISTERS_PER_SM, sizes.accumulated + words);
        in_loop = min_int(REGISTERS_PER_SM, words + (enclosing_loop(backend, op) == loop ? in_loop : 0));
        most_in_a_loop = max_int(most_in_a_loop, in_loop);
        loop = enclosing_loop(backend, op);
    }
    sizes.held = held_words(backend);
    // The products of different loops may take over one another's registers.
    sizes.accumulated = max_int(most_in_a_loop, min_int(sizes.accumulated, sizes.held));
    sizes.is_held = sizes.held > sizes.largest / 4;
    return sizes;
}

static int warps_for(int elements, int each) {
    return 1 << log2_of((uint64_t)max_int(1, 2 * (elements / (WARP_THREADS * each)) - 1));
}

// Warpgroups that share out a product's columns each need all of its left operand, through shared memory.
static bool has_rows_for_two_warpgroups(const Kernel *kernel) {
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (is_mma_with(op, MMA_WGMMA) && machine_of(op)->mma->rows.count <= WGMMA_ROW_BITS)
            return false;
    return true;
}

// An upper bound on a block count that does not depend on the arguments, or a huge number.
static double most_blocks(const Backend *backend, const Value *count, int depth) {
    const Op *op = count->op;
    if (!op || depth > 8)
        return INT32_MAX;
    if (op->code == OP_CONSTANT)
        return scalar_to_double(count->type.dtype, op->bits);
    if (op->code == OP_SM_COUNT)
        return backend->hardware.gpu.sm_count;
    if (op->code != OP_MUL && op->code != OP_MINIMUM)
        return INT32_MAX;
    double left = most_blocks(backend, operand(op, 0), depth + 1),
           right = most_blocks(backend, operand(op, 1), depth + 1);
    return op->code == OP_MUL ? left * right : left < right ? left : right;
}

static int blocks_per_sm_in_grid(const Backend *backend) {
    double blocks = 1;
    for (int axis = 0; axis < 3; axis++)
        blocks *= most_blocks(backend, operand(backend->kernel->launch->last, axis), 0);
    double each = blocks / backend->hardware.gpu.sm_count;
    int most = each > 1 && each < MAX_BLOCKS_PER_SM ? (int)(each + 0.999) : each > 1 ? MAX_BLOCKS_PER_SM : 1;
    return backend->options->blocks_per_sm ? min_int(most, backend->options->blocks_per_sm) : most;
}

static int warps_without_products(const Backend *backend, Sizes sizes) {
    // The more elements a thread has, the more of a selection's merges need no other thread.
    bool merges_in_registers = sizes.selects && blocks_per_sm_in_grid(backend) == MAX_BLOCKS_PER_SM;
    // Each further warp makes a reduction longer.
    int warps = sizes.has_folds ? min_int(warps_for(sizes.largest, FEWEST_ELEMENTS), 4)
                                : max_int(min_int(warps_for(sizes.largest, 4), 4),
                                          min_int(warps_for(sizes.largest, FEWEST_ELEMENTS), 8));
    // Where the grid is too small to fill the multiprocessors with blocks, warps have to.
    if (sizes.has_loops && !sizes.has_folds)
        warps =
            max_int(warps, min_int(warps_for(sizes.largest, 4), MAX_WARPS / blocks_per_sm_in_grid(backend)));
    else if (!sizes.has_loops && !backend->team.block_bits && !merges_in_registers)
        warps = max_int(warps, min_int(warps_for(sizes.held, USUAL_ELEMENTS), 8));
    // Each element of a gather takes registers for its address, which would leave room for too few warps.
    if (sizes.gathers_in_loop && sizes.has_folds)
        warps = max_int(warps, min_int(warps_for(sizes.largest, GATHERED_ELEMENTS), 4));
    // Half the warps make for twice the blocks, and so twice the bytes in flight. More make for fewer blocks,
    // whose rows are still in the cache when they are read again.
    int64_t in_flight = sizes.loaded * (backend->hardware.gpu.threads_per_sm / (warps * WARP_THREADS));
    if (backend->survey.rereads)
        warps = max_int(warps, min_int(warps_for(sizes.largest, 4), 8));
    else if (warps == 4 && blocks_per_sm_in_grid(backend) == MAX_BLOCKS_PER_SM &&
             in_flight <= backend->hardware.needed_bytes_in_flight)
        warps = 2;
    bool is_roomy = backend->team.block_bits || merges_in_registers || (sizes.has_folds && !sizes.is_held);
    return max_int(warps, warps_for(sizes.largest, is_roomy ? 2 * USUAL_ELEMENTS : USUAL_ELEMENTS));
}

static int default_warps(const Backend *backend, Sizes sizes, int instruction) {
    if (instruction < 0)
        return warps_without_products(backend, sizes);
    int warps = warps_for(sizes.accumulated, MOST_SUMS);
    if (instruction == MMA_WGMMA)
        warps = max_int(warps, (has_rows_for_two_warpgroups(backend->kernel) ? 2 : 1) * WARPGROUP_WARPS);
    // The more elements a thread multiplies, the fewer it reads from shared memory for each.
    bool has_blocks_to_spare = instruction == MMA_FMA && blocks_per_sm_in_grid(backend) == MAX_BLOCKS_PER_SM;
    return min_int(
        8, max_int(warps, min_int(warps_for(sizes.largest, has_blocks_to_spare ? FMA_ELEMENTS : 4), 4)));
}

static const char *spreading_obstacle(Backend *backend) {
    if (!backend->hardware.has_tma)
        return "clusters need sm_90 or later";
    if (!may_use(backend, ALLOW_SPREADING))
        return "too much data would have to move between the blocks";
    return NULL;
}

static bool has_common_load(Backend *backend, int size) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (!reads_tile(op) || type_size(result(op, 0)->type) < size)
            continue;
        Slice inputs = slice_of(backend, backend->kernel->body, op);
        if (!inputs.is_blocked && !inputs.block_axes && !enclosing_loop(backend, op))
            return true;
    }
    return false;
}

static int choose_spread(Backend *backend, Sizes sizes) {
    int hint = backend->kernel->hints.cluster;
    // A cluster's barriers empty L1, so a tile that all blocks read is a reason to stay in one block if
    // possible.
    int limit = sizes.is_held && !has_common_load(backend, sizes.largest) ? LARGEST_UNSPREAD_TILE
                                                                          : 2 * LARGEST_UNSPREAD_TILE;
    int most =
        backend->hardware.has_tma ? min_int(MAX_CLUSTER, backend->hardware.gpu.largest_cluster) : MAX_CLUSTER;
    int blocks = min_int(most, hint ? hint : sizes.largest > limit ? sizes.largest / SPREAD_SHARE : 1);
    if (blocks < 2)
        return 0;
    const char *obstacle = spreading_obstacle(backend);
    report_schedule(
        backend, "spread_tiles", !obstacle,
        obstacle ? obstacle
                 : arena_printf(backend->arena, "each tile is spread over a cluster of %d blocks", blocks));
    return obstacle ? 0 : log2_of((uint64_t)blocks);
}

static int choose_pack(Backend *backend, Sizes sizes) {
    Hints hints = backend->kernel->hints;
    bool has_hints = hints.warps || hints.cluster || hints.occupancy || hints.copy || sizes.has_copy_hints;
    bool is_brief = !sizes.has_loops && sizes.moved <= MAX_PACKED_BYTES && sizes.largest <= MAX_PACKED_TILE;
    if (has_hints || blocks_per_sm_in_grid(backend) < MAX_BLOCKS_PER_SM ||
        !(is_brief || warps_without_products(backend, sizes) == 1) || !may_use(backend, ALLOW_PACKING))
        return 1;
    report_schedule(
        backend, "pack_blocks", true,
        arena_printf(backend->arena,
                     "blocks this small cannot be started fast enough to keep memory busy, so %d start "
                     "together, as one warp each",
                     PACKED_BLOCKS));
    return PACKED_BLOCKS;
}

static int expected_occupancy(const Backend *backend, int instruction) {
    int threads = team_threads(backend->team) * backend->program->pack;
    int registers =
        backend->sizing.tile_registers + (instruction < 0 ? OTHER_REGISTERS : 3 * OTHER_REGISTERS);
    int fitting =
        min_int(backend->hardware.gpu.threads_per_sm / threads, REGISTERS_PER_SM / (threads * registers));
    int hint = backend->plan.needs_company ? 2 : backend->kernel->hints.occupancy;
    // A product wants deep buffers more than it wants neighbours.
    int wanted = hint                                                ? hint
                 : instruction < 0                                   ? MAX_BLOCKS_PER_SM
                 : threads * backend->plan.teams > WARPGROUP_THREADS ? 1
                                                                     : 4;
    return max_int(1, min_int(min_int(hint ? hint : fitting, wanted), blocks_per_sm_in_grid(backend)
                                                                          << backend->team.block_bits));
}

void choose_team(Backend *backend) {
    Sizes sizes = measure(backend);
    backend->sizing.largest_tile = sizes.largest;
    int instruction = strongest_mma(backend->kernel->body);
    if (instruction < 0)
        backend->team.block_bits = choose_spread(backend, sizes);
    sizes.largest = max_int(1, sizes.largest >> backend->team.block_bits);

    backend->program->pack = instruction < 0 ? choose_pack(backend, sizes) : 1;
    int hint = backend->program->pack > 1     ? 1
               : backend->kernel->hints.warps ? backend->kernel->hints.warps
                                              : backend->plan.warps;
    int warps = hint ? hint : default_warps(backend, sizes, instruction);
    // A hint may not make a kernel impossible.
    warps = max_int(warps, max_int(warps_for(sizes.largest, MOST_ELEMENTS),
                                   warps_for(sizes.largest_accumulator, MOST_SUMS)));
    backend->team.warp_bits = log2_of((uint64_t)min_int(warps, MAX_WARPS));
    backend->sizing.tile_registers =
        (instruction < 0 ? sizes.largest : sizes.accumulated) / team_threads(backend->team);
    if (instruction < 0) {
        backend->sizing.held_registers =
            (sizes.held >> backend->team.block_bits) / team_threads(backend->team);
        backend->sizing.tile_registers =
            max_int(backend->sizing.tile_registers, backend->sizing.held_registers);
    }
    backend->sizing.occupancy = expected_occupancy(backend, instruction);
}
