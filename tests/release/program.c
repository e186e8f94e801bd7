// A program written against the released tilec.h. It calls every function there, on the interpreter or, with
// an argument, on a GPU, and exits with 0 if all do as they did.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/release/include/tilec.h"

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #condition, tilec_error_message());               \
            exit(1);                                                                                         \
        }                                                                                                    \
    } while (0)
#define OK(call) CHECK((call) == TILEC_OK)

// A struct of the released size, then bytes that a library with a longer one must neither read nor write.
#define GUARDED(Type, name)                                                                                  \
    struct {                                                                                                 \
        Type it;                                                                                             \
        unsigned char guard[64];                                                                             \
    } name = {.it.size = sizeof(Type)};                                                                      \
    memset((name).guard, 0xff, sizeof(name).guard)
#define INTACT(name) ((name).guard[0] == 0xff && !memcmp((name).guard, (name).guard + 1, 63))

static const char SOURCE[] = "@tune(warps = [1], stages = [1], cluster = [1], occupancy = [1])\n"
                             "kernel scale(x: T[N], total: mut i32[1], by_: f32 = 2) -> (y: T[N] = 0)\n"
                             "    const W = 8, TALKS = false grid cdiv(N, W) {\n"
                             "    assert(by_ > 0, \"not positive\");\n"
                             "    if TALKS { print(\"hello\"); }\n"
                             "    store(y, [bid(0)], load(x, [bid(0)], [W]) * by_);\n"
                             "    atomic_add(total, [0], 1);\n"
                             "}\n";

static void values(void) {
    tilec_value value;
    CHECK(*tilec_version() && !strcmp(tilec_dtype_name(TILEC_F8E5M2), "f8e5m2"));
    CHECK(tilec_dtype_size(TILEC_BF16) == 2 && tilec_dtype_size(TILEC_TF32) == 4);
    OK(tilec_parse_value("bf16", &value));
    CHECK(value.kind == TILEC_TYPE && value.dtype == TILEC_BF16);
    CHECK(tilec_uint(7).as.u == 7 && tilec_bool(true).dtype == TILEC_BOOL && tilec_float(0.5).as.f == 0.5);

    float from[] = {1.5F, 2, 3, 4};
    int to[4] = {0};
    int64_t shape[] = {2, 2}, strides[] = {1, 2};
    tilec_value columns = tilec_array(from, TILEC_F32, 2, shape, strides);
    tilec_value rows = tilec_matrix(to, TILEC_I32, 2, 2);
    OK(tilec_convert(&rows, &columns));
    CHECK(to[0] == 1 && to[1] == 3);

    struct {
        void *data;
        int32_t device[2], rank;
        uint8_t code, bits;
        uint16_t lanes;
        int64_t *shape, *strides;
        uint64_t offset;
    } tensor = {from, {1, 0}, 2, 2, 32, 1, shape, strides, 0};
    OK(tilec_from_dlpack(&tensor, &value));
    CHECK(value.dtype == TILEC_F32 && value.rank == 2 && value.strides[1] == 2);
}

static tilec_kernel *open_kernel(void) {
    tilec_module *module;
    tilec_kernel *kernel;
    CHECK(tilec_module_load("/nowhere.tile", &module) == TILEC_ERROR_FILE);
    CHECK(tilec_module_parse("bad.tile", "kernel", 6, &module) == TILEC_ERROR_PROGRAM);
    CHECK(!strncmp(tilec_error_message(), "bad.tile:1:", 11));
    OK(tilec_module_parse("scale.tile", SOURCE, strlen(SOURCE), &module));
    OK(tilec_module_check(module));
    OK(tilec_kernel_create(module, tilec_module_kernel_name(module, 0), &kernel));
    tilec_module_destroy(module);
    tilec_kernel_advise_flags(kernel);
    OK(tilec_kernel_set(kernel, "T", tilec_type(TILEC_F32)));
    OK(tilec_kernel_set(kernel, "W", tilec_int(4)));
    OK(tilec_kernel_set_hint(kernel, "copy", "direct"));
    OK(tilec_kernel_check(kernel));
    const tilec_parameter *y = tilec_kernel_parameter(kernel, 3);
    CHECK(!strcmp(tilec_kernel_name(kernel), "scale") && !tilec_kernel_parameter(kernel, 4));
    CHECK(!strcmp(y->name, "y") && y->role == TILEC_ROLE_OUTPUT && y->rank == 1 && !strcmp(y->type, "T"));
    CHECK(y->has_default && !tilec_kernel_parameter(kernel, 1)->has_default);
    return kernel;
}

static void emits(tilec_kernel *kernel) {
    const char *const parts[] = {[TILEC_EMIT_CUDA] = "__global__",
                                 [TILEC_EMIT_IR] = "scale",
                                 [TILEC_EMIT_EXPLAIN] = "sm_80",
                                 [TILEC_EMIT_EXPLAIN_JSON] = "\"loads\"",
                                 [TILEC_EMIT_C_HEADER] = "mine_launch"};
    GUARDED(tilec_options, options);
    options.it.arch = 80;
    options.it.alignment = 4;
    options.it.header_name = "mine.h";
    for (int format = 0; format <= TILEC_EMIT_C_HEADER; format++) {
        char *text;
        size_t size;
        OK(tilec_emit(kernel, NULL, 0, (tilec_format)format, &options.it, &text, &size));
        CHECK(strlen(text) == size && strstr(text, parts[format]));
        free(text);
    }
}

static void count(void *calls) {
    ++*(int *)calls;
}

static void count_line(const char *line, void *calls) {
    *(int *)calls += !strncmp(line, "hello", 5);
}

static bool count_winner(const tilec_trial *trial, void *winners) {
    *(int *)winners += trial->winner && trial->seconds > 0 && *trial->settings && !trial->skipped;
    return trial->done <= trial->total;
}

static void measures(tilec_kernel *kernel, const tilec_value *args, tilec_stream stream) {
    GUARDED(tilec_timing, timing);
    int winners = 0;
    OK(tilec_bench(kernel, args, 4, stream, NULL, &timing.it));
    CHECK(timing.it.seconds > 0 && timing.it.runs > 0 && timing.it.bytes == 56 && INTACT(timing));
    OK(tilec_tune(kernel, args, 4, stream, NULL, count_winner, &winners));
    CHECK(winners == 1);
}

static void prints(tilec_kernel *kernel, const tilec_value *args) {
    int lines = 0;
    tilec_options options = {.size = sizeof options, .print = count_line, .print_user = &lines};
    OK(tilec_kernel_set(kernel, "TALKS", tilec_bool(true)));
    OK(tilec_launch(kernel, args, 4, TILEC_CPU, &options));
    CHECK(lines == 2);
}

static void launches(tilec_kernel *kernel, tilec_stream stream) {
    float x[] = {1, 2, 3, 4, 5, 6}, *y;
    int total = 0, calls = 0;
    tilec_value args[4] = {tilec_vector(NULL, TILEC_F32, 6)}, expected[4];
    OK(tilec_infer(kernel, args, 1, stream, expected));
    CHECK(expected[3].shape[0] == 6 && expected[1].dtype == TILEC_I32);
    for (int i = 0; i < 4; i++)
        if ((args[i] = expected[i]).kind == TILEC_ARRAY)
            OK(tilec_alloc(stream, sizeof x, &args[i].as.data));
    OK(tilec_alloc_pinned(stream, sizeof x, (void **)&y));
    OK(tilec_copy(stream, args[0].as.data, x, sizeof x));
    OK(tilec_fill(stream, args[1], tilec_int(10)));

    GUARDED(tilec_options, options);
    options.it.dependent_launch = options.it.ignore_tuning = true;
    options.it.carveout_percent = 50;
    tilec_graph *graph;
    tilec_event *start, *end;
    OK(tilec_prepare((tilec_call[]){{kernel, args, 4, &options.it}, {kernel, args, 4, &options.it}}, 2,
                     stream));
    OK(tilec_capture_begin(stream));
    OK(tilec_launch(kernel, args, 4, stream, &options.it));
    OK(tilec_capture_end(stream, &graph));
    OK(tilec_event_create(true, &start));
    OK(tilec_event_create(true, &end));
    OK(tilec_event_record(start, stream));
    OK(tilec_graph_launch(graph, stream));
    OK(tilec_event_record(end, stream));
    OK(tilec_event_wait(end, stream));
    const tilec_transfer back[] = {{y, args[3].as.data, sizeof x, TILEC_READ_IN_STREAM_ORDER,
                                    TILEC_LOCATION_HOST, TILEC_LOCATION_UNKNOWN},
                                   {.to = &total, .from = args[1].as.data, .bytes = sizeof total}};
    OK(tilec_copy_batch(stream, back, 2));
    OK(tilec_callback(stream, count, &calls));
    OK(tilec_synchronize(stream));
    CHECK(y[0] == 2 && y[5] == 12 && total == 12 && calls == 1);

    bool done = false, reached = false;
    double seconds = -1;
    OK(tilec_poll(stream, &done));
    OK(tilec_event_poll(end, &reached));
    OK(tilec_event_elapsed(start, end, &seconds));
    CHECK(done && reached && seconds >= 0);
    if (stream == TILEC_CPU)
        prints(kernel, args);
    else
        measures(kernel, args, stream);

    CHECK(tilec_launch(kernel, args, 1, stream, NULL) == TILEC_ERROR_ARGUMENT);
    args[2] = tilec_float(-1);
    tilec_status status = tilec_launch(kernel, args, 4, stream, &options.it);
    CHECK((status ? status : tilec_synchronize(stream)) == TILEC_ERROR_ASSERTION);
    for (int i = 0; i < 4; i++)
        if (args[i].kind == TILEC_ARRAY)
            OK(tilec_free(stream, args[i].as.data));
    OK(tilec_free_pinned(stream, y));
    tilec_event_destroy(start);
    tilec_event_destroy(end);
    tilec_graph_destroy(graph);
}

int main(int argc, char **argv) {
    (void)argv;
    tilec_stream stream = TILEC_CPU;
    if (argc > 1) {
        GUARDED(tilec_gpu_info, info);
        CHECK(tilec_gpu_count() > 0);
        OK(tilec_gpu_select(0));
        OK(tilec_gpu_describe(&info.it));
        CHECK(*info.it.name && info.it.arch >= 80 && info.it.sm_count > 0 && info.it.memory_bytes > 0);
        CHECK(INTACT(info));
        OK(tilec_stream_create(0, &stream));
    }
    values();
    tilec_kernel *kernel = open_kernel();
    emits(kernel);
    launches(kernel, stream);
    tilec_kernel_destroy(kernel);
    tilec_stream_destroy(stream);
    return 0;
}
