// Spreads independent jobs over the processors.
#define _GNU_SOURCE // NOLINT: for sched_getaffinity and pthread_timedjoin_np
#include "runtime/base/parallel.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "runtime/base/interrupt.h"
#include "support/bits.h"

// Each NVRTC compilation holds some hundred megabytes.
enum { MAX_WORKERS = 32 };

typedef struct Jobs {
    atomic_int next;
    int count;
    void (*run)(int index, void *data);
    void *data;
    pthread_t caller;
    Interrupt interrupt; // the caller's, which only it may poll
    atomic_bool stopped;
} Jobs;

static bool is_stopped(void *argument) {
    Jobs *jobs = argument;
    if (!jobs->stopped && pthread_equal(pthread_self(), jobs->caller) && poll_interrupt(&jobs->interrupt))
        jobs->stopped = true;
    return jobs->stopped;
}

static void *work(void *argument) {
    Jobs *jobs = argument;
    for (int index; (index = atomic_fetch_add(&jobs->next, 1)) < jobs->count;) {
        exchange_interrupt((Interrupt){is_stopped, jobs, .due = 1});
        jobs->run(index, jobs->data);
    }
    return NULL;
}

static int processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : MAX_WORKERS;
}

static void await(pthread_t helper, Jobs *jobs) {
    struct timespec deadline;
    do {
        is_stopped(jobs);
        clock_gettime(CLOCK_REALTIME, &deadline);
        long nanoseconds = deadline.tv_nsec + INTERRUPT_NANOSECONDS, second = 1000L * 1000 * 1000;
        deadline = (struct timespec){deadline.tv_sec + nanoseconds / second, nanoseconds % second};
    } while (pthread_timedjoin_np(helper, NULL, &deadline) == ETIMEDOUT);
}

tilec_status parallel_for(int count, void (*job)(int index, void *data), void *data) {
    Jobs jobs = {.count = count, .run = job, .data = data, .caller = pthread_self()};
    jobs.interrupt = exchange_interrupt((Interrupt){0});
    pthread_t helpers[MAX_WORKERS];
    int wanted = min_int(min_int(count, processor_count()), MAX_WORKERS) - 1, started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, work, &jobs) == 0)
        started++;
    work(&jobs);
    for (int i = 0; i < started; i++)
        await(helpers[i], &jobs);
    exchange_interrupt(jobs.interrupt);
    return jobs.stopped ? FAIL_INTERRUPTED() : TILEC_OK;
}
