// Counts and fails the library's allocations, which the linker sends here with --wrap.
#include <stdatomic.h>

#include "tests/runtime/support.h"

static tilec_stream stream;
static atomic_long made, live, failing = -1;

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
void __real_free(void *memory);

static bool may_allocate(bool adds) {
    bool allowed = made++ != failing;
    live += allowed && adds;
    return allowed;
}

void *__wrap_malloc(size_t size) {
    return may_allocate(true) ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate(true) ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *memory, size_t size) {
    return may_allocate(!memory) ? __real_realloc(memory, size) : NULL;
}

char *__wrap_strdup(const char *text) {
    char *copy = __wrap_malloc(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    return may_allocate(true) ? __real_posix_memalign(memory, alignment, size) : 1;
}

void __wrap_free(void *memory) {
    live -= memory != NULL;
    __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

static const char BUSY_SOURCE[] = "kernel busy(x: mut i32[N]) scratch one: i32[1] = 1 grid 1 {\n"
                                  "    assert(N > 0, \"empty\");\n"
                                  "    store(x, [0], load(x, [0], [64]) + one[0]);\n}";

static tilec_status load_launch_and_free(const char *source, tilec_value x) {
    tilec_module *module;
    tilec_kernel *kernel = NULL;
    tilec_status status = tilec_module_parse("test.tile", source, strlen(source), &module);
    if (!status)
        status = tilec_kernel_create(module, NULL, &kernel);
    if (!status)
        status = tilec_kernel_set_hint(kernel, "warps", "1");
    if (!status)
        status = tilec_launch(kernel, &x, 1, stream, NULL);
    tilec_kernel_destroy(kernel);
    tilec_module_destroy(module);
    return status;
}

static tilec_status run_busy(tilec_value x) {
    return load_launch_and_free(BUSY_SOURCE, x);
}

static tilec_status compile_attention(tilec_value unused) {
    (void)unused;
    tilec_module *module;
    tilec_kernel *kernel = NULL;
    char *text = NULL;
    tilec_status status = tilec_module_load("examples/attention.tile", &module);
    if (!status)
        status = tilec_kernel_create(module, NULL, &kernel);
    if (!status)
        status = tilec_kernel_set(kernel, "D", tilec_int(64));
    if (!status)
        status = tilec_emit(kernel, NULL, 0, TILEC_EMIT_CUDA,
                            &(tilec_options){.size = sizeof(tilec_options), .arch = 90}, &text, NULL);
    free(text);
    tilec_kernel_destroy(kernel);
    tilec_module_destroy(module);
    return status;
}

static void fail_each_allocation(tilec_status (*work)(tilec_value), tilec_value x) {
    int failures = 0;
    for (long victim = 0;; victim++) {
        failing = made + victim;
        tilec_status status = work(x);
        bool reached = made > failing;
        failing = -1;
        if (!reached) {
            OK(status);
            break;
        }
        if (status != TILEC_OK) // a cache that cannot allocate is no error
            FAILS(status, TILEC_ERROR_MEMORY, "memory");
        failures += status != TILEC_OK;
    }
    assert_true(failures >= 5);
}

// The first pass leaves what stays for the process: a loaded function, and the thread's last message.
static void survive_each_failure(tilec_status (*work)(tilec_value)) {
    tilec_value x = new_ramp(stream, 64, 0, 1);
    fail_each_allocation(work, x);
    long before = live;
    fail_each_allocation(work, x);
    assert_int_equal(live, before);
    OK(tilec_free(stream, x.as.data));
}

TEST(a_launch_survives_each_failed_allocation) {
    survive_each_failure(run_busy);
}

TEST(a_compilation_survives_each_failed_allocation) {
    survive_each_failure(compile_attention);
}

TEST(ten_thousand_cycles_leak_nothing) {
    const char *fewer = getenv("TILEC_TEST_CYCLES"); // for the simulator
    int cycles = fewer ? atoi(fewer) : 10000;
    tilec_value x = new_ramp(stream, 32, 0, 1);
    OK(load_launch_and_free(BUMP_SOURCE, x));
    long before = live;
    for (int i = 1; i < cycles; i++)
        OK(load_launch_and_free(BUMP_SOURCE, x));
    assert_int_equal(live, before);
    expect_ramp(stream, x, cycles, 1);
    OK(tilec_free(stream, x.as.data));
}

TEST(gpu_launches_allocate_nothing_while_shapes_alternate) {
    if (stream == TILEC_CPU)
        skip(); // the interpreter allocates its tiles
    tilec_kernel *bump = parse_kernel(BUMP_SOURCE);
    tilec_value x = new_ramp(stream, 1024, 0, 1);
    long before = 0;
    for (int round = 0; round < 3; round++) {
        before = made;
        for (int length = 1024; length > 1; length /= 3)
            OK(tilec_launch(bump, ARGS(tilec_vector(x.as.data, TILEC_I32, length), tilec_int(round)), stream,
                            NULL));
    }
    assert_int_equal(made, before);
    OK(tilec_free(stream, x.as.data));
    tilec_kernel_destroy(bump);
}

// Each length is another instance, and each setting another configuration.
TEST(a_handle_keeps_a_bounded_number_of_instances) {
    tilec_kernel *kernel =
        parse_kernel("kernel k(x: mut i32[N]) const C = N, D = 0 grid 1 { store(x, [0], x[0] + C + D); }");
    int32_t x[1200] = {0}, expected = 1;
    tilec_graph *graph;
    OK(tilec_capture_begin(TILEC_CPU));
    OK(tilec_launch(kernel, ARGS(tilec_vector(x, TILEC_I32, 1)), TILEC_CPU, NULL));
    OK(tilec_capture_end(TILEC_CPU, &graph));
    long half_way = 0;
    for (int length = 2; length <= 1200; length++) {
        half_way = length == 600 ? live : half_way;
        OK(tilec_kernel_set(kernel, "D", tilec_int(length % 2 * length)));
        OK(tilec_launch(kernel, ARGS(tilec_vector(x, TILEC_I32, length)), TILEC_CPU, NULL));
        expected += length + length % 2 * length;
    }
    assert_in_range(live, 1, half_way + 10);
    tilec_kernel_destroy(kernel);
    OK(tilec_graph_launch(graph, TILEC_CPU)); // its instance left the pool long ago
    tilec_graph_destroy(graph);
    assert_int_equal(x[0], expected);
}

static const char CHOOSING_SOURCE[] =
    "kernel bump(x: mut i32[N]) const TILE in [128, 2048] grid cdiv(N, TILE) {\n"
    "    store(x, [bid(0)], load(x, [bid(0)], [TILE]) + 1);\n}";

static tilec_status run_choosing(tilec_value x) {
    return load_launch_and_free(CHOOSING_SOURCE, x);
}

TEST(a_choice_survives_each_failed_allocation) {
    survive_each_failure(run_choosing);
}

TEST(a_new_shape_is_chosen_for_without_allocating) {
    if (stream == TILEC_CPU)
        skip();
    tilec_kernel *bump = parse_kernel(CHOOSING_SOURCE);
    tilec_value x = new_ramp(stream, 128, 0, 1);
    OK(tilec_launch(bump, &x, 1, stream, NULL));
    long before = made;
    for (x.shape[0] = 124; x.shape[0] > 100; x.shape[0] -= 4) {
        OK(tilec_infer(bump, &x, 1, stream, &(tilec_value){0}));
        OK(tilec_launch(bump, &x, 1, stream, NULL));
    }
    assert_int_equal(made, before);
    expect_ramp(stream, x, 7, 1);
    OK(tilec_free(stream, x.as.data));
    tilec_kernel_destroy(bump);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_survives_each_failed_allocation),
        cmocka_unit_test(a_compilation_survives_each_failed_allocation),
        cmocka_unit_test(a_choice_survives_each_failed_allocation),
        cmocka_unit_test(a_new_shape_is_chosen_for_without_allocating),
        cmocka_unit_test(a_handle_keeps_a_bounded_number_of_instances),
        cmocka_unit_test(ten_thousand_cycles_leak_nothing),
        cmocka_unit_test(gpu_launches_allocate_nothing_while_shapes_alternate),
    };
    stream = stream_from_arguments(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
