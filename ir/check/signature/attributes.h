// The attributes before a kernel: `@fast_math`, `@hint` and `@tune`.
#ifndef TILEC_IR_CHECK_SIGNATURE_ATTRIBUTES_H
#define TILEC_IR_CHECK_SIGNATURE_ATTRIBUTES_H

#include "ir/check/terms/builder.h"

// Checks their form, and fills in `Signature.tune`.
void read_attributes(Builder *builder, Signature *signature);

// Sets `fast_math` and `hints` of the kernel being built. Hints may use its constants.
void apply_attributes(Builder *builder);

#endif
