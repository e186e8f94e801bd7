// Builds `Kernel.launch`, which build.h describes, and the extents of the kernel's arrays.
#ifndef TILEC_IR_CHECK_SIGNATURE_LAUNCH_H
#define TILEC_IR_CHECK_SIGNATURE_LAUNCH_H

#include "ir/check/terms/builder.h"

// The kernel has its named parameters and its arrays by now.
void build_launch(Builder *builder);

Value *add_parameter(Builder *builder, const char *name, bool is_extent, DType dtype);

#endif
