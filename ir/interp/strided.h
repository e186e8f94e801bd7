// Copies boxes of elements between strided places, which is all that loads, stores and shape operations do.
#ifndef TILEC_IR_INTERP_STRIDED_H
#define TILEC_IR_INTERP_STRIDED_H

#include "ir/interp/interp.h"

HostArray row_major_array(void *data, Type type);

// Copies a box of `box.shape`, whose extents need not be powers of two. The two places must not overlap.
void copy_box(Type box, const HostArray *to, const HostArray *from);

void fill_elements(char *out, int element_bytes, uint64_t bits, int count);

#endif
