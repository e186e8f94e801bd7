// Copies a checkpoint's tensors to the device, stacking those that one kernel multiplies by.
#include "examples/llama/weights.h"

#include <stdio.h>
#include <stdlib.h>

#include "examples/llama/checkpoint.h"
#include "examples/llama/support.h"

enum { MAX_PARTS = 3 };

typedef struct Loader {
    Checkpoint *checkpoint;
    tilec_stream stream;
    char prefix[48]; // of the names that follow
} Loader;

typedef struct Part {
    const char *name;
    int64_t rows; // 0 for a vector
} Part;

static size_t element_size(const Loader *loader) {
    return tilec_dtype_size(checkpoint_dtype(loader->checkpoint));
}

// Lays parts end to end in one array, whose last extent is the length of their rows.
static tilec_value load_stacked(Loader *loader, const Part parts[MAX_PARTS], int rank, const int64_t *shape) {
    int64_t columns = shape[rank - 1];
    tilec_transfer transfers[MAX_PARTS] = {0};
    size_t bytes = 0;
    int count = 0;
    for (; count < MAX_PARTS && parts[count].name; count++) {
        char name[NAME_SIZE];
        int64_t rows = parts[count].rows;
        snprintf(name, sizeof name, "%s%s.weight", loader->prefix, parts[count].name);
        transfers[count].from = checkpoint_take(loader->checkpoint, name, rows, columns);
        transfers[count].bytes = (size_t)((rows ? rows : 1) * columns) * element_size(loader);
        bytes += transfers[count].bytes;
    }
    void *data;
    check(tilec_alloc(loader->stream, bytes, &data));
    char *next = data;
    for (int i = 0; i < count; next += transfers[i++].bytes)
        check(tilec_copy(loader->stream, next, transfers[i].from, transfers[i].bytes));
    return tilec_array(data, checkpoint_dtype(loader->checkpoint), rank, shape, NULL);
}

static tilec_value load_vector(Loader *loader, const char *name, int64_t length) {
    return load_stacked(loader, (Part[MAX_PARTS]){{name, 0}}, 1, &length);
}

static tilec_value load_matrix(Loader *loader, const char *name, int64_t rows, int64_t columns) {
    return load_stacked(loader, (Part[MAX_PARTS]){{name, rows}}, 2, (int64_t[]){rows, columns});
}

static Layer load_layer(Loader *loader, const Config *config) {
    int64_t width = config->width, mlp_width = config->mlp_width, head_size = config->head_size;
    int64_t query_rows = config->heads * head_size, key_rows = config->kv_heads * head_size;
    const Part heads[MAX_PARTS] = {
        {"self_attn.q_proj", query_rows}, {"self_attn.k_proj", key_rows}, {"self_attn.v_proj", key_rows}};
    const int64_t heads_shape[] = {config->heads + 2 * config->kv_heads, 2, head_size / 2, width};
    const Part gate_and_up[MAX_PARTS] = {{"mlp.gate_proj", mlp_width}, {"mlp.up_proj", mlp_width}};

    Layer layer;
    layer.attention_gain = load_vector(loader, "input_layernorm", width);
    layer.heads = load_stacked(loader, heads, 4, heads_shape);
    layer.attention_out = load_matrix(loader, "self_attn.o_proj", width, query_rows);
    layer.mlp_gain = load_vector(loader, "post_attention_layernorm", width);
    layer.gate_and_up = load_stacked(loader, gate_and_up, 3, (int64_t[]){2, mlp_width, width});
    layer.down = load_matrix(loader, "mlp.down_proj", width, mlp_width);
    return layer;
}

// As in `transformers`, a tied model may store either table for both. If it stores both, each counts.
static void load_tables(Loader *loader, const Config *config, Weights *weights) {
    int64_t rows = config->vocabulary, width = config->width;
    bool tied = config->tied_embeddings, has_head = checkpoint_has(loader->checkpoint, "lm_head.weight");
    bool only_head = tied && has_head && !checkpoint_has(loader->checkpoint, "model.embed_tokens.weight");
    weights->embedding = load_matrix(loader, only_head ? "lm_head" : "model.embed_tokens", rows, width);
    bool shared = only_head || (tied && !has_head);
    tilec_value head = shared ? weights->embedding : load_matrix(loader, "lm_head", rows, width);
    weights->unembedding = tilec_array(head.as.data, head.dtype, 3, (int64_t[]){1, rows, width}, NULL);
}

Weights weights_load(const char *folder, const Config *config, tilec_stream stream) {
    Loader loader = {.checkpoint = checkpoint_open(folder, config->weights_file), .stream = stream};
    Weights weights = {0};
    load_tables(&loader, config, &weights);
    weights.dtype = checkpoint_dtype(loader.checkpoint);
    weights.final_gain = load_vector(&loader, "model.norm", config->width);
    weights.layers = allocate((size_t)config->layers, sizeof(Layer));
    for (int i = 0; i < config->layers; i++) {
        snprintf(loader.prefix, sizeof loader.prefix, "model.layers.%d.", i);
        weights.layers[i] = load_layer(&loader, config);
    }
    check(tilec_synchronize(stream));
    checkpoint_close(loader.checkpoint);
    return weights;
}

void weights_free(Weights *weights, const Config *config, tilec_stream stream) {
    for (const Layer *layer = weights->layers; layer < weights->layers + config->layers; layer++) {
        const tilec_value arrays[] = {layer->attention_gain, layer->heads,       layer->attention_out,
                                      layer->mlp_gain,       layer->gate_and_up, layer->down};
        for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
            check(tilec_free(stream, arrays[i].as.data));
    }
    free(weights->layers);
    check(tilec_free(stream, weights->embedding.as.data));
    check(tilec_free(stream, weights->final_gain.as.data));
    if (weights->unembedding.as.data != weights->embedding.as.data)
        check(tilec_free(stream, weights->unembedding.as.data));
}
