// A module's sources and warnings, and interrupting its work.
#include <stdio.h>
#include <unistd.h>

#include "tests/runtime/support.h"

static int32_t run_once(tilec_module *module) {
    tilec_kernel *kernel;
    int32_t y = 0;
    OK(tilec_kernel_create(module, NULL, &kernel));
    OK(tilec_launch(kernel, ARGS(tilec_vector(&y, TILEC_I32, 1)), TILEC_CPU, NULL));
    tilec_kernel_destroy(kernel);
    return y;
}

TEST(a_module_is_restored_without_its_files) {
    static const char TEXT[] =
        "import \"lib.tile\"; kernel k() -> (y: i32[1]) grid 1 { store(y, [0], VALUE); }";
    char folder[] = "/tmp/tilec-XXXXXX", path[64];
    snprintf(path, sizeof path, "%s/lib.tile", mkdtemp(folder));
    FILE *file = fopen(path, "w");
    fputs("const VALUE = 7;", file);
    fclose(file);
    tilec_module *module, *restored;
    FAILS(tilec_module_parse("k.tile", TEXT, strlen(TEXT), &module), TILEC_ERROR_PROGRAM, "cannot find");
    OK(tilec_module_parse_importing("k.tile", TEXT, strlen(TEXT), (const char *[]){folder}, 1, &module));
    assert_int_equal(unlink(path) || rmdir(folder), 0);

    tilec_source sources[] = {*tilec_module_source(module, 0), *tilec_module_source(module, 1)};
    assert_null(tilec_module_source(module, 2));
    assert_string_equal(sources[1].name, path);
    FAILS(tilec_module_restore(sources, 1, &restored), TILEC_ERROR_PROGRAM, "not among the saved files");
    FAILS(tilec_module_restore(sources, 0, &restored), TILEC_ERROR_ARGUMENT, "not 0");
    OK(tilec_module_restore(sources, 2, &restored));
    tilec_module_destroy(module);
    assert_int_equal(run_once(restored), 7);
    tilec_module_destroy(restored);
}

TEST(a_warning_is_listed_once) {
    tilec_kernel *kernel =
        parse_kernel("kernel k(x: mut f64[1]) grid 1 { store(x, [0], x[0] * sqrt(2.0)); }");
    const tilec_module *module = tilec_kernel_module(kernel);
    double x = 1;
    assert_null(tilec_module_warning(module, 0));
    OK(tilec_launch(kernel, ARGS(tilec_vector(&x, TILEC_F64, 1)), TILEC_CPU, NULL));
    CONTAINS(tilec_module_warning(module, 0), "test.tile:1:");
    OK(tilec_module_check(module));
    assert_null(tilec_module_warning(module, 1));
    tilec_kernel_destroy(kernel);
}

static bool stop_at_second_time(void *asked) {
    return ++*(int *)asked == 2;
}

static void expect_interruption(const char *source) {
    tilec_kernel *kernel = parse_kernel(source);
    int64_t y = 0;
    int asked = 0;
    tilec_value args[] = {tilec_int(3), tilec_vector(&y, TILEC_I64, 1)};
    tilec_set_interrupt(stop_at_second_time, &asked);
    OK(tilec_launch(kernel, args, 2, TILEC_CPU, NULL));
    asked = 0;
    args[0] = tilec_int(INT64_MAX);
    FAILS(tilec_launch(kernel, args, 2, TILEC_CPU, NULL), TILEC_ERROR_CANCELLED, "interrupted");
    assert_int_equal(asked, 2);
    args[0] = tilec_int(4);
    OK(tilec_launch(kernel, args, 2, TILEC_CPU, NULL));
    tilec_set_interrupt(NULL, NULL);
    assert_int_equal(y, 18);
    tilec_kernel_destroy(kernel);
}

#define SPIN "fn spin(n) { var s = 0; for i in 0..n { s = s * 3 + i; } return s; }\n"

TEST(a_long_run_is_interrupted) {
    expect_interruption(SPIN "kernel k(n: i64) -> (y: i64[1]) grid 1 { store(y, [0], spin(n)); }");
}

TEST(a_long_signature_is_interrupted) {
    expect_interruption(SPIN "kernel k(n: i64) -> (y: i64[1] = spin(n)) grid 1 {}");
}

TEST(a_long_preparation_is_interrupted) {
    tilec_kernel *kernel = parse_kernel("kernel k(x: mut i32[N]) requires N < 0 grid 1 {}");
    tilec_options options = {
        .size = sizeof options, .ranges = &(tilec_range){"N", 1, 1 << 20}, .range_count = 1};
    int asked = 0;
    tilec_set_interrupt(stop_at_second_time, &asked);
    FAILS(tilec_prepare_cache(kernel, &options, NULL), TILEC_ERROR_CANCELLED, "interrupted");
    tilec_set_interrupt(NULL, NULL);
    tilec_kernel_destroy(kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_module_is_restored_without_its_files),
        cmocka_unit_test(a_warning_is_listed_once),
        cmocka_unit_test(a_long_run_is_interrupted),
        cmocka_unit_test(a_long_signature_is_interrupted),
        cmocka_unit_test(a_long_preparation_is_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
