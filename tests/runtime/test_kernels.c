// Modules, kernels, settings, inference and the checks on arguments. None of it needs a GPU.
#include <stdio.h>

#include "runtime/tune/flops.h"
#include "tests/runtime/support.h"

#define SCALE_SOURCE                                                                                         \
    "kernel scale(x: T[M, K], w: T[K], factor: f32 = 2, n: i8 = 1) -> (y: f32[M * 2] = 0)\n"                 \
    "    const T = f32, TK = next_pow2(K) requires K <= 64 grid M {\n"                                       \
    "    store(y, [bid(0)], sum(load(x[bid(0)], [0], [TK]) * load(w, [0], [TK])) as f32 * factor * n);\n"    \
    "}\n"

static float x[4 * 128], w[128], y[8];
static const tilec_value NONE;

static tilec_status launch_scale(tilec_kernel *kernel, int index, tilec_value replacement) {
    tilec_value args[] = {tilec_matrix(x, TILEC_F32, 4, 8), tilec_vector(w, TILEC_F32, 8), NONE, NONE,
                          tilec_vector(y, TILEC_F32, 8)};
    args[index] = replacement;
    return tilec_launch(kernel, args, 5, TILEC_CPU, NULL);
}

TEST(reports_what_cannot_be_loaded) {
    tilec_module *module;
    tilec_kernel *kernel;
    FAILS(tilec_module_load("no/such.tile", &module), TILEC_ERROR_FILE,
          "cannot read no/such.tile: No such file");
    FAILS(tilec_module_load("examples", &module), TILEC_ERROR_FILE, "directory");
    FAILS(tilec_module_parse("bad.tile", "kernel (", 8, &module), TILEC_ERROR_PROGRAM, "bad.tile:1:");
    assert_null(module);
    const char *two = ADD_SOURCE BUMP_SOURCE;
    OK(tilec_module_parse(NULL, two, strlen(two), &module));
    OK(tilec_module_check(module));
    assert_string_equal(tilec_module_kernel_name(module, 1), "bump");
    assert_null(tilec_module_kernel_name(module, 2));
    FAILS(tilec_kernel_create(module, NULL, &kernel), TILEC_ERROR_ARGUMENT, "name one: add, bump");
    FAILS(tilec_kernel_create(module, "sub", &kernel), TILEC_ERROR_ARGUMENT, "no kernel 'sub'");
    FAILS(tilec_launch(NULL, NULL, 0, TILEC_CPU, NULL), TILEC_ERROR_ARGUMENT, "kernel is NULL");
    tilec_module_destroy(module);
}

TEST(describes_parameters_and_infers_outputs) {
    tilec_kernel *kernel = parse_kernel(SCALE_SOURCE);
    const tilec_parameter *first = tilec_kernel_parameter(kernel, 0),
                          *last = tilec_kernel_parameter(kernel, 4);
    assert_string_equal(first->type, "T");
    assert_true(first->role == TILEC_ROLE_INPUT && first->rank == 2 && !first->has_default);
    assert_true(last->role == TILEC_ROLE_OUTPUT && last->has_default);
    assert_null(tilec_kernel_parameter(kernel, 5));

    tilec_value expected[5];
    OK(tilec_infer(kernel, ARGS(tilec_matrix(x, TILEC_F16, 3, 7)), TILEC_CPU, expected));
    assert_true(expected[1].dtype == TILEC_F16 && expected[1].shape[0] == 7);
    assert_true(expected[4].dtype == TILEC_F32 && expected[4].shape[0] == 6);
    OK(tilec_kernel_set(kernel, "T", tilec_type(TILEC_F32)));
    OK(tilec_infer(kernel, ARGS(tilec_matrix(x, TILEC_F16, 3, 7)), TILEC_CPU, expected));
    assert_int_equal(expected[0].dtype, TILEC_F32);
    tilec_kernel_destroy(kernel);
}

// Each is refused both before and after a good launch has left an instance to match against.
TEST(refuses_arguments_that_do_not_suit) {
    const struct {
        int index;
        tilec_value value;
        const char *message;
    } cases[] = {
        {1, tilec_vector(w, TILEC_F32, 7), "w: extent K is 7, but x gives K = 8"},
        {1, tilec_vector(w, TILEC_I32, 8), "i32"},
        {1, tilec_matrix(w, TILEC_F32, 8, 1), "rank"},
        {1, NONE, "w: the argument is missing"},
        {1, tilec_int(3), "is not an array"},
        {1, tilec_vector(NULL, TILEC_F32, 8), "data is NULL"},
        {1, tilec_vector((char *)w + 1, TILEC_F32, 8), "not aligned"},
        {1, tilec_vector(w, TILEC_F32, -1), "negative extent"},
        {1, tilec_vector(w, (tilec_dtype)99, 8), "unknown element type"},
        {1, tilec_array(w, TILEC_F32, 1, (int64_t[]){8}, (int64_t[]){INT64_MIN}),
         "more bytes than any memory"},
        {2, tilec_vector(w, TILEC_F32, 8), "takes a scalar"},
        {3, tilec_int(128), "128"},
        {3, tilec_float(1.5), "1.5"},
        {4, tilec_vector(y, TILEC_F32, 4), "y"},
        {4, tilec_array(y, TILEC_F32, 1, (int64_t[]){8}, (int64_t[]){0}), "overlaps itself"},
        {4, tilec_vector(w + 7, TILEC_F32, 8), "y is filled before the launch, so it may not overlap w"},
    };
    tilec_kernel *kernel = parse_kernel(SCALE_SOURCE);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT_OF(cases); i++) {
            FAILS(launch_scale(kernel, cases[i].index, cases[i].value), TILEC_ERROR_ARGUMENT,
                  cases[i].message);
            CONTAINS(tilec_error_message(), "test.tile:");
        }
        FAILS(tilec_launch(kernel,
                           ARGS(tilec_matrix(x, TILEC_F32, 4, 65), tilec_vector(w, TILEC_F32, 65), NONE, NONE,
                                tilec_vector(y, TILEC_F32, 8)),
                           TILEC_CPU, NULL),
              TILEC_ERROR_ARGUMENT, "K <= 64");
        OK(launch_scale(kernel, 3, tilec_int(-128)));
    }
    FAILS(tilec_launch(kernel, ARGS(NONE, NONE, NONE, NONE, NONE, NONE), TILEC_CPU, NULL),
          TILEC_ERROR_ARGUMENT, "takes 5 arguments");
    tilec_kernel_destroy(kernel);
}

TEST(holds_launches_to_what_is_set) {
    tilec_kernel *kernel = parse_kernel(SCALE_SOURCE);
    x[0] = w[0] = 3;
    OK(launch_scale(kernel, 2, NONE));
    assert_true(y[0] == 18);
    OK(tilec_kernel_set(kernel, "factor", tilec_float(0.5)));
    OK(launch_scale(kernel, 2, tilec_int(4)));
    assert_true(y[0] == 36);
    OK(launch_scale(kernel, 2, NONE));
    assert_true(y[0] == 4.5);
    OK(tilec_kernel_set(kernel, "M", tilec_int(4)));
    OK(launch_scale(kernel, 2, NONE));
    FAILS(tilec_launch(kernel,
                       ARGS(tilec_matrix(x, TILEC_F32, 3, 8), tilec_vector(w, TILEC_F32, 8), NONE, NONE,
                            tilec_vector(y, TILEC_F32, 6)),
                       TILEC_CPU, NULL),
          TILEC_ERROR_ARGUMENT, "M");
    OK(tilec_kernel_set(kernel, "TK", tilec_int(3)));
    FAILS(launch_scale(kernel, 2, NONE), TILEC_ERROR_PROGRAM, "power of two");
    OK(tilec_kernel_set(kernel, "TK", NONE));
    OK(launch_scale(kernel, 2, NONE));

    FAILS(tilec_kernel_set(kernel, "TKK", tilec_int(1)), TILEC_ERROR_ARGUMENT, "TKK");
    FAILS(tilec_kernel_set(kernel, "x", tilec_int(1)), TILEC_ERROR_ARGUMENT, "x");
    FAILS(tilec_kernel_set_hint(kernel, "wraps", "4"), TILEC_ERROR_ARGUMENT, "no hint 'wraps'");
    FAILS(tilec_kernel_set_hint(kernel, "stages", "0"), TILEC_ERROR_ARGUMENT, "from 1 to");
    FAILS(tilec_kernel_set_hint(kernel, "copy", "dma"), TILEC_ERROR_ARGUMENT, "not 'dma'");
    tilec_kernel_destroy(kernel);
}

TEST(takes_f32_for_tf32_without_confusing_the_two) {
    tilec_kernel *kernel = parse_kernel("kernel k(a: tf32[N], b: T[N]) -> (c: f32[2]) grid 1 {\n"
                                        "    store(c, [0], (typeof(b[0]) == tf32) as f32);\n}");
    for (int i = 0; i < 8; i++) {
        tilec_dtype a = i & 1 ? TILEC_F32 : TILEC_TF32, b = i & 2 ? TILEC_F32 : TILEC_TF32;
        OK(tilec_launch(kernel,
                        ARGS(tilec_vector(x, a, 1), tilec_vector(w, b, 1), tilec_vector(y, TILEC_F32, 2)),
                        TILEC_CPU, NULL));
        assert_true(y[0] == (b == TILEC_TF32));
    }
    tilec_kernel_destroy(kernel);
}

TEST(takes_options_of_other_sizes) {
    tilec_kernel *kernel = parse_kernel("kernel nothing() grid 1 {}");
    struct {
        tilec_options known;
        int64_t newer;
    } longer = {{.size = sizeof longer}, 0};
    OK(tilec_launch(kernel, NULL, 0, TILEC_CPU, &longer.known));
    longer.newer = 1;
    FAILS(tilec_launch(kernel, NULL, 0, TILEC_CPU, &longer.known), TILEC_ERROR_ARGUMENT, "newer than tilec");
    tilec_options options = {.size = offsetof(tilec_options, alignment), .alignment = 3};
    OK(tilec_launch(kernel, NULL, 0, TILEC_CPU, &options));
    options.size = sizeof options;
    FAILS(tilec_launch(kernel, NULL, 0, TILEC_CPU, &options), TILEC_ERROR_ARGUMENT, "power of two");
    options = (tilec_options){.size = sizeof options, .arch = 75};
    FAILS(tilec_launch(kernel, NULL, 0, TILEC_CPU, &options), TILEC_ERROR_ARGUMENT, "sm_80 or later");
    options.size = 0;
    FAILS(tilec_launch(kernel, NULL, 0, TILEC_CPU, &options), TILEC_ERROR_ARGUMENT, "set it to sizeof");
    tilec_kernel_destroy(kernel);
}

static void keep_line(const char *line, void *kept) {
    strncat(kept, line, 16);
}

TEST(hands_printed_lines_to_the_caller) {
    tilec_kernel *kernel = parse_kernel("kernel hello() grid 2 { print(\"block\", bid(0)); }");
    char kept[64] = "";
    tilec_options options = {.size = sizeof options, .print = keep_line, .print_user = kept};
    OK(tilec_launch(kernel, NULL, 0, TILEC_CPU, &options));
    CONTAINS(kept, "block 1");
    tilec_kernel_destroy(kernel);
}

static double flops_of(const char *loop) {
    char source[512];
    snprintf(source, sizeof source,
             "kernel k(x: mut f32[N]) grid N { let t = zeros([2, 2], f32); var acc = t;\n"
             "%s { acc = mma(t, t, acc); } store(x, [0], sum(acc)); }",
             loop);
    tilec_kernel *kernel = parse_kernel(source);
    Target target;
    Call call;
    double flops = -1;
    tilec_value array = tilec_vector(x, TILEC_F32, 4);
    OK(target_of_stream(TILEC_CPU, NULL, &target));
    OK(call_start(&call, kernel, &target, &array, 1, DATA_REQUIRED));
    OK(call_bind(&call, kernel->current));
    OK(count_flops(&call, &flops));
    tilec_kernel_destroy(kernel);
    return flops;
}

TEST(counts_the_products_that_run) {
    assert_true(flops_of("for i in 0..N") == 16 * 16);
    assert_true(flops_of("for i in bid(0)..0 by -1") == 16 * (0 + 1 + 2 + 3));
    assert_true(flops_of("if bid(0) == 2") == 16);
    assert_true(flops_of("var n = 1; while n < 8 { n *= 2; } for i in 0..n") == 16 * 4 * 8);
    assert_true(flops_of("for i in 0..x[1] as i64") == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_what_cannot_be_loaded),
        cmocka_unit_test(describes_parameters_and_infers_outputs),
        cmocka_unit_test(refuses_arguments_that_do_not_suit),
        cmocka_unit_test(holds_launches_to_what_is_set),
        cmocka_unit_test(takes_f32_for_tf32_without_confusing_the_two),
        cmocka_unit_test(takes_options_of_other_sizes),
        cmocka_unit_test(hands_printed_lines_to_the_caller),
        cmocka_unit_test(counts_the_products_that_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
