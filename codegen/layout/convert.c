// Moving a tile from one layout to another, by the cheapest means that the bits which move allow.
#include "codegen/build_ir.h"
#include "codegen/layout/infer.h"
#include "codegen/memory/transfer.h"

enum {
    MAX_ROUND_BYTES = 32 * KIB,
    MAX_WARP_ROUND_BYTES = 2 * KIB,
    // Sharing its bytes with another would cost a small buffer a barrier, which is worth more than they are.
    MAX_UNSHARED_BYTES = 256,
    MAX_UNSHARED_BUFFERS = 16,
    MAX_SENT_BYTES = 8 * KIB, // every block of a cluster receives all of a tile that crosses it
};

static BitMap lanes_of(const Layout *layout) {
    BitMap lanes = bitmap_range(layout->threads, 0, LANE_BITS);
    lanes.count = LANE_BITS;
    return lanes;
}

static BitMap thread_bits(const Layout *layout, int from, int count) {
    BitMap bits = {0};
    for (int i = 0; i < count; i++)
        bitmap_push(&bits, bitmap_column(&layout->threads, from + i));
    return bits;
}

// Elements that one side holds together and the other holds in registers or in neighbouring lanes, which
// ldmatrix and stmatrix also reach.
static BitMap shared_vector(const Layout *holder, const Layout *other, uint32_t candidates, int max_bits) {
    BitMap own = bitmap_within(holder->registers, candidates);
    BitMap vector = bitmap_within(own, bitmap_reach(other->registers));
    int length = 0;
    uint32_t near = bitmap_reach(other->registers) | bitmap_reach(bitmap_range(other->threads, 0, 2));
    while (length < min_int(own.count, max_bits) && own.columns[length] & near)
        length++;
    // A run that the other side spreads over lanes is only of use if it fills a row of a matrix.
    if (length == max_bits || (length == own.count && length > vector.count))
        return bitmap_range(own, 0, length);
    uint32_t other_rows = bitmap_reach(bitmap_range(other->threads, 2, LANE_BITS));
    if (max_bits == 3 && bitmap_reach(bitmap_range(own, 0, 3)) == other_rows && own.count >= 3)
        return bitmap_range(other->threads, 2, LANE_BITS);
    return bitmap_range(vector, 0, max_bits);
}

// Offsets for the elements `bits` such that neither the writing lanes nor the reading lanes collide in a
// bank.
static BitMap conflict_free_offsets(const Layout *from, const Layout *to, BitMap bits, int element_bytes) {
    uint32_t all = bitmap_reach(bits);
    int max_bits = log2_of((uint64_t)(VECTOR_BYTES / element_bytes));
    BitMap vector = shared_vector(to, from, all, max_bits), written = shared_vector(from, to, all, max_bits);
    if (written.count > vector.count)
        vector = written;
    int bank_bits = log2_of((uint64_t)(BANK_LINE_BYTES / element_bytes)) - vector.count;
    uint32_t outside = ~all | bitmap_reach(vector);
    BitMap writers = bitmap_range(bitmap_without(lanes_of(from), outside), 0, bank_bits);
    BitMap readers = bitmap_range(bitmap_without(lanes_of(to), outside), 0, bank_bits);
    BitMap order = bitmap_join(vector, writers);
    order = bitmap_join(order, bitmap_without(bits, bitmap_reach(order)));
    BitMap offsets = ordered_tile(order, element_bytes, 0).offsets;

    // Each reading lane that lies beyond the banks also moves along one that no other reading lane uses.
    BitMap banks = bitmap_range(order, vector.count, vector.count + bank_bits);
    BitMap spare = bitmap_without(banks, bitmap_reach(readers)),
           beyond = bitmap_without(readers, bitmap_reach(banks));
    for (int i = 0; i < min_int(beyond.count, spare.count); i++)
        offsets.columns[log2_of(beyond.columns[i])] ^=
            bitmap_apply(&offsets, spare.columns[spare.count - 1 - i]);
    return offsets;
}

// Registers that both layouts have, and that can therefore be moved a part at a time to save memory.
static BitMap choose_rounds(const Layout *from, const Layout *to, int bytes, int limit) {
    BitMap common = bitmap_within(to->registers, bitmap_reach(from->registers)), rounds = {0};
    while (bytes > limit && common.count > 3) {
        bitmap_push(&rounds, common.columns[--common.count]);
        bytes /= 2;
    }
    return rounds;
}

static Value *through_shared(Backend *backend, const Cursor *cursor, Value *value, const Layout *to,
                             bool may_stay_in_warp) {
    const Layout *from = layout_of(backend, value);
    Team team = team_of(backend, cursor->region);
    BitMap warps = thread_bits(from, LANE_BITS, team.warp_bits);
    bool in_warp = may_stay_in_warp && bitmap_equal(warps, thread_bits(to, LANE_BITS, team.warp_bits));
    uint32_t elsewhere = bitmap_reach(thread_bits(from, LANE_BITS + team.warp_bits, team.block_bits)) |
                         (in_warp ? bitmap_reach(warps) : 0);
    BitMap bits = bitmap_without(bitmap_run(1, element_bits(value->type)), elsewhere);
    int element_bytes = dtype_bytes(value->type.dtype);
    BitMap rounds = choose_rounds(from, to, element_bytes << bits.count,
                                  in_warp ? MAX_WARP_ROUND_BYTES : MAX_ROUND_BYTES);
    bits = bitmap_without(bits, bitmap_reach(rounds));

    int bytes = element_bytes << bits.count;
    SharedTile tile = {.offsets = conflict_free_offsets(from, to, bits, element_bytes)};
    tile.buffer =
        new_buffer(backend, "exchange", cursor->pos, bytes << (in_warp ? team.warp_bits : 0), VECTOR_BYTES);
    tile.buffer->warp_bytes = in_warp ? bytes : 0;
    if (tile.buffer->slot_bytes <= MAX_UNSHARED_BYTES && backend->buffers.count < MAX_UNSHARED_BUFFERS)
        tile.buffer->lifetime = LIVES_THROUGHOUT;
    Value *converted = NULL;
    for (uint32_t round = 0; round < 1u << rounds.count; round++) {
        Part part = {bitmap_reach(rounds), bitmap_apply(&rounds, round), 0};
        if (in_warp)
            insert_primitive(cursor, MACHINE_SYNC_WARP, NULL);
        machine_of(insert_shared_write(cursor, value, tile, NULL, NULL))->part = part;
        if (in_warp)
            insert_primitive(cursor, MACHINE_SYNC_WARP, NULL);
        Value *next = insert_shared_read(cursor, value->type, tile, NULL);
        next->op->operands.items[0] = converted;
        machine_of(next->op)->part = part;
        set_layout(backend, next, *to);
        converted = next;
    }
    return converted;
}

static Value *across_cluster(Backend *backend, const Cursor *cursor, Value *value, const Layout *to) {
    int slot_bytes = max_int(4, dtype_bytes(value->type.dtype)), bytes = slot_bytes * type_size(value->type);
    if (bytes > MAX_SENT_BYTES)
        refuse(backend, cursor->pos,
               "a tile of type %s is too large to exchange between the blocks of a cluster",
               type_name(backend->arena, value->type));
    SharedTile tile = ordered_tile(bitmap_run(1, element_bits(value->type)), slot_bytes, 0);
    tile.buffer = new_buffer(backend, "from_cluster", cursor->pos, bytes, VECTOR_BYTES);
    tile.buffer->lifetime = LIVES_THROUGHOUT;
    Ring *ring = tile.buffer->ring = new_ring(backend, "cluster_signal", cursor->pos);
    ring->full_arrivals = 1;
    // Another block must not send again before this one has read.
    if (cursor->before && enclosing_loop(backend, cursor->before))
        insert_cluster_sync(cursor);
    Machine *send = machine_of(insert_machine(cursor, MACHINE_SEND, 1, &value));
    send->tile = tile;
    send->ring = ring;
    insert_primitive(cursor, MACHINE_AWAIT_CLUSTER, ring);
    Value *received = insert_shared_read(cursor, value->type, tile, NULL);
    set_layout(backend, received, *to);
    return received;
}

static bool crosses_blocks(const Layout *from, const Layout *to, Team team) {
    for (int i = LANE_BITS + team.warp_bits; i < from->threads.count; i++)
        if (from->threads.columns[i] && from->threads.columns[i] != bitmap_column(&to->threads, i))
            return true;
    return false;
}

Value *convert_layout(Backend *backend, const Cursor *cursor, Value *value, const Layout *layout) {
    const Layout *from = layout_of(backend, value);
    if (same_threads(from, layout))
        return value;
    if (crosses_blocks(from, layout, team_of(backend, cursor->region)))
        return across_cluster(backend, cursor, value, layout);
    BitMap from_lanes = lanes_of(from), to_lanes = lanes_of(layout);
    if (bitmap_reach(from_lanes) != bitmap_reach(to_lanes) ||
        !bitmap_equal(bitmap_range(from->threads, LANE_BITS, MAX_MAP_BITS),
                      bitmap_range(layout->threads, LANE_BITS, MAX_MAP_BITS)))
        return through_shared(backend, cursor, value, layout, true);
    Op *shuffle = insert_machine(cursor, MACHINE_SHUFFLE, 1, &value);
    machine_of(shuffle)->lanes = bitmap_compose(bitmap_invert(from_lanes), to_lanes);
    set_layout(backend, add_result(backend->kernel, shuffle, value->type), *layout);
    return result(shuffle, 0);
}

Value *agree_on(Backend *backend, const Cursor *cursor, Value *value) {
    const Layout *layout = layout_of(backend, value);
    Team team = team_of(backend, cursor->region);
    if (bitmap_unused_inputs(thread_bits(layout, LANE_BITS + team.warp_bits, team.block_bits)))
        return across_cluster(backend, cursor, value, layout);
    if (bitmap_unused_inputs(thread_bits(layout, 0, LANE_BITS + team.warp_bits)))
        return through_shared(backend, cursor, value, layout, false);
    return value;
}
