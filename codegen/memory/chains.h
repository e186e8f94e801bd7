// Finds the work around a loop of products that is better done a few columns at a time.
#ifndef TILEC_CODEGEN_MEMORY_CHAINS_H
#define TILEC_CODEGEN_MEMORY_CHAINS_H

#include "codegen/machine/backend.h"

enum { MAX_CHAIN = 48 };

// Loads of one shape, and the elementwise operations and the stores that follow from them. A long chain has
// all the arithmetic of that shape, and may have no load.
typedef struct Chain {
    Backend *backend;
    OpList ops;
    bool is_long;
    int slot_bytes; // of the loop, which the parts of a load must fit; 0 if they cannot have its slots
    Cursor end;     // before the first other operation that needs one of them
    int axis;       // along which it is divided
    int widest;     // part
    int wanted;     // columns; the others are never seen
    bool is_cut;    // or they lie beyond where the loads end
} Chain;

// What the loop around `product` can lend: the bytes of its largest operand, rounded down to a power of two.
int lendable_slot_bytes(Backend *backend, const Op *product);

// The chain that starts at `op`, beside that loop. It has no operations if there is none worth dividing.
Chain find_chain(Backend *backend, Op *op, const Op *product, int slot_bytes);

int place_in_chain(const Chain *chain, const Value *value); // -1 if it is made elsewhere

#endif
