// The orders in which the elements of a tile can lie in shared memory.
#ifndef TILEC_CODEGEN_MACHINE_SWIZZLE_H
#define TILEC_CODEGEN_MACHINE_SWIZZLE_H

#include "codegen/machine/machine.h"

enum { MIN_SWIZZLE_BYTES = 32, MAX_SWIZZLE_BYTES = 128, SWIZZLE_ROW_BITS = 3 };

// Panels as wide as a swizzle allows, each with rows along `nearest`. Without a buffer.
SharedTile swizzled_tile(LinearMap nearest, LinearMap others, int element_bytes);
// The swizzle that such rows allow, or 0.
int swizzle_for(LinearMap nearest, int row_bits, int element_bytes);
// Elements in this order, with no gaps. Without a buffer.
SharedTile ordered_tile(LinearMap order, int element_bytes, int swizzle_bytes);
int tile_alignment(const SharedTile *tile);

#endif
