// The tensors of a model, from model.safetensors or from the files that its index lists.
#ifndef LLAMA_CHECKPOINT_H
#define LLAMA_CHECKPOINT_H

#include <tilec.h>

typedef struct Checkpoint Checkpoint;

enum { NAME_SIZE = 128 }; // of a tensor

// `name` is that of a file or an index, or empty for the usual ones. Fails if a file is missing or damaged.
Checkpoint *checkpoint_open(const char *folder, const char *name);

bool checkpoint_has(const Checkpoint *checkpoint, const char *name);

// The element type of the first tensor that was taken, which every other must share.
tilec_dtype checkpoint_dtype(const Checkpoint *checkpoint);

// The data of a matrix, or of a vector if `rows` is 0. Fails if there is none of that name and shape.
const void *checkpoint_take(Checkpoint *checkpoint, const char *name, int64_t rows, int64_t columns);

// Fails if a weight was never taken, since the configuration is then that of another model.
void checkpoint_close(Checkpoint *checkpoint);

#endif
