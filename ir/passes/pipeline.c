// The order of the target-independent passes.
#include "ir/passes/passes.h"

// clang-format off
#define PASS(function) {#function, function}

const Pass OPTIMIZATION_PASSES[] = {
    PASS(fuse_accumulation),
    PASS(simplify),
    PASS(fold_exponents),
    PASS(infer_integer_facts),
    PASS(solve_induction),
    PASS(fold_by_range),
    PASS(share_common_code),
    PASS(find_boxes),
    PASS(simplify),
    PASS(infer_integer_facts),
    PASS(guard_masks),
    PASS(wrap_offsets),
    PASS(simplify),
    PASS(infer_integer_facts),
    PASS(narrow_integers),
    PASS(simplify),
    PASS(hoist_invariants),
    PASS(share_common_code),
    PASS(infer_integer_facts),
    {0},
};
// clang-format on
