// The last pass, which decides nothing.
#ifndef TILEC_CODEGEN_PRINT_PASSES_H
#define TILEC_CODEGEN_PRINT_PASSES_H

#include "codegen/machine/backend.h"

void print_cuda(Backend *backend);

#endif
