// Blocks are unordered, so the compiler chooses who runs which and when: in a loop that lets the producer run
// ahead into the next block, in pairs that share loads, and in an order that suits memory or starts with the
// longest.
#ifndef TILEC_CODEGEN_SCHEDULE_ORDER_H
#define TILEC_CODEGEN_SCHEDULE_ORDER_H

#include "codegen/backend.h"

// Blocks go in bands across `fast`, each band along all of `slow`, and then along `outer`.
typedef struct Order {
    int fast, slow, outer;
    int band; // 0: all of `fast`
    bool slow_descends;
    int pair_axis; // or -1
    bool is_persistent;
    bool is_folded; // each turn takes two blocks, from opposite ends of `fast`
} Order;

// Also reports its choices, and marks the transfers that a pair multicasts.
Order choose_block_order(Backend *backend);

#endif
