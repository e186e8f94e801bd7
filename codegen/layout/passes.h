// The passes that decide which thread holds each element. codegen.c gives their order.
#ifndef TILEC_CODEGEN_LAYOUT_PASSES_H
#define TILEC_CODEGEN_LAYOUT_PASSES_H

#include "codegen/machine/backend.h"

void assign_layouts(Backend *backend);
void batch_exchanges(Backend *backend);

#endif
