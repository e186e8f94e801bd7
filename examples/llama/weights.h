// A model's weights on a device, in the shapes that llama.tile takes.
#ifndef LLAMA_WEIGHTS_H
#define LLAMA_WEIGHTS_H

#include <tilec.h>

#include "examples/llama/config.h"

typedef struct Layer {
    tilec_value attention_gain, heads, attention_out;
    tilec_value mlp_gain, gate_and_up, down;
} Layer;

typedef struct Weights {
    tilec_dtype dtype;
    tilec_value embedding, final_gain, unembedding;
    Layer *layers;
} Weights;

// Fails if the checkpoint in `folder` is damaged or does not match the configuration.
Weights weights_load(const char *folder, const Config *config, tilec_stream stream);
void weights_free(Weights *weights, const Config *config, tilec_stream stream);

#endif
