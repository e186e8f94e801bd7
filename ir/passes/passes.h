// The target-independent passes. Each changes only `Kernel.body`; its file says what it needs and leaves.
#ifndef TILEC_IR_PASSES_PASSES_H
#define TILEC_IR_PASSES_PASSES_H

#include "ir/ir.h"

void fuse_accumulation(Kernel *kernel);
void simplify(Kernel *kernel);
void fold_exponents(Kernel *kernel);
void hoist_invariants(Kernel *kernel);
void infer_integer_facts(Kernel *kernel);
void solve_induction(Kernel *kernel);
void fold_by_range(Kernel *kernel);
void find_boxes(Kernel *kernel);
void wrap_offsets(Kernel *kernel);
void narrow_integers(Kernel *kernel);
void guard_masks(Kernel *kernel);

// These two also take IR with OP_MACHINE operations, which they never remove, merge or move.
void remove_dead_code(Kernel *kernel);
void share_common_code(Kernel *kernel);

typedef struct Pass {
    const char *name;
    void (*run)(Kernel *kernel);
} Pass;

// The passes that take a kernel from the builder to a back end, in order, ended by a zeroed entry. They leave
// valid facts.
extern const Pass OPTIMIZATION_PASSES[];

#endif
