#include "codegen/layout/bitmap.h"

#include "support/bits.h"

BitMap bitmap_run(uint32_t first, int count) {
    BitMap map = {0};
    for (int i = 0; i < count; i++)
        bitmap_push(&map, first << i);
    return map;
}

BitMap bitmap_of_mask(uint32_t mask) {
    BitMap map = {0};
    for (; mask; mask &= mask - 1)
        bitmap_push(&map, mask & -mask);
    return map;
}

void bitmap_push(BitMap *map, uint32_t column) {
    map->columns[map->count++] = column;
}

BitMap bitmap_join(BitMap low, BitMap high) {
    for (int i = 0; i < high.count; i++)
        bitmap_push(&low, high.columns[i]);
    return low;
}

BitMap bitmap_range(BitMap map, int from, int to) {
    BitMap part = {0};
    for (int i = from; i < min_int(to, map.count); i++)
        bitmap_push(&part, map.columns[i]);
    return part;
}

BitMap bitmap_without(BitMap map, uint32_t outputs) {
    BitMap rest = {0};
    for (int i = 0; i < map.count; i++)
        if (map.columns[i] && !(map.columns[i] & outputs))
            bitmap_push(&rest, map.columns[i]);
    return rest;
}

BitMap bitmap_within(BitMap map, uint32_t outputs) {
    return bitmap_without(map, ~outputs);
}

uint32_t bitmap_column(const BitMap *map, int input) {
    return input < map->count ? map->columns[input] : 0;
}

uint32_t bitmap_apply(const BitMap *map, uint32_t input) {
    uint32_t output = 0;
    for (int i = 0; i < map->count; i++)
        if (input >> i & 1)
            output ^= map->columns[i];
    return output;
}

BitMap bitmap_compose(BitMap outer, BitMap inner) {
    for (int i = 0; i < inner.count; i++)
        inner.columns[i] = bitmap_apply(&outer, inner.columns[i]);
    return inner;
}

BitMap bitmap_invert(BitMap map) {
    BitMap inverse = {0};
    for (int i = 0; i < map.count; i++) {
        if (!map.columns[i])
            continue;
        int output = log2_of(map.columns[i]);
        inverse.count = max_int(inverse.count, output + 1);
        inverse.columns[output] = 1u << i;
    }
    return inverse;
}

BitMap bitmap_masked(BitMap map, uint32_t outputs) {
    for (int i = 0; i < map.count; i++)
        map.columns[i] &= outputs;
    return map;
}

// Gaussian elimination: each column that is left cancels its lowest bit in all later ones.
int bitmap_rank(BitMap map) {
    int rank = 0;
    for (int i = 0; i < map.count; i++) {
        uint32_t pivot = map.columns[i] & -map.columns[i];
        rank += pivot != 0;
        for (int later = i + 1; later < map.count; later++)
            if (map.columns[later] & pivot)
                map.columns[later] ^= map.columns[i];
    }
    return rank;
}

bool bitmap_equal(BitMap a, BitMap b) {
    for (int i = 0; i < max_int(a.count, b.count); i++)
        if (bitmap_column(&a, i) != bitmap_column(&b, i))
            return false;
    return true;
}

int bitmap_find(const BitMap *map, uint32_t column) {
    for (int i = 0; i < map->count; i++)
        if (map->columns[i] == column)
            return i;
    return -1;
}

uint32_t bitmap_reach(BitMap map) {
    uint32_t reach = 0;
    for (int i = 0; i < map.count; i++)
        reach |= map.columns[i];
    return reach;
}

uint32_t bitmap_unused_inputs(BitMap map) {
    uint32_t unused = 0;
    for (int i = 0; i < map.count; i++)
        if (!map.columns[i])
            unused |= 1u << i;
    return unused;
}

int bitmap_contiguous(BitMap map, uint32_t first) {
    int count = 0;
    while (count < map.count && map.columns[count] == first << count)
        count++;
    return count;
}
