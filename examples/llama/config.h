// The shape of a model, from its config.json and generation_config.json.
#ifndef LLAMA_CONFIG_H
#define LLAMA_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_HEAD_SIZE = 256, MAX_STOP_TOKENS = 16 };

typedef struct Config {
    int64_t layers, width, mlp_width, vocabulary, max_positions;
    int64_t heads, kv_heads, head_size;
    double norm_epsilon;
    bool tied_embeddings;                 // one table may serve as the embedding and for the logits
    float frequencies[MAX_HEAD_SIZE / 2]; // of RoPE, in radians a position
    int64_t stop_tokens[MAX_STOP_TOKENS];
    int stop_token_count;
    char weights_file[256]; // empty unless the configuration names one
} Config;

// Fails if the file is malformed, or describes a model that the kernels would get wrong.
Config config_read(const char *folder);

#endif
