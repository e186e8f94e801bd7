// The forward pass as launches of llama.tile: once for the prompt, then as a graph for each further token.
#include "examples/llama/sequence.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "examples/llama/support.h"

typedef enum Kernel {
    EMBED,
    PROJECT_HEADS,
    ATTEND,
    PROJECT_AND_ADD,
    PROJECT_GATED,
    PROJECT_LOGITS,
    LIKELIEST,
    APPEND,
    TOP_P // the only one that is not in llama.tile
} Kernel;
enum { KERNEL_COUNT = TOP_P + 1 };

static const char *const KERNEL_NAMES[KERNEL_COUNT] = {"embed",           "project_heads", "attend",
                                                       "project_and_add", "project_gated", "project_logits",
                                                       "likeliest",       "append",        "top_p"};

static const char SOURCE[] =
#include "examples/llama/llama.tile.inc"
    ;
static const char TOP_P_SOURCE[] =
#include "examples/inference/top_p.tile.inc"
    ;

struct Sequence {
    const Config *config;
    const Weights *weights;
    tilec_stream stream;
    Sampling sampling;
    tilec_kernel *kernels[KERNEL_COUNT];
    tilec_graph *decode;
    int64_t prompt_length, length, capacity;
    tilec_value tokens, position, frequencies, logits, picked;
    void *residual, *attended, *gated; // with a row for each token of the prompt
    char *cache;                       // [layers, query, key and value heads, capacity, head size]
};

#define LAUNCH(sequence, kernel, ...)                                                                        \
    launch(sequence, kernel, (tilec_value[]){__VA_ARGS__},                                                   \
           sizeof((tilec_value[]){__VA_ARGS__}) / sizeof(tilec_value))

static void launch(const Sequence *sequence, Kernel kernel, const tilec_value *args, size_t count) {
    tilec_options options = {.size = sizeof options, .dependent_launch = true};
    check(tilec_launch(sequence->kernels[kernel], args, (int)count, sequence->stream, &options));
}

static int64_t heads_in_a_layer(const Config *config) {
    return config->heads + 2 * config->kv_heads;
}

// Some heads of the cache, counting through the layers.
static tilec_value cached_heads(const Sequence *sequence, int64_t first, int64_t count) {
    tilec_dtype dtype = sequence->weights->dtype;
    int64_t shape[] = {count, sequence->capacity, sequence->config->head_size};
    size_t offset = (size_t)(first * shape[1] * shape[2]) * tilec_dtype_size(dtype);
    return tilec_array(sequence->cache + offset, dtype, 3, shape, NULL);
}

static void queue_layer(const Sequence *sequence, int64_t index, tilec_value x) {
    const Config *config = sequence->config;
    const Layer *layer = &sequence->weights->layers[index];
    tilec_dtype dtype = sequence->weights->dtype;
    int64_t count = x.shape[0], heads = config->heads, kv_heads = config->kv_heads, size = config->head_size;
    int64_t first = index * heads_in_a_layer(config);

    tilec_value epsilon = tilec_float(config->norm_epsilon);
    tilec_value q = cached_heads(sequence, first, heads);
    tilec_value k = cached_heads(sequence, first + heads, kv_heads);
    tilec_value v = cached_heads(sequence, first + heads + kv_heads, kv_heads);
    int64_t halves_shape[] = {heads_in_a_layer(config), sequence->capacity, 2, size / 2};
    tilec_value all_heads = tilec_array(q.as.data, dtype, 4, halves_shape, NULL);
    tilec_value by_head = tilec_array(sequence->attended, dtype, 3, (int64_t[]){count, heads, size}, NULL);
    tilec_value attended = tilec_matrix(sequence->attended, dtype, count, heads * size);
    tilec_value gated = tilec_matrix(sequence->gated, dtype, count, config->mlp_width);

    LAUNCH(sequence, PROJECT_HEADS, x, layer->attention_gain, epsilon, layer->heads, sequence->frequencies,
           tilec_int(kv_heads), sequence->position, all_heads);
    LAUNCH(sequence, ATTEND, q, k, v, sequence->position, by_head);
    LAUNCH(sequence, PROJECT_AND_ADD, attended, layer->attention_out, x);
    LAUNCH(sequence, PROJECT_GATED, x, layer->mlp_gain, epsilon, layer->gate_and_up, gated);
    LAUNCH(sequence, PROJECT_AND_ADD, gated, layer->down, x);
}

static void queue_sampling(const Sequence *sequence) {
    Sampling sampling = sequence->sampling;
    if (sampling.temperature < FLT_MIN) // the kernel takes an f32, and flushes less to 0
        LAUNCH(sequence, LIKELIEST, sequence->logits, sequence->picked);
    else
        LAUNCH(sequence, TOP_P, sequence->logits, tilec_float(sampling.temperature),
               tilec_float(sampling.top_p), tilec_int(sampling.seed), sequence->position, sequence->picked);
}

// Reads the next `count` tokens, and appends one.
static void queue_forward(const Sequence *sequence, int64_t count) {
    const Config *config = sequence->config;
    const Weights *weights = sequence->weights;
    tilec_value x = tilec_matrix(sequence->residual, TILEC_F32, count, config->width);
    LAUNCH(sequence, EMBED, weights->embedding, sequence->tokens, sequence->position, x);
    for (int64_t layer = 0; layer < config->layers; layer++)
        queue_layer(sequence, layer, x);
    LAUNCH(sequence, PROJECT_LOGITS, x, weights->final_gain, tilec_float(config->norm_epsilon),
           weights->unembedding, sequence->logits);
    queue_sampling(sequence);
    LAUNCH(sequence, APPEND, sequence->picked, tilec_int(count), sequence->tokens, sequence->position);
}

static tilec_value zeros(const Sequence *sequence, tilec_dtype dtype, int64_t length) {
    void *data;
    check(tilec_alloc(sequence->stream, (size_t)length * tilec_dtype_size(dtype), &data));
    tilec_value array = tilec_vector(data, dtype, length);
    check(tilec_fill(sequence->stream, array, tilec_int(0)));
    return array;
}

static void allocate_arrays(Sequence *sequence) {
    const Config *config = sequence->config;
    tilec_dtype dtype = sequence->weights->dtype;
    int64_t rows = sequence->prompt_length, size = config->head_size;
    sequence->tokens = zeros(sequence, TILEC_I32, sequence->capacity);
    sequence->position = zeros(sequence, TILEC_I32, 1);
    sequence->picked = zeros(sequence, TILEC_I32, 1);
    sequence->frequencies = zeros(sequence, TILEC_F32, size / 2);
    void *logits = zeros(sequence, TILEC_F32, config->vocabulary).as.data;
    sequence->logits = tilec_matrix(logits, TILEC_F32, 1, config->vocabulary);
    sequence->residual = zeros(sequence, TILEC_F32, rows * config->width).as.data;
    sequence->attended = zeros(sequence, dtype, rows * config->heads * size).as.data;
    sequence->gated = zeros(sequence, dtype, rows * config->mlp_width).as.data;
    // Attention gives the positions still to come a weight of zero, which would not cancel a stray NaN.
    int64_t heads = config->layers * heads_in_a_layer(config);
    sequence->cache = zeros(sequence, dtype, heads * sequence->capacity * size).as.data;
}

static void create_kernels(Sequence *sequence) {
    tilec_module *model, *top_p;
    check(tilec_module_parse("llama.tile", SOURCE, strlen(SOURCE), &model));
    check(tilec_module_parse("top_p.tile", TOP_P_SOURCE, strlen(TOP_P_SOURCE), &top_p));
    for (int i = 0; i < KERNEL_COUNT; i++)
        check(tilec_kernel_create(i == TOP_P ? top_p : model, KERNEL_NAMES[i], &sequence->kernels[i]));
    tilec_module_destroy(model);
    tilec_module_destroy(top_p);
}

Sequence *sequence_create(const Config *config, const Weights *weights, tilec_stream stream,
                          Sampling sampling, const int32_t *prompt, int64_t prompt_length, int64_t steps) {
    Sequence *sequence = allocate(1, sizeof *sequence);
    *sequence = (Sequence){.config = config, .weights = weights, .stream = stream, .sampling = sampling};
    sequence->length = sequence->prompt_length = prompt_length;
    sequence->capacity = prompt_length + steps;

    create_kernels(sequence);
    allocate_arrays(sequence);
    size_t frequency_bytes = (size_t)sequence->frequencies.shape[0] * sizeof(float);
    check(tilec_copy(stream, sequence->frequencies.as.data, config->frequencies, frequency_bytes));
    check(tilec_copy(stream, sequence->tokens.as.data, prompt, (size_t)prompt_length * sizeof *prompt));
    check(tilec_synchronize(stream));

    check(tilec_capture_begin(stream));
    queue_forward(sequence, 1);
    check(tilec_capture_end(stream, &sequence->decode));
    return sequence;
}

static void fetch(const Sequence *sequence, void *to, const void *from, size_t bytes) {
    check(tilec_copy(sequence->stream, to, from, bytes));
    check(tilec_synchronize(sequence->stream));
}

int32_t sequence_step(Sequence *sequence) {
    if (sequence->length == sequence->prompt_length)
        queue_forward(sequence, sequence->prompt_length);
    else
        check(tilec_graph_launch(sequence->decode, sequence->stream));
    int32_t token;
    fetch(sequence, &token, (int32_t *)sequence->tokens.as.data + sequence->length++, sizeof token);
    return token;
}

void sequence_logits(const Sequence *sequence, float *logits) {
    fetch(sequence, logits, sequence->logits.as.data, (size_t)sequence->config->vocabulary * sizeof *logits);
}

void sequence_destroy(Sequence *sequence) {
    void *arrays[] = {sequence->tokens.as.data, sequence->position.as.data,
                      sequence->picked.as.data, sequence->frequencies.as.data,
                      sequence->logits.as.data, sequence->residual,
                      sequence->attended,       sequence->gated,
                      sequence->cache};
    tilec_graph_destroy(sequence->decode);
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        check(tilec_free(sequence->stream, arrays[i]));
    for (int i = 0; i < KERNEL_COUNT; i++)
        tilec_kernel_destroy(sequence->kernels[i]);
    free(sequence);
}
