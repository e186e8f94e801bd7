// Times launches from C, and prints lines of NAME: SECONDS for the benchmark to read.
//
//     launch launch add.tile   the host's time for one launch, beside the driver's own
//     launch chain add.tile    the GPU's time for a chain of small kernels, launched in four ways
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilec.h>
#include <time.h>

enum { LENGTH = 4096, BALLAST_LENGTH = 1 << 28, CHAIN = 100, BATCH = 200, ROUNDS = 41 };

// Each launch adds `ones` to `counts`, so it depends on the last, and `counts` shows whether all ran.
typedef struct Counter {
    tilec_kernel *add;
    tilec_stream stream;
    tilec_value args[3];
    int launches;
} Counter;

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "launch: %s\n", message);
        exit(1);
    }
}

static void check(tilec_status status) {
    require(status == TILEC_OK, tilec_error_message());
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void print_median(const char *name, double samples[ROUNDS]) {
    qsort(samples, ROUNDS, sizeof *samples, compare);
    printf("%s: %g\n", name, samples[ROUNDS / 2]);
}

static tilec_value filled_vector(tilec_stream stream, int64_t length, double value) {
    void *data;
    check(tilec_alloc(stream, (size_t)length * sizeof(float), &data));
    tilec_value vector = tilec_vector(data, TILEC_F32, length);
    check(tilec_fill(stream, vector, tilec_float(value)));
    return vector;
}

static void count_up(Counter *counter, int times, const tilec_options *options) {
    for (int i = 0; i < times; i++)
        if (tilec_launch(counter->add, counter->args, 3, counter->stream, options) != TILEC_OK)
            require(false, tilec_error_message());
    counter->launches += times;
}

static void verify(const Counter *counter) {
    float counts[LENGTH];
    check(tilec_copy(counter->stream, counts, counter->args[0].as.data, sizeof counts));
    check(tilec_synchronize(counter->stream));
    for (int i = 0; i < LENGTH; i++)
        require(counts[i] == (float)counter->launches, "the kernels gave a wrong answer");
}

// ---- One launch ----

#define DRIVER_FUNCTION(driver, name) ((__typeof__(name) *)dlsym(driver, #name))

// A kernel with the parameters of add.tile and no work.
static CUfunction load_empty_kernel(void *driver) {
    const char *ptx = ".version 7.0\n.target sm_80\n.address_size 64\n"
                      ".visible .entry empty(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 n) "
                      "{ ret; }\n";
    CUmodule module;
    CUfunction function = NULL;
    require(DRIVER_FUNCTION(driver, cuModuleLoadData)(&module, ptx) == CUDA_SUCCESS &&
                DRIVER_FUNCTION(driver, cuModuleGetFunction)(&function, module, "empty") == CUDA_SUCCESS,
            "the driver could not load a kernel");
    return function;
}

static void time_launches(Counter *counter) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    require(driver != NULL, "there is no CUDA driver");
    __typeof__(cuLaunchKernelEx) *launch = DRIVER_FUNCTION(driver, cuLaunchKernelEx);
    CUfunction empty = load_empty_kernel(driver);
    CUlaunchConfig config = {LENGTH / 1024, 1, 1, 128, 1, 1, .hStream = counter->stream};
    tilec_value *args = counter->args;
    void *parameters[] = {&args[0].as.data, &args[1].as.data, &args[2].as.data, &args[0].shape[0]};

    double ours[ROUNDS], bare[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        check(tilec_synchronize(counter->stream));
        double start = now();
        count_up(counter, BATCH, NULL);
        ours[round] = (now() - start) / BATCH;

        check(tilec_synchronize(counter->stream));
        start = now();
        for (int i = 0; i < BATCH; i++)
            require(launch(&config, empty, parameters, NULL) == CUDA_SUCCESS, "cuLaunchKernelEx failed");
        bare[round] = (now() - start) / BATCH;
    }
    print_median("tilec", ours);
    print_median("cuLaunchKernelEx", bare);
}

// ---- A chain ----

typedef struct Way {
    const char *name;
    bool dependent, as_graph;
} Way;

static void time_chain(Counter *counter, Way way, tilec_value ballast) {
    tilec_stream stream = counter->stream;
    tilec_options options = {.size = sizeof options, .dependent_launch = way.dependent};
    tilec_graph *graph = NULL;
    if (way.as_graph) {
        check(tilec_capture_begin(stream));
        count_up(counter, CHAIN, &options);
        check(tilec_capture_end(stream, &graph));
        counter->launches += (ROUNDS - 1) * CHAIN;
    }
    tilec_event *start, *end;
    check(tilec_event_create(true, &start));
    check(tilec_event_create(true, &end));
    double samples[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        // A long kernel lets the host queue the whole chain first, so that its own pace is not measured.
        check(tilec_launch(counter->add, (tilec_value[]){ballast, ballast, ballast}, 3, stream, NULL));
        check(tilec_event_record(start, stream));
        if (graph)
            check(tilec_graph_launch(graph, stream));
        else
            count_up(counter, CHAIN, &options);
        check(tilec_event_record(end, stream));
        check(tilec_event_elapsed(start, end, &samples[round]));
    }
    print_median(way.name, samples);
    tilec_event_destroy(start);
    tilec_event_destroy(end);
    tilec_graph_destroy(graph);
}

static void time_chains(Counter *counter) {
    const Way ways[] = {{"plain", false, false},
                        {"dependent launch", true, false},
                        {"graph", false, true},
                        {"tilec", true, true}};
    tilec_value ballast = filled_vector(counter->stream, BALLAST_LENGTH, 0);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        time_chain(counter, ways[i], ballast);
    check(tilec_free(counter->stream, ballast.as.data));
}

int main(int argc, char **argv) {
    require(argc == 3 && (!strcmp(argv[1], "launch") || !strcmp(argv[1], "chain")),
            "usage: launch launch|chain add.tile");
    Counter counter = {0};
    tilec_module *module;
    check(tilec_module_load(argv[2], &module));
    check(tilec_kernel_create(module, NULL, &counter.add));
    tilec_module_destroy(module);
    check(tilec_stream_create(0, &counter.stream));
    counter.args[0] = counter.args[2] = filled_vector(counter.stream, LENGTH, 0);
    counter.args[1] = filled_vector(counter.stream, LENGTH, 1);

    if (!strcmp(argv[1], "launch"))
        time_launches(&counter);
    else
        time_chains(&counter);
    verify(&counter);

    check(tilec_free(counter.stream, counter.args[0].as.data));
    check(tilec_free(counter.stream, counter.args[1].as.data));
    tilec_kernel_destroy(counter.add);
    tilec_stream_destroy(counter.stream);
    return 0;
}
