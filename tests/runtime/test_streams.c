// Launches, memory, events and graphs: the same calls on either device.
#include "support/arena.h"
#include "tests/runtime/support.h"

static tilec_stream stream;

TEST(follows_sizes_pointers_and_scalars_from_launch_to_launch) {
    tilec_kernel *bump = parse_kernel(BUMP_SOURCE);
    enum { LENGTH = 600 };
    tilec_value all = new_ramp(stream, LENGTH, 0, 0);
    int32_t expected[LENGTH] = {0}, got[LENGTH];
    const int launches[][3] = {{0, 512, 42}, {0, 512, 1}, {0, 512, 0}, {4, 512, 5},
                               {4, 511, 7},  {1, 512, 9}, {0, 0, 3}};
    for (int i = 0; i < COUNT_OF(launches); i++) {
        int first = launches[i][0], count = launches[i][1], step = launches[i][2];
        OK(tilec_launch(bump,
                        ARGS(tilec_vector((int32_t *)all.as.data + first, TILEC_I32, count), tilec_int(step)),
                        stream, NULL));
        for (int j = first; j < first + count; j++)
            expected[j] += step;
    }
    download(stream, got, all);
    assert_memory_equal(got, expected, sizeof got);
    OK(tilec_free(stream, all.as.data));
    tilec_kernel_destroy(bump);
}

TEST(checks_a_launch_that_differs_from_the_last_only_in_addresses) {
    tilec_kernel *copy = parse_kernel("kernel copy(x: i32[N]) -> (y: i32[N] = 0) grid 1 {\n"
                                      "    store(y, [0], load(x, [0], [512]));\n"
                                      "}\n");
    enum { LENGTH = 512 };
    tilec_value ramp = new_ramp(stream, 2 * LENGTH, 0, 1), y = new_ramp(stream, LENGTH, 0, 0), x = y;
    const int starts[] = {0, 4, 5, 9, 8};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        x.as.data = (int32_t *)ramp.as.data + starts[i];
        OK(tilec_launch(copy, ARGS(x, y), stream, NULL));
        expect_ramp(stream, y, starts[i], 1);
    }
    tilec_value overlapping = tilec_vector((int32_t *)x.as.data + LENGTH - 4, TILEC_I32, LENGTH);
    FAILS(tilec_launch(copy, ARGS(x, overlapping), stream, NULL), TILEC_ERROR_ARGUMENT, "may not overlap");
    OK(tilec_launch(copy, ARGS(x, y), stream, NULL));
    x.as.data = NULL;
    FAILS(tilec_launch(copy, ARGS(x, y), stream, NULL), TILEC_ERROR_ARGUMENT, "its data is NULL");
    OK(tilec_free(stream, ramp.as.data));
    OK(tilec_free(stream, y.as.data));
    tilec_kernel_destroy(copy);
}

TEST(follows_constants_and_defaults_that_depend_on_extents) {
    tilec_kernel *kernel =
        parse_kernel("kernel k(x: mut i32[N], extra: i64 = 1000 * N) const TN = next_pow2(N) grid 1 {\n"
                     "    store(x, [0], full([TN], TN + extra, i64) as i32);\n}");
    const int cases[][2] = {{5, 8}, {9, 16}, {7, 8}, {16, 16}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        tilec_value x = new_ramp(stream, cases[i][0], 0, 0);
        OK(tilec_launch(kernel, &x, 1, stream, NULL));
        expect_ramp(stream, x, cases[i][1] + 1000 * cases[i][0], 0);
        OK(tilec_free(stream, x.as.data));
    }
    tilec_kernel_destroy(kernel);
}

#define COUNT_SOURCE                                                                                         \
    "kernel count(blocks: i64) -> (total: i32[N] = 100) scratch seen: i32[2] = 5, spare: f32[blocks] grid "  \
    "blocks {\n"                                                                                             \
    "    atomic_add(total, [arange(4)], atomic_add(seen, [1], 1));\n}"

TEST(fills_outputs_and_scratch_before_every_launch) {
    tilec_kernel *kernel = parse_kernel(COUNT_SOURCE);
    tilec_value total = new_ramp(stream, 4, 0, 1);
    for (int i = 0; i < 2; i++) {
        OK(tilec_launch(kernel, ARGS(tilec_int(3), total), stream, NULL));
        expect_ramp(stream, total, 100 + 5 + 6 + 7, 0);
    }
    OK(tilec_launch(kernel, ARGS(tilec_int(0), total), stream, NULL));
    expect_ramp(stream, total, 100, 0);
    OK(tilec_free(stream, total.as.data));
    tilec_kernel_destroy(kernel);
}

TEST(fills_any_type_through_any_strides) {
    const tilec_dtype dtypes[] = {TILEC_I8, TILEC_BF16, TILEC_F32, TILEC_I64};
    const int64_t shape[] = {2, 3, 4}, strides[][3] = {{12, 4, 1}, {-1, 2, 6}, {40, -9, 2}};
    enum { WORDS = 256, MIDDLE = 256 };
    for (int i = 0; i < COUNT_OF(dtypes) * COUNT_OF(strides); i++) {
        int64_t expected[WORDS / 2] = {0}, got[WORDS / 2];
        tilec_value memory = new_ramp(stream, WORDS, 0, 0);
        tilec_value view =
            tilec_array((char *)memory.as.data + MIDDLE, dtypes[i % 4], 3, shape, strides[i / 4]);
        OK(tilec_fill(stream, view, tilec_int(7)));
        download(stream, got, memory);
        tilec_value seven = tilec_array(&(int64_t){7}, TILEC_I64, 3, shape, (int64_t[3]){0});
        view.as.data = (char *)expected + MIDDLE;
        OK(tilec_convert(&view, &seven));
        assert_memory_equal(got, expected, sizeof got);
        OK(tilec_free(stream, memory.as.data));
    }
}

TEST(reports_a_failed_assertion_once_and_carries_on) {
    tilec_kernel *kernel = parse_kernel("kernel careful(x: mut i32[N], bad: i64) grid 2, 3 {\n"
                                        "    assert(bid(0) + 2 * bid(1) != bad, \"100% wrong\");\n"
                                        "    atomic_add(x, [0], 1);\n}");
    tilec_value x = new_ramp(stream, 1, 0, 0);
    for (int round = 0; round < 2; round++) {
        OK(tilec_launch(kernel, ARGS(x, tilec_int(5)), stream, NULL));
        FAILS(tilec_synchronize(stream), TILEC_ERROR_ASSERTION,
              "test.tile:2:5: error: assertion failed: 100% wrong");
        CONTAINS(tilec_error_message(), "in block (1, 2, 0) of kernel 'careful'");
        OK(tilec_launch(kernel, ARGS(x, tilec_int(6)), stream, NULL));
        OK(tilec_synchronize(stream));
    }
    expect_ramp(stream, x, 24, 0);
    OK(tilec_free(stream, x.as.data));
    tilec_kernel_destroy(kernel);
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

TEST(orders_streams_through_events) {
    tilec_kernel *bump = parse_kernel(BUMP_SOURCE);
    tilec_stream urgent = stream;
    if (stream != TILEC_CPU)
        OK(tilec_stream_create(-1, &urgent));
    tilec_value x = new_ramp(stream, 1000, 0, 1);
    tilec_event *start, *handover, *end;
    OK(tilec_event_create(true, &start));
    OK(tilec_event_create(false, &handover));
    OK(tilec_event_create(true, &end));
    int calls = 0;
    OK(tilec_event_record(start, stream));
    for (int i = 0; i < 10; i++) {
        tilec_stream here = i % 2 ? urgent : stream;
        OK(tilec_event_wait(handover, here));
        OK(tilec_launch(bump, &x, 1, here,
                        &(tilec_options){.size = sizeof(tilec_options), .carveout_percent = 50}));
        OK(tilec_callback(here, count_call, &calls));
        OK(tilec_event_record(handover, here));
    }
    OK(tilec_event_record(end, urgent));
    for (bool done = false; !done;)
        OK(tilec_event_poll(end, &done));
    for (bool done = false; !done;)
        OK(tilec_poll(urgent, &done));
    assert_int_equal(calls, 10);
    expect_ramp(urgent, x, 10, 1);
    double seconds = 0;
    OK(tilec_event_elapsed(start, end, &seconds));
    assert_true(seconds > 0 && seconds < 100);
    FAILS(tilec_event_elapsed(start, handover, &seconds), TILEC_ERROR_ARGUMENT, "must be timed");
    OK(tilec_free(stream, x.as.data));
    tilec_event_destroy(start);
    tilec_event_destroy(handover);
    tilec_event_destroy(end);
    tilec_stream_destroy(urgent);
    tilec_kernel_destroy(bump);
}

static void copy_batch_in(tilec_stream queue) {
    enum { COUNT = 300 };
    tilec_value x = new_ramp(stream, COUNT, -1, 0);
    void *pinned;
    OK(tilec_alloc_pinned(queue, COUNT * sizeof(int32_t), &pinned));
    int32_t *host = pinned;
    tilec_transfer transfers[COUNT + 1] = {0};
    for (int i = 0; i < COUNT; i++) {
        host[i] = 3 * i;
        transfers[i] = (tilec_transfer){(int32_t *)x.as.data + i,
                                        &host[i],
                                        sizeof *host,
                                        (tilec_access_order)(i / 7 % 3),
                                        i % 2 ? TILEC_LOCATION_GPU : TILEC_LOCATION_UNKNOWN,
                                        TILEC_LOCATION_HOST};
    }
    OK(tilec_copy_batch(queue, transfers, COUNT + 1));
    for (int i = 0; i < COUNT; i++)
        if (transfers[i].order == TILEC_READ_DURING_CALL)
            host[i] = -2;
    expect_ramp(queue, x, 0, 3);
    OK(tilec_free_pinned(queue, pinned));
    OK(tilec_free(stream, x.as.data));
}

TEST(copies_a_batch_in_each_access_order) {
    copy_batch_in(stream);
    if (stream != TILEC_CPU)
        copy_batch_in(NULL); // which takes the path of a driver without batches
}

TEST(captures_first_launches_and_replays_them_after_the_kernels_are_gone) {
    tilec_kernel *count = parse_kernel(COUNT_SOURCE),
                 *bump = parse_kernel("kernel captured(x: mut i32[N]) grid 1 { assert(N == 4, \"short\"); "
                                      "store(x, [0], load(x, [0], [4]) + 1); }");
    tilec_value total = new_ramp(stream, 4, 0, 0), x = new_ramp(stream, 4, 0, 1),
                copy = new_ramp(stream, 4, 0, 0);
    tilec_options dependent = {.size = sizeof dependent, .dependent_launch = true};
    tilec_graph *graph;
    OK(tilec_capture_begin(stream));
    OK(tilec_launch(count, ARGS(tilec_int(2), total), stream, &dependent));
    OK(tilec_launch(bump, &x, 1, stream, &dependent));
    OK(tilec_launch(bump, &x, 1, stream, &dependent));
    OK(tilec_copy_batch(stream, &(tilec_transfer){.to = copy.as.data, .from = x.as.data, .bytes = 16}, 1));
    OK(tilec_capture_end(stream, &graph));
    tilec_kernel_destroy(count);
    tilec_kernel_destroy(bump);
    expect_ramp(stream, x, 0, 1);
    for (int replay = 1; replay <= 3; replay++) {
        OK(tilec_graph_launch(graph, stream));
        expect_ramp(stream, copy, 2 * replay, 1);
        expect_ramp(stream, total, 100 + 5 + 6, 0);
    }
    FAILS(tilec_graph_launch(graph, stream == TILEC_CPU ? NULL : TILEC_CPU), TILEC_ERROR_ARGUMENT,
          "runs only there");
    tilec_graph_destroy(graph);
    OK(tilec_free(stream, total.as.data));
    OK(tilec_free(stream, x.as.data));
    OK(tilec_free(stream, copy.as.data));
}

TEST(prepares_in_parallel_and_reports_the_first_failure) {
    tilec_kernel *add = parse_kernel(ADD_SOURCE);
    tilec_value ints = tilec_vector(NULL, TILEC_I32, 256), floats = tilec_vector(NULL, TILEC_F32, 256);
    tilec_call calls[] = {{add, ARGS(ints, ints, ints), NULL},
                          {add, ARGS(floats, floats, floats), NULL},
                          {add, ARGS(ints, ints, ints), NULL},
                          {add, ARGS(ints, floats, ints), NULL}};
    OK(tilec_prepare(calls, 3, stream));
    FAILS(tilec_prepare(calls, 4, stream), TILEC_ERROR_ARGUMENT, "f32");
    tilec_kernel_destroy(add);
}

TEST(reports_memory_that_cannot_be_had) {
    void *memory;
    FAILS(tilec_alloc(stream, (size_t)1 << 46, &memory), TILEC_ERROR_MEMORY, "cannot allocate");
    assert_null(memory);
    OK(tilec_synchronize(stream));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_sizes_pointers_and_scalars_from_launch_to_launch),
        cmocka_unit_test(checks_a_launch_that_differs_from_the_last_only_in_addresses),
        cmocka_unit_test(follows_constants_and_defaults_that_depend_on_extents),
        cmocka_unit_test(fills_outputs_and_scratch_before_every_launch),
        cmocka_unit_test(fills_any_type_through_any_strides),
        cmocka_unit_test(reports_a_failed_assertion_once_and_carries_on),
        cmocka_unit_test(orders_streams_through_events),
        cmocka_unit_test(copies_a_batch_in_each_access_order),
        CAPTURING_TEST(captures_first_launches_and_replays_them_after_the_kernels_are_gone, &stream),
        cmocka_unit_test(prepares_in_parallel_and_reports_the_first_failure),
        cmocka_unit_test(reports_memory_that_cannot_be_had),
    };
    stream = stream_from_arguments(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
