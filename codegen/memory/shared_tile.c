// Where the elements of a staged tile lie in shared memory, and the TMA boxes that put them there.
#include <string.h>

#include "codegen/memory/transfer.h"

enum { MIN_SWIZZLE_BYTES = 32 };

SharedTile ordered_tile(BitMap order, int element_bytes, int swizzle_bytes) {
    BitMap offsets = bitmap_compose(bitmap_run((uint32_t)element_bytes, order.count), bitmap_invert(order));
    return (SharedTile){.offsets = offsets, .swizzle_bytes = swizzle_bytes};
}

static int swizzle_for(BitMap nearest, int row_bits, int element_bytes) {
    int width = min_int(MAX_SWIZZLE_BYTES, element_bytes << nearest.count);
    return width >= MIN_SWIZZLE_BYTES && row_bits >= SWIZZLE_ROW_BITS ? width : 0;
}

SharedTile swizzled_tile(BitMap nearest, BitMap others, int element_bytes) {
    int swizzle = swizzle_for(nearest, others.count, element_bytes);
    int panel_bits = swizzle ? log2_of((uint64_t)(swizzle / element_bytes)) : nearest.count;
    BitMap order = bitmap_join(bitmap_join(bitmap_range(nearest, 0, panel_bits), others),
                               bitmap_range(nearest, panel_bits, nearest.count));
    return ordered_tile(order, element_bytes, swizzle);
}

int tile_alignment(const SharedTile *tile) {
    return tile->swizzle_bytes ? tile->swizzle_bytes << SWIZZLE_ROW_BITS : VECTOR_BYTES;
}

int add_tensor_map(Backend *backend, const Access *access, uint32_t box, int swizzle_bytes, bool adds) {
    TensorMapPlan plan = {
        .array = access->array->index, .axes = {access->axis}, .swizzle_bytes = swizzle_bytes, .adds = adds};
    for (int axis = access->type.rank - 1, count = 1; axis >= 0; axis--)
        if (axis != access->axis)
            plan.axes[count++] = axis;
    for (int i = 0; i < access->type.rank; i++)
        plan.box[i] = 1 << bitmap_within(axis_bits(access->type, plan.axes[i]), box).count;
    for (int i = 0; i < backend->program->tensor_maps.count; i++)
        if (memcmp(&backend->program->tensor_maps.items[i], &plan, sizeof plan) == 0)
            return i;
    VEC_PUSH(backend->arena, &backend->program->tensor_maps, plan);
    return backend->program->tensor_maps.count - 1;
}

// The first elements in shared memory form a box: up to a panel along the nearest axis, and up to 256 along
// each of the others.
static BitMap box_order(const Access *access, int swizzle_bytes) {
    int element_bytes = dtype_bytes(access->type.dtype);
    int panel_bits = swizzle_bytes ? log2_of((uint64_t)(swizzle_bytes / element_bytes)) : MAX_BOX_BITS;
    BitMap order = bitmap_range(axis_bits(access->type, access->axis), 0, panel_bits);
    for (int axis = access->type.rank - 1; axis >= 0; axis--)
        if (axis != access->axis)
            order = bitmap_join(order, bitmap_range(axis_bits(access->type, axis), 0, MAX_BOX_BITS));
    return order;
}

static void plan_tma(Backend *backend, Transfer *transfer, BitMap order, int box_bits) {
    int own_bits = order.count - transfer->multicast;
    box_bits = min_int(box_bits, own_bits);
    for (int i = box_bits - 1; i >= 0; i--)
        box_bits = order.columns[i] & bitmap_reach(transfer->runs) ? i : box_bits;
    TmaCopy *tma = &transfer->tma;
    *tma = (TmaCopy){
        .kind = transfer->multicast ? TMA_MULTICAST : TMA_LOAD,
        .boxes = bitmap_without(bitmap_range(order, box_bits, own_bits), bitmap_reach(transfer->runs)),
        .owners = bitmap_range(order, own_bits, order.count)};
    tma->box_offsets = bitmap_compose(transfer->tile.offsets, tma->boxes);
    tma->owner_offsets = bitmap_compose(transfer->tile.offsets, tma->owners);
    tma->map = add_tensor_map(backend, &transfer->access, bitmap_reach(bitmap_range(order, 0, box_bits)),
                              transfer->tile.swizzle_bytes, false);
}

void allocate_transfer(Backend *backend, Transfer *transfer, Ring *ring) {
    const Access *access = &transfer->access;
    int element_bytes = dtype_bytes(access->type.dtype);
    BitMap nearest = axis_bits(access->type, access->axis);
    int row_bits = element_bits(access->type) - nearest.count;
    int swizzle = transfer->wants_swizzle ? swizzle_for(nearest, row_bits, element_bytes) : 0;
    BitMap box = box_order(access, swizzle);
    BitMap rest = bitmap_without(memory_order(access), bitmap_reach(box));
    BitMap order = bitmap_join(box, bitmap_join(bitmap_without(rest, bitmap_reach(nearest)),
                                                bitmap_within(rest, bitmap_reach(nearest))));
    transfer->tile = ordered_tile(order, element_bytes, swizzle);

    bool by_tma = transfer->path == COPY_TMA;
    const char *name = arena_printf(backend->arena, "%s_tile", access->array->name);
    Buffer *buffer = new_buffer(backend, name, transfer->load->pos, type_bytes(access->type),
                                max_int(tile_alignment(&transfer->tile), by_tma ? TMA_ALIGNMENT : 0));
    buffer->ring = ring;
    // The producer has finished with a ring when the consumers have, unless it goes on to another block.
    buffer->lifetime = ring->by_producer && backend->block_loop ? LIVES_THROUGHOUT
                       : by_tma || ring->by_producer            ? LIVES_FROM_START
                                                                : LIVES_WHILE_USED;
    transfer->tile.buffer = buffer;
    transfer->ring = ring;
    VEC_PUSH(backend->arena, &ring->transfers, transfer);
    ring->multicast |= transfer->multicast;
    if (by_tma) {
        ring->full_arrivals = 1;
        plan_tma(backend, transfer, order, box.count);
    }
}
