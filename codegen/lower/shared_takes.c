// Takes whose source is written to shared memory, where each thread reads what its index names.
#include "codegen/layout/convert.h"
#include "codegen/layout/parts.h"
#include "codegen/lower/takes.h"
#include "codegen/machine/build_ir.h"

enum {
    MAX_WHOLE_BYTES = 64 << 10,  // of a source that is written at once; three such blocks fit an H100
    MAX_PASSED_BYTES = 32 << 10, // another buffer that is live beside it has fewer
    MAX_WRITE_DISTANCE = 256,    // in operations
    // A source that is taken from this often, or in a loop, is written once and stays in shared memory.
    MANY_TAKES = 4,
    MAX_KEPT_BYTES = 48 << 10, // of all such
};

// The bits of the result's elements along which the index does not change.
static uint32_t steady_bits(const Request *request) {
    if (is_uniform(request))
        return UINT32_MAX;
    LinearMap elements = linear_run(1, element_bits(request->index->type));
    for (const Value *index = request->index; is_view(index->op); index = operand(index->op, 0))
        elements = linear_compose(view_source(index->op), elements);
    return linear_unused_inputs(elements);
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
    return !op || is_control(op) || is_machine(op, MACHINE_MMA) ||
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
    Value *taken = insert_take_step(backend, cursor, MACHINE_READ_AT, so_far, &ordered);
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

Value *take_through_shared(Backend *backend, const Cursor *cursor, const Request *request) {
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

bool is_reused(const Backend *backend, const Op *op, const Request *request, int takes) {
    return !team_of(backend, op->parent).block_bits &&
           (takes >= MANY_TAKES || invariant_loop(backend, op, behind_reshapes(request->source)));
}

Value *read_kept(Keeper *keeper, Op *op, const Request *request) {
    Backend *backend = keeper->backend;
    Value *source = behind_reshapes(request->source);
    Team team = team_of(backend, op->parent);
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
    Op *loop = invariant_loop(backend, op, source);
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
