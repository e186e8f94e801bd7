// Identifies a kernel by what its author wrote, and so by nothing that a new compiler could change.
#ifndef TILEC_RUNTIME_TUNE_FINGERPRINT_H
#define TILEC_RUNTIME_TUNE_FINGERPRINT_H

#include "ir/check/module.h"
#include "runtime/base/hash.h"

// Hashes the tokens of the kernel, and of each helper and constant that it leads to. Spacing, comments, the
// order and the files of definitions, `@tune` and `@hint` make no difference.
Hash fingerprint_kernel(Compilation *compilation, const Signature *signature);

#endif
