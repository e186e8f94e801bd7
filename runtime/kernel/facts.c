// Works out the facts of an array, from the array itself or from what the caller promises.
#include "runtime/kernel/facts.h"

#include "codegen/codegen.h"
#include "support/bits.h"

enum {
    MAX_MAP_STRIDE_BITS = 40,
    PRODUCT_STEP = 16,      // the least that a tensor core can leave out
    LARGEST_OPERAND = 1024, // a longer axis is not one tile of a product
};

static int normalize_strides(tilec_value *array, bool empty) {
    int long_unit = -1, short_axis = -1;
    for (int axis = 0; axis < array->rank; axis++) {
        if (empty || array->shape[axis] == 1) {
            array->strides[axis] = 0;
            short_axis = axis;
        } else if (array->strides[axis] == 1) {
            long_unit = axis;
        }
    }
    int unit_axis = long_unit >= 0 ? long_unit : short_axis;
    if (unit_axis >= 0)
        array->strides[unit_axis] = 1;
    return unit_axis;
}

static int extent_alignment(int64_t length, int element_bytes) {
    return (uint64_t)length * (uint64_t)element_bytes % MAX_ALIGNMENT == 0 ? MAX_ALIGNMENT : element_bytes;
}

ArrayFacts measure_facts(tilec_value *array) {
    bool empty = array_is_empty(array), strides_map = true;
    int bytes = dtype_bytes((DType)array->dtype), unit_axis = normalize_strides(array, empty);
    uint64_t address_bits = MAX_ALIGNMENT | (empty ? 0 : (uintptr_t)array->as.data), extent_bits = 0;
    int64_t reach = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t stride = array->strides[axis], extent = array->shape[axis];
        extent_bits |= (uint64_t)extent;
        if (empty || extent == 1)
            continue;
        reach += (extent - 1) * (stride < 0 ? -stride : stride);
        if (axis != unit_axis) {
            address_bits |= (uint64_t)(stride * bytes);
            strides_map &= stride > 0 && (stride * bytes) >> MAX_MAP_STRIDE_BITS == 0;
        }
    }
    bool short_axes = extent_bits >> SMALL_EXTENT_BITS == 0;
    ArrayFacts facts = {.unit_axis = unit_axis,
                        .alignment = bytes,
                        .extent_alignment = bytes,
                        .small = short_axes && reach <= INT32_MAX};
    if (unit_axis >= 0) {
        facts.alignment = (int)(address_bits & -address_bits);
        facts.extent_alignment = extent_alignment(array->shape[unit_axis], bytes);
        facts.mappable = facts.alignment == MAX_ALIGNMENT && array->rank <= MAX_MAP_RANK && !empty &&
                         short_axes && strides_map;
    }
    return facts;
}

ArrayFacts assume_facts(const Array *array, const int64_t *shape, int alignment) {
    int bytes = dtype_bytes(array->dtype), last = array->rank - 1;
    // The runtime aligns a scratch array's base, and leaves no gaps between its rows.
    if (array->role == ARRAY_SCRATCH)
        alignment = last == 0         ? MAX_ALIGNMENT
                    : shape[last] < 0 ? bytes
                                      : extent_alignment(shape[last], bytes);
    if (!alignment) {
        uint64_t pitch_bits =
            MAX_ALIGNMENT | (last > 0 && shape[last] > 0 ? (uint64_t)shape[last] * (uint64_t)bytes : 0);
        alignment = (int)(pitch_bits & -pitch_bits);
    }
    alignment = max_int(min_int(alignment, MAX_ALIGNMENT), bytes);
    bool short_axes = true, empty = false;
    double size = 1;
    for (int axis = 0; axis <= last; axis++) {
        short_axes &= shape[axis] < (int64_t)1 << SMALL_EXTENT_BITS;
        empty |= shape[axis] == 0;
        size *= shape[axis] < 0 ? 1 : (double)shape[axis];
    }
    int unknown_length = last > 0 ? alignment : bytes;
    return (ArrayFacts){
        .unit_axis = last,
        .alignment = alignment,
        .extent_alignment = shape[last] < 0 ? unknown_length : extent_alignment(shape[last], bytes),
        .small = short_axes && size - 1 <= INT32_MAX,
        .mappable = alignment == MAX_ALIGNMENT && array->rank <= MAX_MAP_RANK && short_axes && !empty,
    };
}

int padded_extent_bound(int64_t extent) {
    if (extent <= 2 * (int64_t)PRODUCT_STEP || extent > LARGEST_OPERAND)
        return 0;
    int tile = 2 << log2_of((uint64_t)extent - 1),
        bound = round_up((int)extent, max_int(PRODUCT_STEP, tile / 8));
    return bound < tile ? bound : 0;
}
