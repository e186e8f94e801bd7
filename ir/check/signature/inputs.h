// The first step of a binding: takes in the caller's settings, and the extents and types of the arrays
// passed.
#ifndef TILEC_IR_CHECK_SIGNATURE_INPUTS_H
#define TILEC_IR_CHECK_SIGNATURE_INPUTS_H

#include "ir/check/terms/builder.h"

void take_settings(Builder *builder, Binding *binding, const BindRequest *request);
void take_arrays(Builder *builder, Binding *binding, const BindRequest *request);

// Once the symbols before it are resolved: checks a scalar's setting against its type, and gives a constant's
// setting the kind of its default.
void conform_setting(Builder *builder, const Symbol *symbol);

#endif
