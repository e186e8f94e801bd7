#include "runtime/kernel/pool.h"

#include <stdlib.h>

#include "runtime/kernel/instance.h"

enum {
    // A small kernel's instance takes 64 KiB. One that was dropped comes back from the disk cache, and its
    // binary
    // is still loaded.
    MAX_POOL_BYTES = 16 << 20,
    MIN_INSTANCES = 32, // however large they are
    GUESS_BITS = 9,
};

// One of the two has left, at `time`.
typedef struct Retired {
    struct Retired *next;
    uint64_t time;
    Instance *instance;
    Configuration *configuration;
} Retired;

struct Pool {
    pthread_mutex_t lock;   // for every change
    _Atomic uint64_t clock; // counts visits
    Visit *visits;          // newest first
    Retired *retired;       // likewise
    _Atomic(Instance *) newest;
    _Atomic(Instance *) guesses[1 << GUESS_BITS];
};

Pool *pool_create(void) {
    Pool *pool = calloc(1, sizeof *pool);
    if (pool)
        pthread_mutex_init(&pool->lock, NULL);
    return pool;
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    for (Instance *instance = pool->newest, *next; instance; instance = next) {
        next = instance->next;
        instance_release(instance);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

Configuration *visit_begin(Visit *visit, tilec_kernel *kernel) {
    Pool *pool = kernel->pool;
    pthread_mutex_lock(&pool->lock);
    *visit = (Visit){pool->visits, pool, ++pool->clock, kernel->current};
    pool->visits = visit;
    pthread_mutex_unlock(&pool->lock);
    return visit->configuration;
}

// Detaches all that left before the oldest visit began.
static Retired *take_unseen(Pool *pool) {
    uint64_t oldest = UINT64_MAX;
    for (const Visit *visit = pool->visits; visit; visit = visit->next)
        oldest = visit->start;
    Retired **link = &pool->retired;
    while (*link && (*link)->time >= oldest)
        link = &(*link)->next;
    Retired *unseen = *link;
    *link = NULL;
    return unseen;
}

void visit_end(Visit *visit) {
    Pool *pool = visit->pool;
    pthread_mutex_lock(&pool->lock);
    Visit **link = &pool->visits;
    while (*link != visit)
        link = &(*link)->next;
    *link = visit->next;
    Retired *unseen = visit->next ? NULL : take_unseen(pool);
    pthread_mutex_unlock(&pool->lock);
    for (Retired *next; unseen; unseen = next) {
        next = unseen->next;
        instance_release(unseen->instance);
        configuration_free(unseen->configuration);
        free(unseen);
    }
}

static bool retire(Pool *pool, Instance *instance, Configuration *configuration) {
    Retired *retired = malloc(sizeof *retired);
    if (retired) {
        *retired = (Retired){pool->retired, pool->clock, instance, configuration};
        pool->retired = retired;
    }
    return retired;
}

tilec_status replace_configuration(tilec_kernel *kernel, Configuration *fresh) {
    Visit visit;
    visit_begin(&visit, kernel);
    pthread_mutex_lock(&kernel->pool->lock);
    bool replaced = retire(kernel->pool, NULL, kernel->current);
    if (replaced) {
        kernel->current = fresh;
        kernel->changes++;
    }
    pthread_mutex_unlock(&kernel->pool->lock);
    visit_end(&visit);
    if (!replaced)
        configuration_free(fresh);
    return replaced ? TILEC_OK : FAIL_OUT_OF_MEMORY();
}

Instance *pool_newest(const Pool *pool) {
    return pool->newest;
}

void pool_touch(const Pool *pool, Instance *instance) {
    atomic_store_explicit(&instance->last_use, pool->clock, memory_order_relaxed);
}

// The instance keeps its `next`, for those who are walking past it. Returns whether one was dropped.
static bool drop_least_used(Pool *pool) {
    _Atomic(Instance *) *victim = NULL;
    uint64_t earliest = UINT64_MAX;
    size_t bytes = 0, count = 0;
    for (_Atomic(Instance *) *link = &pool->newest; *link; link = &atomic_load(link)->next, count++) {
        const Instance *instance = *link;
        uint64_t last_use = instance->last_use;
        bytes += instance->bytes;
        if (last_use <= earliest) {
            earliest = last_use;
            victim = link;
        }
    }
    if (count <= MIN_INSTANCES || bytes <= MAX_POOL_BYTES || !victim || !retire(pool, *victim, NULL))
        return false;
    Instance *dropped = *victim;
    *victim = dropped->next;
    dropped->is_dropped = true;
    for (int i = 0; i < COUNT_OF(pool->guesses); i++)
        if (pool->guesses[i] == dropped)
            pool->guesses[i] = NULL;
    return true;
}

void pool_add(Pool *pool, Instance *instance) {
    pthread_mutex_lock(&pool->lock);
    pool_touch(pool, instance);
    instance->next = pool->newest;
    pool->newest = instance;
    while (drop_least_used(pool)) {
    }
    pthread_mutex_unlock(&pool->lock);
}

Instance *pool_guess(const Pool *pool, uint64_t signature) {
    return pool->guesses[signature >> (64 - GUESS_BITS)];
}

void pool_note(Pool *pool, uint64_t signature, Instance *instance) {
    pthread_mutex_lock(&pool->lock);
    if (!instance->is_dropped)
        pool->guesses[signature >> (64 - GUESS_BITS)] = instance;
    pthread_mutex_unlock(&pool->lock);
}
