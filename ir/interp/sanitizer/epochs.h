// Sets of epochs. A block's run is cut into epochs by its releases, and they are numbered across the grid.
//
// A vector clock would cost time for the whole grid at each hand-over of a lock. These sets are immutable
// tries that share their nodes, so a hand-over costs only the logarithm.
#ifndef TILEC_IR_INTERP_SANITIZER_EPOCHS_H
#define TILEC_IR_INTERP_SANITIZER_EPOCHS_H

#include <stdbool.h>
#include <stdint.h>

#include "support/arena.h"

typedef struct EpochSet EpochSet; // NULL is empty

bool has_epoch(const EpochSet *set, uint64_t epoch);

// These give one of their arguments where that is the answer.
const EpochSet *with_epoch(Arena *arena, const EpochSet *set, uint64_t epoch);
const EpochSet *unite_epochs(Arena *arena, const EpochSet *a, const EpochSet *b);

#endif
