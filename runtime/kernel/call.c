// Checks arguments at the speed of a launch. Whatever does not plainly match an instance goes to the binder,
// which either words the error or gives the constants of another instance.
#include "runtime/kernel/call.h"

#include "runtime/kernel/facts.h"

enum {
    PLACEHOLDER_SHIFT = 48, // arrays without data are put this far apart
    MAX_YIELDS = 3 + MAX_PARAMETERS + MAX_ARRAYS,
};

static bool is_writable(const Symbol *array) {
    return array->role != ARRAY_INPUT;
}

static void *placeholder(int index) {
    return (void *)((uintptr_t)(index + 1) << PLACEHOLDER_SHIFT); // NOLINT(performance-no-int-to-ptr)
}

static tilec_status refuse(const tilec_kernel *kernel, const Symbol *symbol, const char *problem) {
    return fail_at(TILEC_ERROR_ARGUMENT, kernel_source(kernel), symbol->pos, "%s: the argument %s",
                   symbol->name, problem);
}

static tilec_status take_array(Call *call, const tilec_kernel *kernel, int argument, ArrayData data) {
    const Symbol *symbol = kernel->signature->parameters.items[argument];
    if (argument >= call->count || call->args[argument].kind == TILEC_NONE)
        return refuse(kernel, symbol, "is missing");
    tilec_value *array = &call->arrays[symbol->array_index];
    *array = call->args[argument];
    if (data == DATA_OPTIONAL && !array->as.data)
        array->as.data = placeholder(symbol->array_index);
    const char *defect = array_defect(array);
    if (defect)
        return refuse(kernel, symbol, defect);
    if (is_writable(symbol) && array_overlaps_itself(array))
        return refuse(kernel, symbol,
                      "is written, but overlaps itself: two of its indices lead to one element");
    call->facts[symbol->array_index] = measure_facts(array);
    return TILEC_OK;
}

static bool conflict(const Call *call, const SymbolList *arrays, int i, int j) {
    return spans_meet(call->spans[i], call->spans[j]) &&
           (is_writable(arrays->items[i]) || is_writable(arrays->items[j]));
}

static tilec_status find_overlaps(Call *call, const tilec_kernel *kernel) {
    const SymbolList *arrays = &kernel->signature->arrays;
    for (int i = 0; i < arrays->count && arrays->items[i]->role != ARRAY_SCRATCH; i++) {
        call->spans[i] = array_span(&call->arrays[i]);
        for (int j = 0; j < i; j++) {
            if (!conflict(call, arrays, i, j))
                continue;
            const Symbol *later = arrays->items[i], *earlier = arrays->items[j];
            const Symbol *filled = later->has_default ? later : earlier->has_default ? earlier : NULL;
            if (filled)
                return fail_at(TILEC_ERROR_ARGUMENT, kernel_source(kernel), filled->pos,
                               "%s is filled before the launch, so it may not overlap %s", filled->name,
                               (filled == later ? earlier : later)->name);
            call->facts[i].overlaps |= (uint64_t)1 << j;
            call->facts[j].overlaps |= (uint64_t)1 << i;
        }
    }
    return TILEC_OK;
}

bool call_move_arrays(Call *call, const tilec_value *args) {
    const Signature *signature = call->instance->configuration->kernel->signature;
    // Arrays are numbered in the order of the arguments.
    for (int argument = 0, i = 0; argument < call->count; argument++) {
        if (args[argument].kind != TILEC_ARRAY)
            continue;
        char *data = args[argument].as.data;
        if (call->spans[i].bytes)
            call->spans[i].start = data + (call->spans[i].start - (char *)call->arrays[i].as.data);
        call->arrays[i].as.data = data;
        for (int j = 0; j < i; j++)
            if (conflict(call, &signature->arrays, i, j) != (call->facts[i].overlaps >> j & 1))
                return false;
        i++;
    }
    return true;
}

tilec_status call_start(Call *call, const tilec_kernel *kernel, const Target *target, const tilec_value *args,
                        int count, ArrayData data) {
    static const tilec_value no_arguments;
    TRY(check_argument_count(kernel, args, count));
    call->target = target;
    call->args = args ? args : &no_arguments;
    call->count = count;
    for (int i = 0; i < parameter_count(kernel); i++)
        if (kernel->parameters[i].role != TILEC_ROLE_SCALAR)
            TRY(take_array(call, kernel, i, data));
    return find_overlaps(call, kernel);
}

static bool take_parameter(const Call *call, const ParameterSource *source, DType dtype, uint64_t *bits) {
    *bits = source->preset;
    if (source->symbol->kind == SYMBOL_EXTENT) {
        if (source->has_preset || source->array < 0)
            return source->has_preset;
        *bits = (uint64_t)call->arrays[source->array].shape[source->axis];
        return true;
    }
    if (source->argument >= call->count || call->args[source->argument].kind == TILEC_NONE)
        return source->has_preset;
    Constant constant;
    return constant_from_value(&call->args[source->argument], &constant) &&
           scalar_from_constant(dtype, constant, bits);
}

static uint64_t bound_bits(const Binding *binding, const Symbol *symbol) {
    const BoundSymbol *bound = &binding->symbols[symbol->index];
    return symbol->kind == SYMBOL_EXTENT ? (uint64_t)bound->value.integer : bound->bits;
}

static bool take_grid(Call *call, const uint64_t *counts) {
    bool runs = (int64_t)counts[0] > 0 && (int64_t)counts[1] > 0 && (int64_t)counts[2] > 0;
    for (int axis = 0; axis < 3; axis++)
        call->grid[axis] = runs ? (int64_t)counts[axis] : 0;
    return (double)call->grid[0] * (double)call->grid[1] * (double)call->grid[2] <= INT32_MAX;
}

// Given the named parameters, works out the grid, the other parameters and the fills.
static bool run_launch_code(Call *call, const Instance *instance) {
    uint64_t yields[MAX_YIELDS];
    if (evaluate_launch(instance->launch_code, call->parameters, call->target->sm_count, yields).status !=
        RUN_OK)
        return false;
    const uint64_t *next = yields + 3;
    for (int i = instance->named_count; i < instance->kernel->parameters.count; i++)
        call->parameters[i] = *next++;
    for (uint64_t rest = instance->filled; rest; rest &= rest - 1)
        call->fills[__builtin_ctzll(rest)] = *next++;
    return take_grid(call, yields);
}

static bool take_scratch(Call *call, const Array *array) {
    int64_t shape[MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++)
        shape[axis] = extent_value(call, array->extents[axis]);
    tilec_value *scratch = &call->arrays[array->index];
    *scratch = tilec_array(placeholder(array->index), (tilec_dtype)array->dtype, array->rank, shape, NULL);
    if (array_defect(scratch) || array_size(scratch) >= (double)((int64_t)1 << MAX_EXTENT_BITS))
        return false;
    call->facts[array->index] = measure_facts(scratch);
    return true;
}

// `binding`, if it is not NULL, has accepted these arguments and gives the named parameters.
static bool matches(Call *call, Instance *instance, const Binding *binding) {
    const Kernel *kernel = instance->kernel;
    if (instance->arch != call->target->options.arch)
        return false;
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        if (array->role != ARRAY_SCRATCH &&
            (call->arrays[i].dtype != instance->passed_dtypes[i] || call->arrays[i].rank != array->rank))
            return false;
    }
    for (int i = 0; i < instance->named_count; i++) {
        DType dtype = kernel->parameters.items[i].value->type.dtype;
        if (binding)
            call->parameters[i] = bound_bits(binding, instance->sources[i].symbol);
        else if (!take_parameter(call, &instance->sources[i], dtype, &call->parameters[i]))
            return false;
    }
    if (!run_launch_code(call, instance))
        return false;
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        if (array->role == ARRAY_SCRATCH && !take_scratch(call, array))
            return false;
        for (int axis = 0; axis < array->rank; axis++)
            if (call->arrays[i].shape[axis] != extent_value(call, array->extents[axis]))
                return false;
    }
    call->instance = instance;
    return true;
}

static Instance *find_equal(const Configuration *configuration, const Instance *bound) {
    for (Instance *instance = configuration->instances; instance; instance = instance->next)
        if (instance->arch == bound->arch && same_constants(instance->binding, bound->binding) &&
            memcmp(instance->passed_dtypes, bound->passed_dtypes, sizeof bound->passed_dtypes) == 0)
            return instance;
    return NULL;
}

static tilec_status bind_slowly(Call *call, Configuration *configuration) {
    Instance *fresh;
    TRY(instance_bind(configuration, call->target, call->args, call->count, &fresh));
    const SymbolList *arrays = &configuration->kernel->signature->arrays;
    for (int i = 0; i < arrays->count && arrays->items[i]->role != ARRAY_SCRATCH; i++)
        fresh->passed_dtypes[i] = call->arrays[i].dtype;
    Instance *instance = find_equal(configuration, fresh);
    tilec_status status = instance ? TILEC_OK : instance_build(fresh);
    if (!instance && !status) {
        PUBLISH(&configuration->instances, fresh);
        instance = fresh;
    }
    // The binder has passed all else that `matches` asks.
    if (!status && !matches(call, instance, fresh->binding))
        status = fail_at(TILEC_ERROR_MEMORY, instance->compilation.source, instance->kernel->pos,
                         "these arguments need more memory than there is");
    if (instance != fresh)
        instance_free(fresh);
    return status;
}

tilec_status call_bind(Call *call, Configuration *configuration) {
    Instance *recent = atomic_load_explicit(&configuration->recent, memory_order_acquire);
    if (recent && matches(call, recent, NULL))
        return TILEC_OK;
    Instance *instance = configuration->instances;
    while (instance && (instance == recent || !matches(call, instance, NULL)))
        instance = instance->next;
    if (!instance)
        TRY(bind_slowly(call, configuration));
    atomic_store_explicit(&configuration->recent, call->instance, memory_order_release);
    return TILEC_OK;
}

void call_assume(Call *call, const Target *target, Instance *instance) {
    const Binding *binding = instance->binding;
    const Kernel *kernel = instance->kernel;
    *call = (Call){.target = target, .instance = instance};
    bool all_known = true;
    memset(call->parameters, -1, sizeof call->parameters);
    for (int i = 0; i < instance->named_count; i++) {
        const Symbol *symbol = instance->sources[i].symbol;
        if (binding->symbols[symbol->index].known)
            call->parameters[i] = bound_bits(binding, symbol);
        else
            all_known = false;
    }
    if (!all_known || !run_launch_code(call, instance))
        memset(call->grid, 0, sizeof call->grid);
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        int64_t shape[MAX_RANK];
        for (int axis = 0; axis < array->rank; axis++)
            shape[axis] = extent_value(call, array->extents[axis]);
        int promised = target->options.alignment ? target->options.alignment : MAX_ALIGNMENT;
        call->facts[i] = assume_facts(array, shape, promised);
    }
}
