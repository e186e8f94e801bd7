// Arrays and the views of them. A view leaves no trace in the IR but the indices and bounds of each access.
#ifndef TILEC_IR_CHECK_TERMS_VIEW_H
#define TILEC_IR_CHECK_TERMS_VIEW_H

#include "ir/check/terms/builder.h"

// Scalars of type i64 that count from the start of the array. Each may be absent.
typedef struct ViewAxis {
    Term fixed, lower, upper;
    Term step; // from 1 to 2^MAX_EXTENT_BITS
} ViewAxis;

typedef struct View {
    const Symbol *symbol;
    int rank;        // the number of axes that are not fixed
    ViewAxis axes[]; // one for each of the array's
} View;

Term view_of_array(Builder *builder, const Symbol *symbol, DType dtype);
View *copy_view(Builder *builder, const View *view);
int array_axis(const View *view, int view_axis);
bool is_strided(const View *view); // so that its tiles are no boxes of the array

// `extent` is that of the array on the axis.
void fix_axis(Builder *builder, View *view, int axis, Term index);
void narrow_axis(Builder *builder, View *view, int axis, Term extent, Term lowest, Term end);
void stride_axis(Builder *builder, View *view, int axis, Term step);
Term view_extent(Builder *builder, const View *view, int axis, const Term *extents);

// Makes a memory operation with no operands but those of its axes, in no region yet. `indices` has an i64 for
// each axis of the view, counted from the view's start, and all are broadcast to `index_shape`.
Op *new_access(Builder *builder, Opcode code, Term view, const Term *indices, Type index_shape);

#endif
