// The passes that decide which warps and blocks do what, and in which order. codegen.c gives their order.
#ifndef TILEC_CODEGEN_SCHEDULE_PASSES_H
#define TILEC_CODEGEN_SCHEDULE_PASSES_H

#include "codegen/machine/backend.h"

void choose_team(Backend *backend);
void split_loop(Backend *backend);
void select_copies(Backend *backend);
void specialize_warps(Backend *backend);
void schedule_blocks(Backend *backend);
void pipeline_loads(Backend *backend);
void compact_loops(Backend *backend);
void load_small_tiles_ahead(Backend *backend);
void prefetch_epilogue(Backend *backend);
void prefetch_later_block(Backend *backend);
void await_previous_kernel(Backend *backend);
void release_slots(Backend *backend);
void overlap_products(Backend *backend);
void alternate_teams(Backend *backend);
void share_fences(Backend *backend);
void plan_registers(Backend *backend);
void put_off_copies(Backend *backend);
void put_off_last_steps(Backend *backend);

int most_registers(const Backend *backend);                // that a thread which computes can have
int spare_registers(Backend *backend, const Region *body); // of those that were planned, all through a loop

#endif
