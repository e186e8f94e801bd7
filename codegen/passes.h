// The back end's passes, in the order in which codegen.c runs them. Each file says what its pass needs and
// what it leaves.
#ifndef TILEC_CODEGEN_PASSES_H
#define TILEC_CODEGEN_PASSES_H

#include "codegen/backend.h"

// Runs them all but the printer, under the cheapest plan that fits, if any does.
Backend *plan_kernel(Kernel *kernel, const CodegenOptions *options, bool verifies);

void expand_shape_ops(Kernel *kernel); // before the target-independent passes

void lower_interface(Backend *backend);
void count_loops(Backend *backend);
void describe_workload(Backend *backend);
void survey_memory(Backend *backend);
void choose_mma_instructions(Backend *backend);
void choose_team(Backend *backend);
void lay_out_mmas(Backend *backend);
void skip_padding(Backend *backend);
void defer_folds(Backend *backend);
void split_loop(Backend *backend);
void divide_loads(Backend *backend);
void select_copies(Backend *backend);
void choose_roles(Backend *backend);
void schedule_blocks(Backend *backend);
void pipeline_loads(Backend *backend);
void place_mma_operands(Backend *backend);
void compact_loops(Backend *backend);
void hoist_loads(Backend *backend);
void load_small_tiles_ahead(Backend *backend);
void prefetch_epilogue(Backend *backend);
void await_previous_kernel(Backend *backend);
void release_slots(Backend *backend);
void assign_layouts(Backend *backend);
void lower_folds(Backend *backend);
void lower_effects(Backend *backend);
void stage_stores(Backend *backend);
void plan_shared_accesses(Backend *backend);
void overlap_products(Backend *backend);
void place_mma_waits(Backend *backend);
void alternate_teams(Backend *backend);
void plan_shared_memory(Backend *backend);
void plan_registers(Backend *backend);
int most_registers(const Backend *backend); // that a thread which computes can have
void insert_barriers(Backend *backend);
void measure_pace(Backend *backend);
void print_cuda(Backend *backend);

int find_stream(const Workload *workload, int section, const Array *array); // -1 if it has none

#endif
