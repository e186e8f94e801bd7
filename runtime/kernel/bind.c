// Finds a call's instance at the speed of a launch. Whatever does not plainly match one goes to the binder,
// which either words the error or gives the constants of another instance.
#include "ir/scalar.h"
#include "runtime/base/interrupt.h"
#include "runtime/kernel/candidates.h"
#include "runtime/kernel/facts.h"

enum {
    MAX_YIELDS = 3 + MAX_PARAMETERS + MAX_ARRAYS,
    LARGE_EXTENT = 4096,
};

// A half is a valid probability, scale and tolerance.
uint64_t stand_in(DType dtype) {
    return dtype_is(dtype, KIND_INTEGER | KIND_BOOL) ? scalar_cast(dtype, DTYPE_I64, LARGE_EXTENT)
                                                     : scalar_from_double(dtype, 0.5);
}

Fit run_launch_code(const Instance *instance, int sm_count, uint64_t *parameters, int64_t grid[3],
                    uint64_t *fills) {
    uint64_t yields[MAX_YIELDS];
    RunResult result = evaluate_launch(instance->launch_code, parameters, sm_count, yields);
    if (result.status != RUN_OK)
        return result.assertion && is_guard(instance, result.assertion) ? NEEDS_OTHER_CONSTANTS : IS_REFUSED;
    const uint64_t *next = yields + 3;
    for (int i = instance->named_count; i < instance->kernel->parameters.count; i++)
        parameters[i] = *next++;
    for (uint64_t rest = fills ? instance->filled : 0; rest; rest &= rest - 1)
        fills[__builtin_ctzll(rest)] = *next++;
    bool runs = (int64_t)yields[0] > 0 && (int64_t)yields[1] > 0 && (int64_t)yields[2] > 0;
    for (int axis = 0; axis < 3; axis++)
        grid[axis] = runs ? (int64_t)yields[axis] : 0;
    return (double)grid[0] * (double)grid[1] * (double)grid[2] <= INT32_MAX ? FITS : IS_REFUSED;
}

static Fit run_for_call(Call *call, const Instance *instance) {
    return run_launch_code(instance, call->target->sm_count, call->parameters, call->grid, call->fills);
}

static uint64_t bound_bits(const Binding *binding, const Symbol *symbol) {
    const BoundSymbol *bound = &binding->symbols[symbol->index];
    return symbol->kind == SYMBOL_EXTENT ? (uint64_t)bound->value.integer : bound->bits;
}

static bool take_contiguous(Call *call, const Array *array) {
    int64_t shape[MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++)
        shape[axis] = extent_value(call, array->extents[axis]);
    tilec_value *value = &call->arrays[array->index];
    *value = tilec_array(placeholder(array->index), (tilec_dtype)array->dtype, array->rank, shape, NULL);
    if (array_defect(value) || array_size(value) >= (double)((int64_t)1 << MAX_EXTENT_BITS))
        return false;
    call->facts[array->index] = measure_facts(value);
    return true;
}

// ---- Calls with arguments

static bool take_parameter(const Call *call, const ParameterSource *source, DType dtype, uint64_t *bits) {
    *bits = source->preset;
    if (source->symbol->kind == SYMBOL_EXTENT) {
        if (source->has_preset || source->array < 0 || call->missing >> source->array & 1)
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

static bool is_passed(const Call *call, const Array *array) {
    return array->role != ARRAY_SCRATCH && !((call->absent | call->missing) >> array->index & 1);
}

// The instance's first call had the array that this one lacks, which may have bound its type.
static bool has_settled_type(const Call *call, const Instance *instance, const Symbol *missing) {
    const Signature *signature = instance->binding->signature;
    const Symbol *variable = missing->type_variable;
    if (!variable || !instance->binding->symbols[variable->index].from_array)
        return true;
    for (int i = 0; i < signature->arrays.count; i++) {
        const Array *array = instance->kernel->arrays.items[i];
        const Symbol *symbol = signature->arrays.items[i];
        if (symbol->type_variable == variable && !symbol->is_optional && is_passed(call, array))
            return (DType)call->arrays[i].dtype == array->dtype;
    }
    return false;
}

static bool matches_arguments(Call *call, const Instance *instance, const Binding *binding) {
    const Kernel *kernel = instance->kernel;
    if (call->absent != instance->absent)
        return false;
    for (uint64_t rest = call->missing; rest; rest &= rest - 1)
        if (!has_settled_type(call, instance,
                              instance->binding->signature->arrays.items[__builtin_ctzll(rest)]))
            return false;
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        if (is_passed(call, array) &&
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
    if (run_for_call(call, instance) != FITS)
        return false;
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        if (!is_passed(call, array) && !take_contiguous(call, array))
            return false;
        for (int axis = 0; axis < array->rank; axis++)
            if (call->arrays[i].shape[axis] != extent_value(call, array->extents[axis]))
                return false;
    }
    return true;
}

// ---- Imagined calls

typedef enum Knowledge { KNOWN, UNKNOWN, FOR_THE_BINDER } Knowledge;

static Knowledge imagine_parameter(const Call *call, const Instance *instance, const Binding *binding,
                                   int index, uint64_t *bits) {
    const ParameterSource *source = &instance->sources[index];
    const Symbol *symbol = source->symbol;
    if (binding) {
        *bits = bound_bits(binding, symbol);
        return binding->symbols[symbol->index].known ? KNOWN : UNKNOWN;
    }
    DType dtype = instance->kernel->parameters.items[index].value->type.dtype;
    for (int i = 0; i < call->imagined->count; i++)
        if (call->imagined->values[i].name == symbol->name)
            return scalar_from_constant(dtype, call->imagined->values[i].value, bits) ? KNOWN
                                                                                      : FOR_THE_BINDER;
    *bits = source->preset;
    if (source->has_preset)
        return KNOWN;
    return symbol->has_default || instance->binding->symbols[symbol->index].known ? FOR_THE_BINDER : UNKNOWN;
}

static void imagine_array(Call *call, const Array *array, const bool *unknown) {
    int64_t shape[MAX_RANK];
    int promised = call->target->options.alignment;
    bool is_exact = !promised && !call->imagined->for_launcher;
    for (int axis = 0; axis < array->rank; axis++) {
        const Value *extent = array->extents[axis];
        shape[axis] = is_parameter(extent) && unknown[extent->index] ? -1 : extent_value(call, extent);
        is_exact &= shape[axis] >= 0;
    }
    if (!is_exact || !take_contiguous(call, array))
        call->facts[array->index] = assume_facts(array, shape, promised);
}

static bool agrees_on_presence(const Imagined *imagined, const Instance *instance) {
    for (const Setting *value = imagined->values;
         imagined->count && value < imagined->values + imagined->count; value++) {
        const Symbol *array = value->value.kind == CONSTANT_BOOL
                                  ? find_symbol(instance->binding->signature, value->name)
                                  : NULL;
        if (array && instance->binding->symbols[array->index].absent == value->value.truth)
            return false;
    }
    return true;
}

static bool matches_imagined(Call *call, const Instance *instance, const Binding *binding) {
    const Kernel *kernel = instance->kernel;
    bool unknown[MAX_PARAMETERS];
    if (!agrees_on_presence(call->imagined, instance))
        return false;
    for (int i = instance->named_count - 1; i >= 0; i--) {
        Knowledge knowledge = imagine_parameter(call, instance, binding, i, &call->parameters[i]);
        if (knowledge == FOR_THE_BINDER)
            return false;
        if (!(unknown[i] = knowledge == UNKNOWN))
            continue;
        call->parameters[i] = stand_in(kernel->parameters.items[i].value->type.dtype);
        if (instance->sources[i].steers || !call->is_vague)
            call->first_unknown = i;
        call->is_vague |= instance->sources[i].steers || call->imagined->needs_all_values;
    }
    // Only the binder can tell whether a refusal is the fault of a stand-in.
    Fit fit = run_for_call(call, instance);
    if (fit != FITS && !binding)
        return false;
    call->is_vague |= fit != FITS;
    if (call->is_vague)
        memset(call->grid, 0, sizeof call->grid);
    for (int i = instance->named_count; i < kernel->parameters.count; i++)
        unknown[i] = call->is_vague;
    for (int i = 0; i < kernel->arrays.count; i++)
        imagine_array(call, kernel->arrays.items[i], unknown);
    return true;
}

// ---- The search

// Products can skip the padding of an axis whose extent sizes a tile, as in `TD = next_pow2(D)`. Other
// extents get no bound, and so no more variants.
static int bound_unit_extent(const Call *call, const Array *array) {
    const Instance *instance = call->instance;
    int axis = call->facts[array->index].unit_axis;
    const Value *extent = axis < 0 ? NULL : array->extents[axis];
    bool sizes_tile = extent && is_parameter(extent) && extent->index < instance->named_count &&
                      instance->sources[extent->index].feeds_constant;
    return sizes_tile ? padded_extent_bound(extent_value(call, extent)) : 0;
}

// `binding`, if it is not NULL, has accepted the call and gives the named parameters.
static bool matches(Call *call, Instance *instance, const Binding *binding) {
    call->instance = instance;
    call->is_vague = false;
    call->first_unknown = -1;
    call->split = NO_SPLIT;
    if (!(call->imagined ? matches_imagined : matches_arguments)(call, instance, binding))
        return false;
    // A launcher without ranges serves every extent that gives the same constants.
    bool may_bound = instance->has_product && instance->last_guard && !call->missing &&
                     !(call->imagined && call->imagined->needs_all_values);
    for (int i = 0; i < instance->kernel->arrays.count; i++)
        call->facts[i].unit_extent_bound =
            may_bound ? bound_unit_extent(call, instance->kernel->arrays.items[i]) : 0;
    return true;
}

static bool is_for(const Instance *instance, const Configuration *configuration, const Call *call) {
    return same_hash(instance->configuration->key, configuration->key) &&
           instance->arch == call->target->options.arch && instance->is_imagined == (call->imagined != NULL);
}

// An earlier combination, which the instance's first call ruled out, may suit this one. That is all the same
// to the shapes of missing arrays.
static bool serves(Call *call, const Configuration *configuration, Instance *instance) {
    return is_for(instance, configuration, call) && matches(call, instance, NULL) &&
           (instance->combination == 0 || call->missing || first_combination(call) == instance->combination);
}

static tilec_status bind_slowly(Call *call, const Configuration *configuration) {
    Pool *pool = configuration->kernel->pool;
    Instance *fresh, *instance = pool_newest(pool);
    TRY(instance_bind(configuration, call, &fresh));
    while (instance &&
           !(is_for(instance, configuration, call) && same_hash(instance->key, fresh->key) &&
             memcmp(instance->passed_dtypes, fresh->passed_dtypes, sizeof fresh->passed_dtypes) == 0))
        instance = instance->next;
    tilec_status status = instance ? TILEC_OK : instance_build(fresh);
    if (!instance && !status)
        pool_add(pool, instance = fresh);
    // The binder has passed all else that `matches` asks.
    if (!status && !matches(call, instance, fresh->binding))
        status = interrupted()
                     ? FAIL_INTERRUPTED()
                     : fail_at(TILEC_ERROR_MEMORY, instance->compilation.source, instance->kernel->pos,
                               "these arguments need more memory than there is");
    if (instance != fresh)
        instance_release(fresh);
    return status;
}

// Calls with one signature nearly always have one instance.
static uint64_t call_signature(const Call *call, const Configuration *configuration) {
    const tilec_kernel *kernel = configuration->kernel;
    uint64_t signature = mix_word(configuration->key.low, (uint64_t)call->target->options.arch);
    for (const tilec_value *value = call->args; call->count && value < call->args + call->count; value++) {
        signature = mix_word(signature, value->dtype);
        if (value->kind == TILEC_SCALAR && kernel->scalars_steer)
            signature = mix_word(signature, value->as.u);
        for (int axis = 0; value->kind == TILEC_ARRAY && axis < value->rank && axis < MAX_RANK; axis++)
            signature = mix_word(signature, (uint64_t)value->shape[axis]);
    }
    return signature;
}

static bool is_steered_by_scalar(const Instance *instance) {
    for (int i = 0; i < instance->named_count; i++)
        if (instance->sources[i].steers && instance->sources[i].symbol->kind == SYMBOL_SCALAR)
            return true;
    return false;
}

bool call_find(Call *call, const Configuration *configuration) {
    Pool *pool = configuration->kernel->pool;
    uint64_t signature = call_signature(call, configuration);
    Instance *guess = pool_guess(pool, signature), *instance = guess;
    if (!guess || !serves(call, configuration, guess)) {
        instance = pool_newest(pool);
        while (instance && (instance == guess || !serves(call, configuration, instance)))
            instance = instance->next;
        if (!instance)
            return false;
        pool_note(pool, signature, instance);
    }
    pool_touch(pool, instance);
    return true;
}

tilec_status call_bind(Call *call, const Configuration *configuration) {
    if (call_find(call, configuration))
        return TILEC_OK;
    TRY(bind_slowly(call, configuration));
    if (is_steered_by_scalar(call->instance))
        configuration->kernel->scalars_steer = true;
    pool_note(configuration->kernel->pool, call_signature(call, configuration), call->instance);
    pool_touch(configuration->kernel->pool, call->instance);
    return TILEC_OK;
}
