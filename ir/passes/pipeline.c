// The order of the target-independent passes.
#include "ir/passes/passes.h"
#include "ir/verify.h"

#define PASS(function)                                                                                       \
    { #function, function }

const Pass OPTIMIZATION_PASSES[] = {
    PASS(simplify),
    PASS(infer_integer_facts),
    PASS(fold_by_range),
    PASS(simplify),
    PASS(infer_integer_facts),
    PASS(guard_masks),
    PASS(simplify),
    PASS(infer_integer_facts),
    PASS(narrow_integers),
    PASS(simplify),
    PASS(hoist_invariants),
    PASS(share_common_code),
    PASS(infer_integer_facts),
    {0},
};

void optimize_kernel(Kernel *kernel) {
    for (const Pass *pass = OPTIMIZATION_PASSES; pass->name; pass++) {
        pass->run(kernel);
        verify_kernel(kernel, pass->name);
    }
}
