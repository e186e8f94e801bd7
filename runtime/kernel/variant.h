// An instance compiled for one set of array facts, and loaded into one context.
#ifndef TILEC_RUNTIME_KERNEL_VARIANT_H
#define TILEC_RUNTIME_KERNEL_VARIANT_H

#include "runtime/cuda/function.h"
#include "runtime/kernel/call.h"

enum {
    WARP_THREADS = 32,
    MAX_GRID_YZ = 65535, // CUDA's limit on the second and third block counts
    MAX_ARGUMENTS = 1024,
    MAX_TENSOR_MAPS = 32,
};

// Before sm_90, a dependent launch is an ordinary one.
static inline bool launches_dependently(const tilec_options *options) {
    return options->dependent_launch && options->arch >= 90;
}

// The generator's input and output for a call. Start one zeroed, and free its compilation.
typedef struct Generated {
    Compilation compilation;
    CodegenOptions options;
    Kernel *kernel;
    const Program *program;
} Generated;

// Stops before the generator, with the hints and the facts in the kernel.
tilec_status generate_ir(const Call *call, Generated *generated);
tilec_status generate_program(const Call *call, Generated *generated);

FunctionSource function_source(const Gpu *gpu, const Generated *generated);

typedef struct Variant {
    struct Variant *next;
    const Function *function;
    Program program; // only its numbers, arguments and tensor maps, which the variant owns
    uint64_t key[];
} Variant;

// Makes a variant that is in no list, and does not own its function.
tilec_status variant_create(const Call *call, const Program *program, const Function *function,
                            Variant **variant);
void variant_free(Variant *variant);

// Finds the variant for a call on a GPU, or compiles it.
tilec_status find_variant(const Call *call, const Variant **variant);

#endif
