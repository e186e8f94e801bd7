// The choices of a kernel's `const` clause: `TM in [64, 128]`.
#ifndef TILEC_IR_CHECK_SIGNATURE_CHOICES_H
#define TILEC_IR_CHECK_SIGNATURE_CHOICES_H

#include "ir/check/terms/builder.h"

// Fills in `Signature.choices`, and reports what the caller sees that depends on one.
void read_choices(Builder *builder, Signature *signature);

#endif
