// Works out tiles that depend on nothing but positions and constants, such as the index of a `flip`.
#ifndef TILEC_CODEGEN_LOWER_CONSTANT_TILES_H
#define TILEC_CODEGEN_LOWER_CONSTANT_TILES_H

#include "codegen/algebra/layout.h"

// Element e has the bits `entries`[`entry_of`(e)].
typedef struct ConstantTile {
    const uint64_t *entries; // NULL if the tile is not constant, or too much work
    LinearMap entry_of;
} ConstantTile;

ConstantTile evaluate_tile(Arena *arena, const Value *value);

#endif
