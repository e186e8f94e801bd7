// Placing a tile in shared memory so that the lanes of a warp use different banks.
#ifndef TILEC_CODEGEN_ALGEBRA_BANKS_H
#define TILEC_CODEGEN_ALGEBRA_BANKS_H

#include "codegen/algebra/shared_access.h"

// From the elements `bits` to bytes, for a tile that is written in one layout and read in another. The other
// bits map to zero.
LinearMap conflict_free_offsets(const Layout *from, const Layout *to, LinearMap bits, int element_bytes);

// Each instruction of `plan` takes 2 to this power times as long as it would without bank conflicts.
int conflict_bits(const SharedAccess *plan, int element_bytes);

// How long a warp keeps shared memory busy to move a tile that lies at `offsets`. Each bank serves one word
// in a cycle.
int layout_cycles(const Layout *layout, LinearMap offsets, int element_bytes);

#endif
