// Strided copies, with loops for each element size so that the compiler can vectorize them.
#include "ir/interp/strided.h"

#include <string.h>

typedef struct CopyAxis {
    int extent;
    int64_t to_step, from_step; // in bytes
} CopyAxis;

HostArray row_major_array(void *data, Type type) {
    HostArray array = {.data = data};
    int64_t stride = 1;
    for (int axis = type.rank - 1; axis >= 0; axis--) {
        array.strides[axis] = stride;
        stride *= type.shape[axis];
    }
    return array;
}

__attribute__((always_inline)) static inline void copy_sized(size_t bytes, CopyAxis axis, char *restrict to,
                                                             const char *restrict from) {
    if (axis.to_step == (int64_t)bytes && axis.from_step == 0) {
        for (size_t i = 0; i < (size_t)axis.extent; i++)
            memcpy(to + i * bytes, from, bytes);
    } else {
        for (int64_t i = 0; i < axis.extent; i++)
            memcpy(to + i * axis.to_step, from + i * axis.from_step, bytes);
    }
}

static void copy_row(int bytes, CopyAxis axis, char *to, const char *from) {
    if (axis.to_step == bytes && axis.from_step == bytes) {
        memcpy(to, from, (size_t)axis.extent * (size_t)bytes);
        return;
    }
    switch (bytes) {
    case 1: copy_sized(1, axis, to, from); break;
    case 2: copy_sized(2, axis, to, from); break;
    case 4: copy_sized(4, axis, to, from); break;
    default: copy_sized(8, axis, to, from);
    }
}

static void copy_axes(int bytes, const CopyAxis *axes, int rank, char *to, const char *from) {
    if (rank == 1) {
        copy_row(bytes, axes[0], to, from);
        return;
    }
    for (int64_t i = 0; i < axes->extent; i++)
        copy_axes(bytes, axes + 1, rank - 1, to + i * axes->to_step, from + i * axes->from_step);
}

static bool continues_into(CopyAxis outer, CopyAxis inner) {
    return outer.to_step == inner.to_step * inner.extent && outer.from_step == inner.from_step * inner.extent;
}

void copy_box(Type box, const HostArray *to, const HostArray *from) {
    int bytes = dtype_bytes(box.dtype), rank = 0;
    CopyAxis axes[MAX_RANK] = {{1, bytes, bytes}};
    for (int i = 0; i < box.rank; i++) {
        if (box.shape[i] == 1)
            continue;
        CopyAxis axis = {box.shape[i], to->strides[i] * bytes, from->strides[i] * bytes};
        if (rank && continues_into(axes[rank - 1], axis))
            axis.extent *= axes[--rank].extent;
        axes[rank++] = axis;
    }
    copy_axes(bytes, axes, rank ? rank : 1, to->data, from->data);
}

void fill_elements(char *out, int element_bytes, uint64_t bits, int count) {
    copy_row(element_bytes, (CopyAxis){count, element_bytes, 0}, out, (const char *)&bits);
}
