// Where the elements of a staged tile lie in shared memory, and the TMA boxes that put them there.
#include <string.h>

#include "codegen/memory/transfer.h"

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

int add_tensor_map(Backend *backend, const Access *access, uint32_t box, Prefix rows, int swizzle_bytes,
                   bool adds) {
    TensorMapPlan plan = {
        .array = access->array->index, .axes = {access->axis}, .swizzle_bytes = swizzle_bytes, .adds = adds};
    for (int axis = access->type.rank - 1, count = 1; axis >= 0; axis--)
        if (axis != access->axis)
            plan.axes[count++] = axis;
    for (int i = 0; i < access->type.rank; i++) {
        BitMap bits = axis_bits(access->type, plan.axes[i]);
        plan.box[i] = rows.axis & bitmap_reach(bits) ? rows.count : 1 << bitmap_within(bits, box).count;
    }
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

// TMA can leave out the last rows of its boxes, or the last panels, where wgmma alone reads the slot.
static Prefix fetched_part(Backend *backend, const Transfer *transfer, BitMap box) {
    const Access *access = &transfer->access;
    const Op *load = transfer->load;
    Prefix needed = info_of(backend, result(load, 0))->needed;
    if (!needed.axis || transfer->path != COPY_TMA || !transfer->feeds_mma || !transfer->tile.swizzle_bytes ||
        transfer->runs.count || needs_padding(transfer))
        return WHOLE_TILE;
    uint32_t nearest = bitmap_reach(axis_bits(access->type, access->axis));
    if (needed.axis != nearest)
        return needed.axis == (bitmap_reach(box) & ~nearest) ? needed : WHOLE_TILE;
    needed.count = round_up(needed.count, 1 << bitmap_within(box, nearest).count);
    return dtype_bytes(access->type.dtype) == 2 && needed.count < access->type.shape[access->axis]
               ? needed
               : WHOLE_TILE;
}

static void plan_tma(Backend *backend, Transfer *transfer, BitMap order, int box_bits, Prefix fetched) {
    bool drops_panels = fetched.axis & order.columns[0];
    Prefix rows = drops_panels ? WHOLE_TILE : fetched;
    TmaCopy *tma = &transfer->tma;
    *tma = (TmaCopy){.kind = transfer->multicast ? TMA_MULTICAST : TMA_LOAD};
    if (transfer->multicast) {
        BitMap halvable = bitmap_without(order, drops_panels ? fetched.axis : 0);
        uint32_t half = halvable.columns[halvable.count - 1];
        box_bits = min_int(box_bits, bitmap_find(&order, half));
        order = bitmap_without(order, half);
        if (half & rows.axis)
            half = (rows.axis & -rows.axis) * (uint32_t)(rows.count /= 2);
        bitmap_push(&tma->owners, half);
    }
    for (int i = box_bits - 1; i >= 0; i--)
        box_bits = order.columns[i] & bitmap_reach(transfer->runs) ? i : box_bits;
    tma->boxes = bitmap_without(bitmap_range(order, box_bits, order.count), bitmap_reach(transfer->runs));
    tma->box_count = 1 << tma->boxes.count;
    if (drops_panels)
        tma->box_count = tma->box_count * fetched.count / transfer->access.type.shape[transfer->access.axis];
    tma->box_offsets = bitmap_compose(transfer->tile.offsets, tma->boxes);
    tma->owner_offsets = bitmap_compose(transfer->tile.offsets, tma->owners);
    tma->map = add_tensor_map(backend, &transfer->access, bitmap_reach(bitmap_range(order, 0, box_bits)),
                              rows, transfer->tile.swizzle_bytes, false);
}

void allocate_transfer(Backend *backend, Transfer *transfer, Ring *ring) {
    const Access *access = &transfer->access;
    int element_bytes = dtype_bytes(access->type.dtype);
    BitMap nearest = access->type.rank ? axis_bits(access->type, access->axis) : (BitMap){0};
    int row_bits = element_bits(access->type) - nearest.count;
    int swizzle = transfer->wants_swizzle ? swizzle_for(nearest, row_bits, element_bytes) : 0;
    BitMap box = access->type.rank ? box_order(access, swizzle) : (BitMap){0};
    BitMap rest = bitmap_without(memory_order(access), bitmap_reach(box));
    BitMap order = bitmap_join(box, bitmap_join(bitmap_without(rest, bitmap_reach(nearest)),
                                                bitmap_within(rest, bitmap_reach(nearest))));
    transfer->tile = ordered_tile(order, element_bytes, swizzle);

    Prefix fetched = fetched_part(backend, transfer, box);
    transfer->bytes = share_of(type_bytes(access->type), fetched);
    bool ends_early = order.count && fetched.axis & order.columns[order.count - 1];

    bool by_tma = transfer->path == COPY_TMA;
    const char *name = arena_printf(backend->arena, "%s_tile", access->array->name);
    Buffer *buffer = new_buffer(backend, name, transfer->load->pos,
                                ends_early ? transfer->bytes : type_bytes(access->type),
                                max_int(tile_alignment(&transfer->tile), by_tma ? TMA_ALIGNMENT : 0));
    buffer->ring = ring;
    buffer->is_filled_by_tma = by_tma;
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
        plan_tma(backend, transfer, order, box.count, fetched);
    }
}
