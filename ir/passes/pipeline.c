// The order of the target-independent passes.
#include "ir/passes/passes.h"
#include "ir/verify.h"

const Pass OPTIMIZATION_PASSES[] = {
    {0},
};

void optimize_kernel(Kernel *kernel) {
    for (const Pass *pass = OPTIMIZATION_PASSES; pass->name; pass++) {
        pass->run(kernel);
        verify_kernel(kernel, pass->name);
    }
}
