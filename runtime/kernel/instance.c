// Binds and builds instances: the slow way to check arguments, which words the errors.
#include "runtime/kernel/instance.h"

#include <stdlib.h>

#include "codegen/trim.h"
#include "ir/check/hints.h"
#include "ir/scalar.h"
#include "runtime/base/value.h"
#include "runtime/kernel/candidates.h"
#include "runtime/kernel/choose.h"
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

BindRequest bind_request(Compilation *compilation, const Configuration *configuration, const Call *call) {
    const Signature *signature = configuration->kernel->signature;
    const Imagined *imagined = call->imagined;
    int setting_count = configuration->setting_count, more = imagined ? imagined->count : call->count;
    Setting *settings = ARENA_ARRAY(&compilation->arena, Setting, setting_count + more);
    PassedArray *arrays = ARENA_ARRAY(&compilation->arena, PassedArray, signature->arrays.count);
    memcpy(settings, configuration->settings, (size_t)setting_count * sizeof *settings);
    for (int i = 0; imagined && i < imagined->count; i++)
        settings[setting_count++] = imagined->values[i];
    for (int i = 0; i < call->count; i++) {
        const Symbol *symbol = signature->parameters.items[i];
        if (call->args[i].kind == TILEC_NONE)
            continue;
        if (symbol->kind == SYMBOL_ARRAY)
            arrays[symbol->array_index] = passed_array(compilation, symbol, &call->args[i]);
        else
            settings[setting_count++] = passed_scalar(compilation, symbol, &call->args[i]);
    }
    return (BindRequest){.settings = settings,
                         .setting_count = setting_count,
                         .arrays = imagined ? NULL : arrays,
                         .sm_count = call->target->sm_count,
                         .architecture = call->target->options.arch,
                         .for_launch = !imagined,
                         .from_command_line = configuration->kernel->advise_flags};
}

static Hash hash_instance(const Instance *instance) {
    const Configuration *configuration = instance->configuration;
    const Signature *signature = instance->binding->signature;
    Hash key = hash_string(configuration->kernel->module->key, signature->name);
    for (int i = 0; i < signature->symbols.count; i++)
        if (is_compile_time(signature->symbols.items[i]))
            key = hash_constant(key, instance->binding->symbols[i].value);
        else if (signature->symbols.items[i]->is_optional)
            key = hash_integer(key, instance->binding->symbols[i].absent);
    return hash_integer(hash_bytes(key, &configuration->hints, sizeof(Hints)), instance->arch);
}

typedef struct BindJob {
    Instance *instance;
    const Call *call;
} BindJob;

static void bind(Compilation *compilation, void *data) {
    const BindJob *job = data;
    Instance *instance = job->instance;
    BindRequest request = bind_request(compilation, instance->configuration, job->call);
    instance->binding = bind_signature(compilation, instance->configuration->kernel->signature, &request);
    instance->key = hash_instance(instance);
}

tilec_status instance_bind(const Configuration *configuration, const Call *call, Instance **instance) {
    Instance *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return FAIL_OUT_OF_MEMORY();
    fresh->references = 1;
    fresh->is_imagined = call->imagined;
    fresh->arch = call->target->options.arch;
    fresh->compilation.source = kernel_source(configuration->kernel);
    const SymbolList *arrays = &configuration->kernel->signature->arrays;
    for (int i = 0; !call->imagined && i < arrays->count && arrays->items[i]->role != ARRAY_SCRATCH; i++)
        fresh->passed_dtypes[i] = call->absent >> i & 1 ? 0 : call->arrays[i].dtype;
    tilec_status status =
        configuration_derive(configuration, NULL, 0, configuration->hints, &fresh->configuration);
    if (!status)
        status = run_compiler(&fresh->compilation, bind, &(BindJob){fresh, call}, TILEC_ERROR_ARGUMENT);
    if (status)
        instance_release(fresh);
    else
        *instance = fresh;
    return status;
}

static void locate_extent(const Signature *signature, ParameterSource *source) {
    for (int i = 0; i < signature->arrays.count; i++) {
        const Symbol *array = signature->arrays.items[i];
        for (int axis = 0; axis < array->rank && array->role != ARRAY_SCRATCH && !array->is_optional; axis++)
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

static const Op *find_last_guard(const Kernel *kernel) {
    int seen = 0;
    FOR_EACH_OP (op, kernel->launch)
        if (op->code == OP_ASSERT && ++seen == kernel->guard_count)
            return op;
    return NULL;
}

bool is_guard(const Instance *instance, const Op *assertion) {
    while (assertion->parent->owner)
        assertion = assertion->parent->owner;
    while (assertion && assertion != instance->last_guard)
        assertion = assertion->next;
    return assertion;
}

static void mark_operands(bool *marked, const Op *op) {
    for (int i = 0; i < op->operands.count; i++)
        marked[operand(op, i)->id] = true;
}

// Marks what the guards and the first `yield_count` yields are worked out from.
static const bool *find_inputs(Arena *arena, const Instance *instance, int yield_count) {
    const Kernel *kernel = instance->kernel;
    bool *marked = ARENA_ARRAY(arena, bool, kernel->value_count), among_guards = false;
    for (int i = 0; i < yield_count; i++)
        marked[operand(kernel->launch->last, i)->id] = true;
    for (const Op *op = kernel->launch->last->previous; op; op = op->previous) {
        bool matters = among_guards |= op == instance->last_guard;
        for (int i = 0; i < op->results.count; i++)
            matters |= marked[result(op, i)->id];
        if (!matters)
            continue;
        mark_operands(marked, op);
        for (int i = 0; i < COUNT_OF(op->regions) && op->regions[i]; i++)
            FOR_EACH_NESTED_OP (inner, op->regions[i])
                mark_operands(marked, inner);
    }
    return marked;
}

void describe_instance(Arena *arena, Instance *instance) {
    const Signature *signature = instance->binding->signature;
    const Kernel *kernel = instance->kernel;
    if (kernel->parameters.count > MAX_PARAMETERS)
        report_fatal(kernel->compilation, kernel->pos,
                     "the kernel has %d extents and scalars, but the limit is %d", kernel->parameters.count,
                     MAX_PARAMETERS);
    instance->key = hash_instance(instance);
    instance->launch_code = flatten_launch(arena, kernel);
    instance->last_guard = find_last_guard(kernel);
    instance->sources = ARENA_ARRAY(arena, ParameterSource, kernel->parameters.count);
    for (int i = 0; i < kernel->parameters.count && kernel->parameters.items[i].name; i++)
        instance->sources[instance->named_count++] = find_source(instance, kernel->parameters.items[i].name);
    const bool *guarded = find_inputs(arena, instance, 0);
    const bool *steering = find_inputs(arena, instance, 3 + kernel->parameters.count - instance->named_count);
    for (int i = 0; i < instance->named_count; i++) {
        const Parameter *parameter = &kernel->parameters.items[i];
        instance->sources[i].steers = parameter->is_extent || steering[parameter->value->id];
        instance->sources[i].feeds_constant = guarded[parameter->value->id];
    }
    FOR_EACH_NESTED_OP (op, kernel->launch)
        instance->reads_sm_count |= op->code == OP_SM_COUNT;
    for (int i = 0; i < signature->arrays.count; i++) {
        const Symbol *array = signature->arrays.items[i];
        instance->filled |= (uint64_t)array->has_default << i;
        instance->absent |= (uint64_t)instance->binding->symbols[array->index].absent << i;
    }
}

static int find_combination(const Instance *instance) {
    const Signature *signature = instance->binding->signature;
    int combination = 0;
    for (int i = 0; i < signature->choices.count; i++) {
        const TuneAxis *choice = &signature->choices.items[i];
        if (find_setting(instance->configuration, choice->name))
            continue;
        int digit = choice->values.count - 1;
        while (digit > 0 && !same_constant(choice->values.items[digit],
                                           instance->binding->symbols[choice->constant->index].value))
            digit--;
        combination = combination * choice->values.count + digit;
    }
    return combination;
}

Hints instance_hints(const Instance *instance) {
    Hints hints = instance->kernel->hints, overrides = instance->configuration->hints;
    for (const HintInfo *hint = HINT_INFOS; hint < HINT_INFOS + HINT_INFO_COUNT; hint++)
        if (*hint_field(&overrides, hint))
            *hint_field(&hints, hint) = *hint_field(&overrides, hint);
    if (overrides.copy != HINT_AUTO)
        hints.copy = overrides.copy;
    return hints;
}

static void build(Compilation *compilation, void *data) {
    Instance *instance = data;
    instance->kernel = build_kernel(compilation, instance->binding);
    describe_instance(&compilation->arena, instance);
    FOR_EACH_NESTED_OP (op, instance->kernel->body)
        instance->has_product |= op->code == OP_MMA;
    Kernel hinted = *instance->kernel;
    hinted.hints = instance_hints(instance);
    instance->may_split = may_split(&hinted);
    for (TileSide side = 0; side < SIDE_COUNT && instance->has_product; side++)
        instance->trimmable[side] = find_trimmable(&hinted, side);
    instance->combination_count = open_combinations(instance->configuration);
    instance->combination = find_combination(instance);
    instance->bytes = compilation->arena.reserved_bytes;
}

tilec_status instance_build(Instance *instance) {
    return run_and_warn(instance->configuration->kernel->module, &instance->compilation, build, instance,
                        TILEC_ERROR_PROGRAM);
}

void instance_retain(Instance *instance) {
    atomic_fetch_add(&instance->references, 1);
}

void instance_release(Instance *instance) {
    if (!instance || atomic_fetch_sub(&instance->references, 1) > 1)
        return;
    for (Variant *variant = instance->variants, *next; variant; variant = next) {
        next = variant->next;
        variant_free(variant);
    }
    tunings_free(instance->tunings);
    candidates_free(instance->candidates);
    picks_free(instance->picks, instance->combination_count);
    configuration_free(instance->configuration);
    compilation_free(&instance->compilation);
    free(instance);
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

tilec_status check_argument_count(const tilec_kernel *kernel, const tilec_value *args, int count) {
    if (count < 0 || count > parameter_count(kernel))
        return fail_at(TILEC_ERROR_ARGUMENT, kernel_source(kernel), kernel->signature->pos,
                       "'%s' takes %d arguments, outputs included, but got %d", kernel->signature->name,
                       parameter_count(kernel), count);
    if (count > 0 && !args)
        return FAIL(TILEC_ERROR_ARGUMENT, "args is NULL, but count is %d", count);
    return TILEC_OK;
}
