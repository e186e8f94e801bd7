#include "ir/interp/sanitizer/shadow.h"

#include <stdlib.h>

#include "support/bits.h"

// The bytes from an array's lowest element to the end of its highest.
typedef struct Span {
    uintptr_t begin, end;
    const Array *array;
} Span;

// False if the array is empty.
static bool measure(ShadowArray *shadow, const Array *array, const HostLaunch *launch, Span *span) {
    const HostArray *host = &launch->arrays[array->index];
    int bytes = dtype_bytes(array->dtype);
    *shadow = (ShadowArray){.rank = array->rank, .strides = host->strides};
    for (int axis = 0; axis < array->rank; axis++) {
        const Value *extent = array->extents[axis];
        shadow->shape[axis] = (int64_t)(extent->op ? extent->op->bits : launch->parameters[extent->index]);
        if (!shadow->shape[axis])
            return false;
    }
    *span = (Span){(uintptr_t)host->data, (uintptr_t)host->data + (uintptr_t)bytes, array};
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t reach = (shadow->shape[axis] - 1) * host->strides[axis] * bytes;
        *(reach < 0 ? &span->begin : &span->end) += (uintptr_t)reach;
    }
    return true;
}

static int compare_beginnings(const void *a, const void *b) {
    uintptr_t first = ((const Span *)a)->begin, second = ((const Span *)b)->begin;
    return (first > second) - (first < second);
}

// Elements are aligned to their size, so each covers a whole number of cells as wide as the narrowest.
static bool share_cells(Shadow *shadow, const HostLaunch *launch, const Span *spans, int count,
                        uintptr_t end) {
    int cell_bytes = dtype_bytes(spans[0].array->dtype);
    bool writable = false, has_output = false;
    for (int i = 0; i < count; i++) {
        cell_bytes = min_int(cell_bytes, dtype_bytes(spans[i].array->dtype));
        writable |= spans[i].array->role != ARRAY_INPUT;
        has_output |= spans[i].array->role == ARRAY_OUTPUT;
    }
    if (!writable)
        return true;
    uintptr_t begin = spans[0].begin;
    Cell *cells = (Cell *)calloc((end - begin) / (size_t)cell_bytes, sizeof(Cell));
    shadow->arrays[spans[0].array->index].allocation = cells;
    for (int i = 0; cells && i < count; i++) {
        const Array *array = spans[i].array;
        ShadowArray *own = &shadow->arrays[array->index];
        own->origin = cells + ((uintptr_t)launch->arrays[array->index].data - begin) / (size_t)cell_bytes;
        own->cells_per_element = dtype_bytes(array->dtype) / cell_bytes;
        own->overlaps_output = has_output;
    }
    return cells;
}

bool make_shadow(Shadow *shadow, const Kernel *kernel, const HostLaunch *launch) {
    Span spans[MAX_ARRAYS];
    int count = 0;
    for (int i = 0; i < kernel->arrays.count; i++)
        count += measure(&shadow->arrays[i], kernel->arrays.items[i], launch, &spans[count]);
    qsort(spans, (size_t)count, sizeof *spans, compare_beginnings);
    for (int first = 0, next = 0; first < count; first = next) {
        uintptr_t end = spans[first].end;
        for (; next < count && spans[next].begin < end; next++)
            end = spans[next].end > end ? spans[next].end : end;
        if (!share_cells(shadow, launch, &spans[first], next - first, end))
            return false;
    }
    return true;
}

void free_shadow(Shadow *shadow) {
    for (int i = 0; i < MAX_ARRAYS; i++)
        free((void *)shadow->arrays[i].allocation);
}

bool next_element(const ShadowArray *array, ElementWalk *walk) {
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        if (array->strides[axis] && walk->index[axis] + 1 < array->shape[axis]) {
            walk->index[axis]++;
            walk->offset += array->strides[axis];
            return true;
        }
        walk->offset -= walk->index[axis] * array->strides[axis];
        walk->index[axis] = 0;
    }
    return false;
}
