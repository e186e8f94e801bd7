#include "ir/interp/order.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/interp/strided.h"
#include "ir/scalar.h"
#include "ir/sort_key.h"

static void write_bits(const Interpreter *interp, const Value *value, int index, uint64_t bits) {
    DType dtype = value->type.dtype;
    memcpy(element_at(buffer_of(interp, value), dtype, index), &bits, (size_t)dtype_bytes(dtype));
}

void run_take(const Interpreter *interp, const Op *op) {
    const Value *tile = operand(op, 0), *taken = result(op, 0);
    for (int i = 0; i < type_size(taken->type); i++) {
        int source = 0, rest = i;
        for (int axis = tile->type.rank - 1, stride = 1; axis >= 0; stride *= tile->type.shape[axis--]) {
            uint64_t position = axis == op->axis ? read_bits(interp, operand(op, 1), i) : (uint64_t)rest;
            source += stride * (int)(position & (uint64_t)(tile->type.shape[axis] - 1));
            rest /= taken->type.shape[axis];
        }
        write_bits(interp, taken, i, read_bits(interp, tile, source));
    }
}

typedef struct Entry {
    uint64_t key, bits;
    int position;
} Entry;

static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->position - b->position;
}

void run_sort(Interpreter *interp, const Op *op) {
    Type type = operand(op, 0)->type;
    SortKey form = sort_key_of(type.dtype);
    int extent = type.shape[op->fold.axis], kept = result(op, 0)->type.shape[op->fold.axis];
    int stride = (int)row_major_array(NULL, type).strides[op->fold.axis];
    bool has_positions = op->results.count == 2;
    Entry *entries = (Entry *)borrow_workspace(interp, (size_t)extent * sizeof *entries);
    for (int line = 0; line < type_size(type) / extent; line++) {
        int outer = line / stride, inner = line % stride;
        for (int i = 0; i < extent; i++) {
            uint64_t bits = read_bits(interp, operand(op, 0), (outer * extent + i) * stride + inner);
            if (has_positions && form.is_float && isnan(scalar_to_double(type.dtype, bits)))
                bits = form.ones >> 1;
            uint64_t key = apply_sort_key(form, bits);
            entries[i] = (Entry){op->fold.reverse ? ~key : key, bits, i};
        }
        qsort(entries, (size_t)extent, sizeof *entries, compare_entries);
        for (int i = 0; i < kept; i++) {
            int place = (outer * kept + i) * stride + inner;
            write_bits(interp, result(op, 0), place, entries[i].bits);
            if (has_positions)
                write_bits(interp, result(op, 1), place, (uint64_t)entries[i].position);
        }
    }
}

// Floats add up as f64, so that an f32 bin is as accurate as a `sum`, which adds in a tree.
void run_histogram(Interpreter *interp, const Op *op) {
    const Value *weights = operand(op, 0), *histogram = result(op, 0);
    DType dtype = weights->type.dtype, wide = dtype_is(dtype, KIND_FLOAT) ? DTYPE_F64 : DTYPE_I64;
    int bins = histogram->type.shape[0];
    uint64_t *sums = (uint64_t *)borrow_workspace(interp, (size_t)bins * sizeof *sums);
    memset(sums, 0, (size_t)bins * sizeof *sums);
    for (int i = 0; i < type_size(weights->type); i++) {
        if (!read_bits(interp, operand(op, 2), i))
            continue;
        uint64_t *sum = &sums[read_bits(interp, operand(op, 1), i)];
        uint64_t terms[] = {*sum, scalar_cast(wide, dtype, read_bits(interp, weights, i))};
        *sum = scalar_apply(OP_ADD, wide, (DType[]){wide, wide}, terms);
    }
    for (int bin = 0; bin < bins; bin++)
        write_bits(interp, histogram, bin, scalar_cast(dtype, wide, sums[bin]));
}
