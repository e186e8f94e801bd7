// The library as a guest on a GPU: the caller's threads, contexts and captures, timing and tuning.
#include <pthread.h>
#include <stdio.h>

#include "runtime/cuda/driver.h"
#include "tests/runtime/support.h"

static tilec_stream stream;
static const Driver *driver;

typedef struct Errand {
    tilec_kernel *kernel;
    tilec_value x;
    tilec_stream stream;
    tilec_status status;
} Errand;

static void *run_errand(void *data) {
    Errand *errand = data;
    errand->status = tilec_launch(errand->kernel, &errand->x, 1, errand->stream, NULL);
    if (!errand->status)
        errand->status = tilec_synchronize(errand->stream);
    return NULL;
}

static void launch_from_new_thread(Errand errand) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_errand, &errand), 0);
    pthread_join(thread, NULL);
    assert_int_equal(errand.status, TILEC_OK);
}

static void *find_in_driver(const char *name) {
    const char *path = getenv("TILEC_CUDA_DRIVER");
    void *function = dlsym(dlopen(path ? path : "libcuda.so.1", RTLD_NOW), name);
    assert_non_null(function);
    return function;
}

TEST(launches_from_new_threads_and_other_contexts) {
    tilec_kernel *bump = parse_kernel(BUMP_SOURCE);
    tilec_value x = new_ramp(stream, 200, 0, 1);
    launch_from_new_thread((Errand){.kernel = bump, .x = x});

    CUresult (*create)(CUcontext *, void *, unsigned, CUdevice) = find_in_driver("cuCtxCreate_v4");
    CUresult (*destroy)(CUcontext) = find_in_driver("cuCtxDestroy_v2");
    for (int round = 0; round < 2; round++) { // the second context may get the first one's address
        CUcontext second, current;
        tilec_stream own;
        assert_int_equal(create(&second, NULL, 0, 0), CUDA_SUCCESS);
        OK(tilec_stream_create(0, &own));
        tilec_value y = new_ramp(own, 200, 0, 1);
        OK(tilec_launch(bump, &y, 1, own, NULL));
        launch_from_new_thread((Errand){.kernel = bump, .x = y, .stream = own});
        expect_ramp(own, y, 2, 1);
        driver->cuCtxGetCurrent(&current);
        assert_ptr_equal(current, second);
        OK(tilec_free(own, y.as.data));
        OK(tilec_synchronize(own));
        tilec_stream_destroy(own);
        assert_int_equal(destroy(second), CUDA_SUCCESS);
        OK(tilec_gpu_select(0));
    }
    OK(tilec_launch(bump, &x, 1, stream, NULL));
    expect_ramp(stream, x, 2, 1);
    tilec_kernel_destroy(bump);
}

TEST(compiles_during_the_callers_strictest_capture) {
    tilec_kernel *kernel = parse_kernel("kernel fresh() -> (y: i64[N] = 5) scratch s: i32[1] = 2 grid 1 {\n"
                                        "    assert(N > 0, \"empty\");\n    store(y, [0], y[0] + s[0]);\n}");
    tilec_value words = new_ramp(stream, 4, 9, 0);
    CUgraph graph;
    CUgraphExec executable;
    assert_int_equal(driver->cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    OK(tilec_launch(kernel, ARGS(tilec_vector(words.as.data, TILEC_I64, 2)), stream, NULL));
    assert_int_equal(driver->cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    expect_ramp(stream, words, 9, 0);
    assert_int_equal(driver->cuGraphInstantiateWithFlags(&executable, graph, 0), CUDA_SUCCESS);
    assert_int_equal(driver->cuGraphLaunch(executable, stream), CUDA_SUCCESS);
    int64_t got[2];
    download(stream, got, words);
    assert_true(got[0] == 7 && got[1] == 5);
    tilec_kernel_destroy(kernel);
}

TEST(describes_the_gpu_and_refuses_what_it_cannot_run) {
    tilec_gpu_info info = {.size = sizeof info};
    OK(tilec_gpu_describe(&info));
    assert_true(info.arch >= 80 && info.sm_count > 0 && info.memory_bytes > 0 && info.name[0]);
    FAILS(tilec_gpu_select(tilec_gpu_count()), TILEC_ERROR_ARGUMENT, "there is no GPU");
    tilec_kernel *kernel = parse_kernel("kernel nothing() grid 1 {}");
    tilec_options options = {.size = sizeof options, .arch = info.arch + 10};
    FAILS(tilec_launch(kernel, NULL, 0, stream, &options), TILEC_ERROR_ARGUMENT, "cannot run code for");
    options.arch = 80;
    OK(tilec_launch(kernel, NULL, 0, stream, &options));
    OK(tilec_synchronize(stream));
    tilec_kernel_destroy(kernel);
}

// The default repeats its work, so it is slow on any machine. The tile of 48 cannot be built. Each launch
// leaves its REPEAT in `used`.
#define TUNED_SOURCE                                                                                         \
    "@tune(REPEAT = [1, 200], TILE = [32, 48], warps = [1], stages = [1], cluster = [1], occupancy = "       \
    "[1])\n"                                                                                                 \
    "kernel twice(x: mut i32[N], used: mut i32[2]) const REPEAT = 200, TILE = 32 grid 1 {\n"                 \
    "    assert(used[1] == 0, \"the tuner did not restore the arguments\");\n"                               \
    "    for i in 0..REPEAT { atomic_xchg(used, [0], REPEAT); }\n"                                           \
    "    store(x, [0], load(x, [0], [TILE]) * 2);\n"                                                         \
    "    store(used, [1], 1);\n}"

typedef struct Heard {
    int timed, skipped, stop_after;
    char winner[128];
} Heard;

static bool hear(const tilec_trial *trial, void *user) {
    Heard *heard = user;
    if (trial->winner)
        snprintf(heard->winner, sizeof heard->winner, "%s", trial->settings);
    else
        ++*(trial->skipped ? &heard->skipped : &heard->timed);
    return trial->done != heard->stop_after;
}

static int repeat_used(tilec_kernel *kernel, tilec_value x, const tilec_options *options) {
    tilec_value used = new_ramp(stream, 2, 0, 0);
    int32_t got[2];
    OK(tilec_launch(kernel, ARGS(x, used), stream, options));
    download(stream, got, used);
    return got[0];
}

TEST(tunes_in_place_and_later_launches_follow) {
    tilec_kernel *kernel = parse_kernel(TUNED_SOURCE), *earlier = parse_kernel(TUNED_SOURCE);
    tilec_value x = new_ramp(stream, 32, 0, 1), used = new_ramp(stream, 2, 0, 0),
                other = new_ramp(stream, 32, 0, 0);
    Heard heard = {.stop_after = 1};
    FAILS(tilec_tune(kernel, ARGS(x, used), stream, NULL, hear, &heard), TILEC_ERROR_CANCELLED, "cancelled");
    assert_int_equal(repeat_used(earlier, other, NULL), 200);

    heard = (Heard){0};
    OK(tilec_tune(kernel, ARGS(x, used), stream, NULL, hear, &heard));
    CONTAINS(heard.winner, "REPEAT=1 TILE=32");
    assert_true(heard.timed >= 2 && heard.skipped == 2);
    expect_ramp(stream, used, 0, 0);
    assert_int_equal(repeat_used(kernel, x, NULL), 1);
    expect_ramp(stream, x, 0, 2);

    other.shape[0] = 20; // in the same class
    assert_int_equal(repeat_used(earlier, other, NULL), 1);
    assert_int_equal(
        repeat_used(earlier, other, &(tilec_options){.size = sizeof(tilec_options), .ignore_tuning = true}),
        200);
    OK(tilec_kernel_set(kernel, "REPEAT", tilec_int(200)));
    assert_int_equal(repeat_used(kernel, other, NULL), 200);
    other.shape[0] = 16;
    assert_int_equal(repeat_used(earlier, other, NULL), 200);
    tilec_kernel_destroy(kernel);
    tilec_kernel_destroy(earlier);
}

TEST(times_a_launch) {
    tilec_kernel *bump = parse_kernel(BUMP_SOURCE);
    tilec_value x = new_ramp(stream, 256, 0, 1);
    tilec_timing timing = {.size = sizeof timing};
    OK(tilec_bench(bump, &x, 1, stream, NULL, &timing));
    assert_true(timing.seconds > 0 && timing.bytes == 2 * 256 * 4 && timing.flops == 0);
    expect_ramp(stream, x, timing.runs + 1, 1);
    FAILS(tilec_bench(bump, &x, 1, TILEC_CPU, NULL, &timing), TILEC_ERROR_ARGUMENT, "needs a GPU");
    tilec_kernel_destroy(bump);
}

// It spoils the context, so it comes last.
TEST(names_the_kernel_that_faulted) {
    tilec_kernel *bump = parse_kernel(BUMP_SOURCE);
    OK(tilec_synchronize(stream));
    OK(tilec_launch(bump, ARGS(tilec_vector((void *)4096, TILEC_I32, 256)), stream, NULL));
    FAILS(tilec_synchronize(stream), TILEC_ERROR_CUDA, "'bump' is the only kernel");
    tilec_kernel_destroy(bump);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_from_new_threads_and_other_contexts),
        CAPTURING_TEST(compiles_during_the_callers_strictest_capture, &stream),
        cmocka_unit_test(describes_the_gpu_and_refuses_what_it_cannot_run),
        cmocka_unit_test(tunes_in_place_and_later_launches_follow),
        cmocka_unit_test(times_a_launch),
        cmocka_unit_test(names_the_kernel_that_faulted),
    };
    stream = stream_from_arguments(2, (char *[]){"", "cuda"});
    open_driver(&driver);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
