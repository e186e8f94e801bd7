// Blocks are unordered, so the compiler chooses who runs which and when: in a loop that lets the producer run
// ahead into the next block, in pairs that share loads, and in an order that suits memory or starts with the
// longest.
#ifndef TILEC_CODEGEN_SCHEDULE_RASTER_H
#define TILEC_CODEGEN_SCHEDULE_RASTER_H

#include "codegen/machine/backend.h"

// The rasterization of the grid. Blocks go in groups across `fast`, each group along all of `slow`, and then
// along `outer`.
typedef struct Raster {
    int fast, slow, outer;
    int group;           // 0: all of `fast`
    bool covers_squares; // the blocks of a GPC do, which pairing would undo
    bool slow_descends;
    int pair_axis; // or -1
    bool is_persistent;
    bool zigzags; // each turn takes two blocks, from opposite ends of `fast`
} Raster;

// Also reports its choices, and marks the transfers that a pair multicasts.
Raster choose_raster(Backend *backend);

#endif
