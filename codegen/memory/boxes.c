// The buffer of a staged tile, and the TMA boxes that fill it.
#include <string.h>

#include "codegen/memory/transfer.h"

int add_tensor_map(Backend *backend, const Access *access, uint32_t box, Prefix rows, int swizzle_bytes,
                   bool adds) {
    TensorMapPlan plan = {
        .array = access->array->index, .axes = {access->axis}, .swizzle_bytes = swizzle_bytes, .adds = adds};
    for (int axis = access->type.rank - 1, count = 1; axis >= 0; axis--)
        if (axis != access->axis)
            plan.axes[count++] = axis;
    for (int i = 0; i < access->type.rank; i++) {
        LinearMap bits = axis_bits(access->type, plan.axes[i]);
        plan.box[i] = rows.axis & linear_reach(bits) ? rows.count : 1 << linear_within(bits, box).count;
    }
    for (int i = 0; i < backend->program->tensor_maps.count; i++)
        if (memcmp(&backend->program->tensor_maps.items[i], &plan, sizeof plan) == 0)
            return i;
    VEC_PUSH(backend->arena, &backend->program->tensor_maps, plan);
    return backend->program->tensor_maps.count - 1;
}

// The first elements in shared memory form a box: up to a panel along the nearest axis, and up to 256 along
// each of the others.
static LinearMap box_order(const Access *access, int swizzle_bytes) {
    int element_bytes = dtype_bytes(access->type.dtype);
    int panel_bits = swizzle_bytes ? log2_of((uint64_t)(swizzle_bytes / element_bytes)) : MAX_BOX_BITS;
    LinearMap order = linear_range(axis_bits(access->type, access->axis), 0, panel_bits);
    for (int axis = access->type.rank - 1; axis >= 0; axis--)
        if (axis != access->axis)
            order = linear_join(order, linear_range(axis_bits(access->type, axis), 0, MAX_BOX_BITS));
    return order;
}

// TMA can leave out the last rows of its boxes, or the last panels, where wgmma alone reads the slot.
static Prefix fetched_part(Backend *backend, const Transfer *transfer, LinearMap box) {
    const Access *access = &transfer->access;
    const Op *load = transfer->load;
    Prefix needed = info_of(backend, result(load, 0))->needed;
    if (!needed.axis || transfer->path != COPY_TMA || !transfer->feeds_mma || !transfer->tile.swizzle_bytes ||
        transfer->runs.count || needs_padding(transfer))
        return WHOLE_TILE;
    uint32_t nearest = linear_reach(axis_bits(access->type, access->axis));
    if (needed.axis != nearest)
        return needed.axis == (linear_reach(box) & ~nearest) ? needed : WHOLE_TILE;
    needed.count = round_up(needed.count, 1 << linear_within(box, nearest).count);
    return dtype_bytes(access->type.dtype) == 2 && needed.count < access->type.shape[access->axis]
               ? needed
               : WHOLE_TILE;
}

static void plan_tma(Backend *backend, Transfer *transfer, LinearMap order, int box_bits, Prefix fetched) {
    bool drops_panels = fetched.axis & order.columns[0];
    Prefix rows = drops_panels ? WHOLE_TILE : fetched;
    TmaCopy *tma = &transfer->tma;
    *tma = (TmaCopy){.kind = transfer->multicast ? TMA_MULTICAST : TMA_LOAD};
    if (transfer->multicast) {
        LinearMap halvable = linear_without(order, drops_panels ? fetched.axis : 0);
        uint32_t half = halvable.columns[halvable.count - 1];
        box_bits = min_int(box_bits, linear_find(&order, half));
        order = linear_without(order, half);
        if (half & rows.axis)
            half = (rows.axis & -rows.axis) * (uint32_t)(rows.count /= 2);
        linear_push(&tma->owners, half);
    }
    for (int i = box_bits - 1; i >= 0; i--)
        box_bits = order.columns[i] & linear_reach(transfer->runs) ? i : box_bits;
    tma->boxes = linear_without(linear_range(order, box_bits, order.count), linear_reach(transfer->runs));
    tma->box_count = 1 << tma->boxes.count;
    if (drops_panels)
        tma->box_count = tma->box_count * fetched.count / transfer->access.type.shape[transfer->access.axis];
    tma->box_offsets = linear_compose(transfer->tile.offsets, tma->boxes);
    tma->owner_offsets = linear_compose(transfer->tile.offsets, tma->owners);
    tma->map = add_tensor_map(backend, &transfer->access, linear_reach(linear_range(order, 0, box_bits)),
                              rows, transfer->tile.swizzle_bytes, false);
}

void allocate_transfer(Backend *backend, Transfer *transfer, Ring *ring) {
    const Access *access = &transfer->access;
    int element_bytes = dtype_bytes(access->type.dtype);
    LinearMap nearest = access->type.rank ? axis_bits(access->type, access->axis) : (LinearMap){0};
    int row_bits = element_bits(access->type) - nearest.count;
    int swizzle = transfer->wants_swizzle ? swizzle_for(nearest, row_bits, element_bytes) : 0;
    LinearMap box = access->type.rank ? box_order(access, swizzle) : (LinearMap){0};
    LinearMap rest = linear_without(memory_order(access), linear_reach(box));
    LinearMap order = linear_join(box, linear_join(linear_without(rest, linear_reach(nearest)),
                                                   linear_within(rest, linear_reach(nearest))));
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
    buffer->lifetime = ring->by_producer && backend->blocks.loop ? LIVES_THROUGHOUT
                       : by_tma || ring->by_producer             ? LIVES_FROM_START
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
