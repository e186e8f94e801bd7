// The passes that measure a kernel for the cost model. codegen.c gives their order.
#ifndef TILEC_CODEGEN_COST_PASSES_H
#define TILEC_CODEGEN_COST_PASSES_H

#include "codegen/machine/backend.h"

void describe_workload(Backend *backend);
void measure_pace(Backend *backend);

int find_stream(const Workload *workload, int section, const Array *array); // -1 if it has none

#endif
