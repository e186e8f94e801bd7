// The tensors of a model, from model.safetensors or from the files that its index lists.
#ifndef LLAMA_CHECKPOINT_H
#define LLAMA_CHECKPOINT_H

#include <tilec.h>

typedef struct Checkpoint Checkpoint;

// Fails if a file is missing, truncated or malformed.
Checkpoint *checkpoint_open(const char *folder);

// The element type of the embedding table, which every tensor must share.
tilec_dtype checkpoint_dtype(const Checkpoint *checkpoint);

// The data of a matrix, or of a vector if `rows` is 0. Fails if there is none of that name and shape.
const void *checkpoint_take(Checkpoint *checkpoint, const char *name, int64_t rows, int64_t columns);

// Fails if a weight was never taken, since the configuration is then that of another model.
void checkpoint_close(Checkpoint *checkpoint);

#endif
