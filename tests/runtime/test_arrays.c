// Values, the geometry of arrays, and the facts that key a variant.
#include <math.h>

#include "runtime/kernel/facts.h"
#include "tests/runtime/support.h"

static _Alignas(64) char memory[64];

#define I64S(...) ((int64_t[]){__VA_ARGS__})

TEST(parses_values) {
    tilec_value value;
    OK(tilec_parse_value("-1_000", &value));
    assert_true(value.dtype == TILEC_I64 && value.as.i == -1000);
    OK(tilec_parse_value("010", &value));
    assert_int_equal(value.as.i, 10);
    OK(tilec_parse_value("0xffffffffffffffff", &value));
    assert_true(value.dtype == TILEC_U64 && value.as.u == UINT64_MAX);
    OK(tilec_parse_value("1e-5", &value));
    assert_true(value.dtype == TILEC_F64 && value.as.f == 1e-5);
    OK(tilec_parse_value("-inf", &value));
    assert_true(isinf(value.as.f) && value.as.f < 0);
    OK(tilec_parse_value("false", &value));
    assert_true(value.kind == TILEC_SCALAR && value.dtype == TILEC_BOOL && !value.as.i);
    OK(tilec_parse_value("bf16", &value));
    assert_true(value.kind == TILEC_TYPE && value.dtype == TILEC_BF16);
    const char *bad[] = {"", "1.0f", "18446744073709551616", "-9223372036854775809", " 1", "_1", "float"};
    for (int i = 0; i < COUNT_OF(bad); i++)
        FAILS(tilec_parse_value(bad[i], &value), TILEC_ERROR_ARGUMENT, "is not a 64-bit number");
}

TEST(converts_between_types_and_orders) {
    float from[] = {1.5F, -2.5F, 300, NAN, 7, -1e9F};
    int8_t to[6];
    tilec_value source = tilec_matrix(from, TILEC_F32, 2, 3);
    tilec_value target = tilec_array(to, TILEC_I8, 2, I64S(2, 3), I64S(1, 2));
    OK(tilec_convert(&target, &source));
    assert_memory_equal(to, ((int8_t[]){1, 0, -2, 7, 127, -128}), sizeof to);
    target = tilec_matrix(to, TILEC_I8, 3, 2);
    FAILS(tilec_convert(&target, &source), TILEC_ERROR_ARGUMENT, "shapes differ");
}

TEST(reads_dlpack) {
    struct {
        void *data;
        int32_t device_type, device_id, rank;
        uint8_t code, bits;
        uint16_t lanes;
        int64_t *shape, *strides;
        uint64_t byte_offset;
    } tensor = {memory, 1, 0, 2, 4, 16, 1, I64S(3, 5), NULL, 6};
    tilec_value array;
    OK(tilec_from_dlpack(&tensor, &array));
    assert_ptr_equal(array.as.data, memory + 6);
    assert_true(array.dtype == TILEC_BF16 && array.rank == 2 && array.strides[0] == 5 &&
                array.strides[1] == 1);
    tensor.code = 5;
    FAILS(tilec_from_dlpack(&tensor, &array), TILEC_ERROR_ARGUMENT, "code 5");
}

static bool overlaps_by_enumeration(const int64_t *shape, const int64_t *strides) {
    bool seen[128] = {0};
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++) {
        bool *place = &seen[64 + i % shape[0] * strides[0] + i / shape[0] % shape[1] * strides[1] +
                            i / shape[0] / shape[1] * strides[2]];
        if (*place)
            return true;
        *place = true;
    }
    return false;
}

TEST(finds_exactly_the_arrays_that_overlap_themselves) {
    for (int s = 0; s < 4 * 4 * 4; s++)
        for (int t = 0; t < 11 * 11 * 11; t++) {
            int64_t shape[] = {s % 4 + 1, s / 4 % 4 + 1, s / 16 + 1};
            int64_t strides[] = {t % 11 - 3, t / 11 % 11 - 3, t / 121 - 3};
            tilec_value array = tilec_array(memory, TILEC_U8, 3, shape, strides);
            assert_int_equal(array_overlaps_itself(&array), overlaps_by_enumeration(shape, strides));
        }
}

static void expect_facts(int offset, const int64_t *shape, const int64_t *strides, ArrayFacts expected) {
    tilec_value array = tilec_array(memory + offset, TILEC_F16, 2, shape, strides);
    ArrayFacts facts = measure_facts(&array);
    assert_int_equal(facts.unit_axis, expected.unit_axis);
    assert_int_equal(facts.alignment, expected.alignment);
    assert_int_equal(facts.extent_alignment, expected.extent_alignment);
    assert_int_equal(facts.small, expected.small);
    assert_int_equal(facts.mappable, expected.mappable);
}

TEST(measures_alignment) {
    expect_facts(0, I64S(4, 64), I64S(64, 1), (ArrayFacts){1, 16, 16, true, true, .overlaps = 0});
    expect_facts(0, I64S(64, 4), I64S(1, 64), (ArrayFacts){0, 16, 16, true, true, .overlaps = 0});
    expect_facts(4, I64S(4, 64), I64S(64, 1), (ArrayFacts){1, 4, 16, true, false, .overlaps = 0});
    expect_facts(0, I64S(4, 60), I64S(68, 1), (ArrayFacts){1, 8, 2, true, false, .overlaps = 0});
    expect_facts(0, I64S(4, 64), I64S(128, 2), (ArrayFacts){-1, 2, 2, true, false, .overlaps = 0});
    expect_facts(0, I64S(4, 64), I64S(-64, 1), (ArrayFacts){1, 16, 16, true, false, .overlaps = 0});
    expect_facts(0, I64S(4, 64), I64S(0, 1), (ArrayFacts){1, 16, 16, true, false, .overlaps = 0});
}

TEST(ignores_the_strides_of_short_axes) {
    for (int stride = 0; stride < 4; stride++)
        expect_facts(0, I64S(1, 64), I64S(stride, 1), (ArrayFacts){1, 16, 16, true, true, .overlaps = 0});
    expect_facts(0, I64S(64, 1), I64S(1, 1), (ArrayFacts){0, 16, 16, true, true, .overlaps = 0});
    expect_facts(0, I64S(64, 1), I64S(8, 5), (ArrayFacts){1, 16, 2, true, true, .overlaps = 0});
    expect_facts(2, I64S(0, 64), I64S(3, 7), (ArrayFacts){1, 16, 16, true, false, .overlaps = 0});
}

TEST(knows_when_offsets_need_64_bits) {
    expect_facts(0, I64S(1 << 16, 1 << 15), NULL, (ArrayFacts){1, 16, 16, true, true, .overlaps = 0});
    expect_facts(0, I64S((1 << 16) + 1, 1 << 15), NULL, (ArrayFacts){1, 16, 16, false, true, .overlaps = 0});
    expect_facts(0, I64S(1, 1 << 30), NULL, (ArrayFacts){1, 16, 16, false, false, .overlaps = 0});
    expect_facts(0, I64S(2, 8), I64S((int64_t)1 << 39, 1),
                 (ArrayFacts){1, 16, 16, false, false, .overlaps = 0});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parses_values),
        cmocka_unit_test(converts_between_types_and_orders),
        cmocka_unit_test(reads_dlpack),
        cmocka_unit_test(finds_exactly_the_arrays_that_overlap_themselves),
        cmocka_unit_test(measures_alignment),
        cmocka_unit_test(ignores_the_strides_of_short_axes),
        cmocka_unit_test(knows_when_offsets_need_64_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
