// The passes that choose how products are carried out. codegen.c gives their order.
#ifndef TILEC_CODEGEN_MMA_PASSES_H
#define TILEC_CODEGEN_MMA_PASSES_H

#include "codegen/machine/backend.h"

void choose_mma_instructions(Backend *backend);
void group_mmas(Backend *backend);
void lay_out_mmas(Backend *backend);
void skip_padding(Backend *backend);
void place_mma_operands(Backend *backend);
void place_mma_waits(Backend *backend);

#endif
