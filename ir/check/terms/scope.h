// Local names, and the frames of inlined calls that hold them.
#ifndef TILEC_IR_CHECK_TERMS_SCOPE_H
#define TILEC_IR_CHECK_TERMS_SCOPE_H

#include "ir/check/terms/builder.h"

// The new frame sees none of the present one's names.
Frame *enter_frame(Builder *builder, bool sees_signature);
void leave_frame(Builder *builder);

int open_scope(const Builder *builder);
void close_scope(Builder *builder, int scope);

Variable *hidden_variable(Builder *builder, Term term);
Variable *declare_variable(Builder *builder, const char *name, SourcePos pos, const char *declared_as,
                           Term term);
Variable *find_variable(const Builder *builder, const char *name); // NULL if the frame has none
void set_variable(Builder *builder, Variable *variable, Term term);

DType find_dtype(const char *name); // DTYPE_UNKNOWN if there is none

#endif
