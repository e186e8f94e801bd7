#include "runtime/kernel/last_call.h"

#include <stdlib.h>

LastCall *last_call_create(int parameter_count) {
    return calloc(1, sizeof(LastCall) + (size_t)parameter_count * sizeof(tilec_value));
}

void last_call_free(LastCall *last) {
    if (last)
        instance_release(last->held);
    free(last);
}

static bool same_occasion(const Occasion *a, const Occasion *b) {
    const tilec_options *first = &a->target.options, *second = &b->target.options;
    return a->changes == b->changes && a->tuning_generation == b->tuning_generation &&
           a->target.gpu == b->target.gpu && first->arch == second->arch &&
           first->dependent_launch == second->dependent_launch && first->line_info == second->line_info &&
           first->ignore_tuning == second->ignore_tuning &&
           first->carveout_percent == second->carveout_percent;
}

// An array may have moved by any multiple of the largest alignment that a variant assumes.
static bool is_alike(const tilec_value *accepted, const tilec_value *given) {
    if (accepted->kind != given->kind || accepted->dtype != given->dtype)
        return false;
    if (accepted->kind != TILEC_ARRAY)
        return accepted->as.u == given->as.u;
    if (accepted->rank != given->rank || !given->as.data ||
        ((uintptr_t)accepted->as.data ^ (uintptr_t)given->as.data) % MAX_ALIGNMENT)
        return false;
    for (int axis = 0; axis < accepted->rank; axis++)
        if (accepted->shape[axis] != given->shape[axis] || accepted->strides[axis] != given->strides[axis])
            return false;
    return true;
}

bool last_call_repeat(LastCall *last, const Occasion *occasion, const tilec_value *args, int count) {
    bool repeats =
        last->is_valid && args && count == last->call.count && same_occasion(&last->occasion, occasion);
    for (int i = 0; i < count && repeats; i++)
        repeats = is_alike(&last->args[i], &args[i]);
    return last->is_valid = repeats && call_move_arrays(&last->call, args);
}

void last_call_keep(LastCall *last, const Occasion *occasion) {
    Call *call = &last->call;
    last->occasion = *occasion;
    call->target = &last->occasion.target;
    call->args = memcpy(last->args, call->args, (size_t)call->count * sizeof *call->args);
    instance_retain(call->instance);
    instance_release(last->held);
    last->held = call->instance;
    last->is_valid = true;
}
