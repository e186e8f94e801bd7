// A handle's latest launch on a GPU. Most launches repeat it with other addresses, and need not be checked
// and looked up again.
#ifndef TILEC_RUNTIME_KERNEL_LAST_CALL_H
#define TILEC_RUNTIME_KERNEL_LAST_CALL_H

#include "runtime/kernel/variant.h"

// All that decides a launch's variant, apart from its arguments.
typedef struct Occasion {
    uint64_t changes; // of the kernel's configuration
    uint64_t tuning_generation;
    Target target;
} Occasion;

typedef struct LastCall {
    atomic_bool is_taken; // by a thread that is launching; others do without it meanwhile
    bool is_valid;
    Occasion occasion;
    const Variant *variant;
    Instance *held; // the call's, so that it outlasts the visit that found it
    Call call;
    tilec_value args[];
} LastCall;

LastCall *last_call_create(int parameter_count); // NULL if memory has run out
void last_call_free(LastCall *last);

// Whether the call can stand for this one, in which case it now has these arguments' addresses.
bool last_call_repeat(LastCall *last, const Occasion *occasion, const tilec_value *args, int count);

// Makes `last->call`, which has just been resolved on this occasion, the one to repeat.
void last_call_keep(LastCall *last, const Occasion *occasion);

#endif
