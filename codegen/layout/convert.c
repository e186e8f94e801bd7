#include "codegen/layout/convert.h"

#include "codegen/algebra/banks.h"
#include "codegen/algebra/shuffle.h"

enum {
    // Larger buffers would cost resident blocks, and a further round only costs two barriers.
    MAX_ROUND_BYTES = 32 << 10,
    MAX_WARP_ROUND_BYTES = 2 << 10,
    VECTOR_REGISTER_BITS = 3, // that rounds leave whole
    // Sharing its bytes with another would cost a small buffer a barrier, which is worth more than they are.
    MAX_UNSHARED_BYTES = 256,
    MAX_UNSHARED_BUFFERS = 16,
    MAX_GATHERED_BYTES = 32 << 10, // that a block may receive from the others, if that is more than it sends
    // Other blocks write at their own pace, so to reuse the bytes of their buffer takes a barrier of the
    // cluster.
    MAX_UNSHARED_REMOTE_BYTES = 8 << 10,
    MIN_SENT_BYTES = 4, // for each element
};

Exchange open_exchange(Backend *backend, const Cursor *cursor, Value *value, const Layout *to, bool in_warp,
                       LinearMap dividers) {
    const Layout *from = layout_of(backend, value);
    Team team = team_of(backend, cursor->region);
    uint32_t elsewhere =
        linear_reach(block_columns(from, team)) | (in_warp ? linear_reach(warp_columns(from, team)) : 0);
    LinearMap bits = linear_without(linear_run(1, element_bits(value->type)), elsewhere);
    int element_bytes = dtype_bytes(value->type.dtype), bytes = element_bytes << bits.count;
    Exchange exchange = {.value = value};
    for (;
         bytes > (in_warp ? MAX_WARP_ROUND_BYTES : MAX_ROUND_BYTES) && dividers.count > VECTOR_REGISTER_BITS;
         bytes /= 2)
        linear_push(&exchange.rounds, dividers.columns[--dividers.count]);
    bits = linear_without(bits, linear_reach(exchange.rounds));
    exchange.tile.offsets = conflict_free_offsets(from, to, bits, element_bytes);
    Buffer *buffer = exchange.tile.buffer =
        new_buffer(backend, "exchange", cursor->pos, bytes << (in_warp ? team.warp_bits : 0), VECTOR_BYTES);
    buffer->warp_bytes = in_warp ? bytes : 0;
    if (buffer->slot_bytes <= MAX_UNSHARED_BYTES && backend->buffers.count < MAX_UNSHARED_BUFFERS)
        buffer->lifetime = LIVES_THROUGHOUT;
    report_conversion(backend, cursor->pos, in_warp ? "shared memory, within each warp" : "shared memory");
    return exchange;
}

// Barriers of the whole block come later, from `insert_barriers`.
Part write_round(const Cursor *cursor, const Exchange *exchange, uint32_t round) {
    Part part = {linear_reach(exchange->rounds), linear_apply(&exchange->rounds, round), 0};
    bool in_warp = exchange->tile.buffer->warp_bytes;
    if (in_warp)
        insert_primitive(cursor, MACHINE_SYNC_WARP, NULL);
    machine_of(insert_shared_write(cursor, exchange->value, exchange->tile, NULL, NULL))->part = part;
    if (in_warp)
        insert_primitive(cursor, MACHINE_SYNC_WARP, NULL);
    return part;
}

const Buffer *exchanged_by(const Op *op, MachineKind kind) {
    if (!is_machine(op, kind))
        return NULL;
    const Machine *machine = machine_of(op);
    const Buffer *buffer = machine->tile.buffer;
    return buffer->ring || buffer->warp_bytes || machine->part.mask || machine->access.array ? NULL : buffer;
}

static Value *through_shared(Backend *backend, const Cursor *cursor, Value *value, const Layout *to,
                             bool in_warp) {
    LinearMap common = linear_within(to->registers, linear_reach(layout_of(backend, value)->registers));
    Exchange exchange = open_exchange(backend, cursor, value, to, in_warp, common);
    Value *converted = NULL;
    for (uint32_t round = 0; round < 1u << exchange.rounds.count; round++) {
        Part part = write_round(cursor, &exchange, round);
        Value *next = insert_shared_read(cursor, value->type, exchange.tile, NULL);
        next->op->operands.items[0] = converted;
        machine_of(next->op)->part = part;
        set_layout(backend, next, *to);
        converted = next;
    }
    return converted;
}

// Each element goes to the blocks that hold it in `to`. To the sender, the cluster's buffers are one, in
// which the bits of an offset above the size of a buffer are the rank of a block.
static Value *across_cluster(Backend *backend, const Cursor *cursor, Value *value, const Layout *to) {
    Team team = team_of(backend, cursor->region);
    LinearMap blocks = block_columns(to, team);
    LinearMap own = linear_without(linear_run(1, element_bits(value->type)), linear_reach(blocks));
    int slot_bytes = max_int(MIN_SENT_BYTES, dtype_bytes(value->type.dtype)), bytes = slot_bytes << own.count;
    if (bytes > MAX_GATHERED_BYTES && own.count > element_bits(value->type) - team.block_bits)
        refuse(backend, cursor->pos,
               "a tile of type %s is too large to exchange between the blocks of a cluster",
               type_name(backend->arena, value->type));
    SharedTile tile = {new_buffer(backend, "from_cluster", cursor->pos, bytes, VECTOR_BYTES),
                       .offsets =
                           linear_compose(linear_run((uint32_t)slot_bytes, own.count), linear_invert(own))};
    bool shares_bytes = bytes > MAX_UNSHARED_REMOTE_BYTES;
    tile.buffer->lifetime = shares_bytes ? LIVES_WHILE_USED : LIVES_THROUGHOUT;
    Ring *ring = tile.buffer->ring = new_ring(backend, "cluster_signal", cursor->pos);
    ring->full_arrivals = 1;
    // Another block must not send before this one has read what lay there.
    if (shares_bytes || (cursor->before && enclosing_loop(backend, cursor->before)))
        insert_cluster_sync(cursor);
    Machine *send = machine_of(insert_machine(cursor, MACHINE_SEND, 1, &value));
    send->ring = ring;
    send->tile = tile;
    if (shares_bytes)
        VEC_PUSH(backend->arena, &send->writes, tile.buffer);
    send->tile.offsets.count = element_bits(value->type);
    for (int i = 0; i < blocks.count; i++)
        if (blocks.columns[i])
            send->tile.offsets.columns[log2_of(blocks.columns[i])] = (uint32_t)tile.buffer->slot_bytes << i;
    insert_primitive(cursor, MACHINE_AWAIT_CLUSTER, ring);
    Value *received = insert_shared_read(cursor, value->type, tile, NULL);
    set_layout(backend, received, *to);
    report_conversion(backend, cursor->pos, "the shared memory of the cluster");
    return received;
}

static Value *by_shuffles(Backend *backend, const Cursor *cursor, Value *value, const Layout *to,
                          Shuffle plan) {
    Op *op = insert_machine(cursor, MACHINE_SHUFFLE, 1, &value);
    Shuffle *shuffle = ARENA_NEW(backend->arena, Shuffle);
    *shuffle = plan;
    machine_of(op)->shuffle = shuffle;
    set_layout(backend, add_result(backend->kernel, op, value->type), *to);
    report_conversion(backend, cursor->pos, plan.crosses_lanes ? "shuffles" : "selections among registers");
    return result(op, 0);
}

bool crosses_blocks(const Layout *from, const Layout *to, Team team) {
    LinearMap had = block_columns(from, team), needed = block_columns(to, team);
    for (int i = 0; i < had.count; i++)
        if (had.columns[i] && had.columns[i] != needed.columns[i])
            return true;
    return false;
}

Value *convert_layout(Backend *backend, const Cursor *cursor, Value *value, const Layout *layout) {
    const Layout *from = layout_of(backend, value);
    Team team = team_of(backend, cursor->region);
    if (same_threads(from, layout))
        return value;
    if (crosses_blocks(from, layout, team))
        return across_cluster(backend, cursor, value, layout);
    Shuffle shuffle;
    int element_bytes = dtype_bytes(value->type.dtype);
    if (plan_shuffle(from, layout, element_bytes, &shuffle) && is_cheap_shuffle(&shuffle, element_bytes))
        return by_shuffles(backend, cursor, value, layout, shuffle);
    bool in_warp = linear_equal(warp_columns(from, team), warp_columns(layout, team));
    return through_shared(backend, cursor, value, layout, in_warp);
}

Value *agree_on(Backend *backend, const Cursor *cursor, Value *value) {
    const Layout *layout = layout_of(backend, value);
    Team team = team_of(backend, cursor->region);
    if (linear_unused_inputs(block_columns(layout, team)))
        return across_cluster(backend, cursor, value, layout);
    if (linear_unused_inputs(linear_join(lane_columns(layout), warp_columns(layout, team))))
        return through_shared(backend, cursor, value, layout, false);
    return value;
}
