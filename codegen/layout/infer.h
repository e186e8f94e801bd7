// Choosing a layout for every tile.
#ifndef TILEC_CODEGEN_LAYOUT_INFER_H
#define TILEC_CODEGEN_LAYOUT_INFER_H

#include "codegen/layout/convert.h"

typedef struct Inference Inference;

// Sets `layout` and `wanted` of every tile, and changes nothing in the IR.
Inference *infer_layouts(Backend *backend);

// The layout in which `op` needs one of its operands; false if any will do.
bool needed_layout(const Inference *inference, const Op *op, int index, Layout *layout);

#endif
