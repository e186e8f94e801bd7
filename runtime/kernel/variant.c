// Turns a call into the generator's options, and keeps what comes out for the calls that are like it.
#include "runtime/kernel/variant.h"

#include <stdlib.h>

#include "ir/check/hints.h"
#include "runtime/kernel/program_cache.h"
#include "support/bits.h"

enum {
    FEW_BLOCKS_PER_SM = 4,
    MAX_KEY_WORDS = 2 + 2 * MAX_ARRAYS,
    MAX_ARGUMENT_BYTES = 4096, // CUDA's limit before 12.1
    TENSOR_MAP_ALIGNMENT = 64,
};

static CodegenOptions codegen_options(const Call *call) {
    const tilec_options *asked = &call->target->options;
    const int64_t *grid = call->grid;
    int64_t blocks = grid[0] * grid[1] * grid[2], sm_count = call->target->sm_count;
    CodegenOptions options = {.arch = asked->arch,
                              .wide_grid = grid[1] > MAX_GRID_YZ || grid[2] > MAX_GRID_YZ,
                              .dependent_launch = launches_dependently(asked),
                              .line_directives = asked->line_info};
    if (blocks == 0)
        return options;
    for (int axis = 0; axis < 3; axis++)
        options.even_blocks[axis] = grid[axis] % 2 == 0;
    for (int each = FEW_BLOCKS_PER_SM; each >= 1 && blocks <= each * sm_count; each /= 2)
        options.blocks_per_sm = each;
    return options;
}

// Returns the number of words. The key holds the context, then all that `generate_program` reads beyond the
// instance.
static size_t make_key(const Call *call, uint64_t *key) {
    CodegenOptions options = codegen_options(call);
    size_t words = 0;
    key[words++] = call->target->gpu->context_id;
    key[words++] =
        (uint64_t)(options.wide_grid | options.dependent_launch << 1 | options.line_directives << 2 |
                   options.even_blocks[0] << 3 | options.even_blocks[1] << 4 | options.even_blocks[2] << 5 |
                   options.blocks_per_sm << 6);
    for (int i = 0; i < call->instance->kernel->arrays.count; i++) {
        const ArrayFacts *facts = &call->facts[i];
        key[words++] = (uint64_t)(facts->small | facts->mappable << 1 | (facts->unit_axis + 1) << 8 |
                                  facts->alignment << 16 | facts->extent_alignment << 24);
        key[words++] = facts->overlaps;
    }
    return words;
}

typedef struct Generation {
    const Call *call;
    Generated *generated;
} Generation;

static void build_ir(Compilation *compilation, void *data) {
    const Generation *job = data;
    Kernel *kernel = job->generated->kernel = build_kernel(compilation, job->call->instance->binding);
    Hints overrides = job->call->instance->configuration->hints;
    for (const HintInfo *hint = HINT_INFOS; hint < HINT_INFOS + HINT_INFO_COUNT; hint++)
        if (*hint_field(&overrides, hint))
            *hint_field(&kernel->hints, hint) = *hint_field(&overrides, hint);
    if (overrides.copy != HINT_AUTO)
        kernel->hints.copy = overrides.copy;
    for (int i = 0; i < kernel->arrays.count; i++)
        kernel->arrays.items[i]->facts = job->call->facts[i];
}

static int argument_bytes(const Program *program) {
    int total = 0;
    for (int i = 0; i < program->arguments.count; i++) {
        const Argument *argument = &program->arguments.items[i];
        bool is_map = argument->kind == ARGUMENT_TENSOR_MAP;
        int bytes = is_map ? (int)sizeof(CUtensorMap) : max_int(argument->bytes, 1);
        total = round_up(total, is_map ? TENSOR_MAP_ALIGNMENT : bytes) + bytes;
    }
    return total;
}

static void build_program(Compilation *compilation, void *data) {
    Generated *generated = data;
    const Program *program = generated->program = generate_cuda(generated->kernel, &generated->options);
    if (argument_bytes(program) > MAX_ARGUMENT_BYTES || program->arguments.count > MAX_ARGUMENTS ||
        program->tensor_maps.count > MAX_TENSOR_MAPS)
        report_fatal(
            compilation, generated->kernel->pos,
            "the kernel has too many arguments for a GPU: they come to %d values in %d bytes, but the "
            "limits are %d and %d",
            program->arguments.count, argument_bytes(program), MAX_ARGUMENTS, MAX_ARGUMENT_BYTES);
}

tilec_status generate_ir(const Call *call, Generated *generated) {
    generated->compilation.source = call->instance->compilation.source;
    return run_compiler(&generated->compilation, build_ir, &(Generation){call, generated},
                        TILEC_ERROR_PROGRAM);
}

tilec_status generate_program(const Call *call, Generated *generated) {
    TRY(generate_ir(call, generated));
    generated->options = codegen_options(call);
    generated->options.dump_after = call->target->options.dump_after;
    return run_compiler(&generated->compilation, build_program, generated, TILEC_ERROR_PROGRAM);
}

FunctionSource function_source(const Gpu *gpu, const Generated *generated) {
    return (FunctionSource){generated->kernel, generated->program,
                            job_for_gpu(gpu, generated->program, &generated->options)};
}

static void *duplicate(const void *items, int count, size_t item_size) {
    void *copy = calloc((size_t)count + 1, item_size);
    return copy && count ? memcpy(copy, items, (size_t)count * item_size) : copy;
}

tilec_status variant_create(const Call *call, const Program *program, const Function *function,
                            Variant **variant) {
    uint64_t key[MAX_KEY_WORDS];
    size_t key_bytes = make_key(call, key) * sizeof *key;
    Variant *fresh = calloc(1, sizeof *fresh + key_bytes);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    memcpy(fresh->key, key, key_bytes);
    fresh->function = function;
    Program *kept = &fresh->program;
    copy_launch_numbers(kept, program);
    kept->arguments.items = duplicate(program->arguments.items, program->arguments.count, sizeof(Argument));
    kept->tensor_maps.items =
        duplicate(program->tensor_maps.items, program->tensor_maps.count, sizeof(TensorMapPlan));
    if (!kept->arguments.items || !kept->tensor_maps.items) {
        variant_free(fresh);
        return FAIL_OUT_OF_MEMORY();
    }
    *variant = fresh;
    return TILEC_OK;
}

void variant_free(Variant *variant) {
    if (!variant)
        return;
    free(variant->program.arguments.items);
    free(variant->program.tensor_maps.items);
    free(variant);
}

static tilec_status add_variant(const Call *call, const Program *program, const Variant **variant) {
    Gpu *gpu = call->target->gpu;
    CodegenOptions options = codegen_options(call);
    FunctionSource source = {call->instance->kernel, program, job_for_gpu(gpu, program, &options)};
    const Function *function;
    Variant *fresh;
    TRY(shared_function(gpu, &source, &function));
    TRY(variant_create(call, program, function, &fresh));
    PUBLISH(&call->instance->variants, fresh);
    *variant = fresh;
    return TILEC_OK;
}

static tilec_status compile_variant(const Call *call, const uint64_t *key, size_t key_bytes,
                                    const Variant **variant) {
    Hash disk_key = hash_bytes(call->instance->key, key + 1, key_bytes - sizeof *key);
    bool cacheable = add_build_id(&disk_key);
    Bytes storage = {0};
    Program recalled;
    Generated generated = {0};
    bool hit = cacheable && recall_program(disk_key, &storage, &recalled);
    tilec_status status = hit ? TILEC_OK : generate_program(call, &generated);
    if (!status && !hit && cacheable)
        remember_program(disk_key, generated.program);
    if (!status)
        status = add_variant(call, hit ? &recalled : generated.program, variant);
    free(storage.data);
    compilation_free(&generated.compilation);
    return status;
}

tilec_status find_variant(const Call *call, const Variant **variant) {
    uint64_t key[MAX_KEY_WORDS];
    size_t key_bytes = make_key(call, key) * sizeof *key;
    for (*variant = call->instance->variants; *variant; *variant = (*variant)->next)
        if (memcmp((*variant)->key, key, key_bytes) == 0)
            return TILEC_OK;
    return compile_variant(call, key, key_bytes, variant);
}
