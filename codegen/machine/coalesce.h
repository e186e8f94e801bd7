// Layouts that suit memory, and within that the kernel's reductions and scans.
#ifndef TILEC_CODEGEN_MACHINE_COALESCE_H
#define TILEC_CODEGEN_MACHINE_COALESCE_H

#include "codegen/machine/backend.h"

// The layout in which `access` is fastest, given the kernel's other accesses.
Layout coalesced_layout(const Backend *backend, const Access *access, Team team);

// Where a loop reduces or scans down the columns of such tiles, gives each warp a strip of whole columns, so
// that it needs no barrier. A strip must be a sector wide. `order` lists the element bits, the nearest first.
void spare_warps_from_folds(const Backend *backend, LinearMap order, DType dtype, Team team, Layout *layout);

#endif
