// The passes that plan what goes through shared memory, and when. codegen.c gives their order.
#ifndef TILEC_CODEGEN_MEMORY_PASSES_H
#define TILEC_CODEGEN_MEMORY_PASSES_H

#include "codegen/machine/backend.h"

void survey_memory(Backend *backend);
void list_global_accesses(Backend *backend); // again, for a pass that has replaced some
void divide_chains(Backend *backend);
void hoist_loads(Backend *backend);
void stage_stores(Backend *backend);
void plan_shared_accesses(Backend *backend);
void plan_shared_memory(Backend *backend);
void insert_barriers(Backend *backend);

#endif
