#include "codegen/machine/swizzle.h"

#include "codegen/model/hardware.h"
#include "support/bits.h"

SharedTile ordered_tile(LinearMap order, int element_bytes, int swizzle_bytes) {
    LinearMap offsets =
        linear_compose(linear_run((uint32_t)element_bytes, order.count), linear_invert(order));
    return (SharedTile){.offsets = offsets, .swizzle_bytes = swizzle_bytes};
}

int swizzle_for(LinearMap nearest, int row_bits, int element_bytes) {
    int width = min_int(MAX_SWIZZLE_BYTES, element_bytes << nearest.count);
    return width >= MIN_SWIZZLE_BYTES && row_bits >= SWIZZLE_ROW_BITS ? width : 0;
}

SharedTile swizzled_tile(LinearMap nearest, LinearMap others, int element_bytes) {
    int swizzle = swizzle_for(nearest, others.count, element_bytes);
    int panel_bits = swizzle ? log2_of((uint64_t)(swizzle / element_bytes)) : nearest.count;
    LinearMap order = linear_join(linear_join(linear_range(nearest, 0, panel_bits), others),
                                  linear_range(nearest, panel_bits, nearest.count));
    return ordered_tile(order, element_bytes, swizzle);
}

int tile_alignment(const SharedTile *tile) {
    return tile->swizzle_bytes ? tile->swizzle_bytes << SWIZZLE_ROW_BITS : VECTOR_BYTES;
}
