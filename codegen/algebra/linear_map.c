#include "codegen/algebra/linear_map.h"

#include "support/bits.h"

LinearMap linear_run(uint32_t first, int count) {
    LinearMap map = {0};
    for (int i = 0; i < count; i++)
        linear_push(&map, first << i);
    return map;
}

LinearMap linear_of_mask(uint32_t mask) {
    LinearMap map = {0};
    for (; mask; mask &= mask - 1)
        linear_push(&map, mask & -mask);
    return map;
}

void linear_push(LinearMap *map, uint32_t column) {
    map->columns[map->count++] = column;
}

LinearMap linear_join(LinearMap low, LinearMap high) {
    for (int i = 0; i < high.count; i++)
        linear_push(&low, high.columns[i]);
    return low;
}

LinearMap linear_range(LinearMap map, int from, int to) {
    LinearMap part = {0};
    for (int i = from; i < min_int(to, map.count); i++)
        linear_push(&part, map.columns[i]);
    return part;
}

LinearMap linear_without(LinearMap map, uint32_t outputs) {
    LinearMap rest = {0};
    for (int i = 0; i < map.count; i++)
        if (map.columns[i] && !(map.columns[i] & outputs))
            linear_push(&rest, map.columns[i]);
    return rest;
}

LinearMap linear_within(LinearMap map, uint32_t outputs) {
    return linear_without(map, ~outputs);
}

uint32_t linear_column(const LinearMap *map, int input) {
    return input < map->count ? map->columns[input] : 0;
}

uint32_t linear_apply(const LinearMap *map, uint32_t input) {
    uint32_t output = 0;
    for (int i = 0; i < map->count; i++)
        if (input >> i & 1)
            output ^= map->columns[i];
    return output;
}

LinearMap linear_compose(LinearMap outer, LinearMap inner) {
    for (int i = 0; i < inner.count; i++)
        inner.columns[i] = linear_apply(&outer, inner.columns[i]);
    return inner;
}

LinearMap linear_invert(LinearMap map) {
    LinearMap inverse = {0};
    for (int i = 0; i < map.count; i++) {
        if (!map.columns[i])
            continue;
        int output = log2_of(map.columns[i]);
        inverse.count = max_int(inverse.count, output + 1);
        inverse.columns[output] = 1u << i;
    }
    return inverse;
}

LinearMap linear_masked(LinearMap map, uint32_t outputs) {
    for (int i = 0; i < map.count; i++)
        map.columns[i] &= outputs;
    return map;
}

// Gaussian elimination: each column that is left cancels its lowest bit in all later ones.
int linear_rank(LinearMap map) {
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

bool linear_equal(LinearMap a, LinearMap b) {
    for (int i = 0; i < max_int(a.count, b.count); i++)
        if (linear_column(&a, i) != linear_column(&b, i))
            return false;
    return true;
}

int linear_find(const LinearMap *map, uint32_t column) {
    for (int i = 0; i < map->count; i++)
        if (map->columns[i] == column)
            return i;
    return -1;
}

uint32_t linear_reach(LinearMap map) {
    uint32_t reach = 0;
    for (int i = 0; i < map.count; i++)
        reach |= map.columns[i];
    return reach;
}

uint32_t linear_unused_inputs(LinearMap map) {
    uint32_t unused = 0;
    for (int i = 0; i < map.count; i++)
        if (!map.columns[i])
            unused |= 1u << i;
    return unused;
}

int linear_contiguous(LinearMap map, uint32_t first) {
    int count = 0;
    while (count < map.count && map.columns[count] == first << count)
        count++;
    return count;
}
