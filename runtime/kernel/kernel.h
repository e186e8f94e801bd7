// What stands behind the handles of tilec.h.
//
// A kernel handle has a Configuration (what the caller has set), and a pool with an Instance for each
// configuration and set of constants and types that launches have led to. An instance has a Variant for each
// set of array facts. All are immutable once they are in their lists, so a launch that finds what it needs
// allocates nothing.
#ifndef TILEC_RUNTIME_KERNEL_KERNEL_H
#define TILEC_RUNTIME_KERNEL_KERNEL_H

#include <pthread.h>
#include <stdatomic.h>

#include "ir/check/build.h"
#include "runtime/kernel/configuration.h"
#include "runtime/kernel/pool.h"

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
    tilec_source *sources; // one for each of its files
    Hash key;              // of the names and texts of its files
};

// What all the ways to make a module come to. It keeps nothing of its arguments.
tilec_status module_parse(const Source *source, const ImportSearch *search, tilec_module **module);

// Adds a text in the form of a diagnostic to the module's warnings, unless it is there. Any thread may.
void module_warn(tilec_module *module, const char *text);

// `run_compiler`, with the compilation's warnings added to the module's.
tilec_status run_and_warn(tilec_module *module, Compilation *compilation, void (*work)(Compilation *, void *),
                          void *data, tilec_status on_error);

struct tilec_kernel {
    atomic_int references;
    tilec_module *module;
    const Signature *signature;
    atomic_bool advise_flags;
    atomic_bool scalars_steer;        // in some instance, so that their values help to find it
    _Atomic(Configuration *) current; // read it during a visit
    atomic_uint_fast64_t changes;     // how often that has been replaced
    pthread_mutex_t lock;             // for replacing it
    Pool *pool;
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

// Gives false for anything but a scalar or a type.
bool constant_from_value(const tilec_value *value, Constant *constant);

#endif
