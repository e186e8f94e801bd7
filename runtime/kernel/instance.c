// Binds and builds instances: the slow way to check arguments, which words the errors.
#include "runtime/kernel/instance.h"

#include <stdlib.h>

#include "ir/scalar.h"
#include "runtime/base/value.h"
#include "runtime/kernel/variant.h"
#include "runtime/tune/records.h"

static PassedArray passed_array(Compilation *compilation, const Symbol *symbol, const tilec_value *value) {
    if (value->kind != TILEC_ARRAY)
        report_fatal(compilation, symbol->pos, "%s: the kernel takes an array here", symbol->name);
    if (!is_dtype(value->dtype) || value->rank < 0 || value->rank > MAX_RANK)
        report_fatal(compilation, symbol->pos, "%s: the array %s", symbol->name, array_defect(value));
    PassedArray array = {
        .present = true, .dtype = (DType)value->dtype, .rank = (int)value->rank, .origin = value->origin};
    memcpy(array.shape, value->shape, (size_t)array.rank * sizeof *array.shape);
    return array;
}

static Setting passed_scalar(Compilation *compilation, const Symbol *symbol, const tilec_value *value) {
    Setting setting = {.name = symbol->name, .origin = value->origin};
    if (!is_scalar(value) || !constant_from_value(value, &setting.value))
        report_fatal(compilation, symbol->pos, "%s: the kernel takes a scalar here", symbol->name);
    return setting;
}

static const Binding *bind_arguments(Compilation *compilation, const Configuration *configuration,
                                     const Target *target, const tilec_value *args, int count,
                                     bool converts) {
    const Signature *signature = configuration->kernel->signature;
    int setting_count = configuration->setting_count;
    Setting *settings = ARENA_ARRAY(&compilation->arena, Setting, setting_count + count);
    PassedArray *arrays = ARENA_ARRAY(&compilation->arena, PassedArray, signature->arrays.count);
    memcpy(settings, configuration->settings, (size_t)setting_count * sizeof *settings);
    for (int i = 0; i < count; i++) {
        const Symbol *symbol = signature->parameters.items[i];
        if (args[i].kind == TILEC_NONE)
            continue;
        if (symbol->kind == SYMBOL_ARRAY) {
            arrays[symbol->array_index] = passed_array(compilation, symbol, &args[i]);
            arrays[symbol->array_index].converts = converts;
        } else {
            settings[setting_count++] = passed_scalar(compilation, symbol, &args[i]);
        }
    }
    BindRequest request = {.settings = settings,
                           .setting_count = setting_count,
                           .arrays = args ? arrays : NULL,
                           .sm_count = target->sm_count,
                           .architecture = target->options.arch,
                           .for_launch = args,
                           .from_command_line = configuration->kernel->advise_flags};
    return bind_signature(compilation, signature, &request);
}

typedef struct BindJob {
    Instance *instance;
    const Target *target;
    const tilec_value *args;
    int count;
} BindJob;

static void bind(Compilation *compilation, void *data) {
    const BindJob *job = data;
    job->instance->binding =
        bind_arguments(compilation, job->instance->configuration, job->target, job->args, job->count, false);
}

tilec_status instance_bind(Configuration *configuration, const Target *target, const tilec_value *args,
                           int count, Instance **instance) {
    Instance *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    fresh->configuration = configuration;
    fresh->arch = target->options.arch;
    fresh->compilation.source = kernel_source(configuration->kernel);
    tilec_status status =
        run_compiler(&fresh->compilation, bind, &(BindJob){fresh, target, args, count}, TILEC_ERROR_ARGUMENT);
    if (status)
        instance_free(fresh);
    else
        *instance = fresh;
    return status;
}

static void locate_extent(const Signature *signature, ParameterSource *source) {
    for (int i = 0; i < signature->arrays.count; i++) {
        const Symbol *array = signature->arrays.items[i];
        for (int axis = 0; axis < array->rank && array->role != ARRAY_SCRATCH; axis++)
            if (array->extent_symbols[axis] == source->symbol) {
                source->array = i;
                source->axis = axis;
                return;
            }
    }
}

static ParameterSource find_source(const Instance *instance, const char *name) {
    const Signature *signature = instance->binding->signature;
    ParameterSource source = {.symbol = find_symbol(signature, name), .array = -1};
    const BoundSymbol *bound = &instance->binding->symbols[source.symbol->index];
    const Setting *setting = find_setting(instance->configuration, name);
    if (source.symbol->kind == SYMBOL_EXTENT) {
        locate_extent(signature, &source);
        source.has_preset = setting;
        source.preset = (uint64_t)bound->value.integer;
        return source;
    }
    while (signature->parameters.items[source.argument] != source.symbol)
        source.argument++;
    source.has_preset = setting ? scalar_from_constant(bound->dtype, setting->value, &source.preset)
                                : bound->has_fixed_default;
    if (!setting)
        source.preset = bound->default_bits;
    return source;
}

static void build(Compilation *compilation, void *data) {
    Instance *instance = data;
    const Signature *signature = instance->binding->signature;
    const Kernel *kernel = instance->kernel = build_kernel(compilation, instance->binding);
    if (kernel->parameters.count > MAX_PARAMETERS)
        report_fatal(compilation, kernel->pos, "the kernel has %d extents and scalars, but the limit is %d",
                     kernel->parameters.count, MAX_PARAMETERS);
    instance->launch_code = flatten_launch(&compilation->arena, kernel);
    instance->sources = ARENA_ARRAY(&compilation->arena, ParameterSource, kernel->parameters.count);
    for (int i = 0; i < kernel->parameters.count && kernel->parameters.items[i].name; i++)
        instance->sources[instance->named_count++] = find_source(instance, kernel->parameters.items[i].name);
    for (int i = 0; i < signature->arrays.count; i++)
        instance->filled |= (uint64_t)signature->arrays.items[i]->has_default << i;
}

tilec_status instance_build(Instance *instance) {
    return run_compiler(&instance->compilation, build, instance, TILEC_ERROR_PROGRAM);
}

void instance_free(Instance *instance) {
    for (Variant *variant = instance->variants, *next; variant; variant = next) {
        next = variant->next;
        variant_free(variant);
    }
    tunings_free(instance->tunings);
    compilation_free(&instance->compilation);
    free(instance);
}

bool same_constants(const Binding *a, const Binding *b) {
    const SymbolList *symbols = &a->signature->symbols;
    for (int i = 0; i < symbols->count; i++)
        if (is_compile_time(symbols->items[i]) && !same_constant(a->symbols[i].value, b->symbols[i].value))
            return false;
    return true;
}

bool scalar_from_constant(DType dtype, Constant constant, uint64_t *bits) {
    if (constant.kind == CONSTANT_BOOL) {
        *bits = constant.truth;
        return dtype == DTYPE_BOOL;
    }
    if (constant.kind == CONSTANT_FLOAT) {
        *bits = scalar_from_double(dtype, constant.real);
        return dtype_is(dtype, KIND_FLOAT);
    }
    if (constant.kind != CONSTANT_INTEGER)
        return false;
    *bits = scalar_cast(dtype, constant.integer < 0 ? DTYPE_I64 : DTYPE_U64, (uint64_t)constant.integer);
    if (!dtype_is(dtype, KIND_INTEGER))
        return dtype_is(dtype, KIND_FLOAT);
    bool is_signed = dtype_is(dtype, KIND_SIGNED);
    ExactInteger limit = (ExactInteger)1 << (8 * dtype_bytes(dtype) - is_signed);
    return constant.integer < limit && constant.integer >= (is_signed ? -limit : 0);
}

typedef struct Inference {
    const Configuration *configuration;
    const Target *target;
    const tilec_value *args;
    int count;
    tilec_value *expected;
} Inference;

static void infer(Compilation *compilation, void *data) {
    const Inference *job = data;
    const Binding *binding =
        bind_arguments(compilation, job->configuration, job->target, job->args, job->count, true);
    for (int i = 0; i < binding->signature->parameters.count; i++) {
        const Symbol *symbol = binding->signature->parameters.items[i];
        const BoundSymbol *bound = &binding->symbols[symbol->index];
        if (symbol->kind == SYMBOL_ARRAY)
            job->expected[i] = tilec_array(NULL, (tilec_dtype)bound->dtype, symbol->rank, bound->shape, NULL);
        else
            job->expected[i] = i < job->count ? job->args[i] : (tilec_value){0};
    }
}

tilec_status check_argument_count(const tilec_kernel *kernel, const tilec_value *args, int count) {
    if (count < 0 || count > parameter_count(kernel))
        return fail_at(TILEC_ERROR_ARGUMENT, kernel_source(kernel), kernel->signature->pos,
                       "'%s' takes %d arguments, outputs included, but got %d", kernel->signature->name,
                       parameter_count(kernel), count);
    if (count > 0 && !args)
        return FAIL(TILEC_ERROR_ARGUMENT, "args is NULL, but count is %d", count);
    return TILEC_OK;
}

tilec_status tilec_infer(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                         tilec_value *expected) {
    REQUIRE_POINTER(kernel);
    REQUIRE_POINTER(expected);
    Target target;
    TRY(check_argument_count(kernel, args, count));
    TRY(target_of_stream(stream, NULL, &target));
    Inference job = {kernel->current, &target, args ? args : &(tilec_value){0}, count, expected};
    return run_briefly(kernel_source(kernel), infer, &job, TILEC_ERROR_ARGUMENT);
}
