// Needs: layouts. Leaves: no `take`, and only those `extract`s whose parts are registers of their operands.
// The rest select among registers, shuffle, or read from shared memory, whichever is cheapest for the
// layouts.
#include "codegen/layout/convert.h"
#include "codegen/layout/operations.h"
#include "codegen/layout/parts.h"
#include "codegen/lower/constant_tiles.h"
#include "codegen/lower/passes.h"
#include "codegen/lower/tiles.h"
#include "codegen/machine/build_ir.h"
#include "ir/passes/passes.h"

// In the time that a selection takes. Shuffles and shared memory have half its rate, and addresses cost more.
enum { SHUFFLE_COST = 3, WRITE_COST = 2, READ_COST = 4, EXCHANGE_COST = 16 };

enum {
    MAX_WHOLE_BYTES = 64 << 10,  // of a source that is written at once; three such blocks fit an H100
    MAX_PASSED_BYTES = 32 << 10, // another buffer that is live beside it has fewer
    MAX_WRITE_DISTANCE = 256,    // in operations
    // A source that is taken from this often, or in a loop, is written once and stays in shared memory.
    MANY_TAKES = 4,
    MAX_KEPT_BYTES = 48 << 10, // of all such
};

// A `take` that is still to be done.
typedef struct Request {
    Value *source, *index; // the index is NULL, a scalar, or a tile with the threads of `layout`
    Take take;
    Type type;
    Layout layout;
} Request;

// A source that stays in shared memory for the rest of `region`.
typedef struct Kept {
    const Value *source; // behind any reshapes
    const Region *region;
    SharedTile tile;
} Kept;

typedef struct Keeper {
    Backend *backend;
    VEC(Kept) kept;
    int bytes;
} Keeper;

static Value *lower_request(Backend *backend, const Cursor *cursor, Request request);

static bool is_uniform(const Request *request) {
    return !request->index || type_size(request->index->type) == 1;
}

// The bits of the result's elements along which the index does not change.
static uint32_t steady_bits(const Request *request) {
    if (is_uniform(request))
        return UINT32_MAX;
    LinearMap elements = linear_run(1, element_bits(request->index->type));
    for (const Value *index = request->index; is_view(index->op); index = operand(index->op, 0))
        elements = linear_compose(view_source(index->op), elements);
    return linear_unused_inputs(elements);
}

static uint32_t indexed_bits(const Request *request) {
    return linear_reach(request->take.positions);
}

// Where the result's threads would look in the source if the index were 0.
static Layout looking_layout(const Request *request) {
    return relabel_layout(request->layout, request->take.elements);
}

// Whether threads that differ only in the inputs from `first` to `end` find their elements in their own
// share.
static bool stays_put(const Layout *source, const Request *request, int first, int end) {
    Layout looking = looking_layout(request);
    for (int i = first; i < min_int(end, source->threads.count); i++)
        if (source->threads.columns[i] && source->threads.columns[i] != linear_column(&looking.threads, i))
            return false;
    return true;
}

static Value *insert_step(Backend *backend, const Cursor *cursor, MachineKind kind, Value *first,
                          const Request *request) {
    Op *op = insert_machine(cursor, kind, 2, (Value *[]){first, request->index});
    Take *take = ARENA_NEW(backend->arena, Take);
    *take = request->take;
    machine_of(op)->take = take;
    set_layout(backend, add_result(backend->kernel, op, request->type), request->layout);
    return result(op, 0);
}

// With a constant index, finds the few registers that each of the result's can come from, and whether it ever
// comes from another lane. Gives the cost.
static int list_sources(Backend *backend, Request *request, ConstantTile index, bool others_cross) {
    const Layout *source = layout_of(backend, request->source), *layout = &request->layout;
    Take *take = &request->take;
    int count = register_count(layout), most = take->candidates, cost = 0;
    LinearMap register_of = linear_invert(source->registers), lanes = lane_columns(source);
    uint32_t lane_bits = linear_reach(lanes) & indexed_bits(request);
    // Only these bits of a thread's number make a difference.
    uint32_t relevant = ~linear_unused_inputs(linear_compose(index.entry_of, layout->threads));
    LinearMap threads = linear_of_mask((relevant & ((1u << layout->threads.count) - 1)) | (WARP_THREADS - 1));
    int *found = ARENA_ARRAY(backend->arena, int, count *most),
        *counts = ARENA_ARRAY(backend->arena, int, count);
    bool *crosses = ARENA_ARRAY(backend->arena, bool, count);
    take->candidates = 1;
    for (int r = 0; r < count; r++) {
        int *row = found + (ptrdiff_t)r * most;
        crosses[r] = others_cross;
        for (uint32_t i = 0; i < 1u << threads.count; i++) {
            uint32_t thread = linear_apply(&threads, i);
            uint32_t e =
                linear_apply(&layout->registers, (uint32_t)r) ^ linear_apply(&layout->threads, thread);
            uint32_t position = (uint32_t)index.entries[linear_apply(&index.entry_of, e)];
            uint32_t element =
                linear_apply(&take->elements, e) ^ linear_apply(&take->positions, position) ^ take->constant;
            int from = (int)linear_apply(&register_of, element), at = 0;
            while (at < counts[r] && row[at] != from)
                at++;
            row[at] = from;
            counts[r] = max_int(counts[r], at + 1);
            crosses[r] |= ((element ^ linear_apply(&lanes, thread)) & lane_bits) != 0;
        }
        take->candidates = max_int(take->candidates, counts[r]);
        cost += counts[r] * (1 + SHUFFLE_COST * crosses[r]) - 1;
    }
    int *sources = ARENA_ARRAY(backend->arena, int, count * take->candidates);
    for (int r = 0; r < count; r++)
        for (int at = 0; at < take->candidates; at++)
            sources[r * take->candidates + at] = at < counts[r] ? found[r * most + at] : -1;
    take->sources = sources;
    take->crosses_lanes = crosses;
    return cost;
}

// Completes the request for a MACHINE_TAKE, and gives the cost, or INT32_MAX if a warp cannot do it alone.
static int plan_in_warp(Backend *backend, Request *request) {
    const Layout *source = layout_of(backend, request->source);
    if (!stays_put(source, request, LANE_BITS, MAX_MAP_BITS) ||
        linear_reach(looking_layout(request).threads) & linear_reach(source->registers))
        return INT32_MAX;
    Take *take = &request->take;
    int count = register_count(&request->layout);
    take->candidates = 1 << linear_within(source->registers, indexed_bits(request)).count;
    Layout unindexed = {.threads = linear_masked(source->threads, ~indexed_bits(request))};
    bool others_cross = !stays_put(&unindexed, request, 0, LANE_BITS);
    ConstantTile index = request->index ? evaluate_tile(backend->arena, request->index) : (ConstantTile){0};
    if (index.entries)
        return list_sources(backend, request, index, others_cross);
    bool crosses = others_cross || linear_reach(source->threads) & indexed_bits(request);
    bool *crosses_lanes = ARENA_ARRAY(backend->arena, bool, count);
    for (int r = 0; r < count; r++)
        crosses_lanes[r] = crosses;
    take->crosses_lanes = crosses_lanes;
    return count * (take->candidates * (1 + SHUFFLE_COST * crosses) - 1);
}

static bool involves(const Op *op, const Value *tile) {
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i) && current_value(operand(op, i)) == tile)
            return true;
    return tile->op == op;
}

// The buffers of two large tiles should not be live together, nor should one last through a loop.
static bool ends_search(const Op *op) {
    bool moves =
        is_machine(op, MACHINE_WRITE) || is_machine(op, MACHINE_READ) || is_machine(op, MACHINE_READ_AT);
    return !op || is_loop(op) || op->code == OP_IF || is_machine(op, MACHINE_MMA) ||
           (moves && machine_of(op)->tile.buffer->slot_bytes >= MAX_PASSED_BYTES);
}

// The index may take long to find, as in `topk`. Writing the source after its last other use frees its
// registers.
static Cursor cursor_for_write(const Cursor *cursor, const Value *source) {
    Cursor early = *cursor;
    for (int distance = 0; distance < MAX_WRITE_DISTANCE; distance++, early.before = early.before->previous)
        if (ends_search(early.before->previous) || involves(early.before->previous, source))
            break;
    return early;
}

// Where an exchange has just left all of `source`, in reach of the threads that will read it; or NULL.
static const SharedTile *find_written(const Cursor *cursor, const Value *source, bool in_warp) {
    const Op *op = cursor->before->previous;
    for (int distance = 0; op && distance < MAX_WRITE_DISTANCE; distance++, op = op->previous) {
        if (is_machine(op, MACHINE_WRITE) && behind_reshapes(operand(op, 0)) == behind_reshapes(source)) {
            const Machine *write = machine_of(op);
            bool is_plain =
                !write->part.mask && !write->tile.swizzle_bytes && !operand(op, 1) && !operand(op, 2);
            return is_plain && (in_warp || !write->tile.buffer->warp_bytes) ? &write->tile : NULL;
        }
        if (ends_search(op) && !is_machine(op, MACHINE_READ_AT))
            break;
    }
    return NULL;
}

// Elements with one index lie together as they did in the source, so a thread may read vectors of them.
static SharedAccess plan_vectors(const Request *request, SharedTile tile) {
    LinearMap offsets = linear_compose(tile.offsets, request->take.elements);
    uint32_t starts = linear_reach(linear_compose(offsets, request->layout.threads)) |
                      linear_reach(linear_compose(tile.offsets, request->take.positions)) |
                      linear_apply(&tile.offsets, request->take.constant) | (uint32_t)tile.buffer->warp_bytes;
    starts |= linear_reach(
        linear_compose(offsets, linear_without(request->layout.registers, steady_bits(request))));
    return plan_shared_access(linear_compose(offsets, request->layout.registers), linear_of_mask(starts),
                              (SharedLimits){dtype_bytes(request->type.dtype), VECTOR_BYTES, false});
}

static Value *read_at(Backend *backend, const Cursor *cursor, const Request *request, Value *so_far,
                      SharedTile tile, Part part) {
    Request ordered = *request;
    SharedAccess plan = {0};
    if (!part.mask) {
        plan = plan_vectors(request, tile);
        ordered.layout.registers = linear_compose(request->layout.registers, plan.order);
    }
    Value *taken = insert_step(backend, cursor, MACHINE_READ_AT, so_far, &ordered);
    Machine *machine = machine_of(taken->op);
    machine->plan.width_bits = plan.width_bits;
    machine->tile = tile;
    machine->part = part;
    VEC_PUSH(backend->arena, &machine->reads, tile.buffer);
    return taken;
}

// The layout to plan banks for. An index tile is taken to count up, as those of `roll` and of ranges do.
static Layout reading_layout(const Request *request, const Layout *source) {
    Layout guess = looking_layout(request);
    if (is_uniform(request))
        return guess;
    LinearMap indexed = linear_of_mask(indexed_bits(request));
    for (int lane = 0, used = 0; lane < min_int(LANE_BITS, guess.threads.count); lane++)
        guess.threads.columns[lane] =
            guess.threads.columns[lane] ? guess.threads.columns[lane] : linear_column(&indexed, used++);
    LinearMap steady = linear_compose(request->take.elements,
                                      linear_within(request->layout.registers, steady_bits(request)));
    guess.registers = linear_without(steady.count ? steady : source->registers, linear_reach(guess.threads));
    return guess;
}

static bool stays_in_warp(const Request *request, const Layout *source, Team team) {
    Layout looking = looking_layout(request);
    LinearMap warps = warp_columns(source, team);
    return linear_equal(warps, warp_columns(&looking, team)) && !linear_unused_inputs(warps);
}

static Value *through_shared(Backend *backend, const Cursor *cursor, const Request *request) {
    const Layout *source = layout_of(backend, request->source);
    Team team = team_of(backend, cursor->region);
    Layout guess = reading_layout(request, source);
    bool in_warp = stays_in_warp(request, source, team);
    const SharedTile *written = find_written(cursor, request->source, in_warp);
    if (written)
        return read_at(backend, cursor, request, NULL, *written, (Part){0});
    bool is_whole =
        dtype_bytes(request->type.dtype) * register_count(source) * team_threads(team) <= MAX_WHOLE_BYTES;
    Exchange exchange = open_exchange(backend, cursor, request->source, &guess, in_warp,
                                      is_whole ? (LinearMap){0} : source->registers);
    Cursor early = cursor_for_write(cursor, request->source);
    Value *taken = NULL;
    for (uint32_t round = 0; round < 1u << exchange.rounds.count; round++) {
        Part part = write_round(round ? cursor : &early, &exchange, round);
        taken = read_at(backend, cursor, request, taken, exchange.tile, part);
    }
    return taken;
}

// Where all elements have one index, each thread first picks among its registers, so that less has to move.
static Request select_registers_first(Backend *backend, const Cursor *cursor, Request request,
                                      uint32_t bits) {
    int count = element_bits(request.source->type);
    LinearMap kept = drop_bits(count, bits);
    Request first = {request.source,
                     request.index,
                     {linear_invert(kept), linear_masked(request.take.positions, bits),
                      .constant = request.take.constant & bits},
                     {request.type.dtype, 1, {1 << (count - linear_of_mask(bits).count)}},
                     relabel_layout(*layout_of(backend, request.source), kept)};
    plan_in_warp(backend, &first);
    request.source = insert_step(backend, cursor, MACHINE_TAKE, first.source, &first);
    request.take =
        (Take){linear_compose(kept, request.take.elements), linear_compose(kept, request.take.positions),
               .constant = linear_apply(&kept, request.take.constant)};
    return request;
}

// A small result is taken by every block from its own share, as if the element were there, and the right one
// is then picked from all of those. Otherwise the source has to come to the blocks that need it.
static Request gather_from_blocks(Backend *backend, const Cursor *cursor, Request request) {
    Team team = team_of(backend, cursor->region);
    const Layout *source = layout_of(backend, request.source);
    LinearMap blocks = block_columns(source, team), spread = linear_without(blocks, 0);
    int count = element_bits(request.type), source_count = element_bits(request.source->type);
    if (count + spread.count >= source_count) {
        Layout looking = looking_layout(&request), gathered;
        LinearMap needed = block_columns(&looking, team);
        LinearMap own = linear_without(linear_run(1, source_count), linear_reach(needed));
        gathered = blocked_layout(own, 0, (Team){team.warp_bits, 0});
        gathered.threads = linear_join(gathered.threads, needed);
        request.source = convert_layout(backend, cursor, request.source, &gathered);
        return request;
    }
    // The blocks' answers are one tile, with a bit for each of `spread` above the result's own.
    LinearMap answer_of = linear_compose(linear_run(1u << count, spread.count), linear_invert(spread));
    uint32_t in_block = ~linear_reach(spread);
    Request own = {request.source,
                   request.index,
                   {linear_join(linear_masked(request.take.elements, in_block), spread),
                    linear_masked(request.take.positions, in_block),
                    .constant = request.take.constant & in_block},
                   {request.type.dtype, 1, {1 << (count + spread.count)}},
                   blocked_layout(linear_run(1, count), 0, (Team){team.warp_bits, 0})};
    if (own.index && type_size(own.index->type) > 1)
        own.index = convert_layout(backend, cursor, own.index, &own.layout);
    own.layout.threads = linear_join(own.layout.threads, linear_compose(answer_of, blocks));
    Layout gathered = layout_from_threads(request.layout.threads, count + spread.count);
    request.source = convert_layout(backend, cursor, lower_request(backend, cursor, own), &gathered);
    LinearMap elements = linear_compose(answer_of, request.take.elements);
    for (int i = 0; i < count; i++)
        elements.columns[i] ^= 1u << i;
    request.take = (Take){elements, linear_compose(answer_of, request.take.positions),
                          .constant = linear_apply(&answer_of, request.take.constant)};
    return request;
}

static Value *lower_request(Backend *backend, const Cursor *cursor, Request request) {
    const Layout *source = layout_of(backend, request.source);
    uint32_t chosen = ((uint32_t)type_size(request.source->type) - 1) & ~linear_reach(request.take.elements);
    if (is_uniform(&request) && chosen & linear_reach(source->registers) &&
        chosen & linear_reach(source->threads))
        request = select_registers_first(backend, cursor, request, chosen & linear_reach(source->registers));
    if (!stays_put(layout_of(backend, request.source), &request,
                   LANE_BITS + team_of(backend, cursor->region).warp_bits, MAX_MAP_BITS))
        request = gather_from_blocks(backend, cursor, request);
    int shared_cost = EXCHANGE_COST + WRITE_COST * register_count(layout_of(backend, request.source)) +
                      READ_COST * register_count(&request.layout);
    if (plan_in_warp(backend, &request) > shared_cost)
        return through_shared(backend, cursor, &request);
    bool crosses = false;
    for (int r = 0; r < register_count(&request.layout); r++)
        crosses |= request.take.crosses_lanes[r];
    if (crosses)
        report_conversion(backend, cursor->pos, "shuffles");
    else if (request.take.candidates == 1)
        request.index = NULL; // it only renames registers
    return insert_step(backend, cursor, MACHINE_TAKE, request.source, &request);
}

static Value *unshaped(Value *value) {
    while (is_defined_by(value = current_value(value), OP_RESHAPE))
        value = operand(value->op, 0);
    return value;
}

static bool is_cheaper_to_read(Backend *backend, Request request) {
    int cost = plan_in_warp(backend, &request), count = register_count(&request.layout);
    // Registers would be selected first, and only the one that is left shuffled.
    if (cost < INT32_MAX && is_uniform(&request))
        cost = min_int(cost, count * (request.take.candidates - 1 + SHUFFLE_COST));
    return cost > READ_COST * count;
}

// Gives NULL unless the source of `op`, which has `takes` in all, is better kept in shared memory.
static Value *read_kept(Keeper *keeper, Op *op, const Request *request, int takes) {
    Backend *backend = keeper->backend;
    Value *source = unshaped(request->source);
    Team team = team_of(backend, op->parent);
    Op *loop = invariant_loop(backend, op, source);
    if ((!loop && takes < MANY_TAKES) || team.block_bits || !is_cheaper_to_read(backend, *request))
        return NULL;
    Cursor cursor = cursor_before(backend->kernel, op);
    bool in_warp = stays_in_warp(request, layout_of(backend, source), team);
    for (int i = 0; i < keeper->kept.count; i++) {
        const Kept *kept = &keeper->kept.items[i];
        if (kept->source == source && region_contains(kept->region, op->parent) &&
            (in_warp || !kept->tile.buffer->warp_bytes))
            return read_at(backend, &cursor, request, NULL, kept->tile, (Part){0});
    }
    int bytes = type_bytes(source->type) * backend->program->pack;
    if (keeper->bytes + bytes > MAX_KEPT_BYTES || !may_use(backend, ALLOW_STAGING))
        return NULL;
    keeper->bytes += bytes;
    Cursor first = cursor_before(backend->kernel, loop ? loop : op), early = cursor_for_write(&first, source);
    Layout guess = reading_layout(request, layout_of(backend, source));
    Exchange exchange = open_exchange(backend, &cursor, source, &guess, in_warp, (LinearMap){0});
    write_round(&early, &exchange, 0);
    // Left to `insert_barriers`, it would stand in the loop.
    if (loop && !in_warp && !is_machine(loop->previous, MACHINE_SYNC))
        insert_sync(backend, &first);
    VEC_PUSH(backend->arena, &keeper->kept, (Kept){source, first.region, exchange.tile});
    return read_at(backend, &cursor, request, NULL, exchange.tile, (Part){0});
}

static bool is_in_registers(Backend *backend, const Op *extract) {
    Layout whole = whole_layout(extract, layout_of(backend, result(extract, 0)));
    return same_threads(&whole, layout_of(backend, current_value(operand(extract, 0))));
}

void lower_takes(Backend *backend) {
    Kernel *kernel = backend->kernel;
    Keeper keeper = {.backend = backend};
    int *takes = ARENA_ARRAY(backend->arena, int, kernel->value_count);
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (op->code == OP_TAKE || op->code == OP_EXTRACT)
            takes[behind_reshapes(operand(op, 0))->id]++;
    for (Op *op = kernel->body->first, *next; op && !backend->refusal.message; op = next) {
        next = next_nested_op(op, kernel->body);
        if (op->code != OP_TAKE && (op->code != OP_EXTRACT || is_in_registers(backend, op)))
            continue;
        Value *old = result(op, 0);
        Request request = {current_value(operand(op, 0)), .take.elements = take_source(op), .type = old->type,
                           .layout = *layout_of(backend, old)};
        if (op->code == OP_TAKE) {
            Value *index = current_value(operand(op, 1));
            request.index = current_value(splat_source(index) ? splat_source(index) : index);
            request.take.positions = axis_bits(request.source->type, op->axis);
        } else {
            request.take.constant = first_extracted(op);
        }
        Cursor cursor = cursor_before(kernel, op);
        Value *taken = read_kept(&keeper, op, &request, takes[behind_reshapes(operand(op, 0))->id]);
        taken = taken ? taken : lower_request(backend, &cursor, request);
        taken->facts = old->facts;
        supersede(old, taken);
        remove_op(op);
    }
    apply_replacements(kernel->body);
    remove_dead_code(kernel);
}
