// Linear maps over GF(2). Tile extents are powers of two, so "which element does this register hold" and
// "where in shared memory is this element" are both such maps, swizzles included.
#ifndef TILEC_CODEGEN_ALGEBRA_LINEAR_MAP_H
#define TILEC_CODEGEN_ALGEBRA_LINEAR_MAP_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_MAP_BITS = 28 };

// The image of a number is the XOR of the columns of its set bits. A zeroed map has no inputs. With columns
// {4, 1, 0}, 3 maps to 4 ^ 1 = 5, and so does 7: the third bit is ignored, as a broadcast ignores one.
typedef struct LinearMap {
    int count;
    uint32_t columns[MAX_MAP_BITS];
} LinearMap;

// Maps bit i to `first << i`.
LinearMap linear_run(uint32_t first, int count);
// Maps bit i to the i-th set bit of `mask`.
LinearMap linear_of_mask(uint32_t mask);

void linear_push(LinearMap *map, uint32_t column);
LinearMap linear_join(LinearMap low, LinearMap high);
LinearMap linear_range(LinearMap map, int from, int to); // clipped to the inputs that exist
LinearMap linear_without(LinearMap map,
                         uint32_t outputs);               // drops zero columns and those that touch `outputs`
LinearMap linear_within(LinearMap map, uint32_t outputs); // keeps the columns that touch `outputs`

uint32_t linear_column(const LinearMap *map, int input); // 0 past the last
uint32_t linear_apply(const LinearMap *map, uint32_t input);
LinearMap linear_compose(LinearMap outer, LinearMap inner);
// For a map whose columns are single bits or zero. An output that nothing reaches maps to 0.
LinearMap linear_invert(LinearMap map);
LinearMap linear_masked(LinearMap map, uint32_t outputs); // clears the other bits of each column
// How many columns are independent: the map reaches 2^rank numbers.
int linear_rank(LinearMap map);

bool linear_equal(LinearMap a, LinearMap b);
int linear_find(const LinearMap *map, uint32_t column); // -1 if it has none such
uint32_t linear_reach(LinearMap map);                   // the OR of the columns
uint32_t linear_unused_inputs(LinearMap map);
int linear_contiguous(LinearMap map, uint32_t first); // how many columns from the start are `first << i`

#endif
