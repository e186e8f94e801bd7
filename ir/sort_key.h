// The order of `sort`, as a one-to-one map from the bits of an element to an unsigned integer of its width.
#ifndef TILEC_IR_SORT_KEY_H
#define TILEC_IR_SORT_KEY_H

#include "ir/scalar.h"

typedef struct SortKey {
    bool is_float; // then the other bits of a negative number are flipped too, since they count downwards
    uint64_t ones; // in every bit of the type
    uint64_t sign; // flipped, so that negative numbers come first; 0 if there are none
    // Subtracted last. That many NaNs have a sign and would lie below -inf; so they wrap round to the top.
    uint64_t negative_nans;
} SortKey;

static inline SortKey sort_key_of(DType dtype) {
    SortKey form = {dtype_is(dtype, KIND_FLOAT), .ones = UINT64_MAX >> (64 - 8 * dtype_bytes(dtype))};
    form.sign = dtype_is(dtype, KIND_FLOAT | KIND_SIGNED) ? form.ones ^ form.ones >> 1 : 0;
    form.negative_nans = form.is_float ? form.ones ^ scalar_lowest(dtype) : 0;
    return form;
}

static inline uint64_t apply_sort_key(SortKey form, uint64_t bits) {
    uint64_t flipped = form.is_float && bits & form.sign ? form.ones : form.sign;
    return ((bits ^ flipped) - form.negative_nans) & form.ones;
}

#endif
