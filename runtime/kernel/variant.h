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

// All that a plan depends on beyond the instance and the grid: the GPU, the options and the arrays' facts.
// Returns the number of words.
enum {
    MODEL_WORDS = sizeof(GpuModel) / sizeof(uint64_t),
    MAX_CLASS_WORDS = 1 + MODEL_WORDS + 2 * MAX_ARRAYS
};
_Static_assert(sizeof(GpuModel) % sizeof(uint64_t) == 0, "a model is whole words");
size_t class_words(const Call *call, uint64_t *words);

// Covers all that the call's program depends on, and is the same in every process.
Hash variant_key(const Call *call);

// A kernel of its own for the generator to consume, with its hints and these facts.
Kernel *build_with_facts(Compilation *compilation, const Instance *instance, const ArrayFacts *facts);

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

// Saves a later launch the generator.
void remember_variant(const Call *call, const Program *program);

FunctionSource function_source(const Gpu *gpu, const Generated *generated);

typedef struct Variant {
    struct Variant *next;
    const Function *function; // NULL if it could be neither compiled nor found in the cache
    Program program;          // only its numbers, arguments and tensor maps, which the variant owns
    uint64_t key[];
} Variant;

// Makes a variant that is in no list, and does not own its function.
tilec_status variant_create(const Call *call, const Program *program, const Function *function,
                            Variant **variant);
void variant_free(Variant *variant);

// Finds the variant for a call on a GPU, or compiles it. Unless the call insists, TILEC_ERROR_UNAVAILABLE may
// come without a message.
tilec_status find_variant(const Call *call, const Variant **variant);

#endif
