// Shadow memory: a cell beside each element that a kernel can write. Arguments that overlap share their
// cells.
#ifndef TILEC_IR_INTERP_SANITIZER_SHADOW_H
#define TILEC_IR_INTERP_SANITIZER_SHADOW_H

#include "ir/interp/interp.h"

typedef const struct History *Cell; // NULL at first

typedef struct ShadowArray {
    int rank;
    int64_t shape[MAX_RANK];
    const int64_t *strides;
    Cell *origin;          // of the element whose indices are all 0; NULL if nothing can write the array
    int cells_per_element; // more than one if it overlaps an array of narrower elements
    bool overlaps_output;
    Cell *allocation; // owned by the first of those that share it
} ShadowArray;

typedef struct Shadow {
    ShadowArray arrays[MAX_ARRAYS]; // as in `Kernel.arrays`
} Shadow;

// `shadow` starts zeroed. False if memory ran out; free it in either case.
bool make_shadow(Shadow *shadow, const Kernel *kernel, const HostLaunch *launch);
void free_shadow(Shadow *shadow);

// `offset` is in elements, as the strides are.
static inline Cell *cells_at(const ShadowArray *array, int64_t offset) {
    return array->origin + offset * array->cells_per_element;
}

// A zeroed one is at the first element.
typedef struct ElementWalk {
    int64_t index[MAX_RANK], offset;
} ElementWalk;

// Steps in row-major order, passing over the repeats along a stride of 0. False after the last element.
bool next_element(const ShadowArray *array, ElementWalk *walk);

#endif
