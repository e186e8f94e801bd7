// Launches that may run at once never share a workspace, and those that cannot do.
#include "runtime/launch/workspace.h"
#include "tests/runtime/support.h"

static void *workspace(tilec_stream stream, size_t bytes) {
    Gpu *gpu;
    void *memory;
    bool is_temporary;
    OK(current_gpu(stream, &gpu));
    OK(find_workspace(gpu, stream, bytes, &memory, &is_temporary));
    assert_false(is_temporary);
    return memory;
}

static void assert_counters_are_zero(tilec_stream stream, const void *memory) {
    static const char zeros[COUNTER_BYTES];
    static char counters[COUNTER_BYTES];
    OK(tilec_copy(stream, counters, memory, sizeof counters));
    OK(tilec_synchronize(stream));
    assert_memory_equal(counters, zeros, sizeof zeros);
}

TEST(each_stream_and_each_capture_has_its_own) {
    tilec_stream one, other;
    OK(tilec_stream_create(0, &one));
    OK(tilec_stream_create(0, &other));
    void *found[5] = {workspace(one, 100), workspace(other, 100), workspace(CU_STREAM_PER_THREAD, 100)};
    assert_ptr_equal(workspace(one, 1000), found[0]);
    tilec_graph *graphs[2];
    for (int i = 0; i < 2; i++) {
        OK(tilec_capture_begin(one));
        found[3 + i] = workspace(one, 100);
        assert_ptr_equal(workspace(one, 1000), found[3 + i]);
        OK(tilec_fill(one, tilec_vector(found[3 + i], TILEC_I32, 1), tilec_int(0)));
        OK(tilec_capture_end(one, &graphs[i]));
    }
    OK(tilec_synchronize(other));
    OK(tilec_synchronize(CU_STREAM_PER_THREAD));
    for (int i = 0; i < 5; i++) {
        assert_counters_are_zero(one, found[i]);
        for (int j = 0; j < i; j++)
            assert_ptr_not_equal(found[i], found[j]);
    }
    assert_ptr_not_equal(workspace(one, MAX_PARTIAL_BYTES), found[0]);
    for (int i = 0; i < 2; i++) {
        OK(tilec_graph_launch(graphs[i], one));
        tilec_graph_destroy(graphs[i]);
    }
    OK(tilec_synchronize(one));
    tilec_stream_destroy(one);
    tilec_stream_destroy(other);
}

TEST(streams_that_come_and_go_keep_a_bounded_amount) {
    Gpu *gpu;
    void *memory;
    bool is_temporary = false;
    OK(current_gpu(NULL, &gpu));
    for (int i = 0; i < 10 && !is_temporary; i++) {
        tilec_stream stream;
        OK(tilec_stream_create(0, &stream));
        OK(find_workspace(gpu, stream, MAX_PARTIAL_BYTES, &memory, &is_temporary));
        assert_counters_are_zero(stream, memory);
        OK(tilec_free(stream, is_temporary ? memory : NULL));
        tilec_stream_destroy(stream);
    }
    assert_true(is_temporary);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stream_and_each_capture_has_its_own),
        cmocka_unit_test(streams_that_come_and_go_keep_a_bounded_amount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
