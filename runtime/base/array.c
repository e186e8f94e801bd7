// The geometry of strided arrays.
#include <stdlib.h>

#include "ir/ir.h"
#include "runtime/base/value.h"

// No memory is this large, and sums of a few such sizes cannot overflow.
#define MAX_SPAN_BYTES ((int64_t)1 << MAX_EXTENT_BITS)

// How long to look for two indices of one element before assuming that they exist.
enum { MAX_COLLISION_STEPS = 1 << 22 };

const char *array_defect(const tilec_value *array) {
    if (array->kind != TILEC_ARRAY)
        return "is not an array";
    if (!is_dtype(array->dtype))
        return "has an unknown element type";
    if (array->rank < 0 || array->rank > MAX_RANK)
        return "has a rank outside 0 to 8";
    for (int axis = 0; axis < array->rank; axis++)
        if ((uint64_t)array->shape[axis] >> MAX_EXTENT_BITS)
            return array->shape[axis] < 0 ? "has a negative extent" : "has an extent of 2^60 or more";
    if (array_is_empty(array))
        return NULL;
    int bytes = dtype_bytes((DType)array->dtype);
    if (!array->as.data)
        return "has elements, but its data is NULL";
    if ((uintptr_t)array->as.data & (uintptr_t)(bytes - 1))
        return "has data that is not aligned to its element type";
    double span = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        double stride = (double)array->strides[axis];
        span += (double)(array->shape[axis] - 1) * (stride < 0 ? -stride : stride) * bytes;
    }
    return span < (double)MAX_SPAN_BYTES ? NULL : "spans more bytes than any memory has";
}

bool array_is_empty(const tilec_value *array) {
    for (int axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] == 0)
            return true;
    return false;
}

double array_size(const tilec_value *array) {
    double size = 1;
    for (int axis = 0; axis < array->rank; axis++)
        size *= (double)array->shape[axis];
    return size;
}

Span array_span(const tilec_value *array) {
    if (array_is_empty(array))
        return (Span){0};
    int64_t lowest = 0, highest = 0, bytes = dtype_bytes((DType)array->dtype);
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t reach = (array->shape[axis] - 1) * array->strides[axis];
        *(reach < 0 ? &lowest : &highest) += reach;
    }
    return (Span){(char *)array->as.data + lowest * bytes, (size_t)((highest - lowest + 1) * bytes)};
}

bool array_is_dense(const tilec_value *array) {
    double bytes = array_size(array) * dtype_bytes((DType)array->dtype);
    return (double)array_span(array).bytes == bytes && !array_overlaps_itself(array);
}

// An axis longer than 1. `reach` is how far this axis and those with smaller strides can move an index.
typedef struct Step {
    int64_t stride, last, reach;
} Step;

// Whether moving at most `last` places along each of the first `count` axes can add up to `distance`.
static bool can_reach(const Step *steps, int count, int64_t distance, int *budget) {
    if (distance == 0 || --*budget < 0)
        return true;
    if (count == 0 || llabs(distance) > steps[count - 1].reach)
        return false;
    Step step = steps[count - 1];
    int64_t rest = count > 1 ? steps[count - 2].reach : 0;
    int64_t first = (distance - rest) / step.stride, last = (distance + rest) / step.stride;
    for (int64_t move = first < -step.last ? -step.last : first; move <= last && move <= step.last; move++)
        if (can_reach(steps, count - 1, distance - move * step.stride, budget))
            return true;
    return false;
}

bool array_overlaps_itself(const tilec_value *array) {
    if (array_is_empty(array))
        return false;
    Step steps[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] == 1)
            continue;
        Step step = {.stride = llabs(array->strides[axis]), .last = array->shape[axis] - 1};
        if (step.stride == 0)
            return true;
        int place = count++;
        for (; place > 0 && steps[place - 1].stride > step.stride; place--)
            steps[place] = steps[place - 1];
        steps[place] = step;
    }
    // In any slice of a dense array each stride exceeds the reach below it, so the inner loop never runs.
    int budget = MAX_COLLISION_STEPS;
    int64_t reach = 0;
    for (int i = 0; i < count; i++) {
        for (int64_t move = 1; move <= steps[i].last && move * steps[i].stride <= reach; move++)
            if (can_reach(steps, i, move * steps[i].stride, &budget))
                return true;
        reach += steps[i].last * steps[i].stride;
        steps[i].reach = reach;
    }
    return false;
}
