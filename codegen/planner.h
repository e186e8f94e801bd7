// Choosing among plans, by lowering each and comparing what it costs.
#ifndef TILEC_CODEGEN_PLANNER_H
#define TILEC_CODEGEN_PLANNER_H

#include "codegen/machine/backend.h"

// Runs the passes on a copy of the kernel.
typedef Backend *Lowering(void *context, Plan plan);

// Gives the cheapest plan that it finds, lowered. If none fits, that of the last has a refusal.
Backend *choose_plan(Lowering *lower, void *context);

// codegen.c: runs all passes but the printer, under the cheapest plan that fits, if any does.
Backend *plan_kernel(Kernel *kernel, const CodegenOptions *options, bool verifies);

#endif
