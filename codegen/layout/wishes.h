// What the two sweeps of layout inference share.
#ifndef TILEC_CODEGEN_LAYOUT_WISHES_H
#define TILEC_CODEGEN_LAYOUT_WISHES_H

#include "codegen/layout/infer.h"
#include "codegen/layout/parts.h"

enum {
    SMALL_TILE_BYTES = 2 * KIB,
    TINY_TILE_BYTES = 256,
    // A thread may take on this many bits of a tile that is split, even where that makes copies.
    SPLIT_REGISTER_BITS = 3,
    MINOR_SPLIT_REGISTER_BITS = 5,
};

typedef enum Strength {
    STRENGTH_NONE,
    STRENGTH_WEAK,     // a preference that yields to any request; as a request, a mere default
    STRENGTH_SPLIT,    // chosen so that an `extract` moves nothing; yields to requests that keep it so
    STRENGTH_COMPUTED, // follows from how an operation is done, so any other would take a conversion
    STRENGTH_FIXED,
} Strength;

typedef struct Wish {
    const Layout *layout;
    Strength strength;
} Wish;

// Where the uses of a tile lead, through the operations that follow their users.
typedef struct Uses {
    const Layout *by_product; // what a product needs of it
    bool by_indifferent;      // one of them, such as a reduction, takes whatever layout the tile prefers
    bool is_adopted;          // the product's layout has become the tile's preference
} Uses;

struct Inference {
    Backend *backend;
    Wish *preferred, *requested; // by value id
    Wish *split;                 // likewise: the layout that a tile is converted to for its `extract`s
    Splits splits;
    Uses *uses;    // by value id
    bool *is_data; // likewise. Tiles of indices are simply made again in another layout
    bool has_adopted;
    const Layout **in_transit; // by value id: what `transit_layout` has found
};

static inline Wish make_wish(const Inference *inference, Layout layout, Strength strength) {
    Layout *kept = ARENA_NEW(inference->backend->arena, Layout);
    *kept = layout;
    return (Wish){kept, strength};
}

static inline bool is_tile(const Value *value) {
    return value && type_size(value->type) > 1;
}

// Such a tile is cheaper to access in any layout than to convert, unless it is what the kernel is about.
static inline bool is_minor(const Backend *backend, Type type) {
    return type_bytes(type) <=
           (type_size(type) < backend->sizing.largest_tile ? SMALL_TILE_BYTES : TINY_TILE_BYTES);
}

static inline Wish stronger(Wish first, Wish second) {
    return second.strength > first.strength ? second : first;
}

// transit.c: for a tile that goes from one buffer to another whose rows run the other way; otherwise NULL.
const Layout *transit_layout(const Inference *inference, const Op *write);

// prefer.c
void sweep_forwards(Inference *inference);
// For an operation that takes its operands as they come.
Layout given_layout(const Inference *inference, const Op *op);
// The layout that a tile prefers, or else its default.
Layout own_layout(const Inference *inference, const Op *user, const Value *value);
Layout write_layout(const Inference *inference, const Op *op);
// Whether a `take` is better seen as looking up its index in a table than as rearranging a tile.
bool is_lookup(const Inference *inference, const Op *take);

#endif
