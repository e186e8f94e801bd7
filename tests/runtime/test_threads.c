// Eight threads compile and launch at once. `make tsan` builds this under ThreadSanitizer.
#include <pthread.h>
#include <stdio.h>

#include "tests/runtime/support.h"

enum { THREADS = 8, ROUNDS = 12, LENGTH = 300 };

static tilec_stream stream;

typedef struct Worker {
    pthread_t thread;
    int index;
    tilec_kernel *shared;
    tilec_value x;
    char failure[512];
} Worker;

// Each round changes the constant that all threads share, and takes a slice with its own alignment.
static tilec_status run_round(Worker *worker, int round) {
    tilec_status status =
        tilec_kernel_set(worker->shared, "TILE", tilec_int(64 << (worker->index + round) % 2));
    int cut = round % 2;
    tilec_value parts[] = {tilec_vector(worker->x.as.data, TILEC_I32, cut),
                           tilec_vector((int32_t *)worker->x.as.data + cut, TILEC_I32, LENGTH - cut)};
    for (int i = 0; i < 2 && !status; i++)
        status = tilec_launch(worker->shared, &parts[i], 1, stream, NULL);
    char *text = NULL;
    if (!status)
        status = tilec_emit(worker->shared, &worker->x, 1, TILEC_EMIT_CUDA, NULL, &text, NULL);
    free(text);
    return status ? status : tilec_synchronize(stream);
}

static void *work(void *data) {
    Worker *worker = data;
    char name[16];
    snprintf(name, sizeof name, "MINE%d", worker->index);
    for (int round = 0; round < ROUNDS; round++)
        if (run_round(worker, round) || !tilec_kernel_set(worker->shared, name, tilec_int(1)) ||
            !strstr(tilec_error_message(), name))
            snprintf(worker->failure, sizeof worker->failure, "round %d: %s", round, tilec_error_message());
    return NULL;
}

TEST(threads_share_a_kernel_and_keep_their_own_errors) {
    tilec_kernel *shared = parse_kernel(BUMP_SOURCE);
    Worker workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        workers[i] = (Worker){.index = i, .shared = shared, .x = new_ramp(stream, LENGTH, i, 1)};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        assert_string_equal(workers[i].failure, "");
        expect_ramp(stream, workers[i].x, i + ROUNDS, 1);
        OK(tilec_free(stream, workers[i].x.as.data));
    }
    tilec_kernel_destroy(shared);
}

// Each length is another instance, so each thread drops from the pool what the others may be using.
static void *churn(void *data) {
    Worker *worker = data;
    int32_t x[LENGTH] = {0};
    for (int length = 1; length <= LENGTH; length += 1 + worker->index)
        if (tilec_launch(worker->shared, ARGS(tilec_vector(x, TILEC_I32, length)), TILEC_CPU, NULL) ||
            x[0] != length)
            snprintf(worker->failure, sizeof worker->failure, "length %d: %s", length, tilec_error_message());
    return NULL;
}

TEST(threads_share_a_pool_that_overflows) {
    tilec_kernel *shared = parse_kernel(
        "kernel k(x: mut i32[N]) const C = N, W in [2, 1] requires N % W == 0 grid 1 { store(x, [0], C); }");
    Worker workers[THREADS / 2];
    for (int i = 0; i < THREADS / 2; i++) {
        workers[i] = (Worker){.index = i, .shared = shared};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, churn, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS / 2; i++) {
        pthread_join(workers[i].thread, NULL);
        assert_string_equal(workers[i].failure, "");
    }
    tilec_kernel_destroy(shared);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(threads_share_a_kernel_and_keep_their_own_errors),
                                       cmocka_unit_test(threads_share_a_pool_that_overflows)};
    stream = stream_from_arguments(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
