// Spreads independent jobs over the processors.
#define _GNU_SOURCE // NOLINT: for sched_getaffinity
#include "runtime/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "support/bits.h"

// Each NVRTC compilation holds some hundred megabytes.
enum { MAX_WORKERS = 32 };

typedef struct Jobs {
    atomic_int next;
    int count;
    void (*run)(int index, void *data);
    void *data;
} Jobs;

static void *work(void *argument) {
    Jobs *jobs = argument;
    for (int index; (index = atomic_fetch_add(&jobs->next, 1)) < jobs->count;)
        jobs->run(index, jobs->data);
    return NULL;
}

static int processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : MAX_WORKERS;
}

void parallel_for(int count, void (*job)(int index, void *data), void *data) {
    Jobs jobs = {.count = count, .run = job, .data = data};
    pthread_t helpers[MAX_WORKERS];
    int wanted = min_int(min_int(count, processor_count()), MAX_WORKERS) - 1, started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, work, &jobs) == 0)
        started++;
    work(&jobs);
    for (int i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
}
