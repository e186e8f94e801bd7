// One sequence of tokens being extended: its cache, and the launches that read and append tokens.
#ifndef LLAMA_SEQUENCE_H
#define LLAMA_SEQUENCE_H

#include <tilec.h>

#include "examples/llama/config.h"
#include "examples/llama/weights.h"

typedef struct Sequence Sequence;

// A temperature of 0 takes the likeliest token.
typedef struct Sampling {
    double temperature, top_p;
    int64_t seed;
} Sampling;

// Makes room for `steps` tokens after the prompt.
Sequence *sequence_create(const Config *config, const Weights *weights, tilec_stream stream,
                          Sampling sampling, const int32_t *prompt, int64_t prompt_length, int64_t steps);

// Appends the next token and returns it. The first call reads the prompt.
int32_t sequence_step(Sequence *sequence);

// Copies out the logits from which the last token was picked.
void sequence_logits(const Sequence *sequence, float *logits);

void sequence_destroy(Sequence *sequence);

#endif
