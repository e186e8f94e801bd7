// Checks that IR is well formed.
#ifndef TILEC_IR_VERIFY_H
#define TILEC_IR_VERIFY_H

#include "ir/ir.h"

// Checks links, dominance and types (not those of OP_MACHINE). A fault ends the compilation with an internal
// error that names `after_pass`.
void verify_kernel(const Kernel *kernel, const char *after_pass);

#endif
