// The first positions along one axis of a tile, where the rest are padding or masked off.
#ifndef TILEC_CODEGEN_MACHINE_PREFIX_H
#define TILEC_CODEGEN_MACHINE_PREFIX_H

#include "codegen/algebra/layout.h"

// The first `count` positions along the element bits `axis`. A zeroed one stands for no element at all.
typedef struct Prefix {
    uint32_t axis;
    int count;
} Prefix;

#define WHOLE_TILE ((Prefix){0, 1})

// `prefix` of a tile whose elements `elements` leads to those of another, if its axis stays in one piece.
Prefix carry_prefix(Prefix prefix, LinearMap elements);

// What a load or a store keeps if it ends at a constant distance from its corner, as one with the mask
// `arange(n) < count` does. Otherwise the whole tile.
Prefix kept_prefix(const Op *op);

// The bytes or elements of `part`, given those of the tile.
int share_of(int whole, Prefix part);

// The position of `element` along the axis.
int position_along(Prefix prefix, uint32_t element);

#endif
