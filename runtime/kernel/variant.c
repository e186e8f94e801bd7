// Turns a call into the generator's options, and keeps what comes out for the calls that are like it.
#include "runtime/kernel/variant.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/kernel/describe.h"
#include "runtime/kernel/program_cache.h"
#include "support/bits.h"

enum {
    FEW_BLOCKS_PER_SM = 4,
    MAX_KEY_WORDS = 2 + MAX_CLASS_WORDS,
    MAX_ARGUMENT_BYTES = 4096, // CUDA's limit before 12.1
    TENSOR_MAP_ALIGNMENT = 64,
};

static CodegenOptions codegen_options(const Call *call) {
    const tilec_options *asked = &call->target->options;
    const int64_t *grid = call->grid;
    // A grid that is sized by the multiprocessors fills another GPU as it does this one.
    int64_t blocks = grid[0] * grid[1] * grid[2],
            sm_count = call->instance->reads_sm_count ? call->target->sm_count : call->model.sm_count;
    CodegenOptions options = {.arch = asked->arch,
                              .gpu = call->model,
                              .splits = call->split.parts > 1,
                              .width = call->split.width,
                              .side = call->split.side,
                              .wide_grid = grid[1] > MAX_GRID_YZ || grid[2] > MAX_GRID_YZ,
                              .dependent_launch = launches_dependently(asked),
                              .line_directives = asked->line_info};
    if (blocks == 0)
        return options;
    for (int axis = 0; axis < 3; axis++) {
        options.even_blocks[axis] = grid[axis] % 2 == 0;
        options.likely_one_block[axis] = options.dependent_launch && grid[axis] == 1;
    }
    for (int each = FEW_BLOCKS_PER_SM; each >= 1 && blocks <= each * sm_count; each /= 2)
        options.blocks_per_sm = each;
    return options;
}

size_t class_words(const Call *call, uint64_t *words) {
    words[0] = launches_dependently(&call->target->options);
    memcpy(words + 1, &call->model, sizeof call->model);
    size_t count = 1 + MODEL_WORDS;
    for (int i = 0; i < call->instance->kernel->arrays.count; i++) {
        const ArrayFacts *facts = &call->facts[i];
        words[count++] = (uint64_t)(facts->small | facts->mappable << 1 | (facts->unit_axis + 1) << 8 |
                                    facts->alignment << 16 | facts->extent_alignment << 24) |
                         (uint64_t)facts->unit_extent_bound << 32;
        words[count++] = facts->overlaps;
    }
    return count;
}

// Returns the number of words. The key holds the context, then all that `generate_program` reads beyond the
// instance.
static size_t make_key(const Call *call, uint64_t *key) {
    CodegenOptions options = codegen_options(call);
    key[0] = call->target->gpu ? call->target->gpu->context_id : 0;
    key[1] =
        (uint64_t)(options.wide_grid | options.splits << 1 | options.line_directives << 2 |
                   options.even_blocks[0] << 3 | options.even_blocks[1] << 4 | options.even_blocks[2] << 5 |
                   options.blocks_per_sm << 6 | (int)options.side << 19 | options.width << 20);
    for (int axis = 0; axis < 3; axis++)
        key[1] |= (uint64_t)options.likely_one_block[axis] << (16 + axis);
    return 2 + class_words(call, key + 2);
}

// NVRTC puts the working folder before a relative name in a #line directive, and ptxas cannot read a quote
// there. The generator can mend only a path that it is given.
static const char *awkward_folder(const Call *call, char folder[PATH_MAX]) {
    return call->target->options.line_info && getcwd(folder, PATH_MAX) && strchr(folder, '"') ? folder : NULL;
}

Hash variant_key(const Call *call) {
    uint64_t words[MAX_KEY_WORDS];
    char folder[PATH_MAX];
    Hash key = hash_bytes(call->instance->key, words + 1, (make_key(call, words) - 1) * sizeof *words);
    return awkward_folder(call, folder) ? hash_string(key, folder) : key;
}

Kernel *build_with_facts(Compilation *compilation, const Instance *instance, const ArrayFacts *facts) {
    Kernel *kernel = build_kernel(compilation, instance->binding);
    kernel->hints = instance_hints(instance);
    for (int i = 0; i < kernel->arrays.count; i++)
        kernel->arrays.items[i]->facts = facts[i];
    return kernel;
}

typedef struct Generation {
    const Call *call;
    Generated *generated;
} Generation;

static void build_ir(Compilation *compilation, void *data) {
    const Generation *job = data;
    job->generated->kernel = build_with_facts(compilation, job->call->instance, job->call->facts);
}

static int argument_bytes(const Program *program) {
    int total = 0;
    for (int i = 0; i < program->arguments.count; i++) {
        const Argument *argument = &program->arguments.items[i];
        bool is_map = argument->kind == ARGUMENT_TENSOR_MAP;
        int bytes = is_map ? (int)sizeof(CUtensorMap) : max_int(argument->bytes, 1);
        total = round_up(total, is_map ? TENSOR_MAP_ALIGNMENT : min_int(bytes, sizeof(uint64_t))) + bytes;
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
    char folder[PATH_MAX];
    generated->options.line_folder = awkward_folder(call, folder);
    tilec_status status =
        run_compiler(&generated->compilation, build_program, generated, TILEC_ERROR_PROGRAM);
    generated->options.line_folder = NULL;
    return status;
}

void remember_variant(const Call *call, const Program *program) {
    Hash key = variant_key(call);
    if (add_build_id(&key))
        remember_program(key, program);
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

static tilec_status add_variant(const Call *call, const Program *program, const Function *function,
                                const Variant **variant) {
    Variant *fresh;
    TRY(variant_create(call, program, function, &fresh));
    PUBLISH(&call->instance->variants, fresh);
    *variant = fresh;
    return TILEC_OK;
}

static tilec_status load_program(const Call *call, const Program *program, const Variant **variant) {
    Gpu *gpu = call->target->gpu;
    CodegenOptions options = codegen_options(call);
    FunctionSource source = {call->instance->kernel, program, job_for_gpu(gpu, program, &options)};
    const Function *function;
    TRY(shared_function(gpu, &source, &function));
    return add_variant(call, program, function, variant);
}

static tilec_status compile_variant(const Call *call, const Variant **variant) {
    Hash key = variant_key(call);
    Bytes storage = {0};
    Program recalled;
    Generated generated = {0};
    bool hit = add_build_id(&key) && recall_program(key, &storage, &recalled);
    tilec_status status = hit ? TILEC_OK : generate_program(call, &generated);
    if (!status && !hit)
        remember_variant(call, generated.program);
    if (!status)
        status = load_program(call, hit ? &recalled : generated.program, variant);
    free(storage.data);
    compilation_free(&generated.compilation);
    return status;
}

// One that is missing is noted, so that calls that fall back on another do not look for it each time.
tilec_status find_variant(const Call *call, const Variant **variant) {
    uint64_t key[MAX_KEY_WORDS];
    size_t key_bytes = make_key(call, key) * sizeof *key;
    const Variant *known = call->instance->variants;
    while (known && memcmp(known->key, key, key_bytes) != 0)
        known = known->next;
    if (known && known->function) {
        *variant = known;
        return TILEC_OK;
    }
    if (known && !call->insists)
        return TILEC_ERROR_UNAVAILABLE;
    tilec_status status = compile_variant(call, variant);
    if (status == TILEC_ERROR_UNAVAILABLE && !known)
        TRY(add_variant(call, &(Program){0}, NULL, &known));
    return status == TILEC_ERROR_UNAVAILABLE && call->insists && compiling_is_forbidden()
               ? fail_uncached(call)
               : status;
}
