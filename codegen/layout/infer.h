// Choosing a layout for every tile.
#ifndef TILEC_CODEGEN_LAYOUT_INFER_H
#define TILEC_CODEGEN_LAYOUT_INFER_H

#include "codegen/layout/convert.h"

typedef struct Inference Inference;

// Sets `layout` and `wanted` of every tile, and changes nothing in the IR.
Inference *infer_layouts(Backend *backend);

// The layout in which `op` needs one of its operands; false if any will do.
bool needed_layout(const Inference *inference, const Op *op, int index, Layout *layout);

// The element bits that a reduction or scan runs along.
BitMap folded_bits(const Op *op);

// memory/stage_stores.c: whether a store from `layout` will go through shared memory and TMA.
bool can_stage_store(Backend *backend, const Op *store, const Layout *layout);

#endif
