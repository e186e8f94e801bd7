// The instances that a kernel handle keeps: the most recently used, up to a size.
//
// Threads read them without a lock, inside a visit. What leaves the pool is released only once every visit
// that might have seen it has ended, and so is a configuration that the handle has replaced.
#ifndef TILEC_RUNTIME_KERNEL_POOL_H
#define TILEC_RUNTIME_KERNEL_POOL_H

#include "runtime/kernel/configuration.h"

typedef struct Pool Pool;
typedef struct Instance Instance;

Pool *pool_create(void); // NULL if memory has run out
void pool_free(Pool *pool);

typedef struct Visit {
    struct Visit *next;
    Pool *pool;
    uint64_t start;
    Configuration *configuration; // the handle's, when the visit began
} Visit;

// Returns `visit->configuration`. Visits may nest, and one may serve several threads.
Configuration *visit_begin(Visit *visit, tilec_kernel *kernel);
void visit_end(Visit *visit);

// Makes `fresh` the handle's configuration, or frees it and fails.
tilec_status replace_configuration(tilec_kernel *kernel, Configuration *fresh);

// The rest is for use during a visit.

// The newest instance; each leads to the `next`.
Instance *pool_newest(const Pool *pool);

// Takes over the caller's reference, and makes room.
void pool_add(Pool *pool, Instance *instance);
void pool_touch(const Pool *pool, Instance *instance);

// A guess, or NULL: the instance that was last noted with a `signature` like this one.
Instance *pool_guess(const Pool *pool, uint64_t signature);
void pool_note(Pool *pool, uint64_t signature, Instance *instance);

#endif
