// What stands behind the handles of tilec.h.
//
// A kernel handle points to a Configuration (what the caller has set). That has an Instance for each set of
// constants and types that launches have led to, and an instance has a Variant for each set of array facts.
// All three are immutable once they are in their lists, and stay until the handle goes, so a launch that
// finds what it needs never waits, and allocates nothing.
#ifndef TILEC_RUNTIME_KERNEL_KERNEL_H
#define TILEC_RUNTIME_KERNEL_KERNEL_H

#include <pthread.h>
#include <stdatomic.h>

#include "ir/check/build.h"
#include "runtime/base/error.h"

// Adds `node` to the front of a list that other threads may be reading or adding to.
#define PUBLISH(head, node)                                                                                  \
    do {                                                                                                     \
        (node)->next = atomic_load(head);                                                                    \
        while (!atomic_compare_exchange_weak(head, &(node)->next, node)) {                                   \
        }                                                                                                    \
    } while (0)

enum { MAX_WARNINGS = 100 }; // of a module; later ones are dropped

struct tilec_module {
    atomic_int references;
    _Atomic(char *) warnings[MAX_WARNINGS];
    Compilation compilation;
    Source source;
    const Module *parsed;
};

// Adds a text in the form of a diagnostic to the module's warnings, unless it is there. Any thread may.
void module_warn(tilec_module *module, const char *text);

typedef struct Configuration {
    struct Configuration *next;
    tilec_kernel *kernel;
    Hints hints;
    _Atomic(struct Instance *) instances, recent;
    int setting_count;
    Setting settings[]; // the names are the symbols' own, and the origins follow in the same allocation
} Configuration;

struct tilec_kernel {
    atomic_int references;
    tilec_module *module;
    const Signature *signature;
    atomic_bool advise_flags;
    _Atomic(Configuration *) current;
    pthread_mutex_t lock;          // for changing `current` and the next
    Configuration *configurations; // all that have been current, since a launch may still be using one
    struct LastCall *last_call;
    tilec_parameter parameters[];
};

static inline const Source *kernel_source(const tilec_kernel *kernel) {
    return &kernel->module->source;
}

static inline int parameter_count(const tilec_kernel *kernel) {
    return kernel->signature->parameters.count;
}

// `scalar` is a TILEC_I64 or a TILEC_U64.
static inline ExactInteger exact_integer(const tilec_value *scalar) {
    return scalar->dtype == TILEC_U64 ? (ExactInteger)scalar->as.u : (ExactInteger)scalar->as.i;
}

// Sets one of `hints` as tilec_kernel_set_hint describes.
tilec_status parse_hint(Hints *hints, const char *name, const char *text);

// Gives false for anything but a scalar or a type.
bool constant_from_value(const tilec_value *value, Constant *constant);

typedef struct Change {
    Setting setting;
    bool removes;
} Change;

// Copies `base` with other hints, and with `changes` in place of its settings of the same names.
tilec_status configuration_derive(const Configuration *base, const Change *changes, int change_count,
                                  Hints hints, Configuration **derived);
void configuration_free(Configuration *configuration);

const Setting *find_setting(const Configuration *configuration, const char *name); // NULL if it is not set

#endif
