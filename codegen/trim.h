// Tiles of any width, though the language has only powers of two. Where a kernel treats each column by its
// position in the arrays alone, whichever block it falls in, blocks may take fewer columns each than their
// tiles have, and so come to a number that fills the GPU: 1536 columns are 6 tiles of 256, but 11 of 144.
// The same goes for rows, which the code calls columns too.
#ifndef TILEC_CODEGEN_TRIM_H
#define TILEC_CODEGEN_TRIM_H

#include "codegen/model/estimate.h"
#include "ir/ir.h"

// These need a kernel that is fresh from the builder. The result is zeroed if there is no such axis.
Trimmable find_trimmable(Kernel *kernel, TileSide side);

// Makes the blocks start `width` columns apart, cuts what they store off there, and changes the grid to
// match. That is all it takes to be right; mma/padding.c then saves the work.
void trim_tiles(Kernel *kernel, TileSide side, int width);

#endif
