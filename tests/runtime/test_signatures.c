// Choices, optional arrays and arrays of rank 0, on either device.
#include "tests/runtime/support.h"

static tilec_stream stream;

static int32_t first_element(tilec_value array) {
    int32_t element;
    download(stream, &element, tilec_vector(array.as.data, TILEC_I32, 1));
    return element;
}

static int32_t result_for(tilec_kernel *kernel, tilec_value x, int length) {
    x.shape[0] = length;
    OK(tilec_launch(kernel, &x, 1, stream, NULL));
    return first_element(x);
}

// The three cost the same, so a GPU takes the first as well.
TEST(a_choice_meets_requires_whatever_came_before) {
    tilec_kernel *kernel =
        parse_kernel("kernel k(x: mut i32[N]) const W in [8, 4, 3] requires N % W == 0 grid 1 {\n"
                     "    store(x, [0], W);\n}");
    tilec_value x = new_ramp(stream, 24, 0, 0);
    const int lengths[] = {9, 12, 24, 12, 9, 24}, widths[] = {3, 4, 8, 4, 3, 8};
    for (int i = 0; i < 6; i++)
        assert_int_equal(result_for(kernel, x, lengths[i]), widths[i]);
    FAILS(tilec_launch(kernel, ARGS(tilec_vector(x.as.data, TILEC_I32, 7)), stream, NULL),
          TILEC_ERROR_ARGUMENT, "no other combination");
    OK(tilec_kernel_set(kernel, "W", tilec_int(7)));
    assert_int_equal(result_for(kernel, x, 7), 7);
    OK(tilec_free(stream, x.as.data));
    tilec_kernel_destroy(kernel);
}

// The first combination has the same V at each length, and the second does not.
TEST(constants_may_follow_both_a_choice_and_an_extent) {
    tilec_kernel *kernel = parse_kernel("kernel k(x: mut i32[N]) const W in [1, 16], V = minimum(W, N)\n"
                                        "    requires W > 1 || N == 5 grid 1 { store(x, [0], V); }");
    tilec_value x = new_ramp(stream, 24, 0, 0);
    const int lengths[] = {5, 9, 24, 5, 9}, results[] = {1, 9, 16, 1, 9};
    for (int i = 0; i < 5; i++)
        assert_int_equal(result_for(kernel, x, lengths[i]), results[i]);
    OK(tilec_free(stream, x.as.data));
    tilec_kernel_destroy(kernel);
}

TEST(a_scratch_array_may_follow_a_choice) {
    tilec_kernel *kernel = parse_kernel(
        "kernel k(x: mut i32[N]) const W in [64, 128] scratch s: i32[cdiv(N, W), W] = 5\n"
        "    grid cdiv(N, W) { store(x, [bid(0)], reshape(load(s, [bid(0), 0], [1, W]), [W])); }");
    tilec_value x = new_ramp(stream, 1000, 0, 1);
    OK(tilec_launch(kernel, &x, 1, stream, NULL));
    expect_ramp(stream, x, 5, 0);
    OK(tilec_free(stream, x.as.data));
    tilec_kernel_destroy(kernel);
}

TEST(an_optional_array_comes_and_goes) {
    tilec_kernel *kernel =
        parse_kernel("kernel k(bias: i32[N] = none, x: i32[N]) -> (total: i32[] = 100) grid 1 {\n"
                     "    atomic_add(total, [], sum(load(x, [0], [8]) + load(bias, [0], [8])));\n}");
    tilec_value memory = new_ramp(stream, 16, 0, 1), none = {0}, expected[3];
    int32_t *data = memory.as.data;
    tilec_value low = tilec_vector(data, TILEC_I32, 4), high = tilec_vector(data + 4, TILEC_I32, 4),
                total = tilec_array(data + 8, TILEC_I32, 0, NULL, NULL);
    const tilec_value calls[][3] = {
        {none, low, total}, {none, high, total}, {low, high, total}, {none, low, total}};
    const int totals[] = {106, 122, 128, 106};
    for (int i = 0; i < 4; i++) {
        OK(tilec_launch(kernel, calls[i], 3, stream, NULL));
        assert_int_equal(first_element(total), totals[i]);
    }
    assert_true(tilec_kernel_parameter(kernel, 0)->has_default);
    OK(tilec_infer(kernel, calls[0], 2, stream, expected));
    assert_int_equal(expected[0].kind, TILEC_NONE);
    assert_int_equal(expected[2].rank, 0);
    FAILS(tilec_launch(kernel, ARGS(memory, low, total), stream, NULL), TILEC_ERROR_ARGUMENT, "overlap");
    FAILS(tilec_launch(kernel, ARGS(tilec_vector(data, TILEC_I32, 3), low, total), stream, NULL),
          TILEC_ERROR_ARGUMENT, "bias: axis 0 has length 3");
    FAILS(tilec_launch(kernel, ARGS(tilec_vector(data, TILEC_F32, 4), low, total), stream, NULL),
          TILEC_ERROR_ARGUMENT, "bias: element type is f32");
    FAILS(tilec_launch(kernel, ARGS(none, low, tilec_vector(data + 8, TILEC_I32, 1)), stream, NULL),
          TILEC_ERROR_ARGUMENT, "total: rank is 1");
    FAILS(tilec_launch(kernel, ARGS(none, tilec_array(data, TILEC_I32, 0, NULL, NULL), total), stream, NULL),
          TILEC_ERROR_ARGUMENT, "x: rank is 0");
    OK(tilec_fill(stream, total, tilec_int(3)));
    assert_int_equal(first_element(total), 3);
    OK(tilec_free(stream, data));
    tilec_kernel_destroy(kernel);
}

TEST(inference_does_not_depend_on_earlier_launches) {
    tilec_kernel *kernel = parse_kernel(
        "kernel k(x: T[N], n: i32) -> (y: T[N + n], z: U[C, L]) const U = f32, C = next_pow2(N)\n"
        "    requires N != 6 grid 0 {}");
    tilec_value x = new_ramp(stream, 16, 0, 0), none = {0}, expected[4];
    int32_t *data = x.as.data;
    tilec_value z = tilec_matrix(data + 8, TILEC_I32, 8, 1);
    OK(tilec_launch(
        kernel, ARGS(tilec_vector(data, TILEC_I32, 5), tilec_int(-5), tilec_vector(NULL, TILEC_I32, 0), z),
        stream, NULL));
    OK(tilec_infer(kernel, ARGS(tilec_vector(NULL, TILEC_I32, 7), tilec_int(2), none, z), stream, expected));
    assert_true(expected[2].shape[0] == 9 && expected[2].dtype == TILEC_I32 && !expected[3].as.data);
    FAILS(
        tilec_infer(kernel, ARGS(tilec_vector(NULL, TILEC_I32, 6), tilec_int(2), none, z), stream, expected),
        TILEC_ERROR_ARGUMENT, "requires");
    FAILS(tilec_infer(kernel, ARGS(tilec_vector(NULL, TILEC_I32, 7), tilec_int(2)), stream, expected),
          TILEC_ERROR_ARGUMENT, "'L'");
    OK(tilec_kernel_set(kernel, "L", tilec_int(1)));
    OK(tilec_launch(
        kernel, ARGS(tilec_vector(data, TILEC_I32, 5), tilec_int(-5), tilec_vector(NULL, TILEC_I32, 0), z),
        stream, NULL));
    OK(tilec_infer(kernel, ARGS(tilec_vector(NULL, TILEC_I32, 7), tilec_int(2)), stream, expected));
    assert_int_equal(expected[3].dtype, TILEC_F32);
    OK(tilec_free(stream, data));
    tilec_kernel_destroy(kernel);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_choice_meets_requires_whatever_came_before),
        cmocka_unit_test(constants_may_follow_both_a_choice_and_an_extent),
        cmocka_unit_test(a_scratch_array_may_follow_a_choice),
        cmocka_unit_test(inference_does_not_depend_on_earlier_launches),
        cmocka_unit_test(an_optional_array_comes_and_goes),
    };
    stream = stream_from_arguments(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
