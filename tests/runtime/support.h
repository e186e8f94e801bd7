// What the runtime's tests share. A program runs on the interpreter, or with the argument "cuda" on a GPU.
#ifndef TILEC_TESTS_RUNTIME_SUPPORT_H
#define TILEC_TESTS_RUNTIME_SUPPORT_H

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include <stdlib.h>
#include <string.h>

#include "runtime/tilec.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define OK(call)                                                                                             \
    do {                                                                                                     \
        if ((call) != TILEC_OK)                                                                              \
            fail_msg("%s: %s", #call, tilec_error_message());                                                \
    } while (0)

#define CONTAINS(text, part)                                                                                 \
    do {                                                                                                     \
        if (!strstr(text, part))                                                                             \
            fail_msg("'%s' is not in: %s", part, text);                                                      \
    } while (0)

#define FAILS(call, status, part)                                                                            \
    do {                                                                                                     \
        assert_int_equal(call, status);                                                                      \
        CONTAINS(tilec_error_message(), part);                                                               \
    } while (0)

#define ARGS(...)                                                                                            \
    (tilec_value[]){__VA_ARGS__}, (int)(sizeof(tilec_value[]){__VA_ARGS__} / sizeof(tilec_value))

#define ADD_SOURCE                                                                                           \
    "kernel add(a: T[N], b: T[N]) -> (c: T[N]) const TILE = 128 grid cdiv(N, TILE) {\n"                      \
    "    store(c, [bid(0)], load(a, [bid(0)], [TILE]) + load(b, [bid(0)], [TILE]));\n"                       \
    "}\n"

// Adds `step` to each element.
#define BUMP_SOURCE                                                                                          \
    "kernel bump(x: mut i32[N], step: i32 = 1) const TILE = 128 grid cdiv(N, TILE) {\n"                      \
    "    store(x, [bid(0)], load(x, [bid(0)], [TILE]) + step);\n"                                            \
    "}\n"

static inline tilec_kernel *parse_kernel(const char *source) {
    tilec_module *module;
    tilec_kernel *kernel = NULL;
    OK(tilec_module_parse("test.tile", source, strlen(source), &module));
    OK(tilec_kernel_create(module, NULL, &kernel));
    tilec_module_destroy(module);
    return kernel;
}

// Also takes a pattern of test names from the second argument.
static inline tilec_stream stream_from_arguments(int argc, char **argv) {
    tilec_stream stream = TILEC_CPU;
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    if (argc > 1 && strcmp(argv[1], "cuda") == 0 && tilec_stream_create(0, &stream) != TILEC_OK) {
        print_error("%s\n", tilec_error_message());
        exit(EXIT_FAILURE);
    }
    return stream;
}

// So that a test that fails during a capture does not take the later ones with it.
static inline int end_capture(void **stream) {
    tilec_graph *graph;
    if (tilec_capture_end(*(tilec_stream *)*stream, &graph) == TILEC_OK)
        tilec_graph_destroy(graph);
    return 0;
}

#define CAPTURING_TEST(name, stream) cmocka_unit_test_prestate_setup_teardown(name, NULL, end_capture, stream)

// A vector on the stream's device whose element i is `first + i * step`.
static inline tilec_value new_ramp(tilec_stream stream, int count, int first, int step) {
    int32_t *host = calloc((size_t)count, sizeof *host);
    for (int i = 0; i < count; i++)
        host[i] = first + i * step;
    tilec_value vector = tilec_vector(NULL, TILEC_I32, count);
    OK(tilec_alloc(stream, (size_t)count * sizeof *host, &vector.as.data));
    OK(tilec_copy(stream, vector.as.data, host, (size_t)count * sizeof *host));
    OK(tilec_synchronize(stream));
    free(host);
    return vector;
}

static inline void download(tilec_stream stream, void *host, tilec_value vector) {
    OK(tilec_copy(stream, host, vector.as.data, (size_t)vector.shape[0] * tilec_dtype_size(vector.dtype)));
    OK(tilec_synchronize(stream));
}

static inline void expect_ramp(tilec_stream stream, tilec_value vector, int first, int step) {
    int32_t *host = calloc((size_t)vector.shape[0], sizeof *host);
    download(stream, host, vector);
    for (int i = 0; i < vector.shape[0]; i++)
        if (host[i] != first + i * step)
            fail_msg("element %d is %d, not %d", i, host[i], first + i * step);
    free(host);
}

#endif
