// Needs: layouts. Leaves: no `take`, and only those `extract`s whose parts are registers of their operands.
// The rest select among registers, shuffle, or read from shared memory, whichever is cheapest for the
// layouts.
#include "codegen/lower/takes.h"
#include "codegen/layout/convert.h"
#include "codegen/layout/parts.h"
#include "codegen/lower/constant_tiles.h"
#include "codegen/lower/passes.h"
#include "codegen/lower/tiles.h"
#include "codegen/machine/build_ir.h"
#include "ir/passes/passes.h"

// In the time that a selection takes. Shuffles and shared memory have half its rate, and addresses cost more.
enum { SHUFFLE_COST = 3, WRITE_COST = 2, READ_COST = 4, EXCHANGE_COST = 16 };

static Value *lower_request(Backend *backend, const Cursor *cursor, Request request);

// Whether threads that differ only in the inputs from `first` to `end` find their elements in their own
// share.
static bool stays_put(const Layout *source, const Request *request, int first, int end) {
    Layout looking = looking_layout(request);
    for (int i = first; i < min_int(end, source->threads.count); i++)
        if (source->threads.columns[i] && source->threads.columns[i] != linear_column(&looking.threads, i))
            return false;
    return true;
}

Value *insert_take_step(Backend *backend, const Cursor *cursor, MachineKind kind, Value *first,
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
    request.source = insert_take_step(backend, cursor, MACHINE_TAKE, first.source, &first);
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
        return take_through_shared(backend, cursor, &request);
    bool crosses = false;
    for (int r = 0; r < register_count(&request.layout); r++)
        crosses |= request.take.crosses_lanes[r];
    if (crosses)
        report_conversion(backend, cursor->pos, "shuffles");
    else if (request.take.candidates == 1)
        request.index = NULL; // it only renames registers
    return insert_take_step(backend, cursor, MACHINE_TAKE, request.source, &request);
}

static bool is_cheaper_to_read(Backend *backend, Request request) {
    int cost = plan_in_warp(backend, &request), count = register_count(&request.layout);
    // Registers would be selected first, and only the one that is left shuffled.
    if (cost < INT32_MAX && is_uniform(&request))
        cost = min_int(cost, count * (request.take.candidates - 1 + SHUFFLE_COST));
    return cost > READ_COST * count;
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
        bool keeps = is_reused(backend, op, &request, takes[behind_reshapes(operand(op, 0))->id]) &&
                     is_cheaper_to_read(backend, request);
        Value *taken = keeps ? read_kept(&keeper, op, &request) : NULL;
        taken = taken ? taken : lower_request(backend, &cursor, request);
        taken->facts = old->facts;
        supersede(old, taken);
        remove_op(op);
    }
    apply_replacements(kernel->body);
    remove_dead_code(kernel);
}
