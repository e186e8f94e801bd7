// The CUDA back end as the runtime sees it: a kernel goes in, and a `Program` comes out.
#ifndef TILEC_CODEGEN_CODEGEN_H
#define TILEC_CODEGEN_CODEGEN_H

#include "codegen/machine/program.h"

// Needs a kernel fresh from the builder, with its hints and array facts filled in, and consumes its body.
// A kernel that does not fit the GPU is reported through `report_fatal`.
Program *generate_cuda(Kernel *kernel, const CodegenOptions *options);

// The same, but only as far as its cost. Gives NULL if it does not fit.
const Cost *plan_cost(Kernel *kernel, const CodegenOptions *options);

// Whether blocks may be able to share a loop of a kernel that is fresh from the builder.
bool may_split(const Kernel *kernel);

#endif
