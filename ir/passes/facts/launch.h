// What a block may assume because it was launched at all.
#ifndef TILEC_IR_PASSES_FACTS_LAUNCH_H
#define TILEC_IR_PASSES_FACTS_LAUNCH_H

#include "ir/passes/facts/transfer.h"

// From the facts of the arrays.
void infer_parameter_facts(const Kernel *kernel);

// Sharpens the parameters' facts: every `requires` held, and no block count was below 1. Needs the facts of
// the launch region.
void assume_launch_succeeded(const Kernel *kernel);

static inline Value *block_count(const Kernel *kernel, int axis) {
    return operand(kernel->launch->last, axis);
}

// For OP_BID, OP_NUM_BLOCKS and OP_SM_COUNT.
IntegerFacts facts_of_grid_query(const Kernel *kernel, const Op *op);

#endif
