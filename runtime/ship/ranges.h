// The shapes that ranges of extents stand for: all of them, or a sample if they are too many.
#ifndef TILEC_RUNTIME_SHIP_RANGES_H
#define TILEC_RUNTIME_SHIP_RANGES_H

#include "runtime/kernel/kernel.h"

typedef struct ShippedRange {
    const Symbol *symbol; // an extent, an integer scalar, or an optional array, which is present at 1
    int64_t *points;      // in order, from one end of the range to the other
    int point_count;
} ShippedRange;

typedef struct RangeList {
    VEC(ShippedRange) ranges;
    bool is_sampled;
} RangeList;

// Checks the options' ranges, adds one for each optional array whose presence is not set, and gives them at
// most `max_shapes` combinations of points.
RangeList list_ranges(Compilation *compilation, const Configuration *configuration,
                      const tilec_options *options, int max_shapes);

Setting range_setting(const ShippedRange *range, int point);

#endif
