// Checks arrays by themselves and against each other, at the speed of a launch.
#include "runtime/kernel/call.h"

#include "runtime/kernel/facts.h"

static bool is_writable(const Symbol *array) {
    return array->role != ARRAY_INPUT;
}

static tilec_status refuse(const tilec_kernel *kernel, const Symbol *symbol, const char *problem) {
    return fail_at(TILEC_ERROR_ARGUMENT, kernel_source(kernel), symbol->pos, "%s: the argument %s",
                   symbol->name, problem);
}

static tilec_status take_array(Call *call, const tilec_kernel *kernel, int argument, ArrayData data) {
    const Symbol *symbol = kernel->signature->parameters.items[argument];
    tilec_value *array = &call->arrays[symbol->array_index];
    if (argument >= call->count || call->args[argument].kind == TILEC_NONE) {
        if (!symbol->is_optional)
            return refuse(kernel, symbol, "is missing");
        call->absent |= (uint64_t)1 << symbol->array_index;
        *array = tilec_vector(placeholder(symbol->array_index), TILEC_U8, 0); // until it is bound
        call->facts[symbol->array_index] = measure_facts(array);
        return TILEC_OK;
    }
    *array = call->args[argument];
    if (symbol->rank == 0 && array->kind == TILEC_ARRAY) {
        if (array->rank != 0)
            return fail_at(TILEC_ERROR_ARGUMENT, kernel_source(kernel), symbol->pos,
                           "%s: rank is %d, but the kernel takes rank 0", symbol->name, (int)array->rank);
        array->rank = array->shape[0] = array->strides[0] = 1; // as the IR has it
    }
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
    for (int argument = 0; argument < call->count; argument++) {
        if (args[argument].kind != TILEC_ARRAY)
            continue;
        int i = signature->parameters.items[argument]->array_index;
        char *data = args[argument].as.data;
        if (call->spans[i].bytes)
            call->spans[i].start = data + (call->spans[i].start - (char *)call->arrays[i].as.data);
        call->arrays[i].as.data = data;
        for (int j = 0; j < i; j++)
            if (conflict(call, &signature->arrays, i, j) != (call->facts[i].overlaps >> j & 1))
                return false;
    }
    return true;
}

tilec_status call_start(Call *call, const tilec_kernel *kernel, const Target *target, const tilec_value *args,
                        int count, ArrayData data) {
    static const tilec_value no_arguments;
    TRY(check_argument_count(kernel, args, count));
    call_imagine(call, target, NULL);
    call->args = args ? args : &no_arguments;
    call->count = count;
    for (int i = 0; i < parameter_count(kernel); i++)
        if (kernel->parameters[i].role != TILEC_ROLE_SCALAR)
            TRY(take_array(call, kernel, i, data));
    return find_overlaps(call, kernel);
}

void call_imagine(Call *call, const Target *target, const Imagined *imagined) {
    call->target = target;
    call->args = NULL;
    call->count = 0;
    call->imagined = imagined;
    call->absent = call->missing = 0;
    call->model = target_model(target);
    call->is_portable = call->insists = false;
}

static void count_blocks(Call *call, TileSide side, int width) {
    Trimmable trimmable = call->instance->trimmable[side];
    call->grid[trimmable.axis] = ((int64_t)call->parameters[trimmable.parameter] - 1) / width + 1;
}

void call_set_split(Call *call, Split split) {
    if (call->split.width)
        count_blocks(call, call->split.side, call->instance->trimmable[call->split.side].tile);
    if (split.width)
        count_blocks(call, split.side, split.width);
    call->split = split;
}
