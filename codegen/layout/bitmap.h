// Linear maps over GF(2). Tile extents are powers of two, so "which element does this register hold" and
// "where in shared memory is this element" are both such maps, swizzles included.
#ifndef TILEC_CODEGEN_LAYOUT_BITMAP_H
#define TILEC_CODEGEN_LAYOUT_BITMAP_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_MAP_BITS = 28 };

// The image of a number is the XOR of the columns of its set bits. A zeroed map has no inputs. With columns
// {4, 1, 0}, 3 maps to 4 ^ 1 = 5, and so does 7: the third bit is ignored, as a broadcast ignores one.
typedef struct BitMap {
    int count;
    uint32_t columns[MAX_MAP_BITS];
} BitMap;

// Maps bit i to `first << i`.
BitMap bitmap_run(uint32_t first, int count);
// Maps bit i to the i-th set bit of `mask`.
BitMap bitmap_of_mask(uint32_t mask);

void bitmap_push(BitMap *map, uint32_t column);
BitMap bitmap_join(BitMap low, BitMap high);
BitMap bitmap_range(BitMap map, int from, int to);   // clipped to the inputs that exist
BitMap bitmap_without(BitMap map, uint32_t outputs); // drops zero columns and those that touch `outputs`
BitMap bitmap_within(BitMap map, uint32_t outputs);  // keeps the columns that touch `outputs`

uint32_t bitmap_column(const BitMap *map, int input); // 0 past the last
uint32_t bitmap_apply(const BitMap *map, uint32_t input);
BitMap bitmap_compose(BitMap outer, BitMap inner);
// For a map whose columns are single bits or zero. An output that nothing reaches maps to 0.
BitMap bitmap_invert(BitMap map);
BitMap bitmap_masked(BitMap map, uint32_t outputs); // clears the other bits of each column
// How many columns are independent: the map reaches 2^rank numbers.
int bitmap_rank(BitMap map);

bool bitmap_equal(BitMap a, BitMap b);
int bitmap_find(const BitMap *map, uint32_t column); // -1 if it has none such
uint32_t bitmap_reach(BitMap map);                   // the OR of the columns
uint32_t bitmap_unused_inputs(BitMap map);
int bitmap_contiguous(BitMap map, uint32_t first); // how many columns from the start are `first << i`

#endif
