// One reciprocal serves the elements of a thread that have one divisor.
#ifndef TILEC_CODEGEN_MACHINE_QUOTIENTS_H
#define TILEC_CODEGEN_MACHINE_QUOTIENTS_H

#include "codegen/machine/backend.h"

// The register bits of those elements, or none if `op` is not an exact f32 division that gains from that.
LinearMap run_of_dividends(Backend *backend, const Op *op);

#endif
