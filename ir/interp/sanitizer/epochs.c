#include "ir/interp/sanitizer/epochs.h"

enum { EPOCHS_PER_NODE = 64 };

// Node n, counting from 1 at the root, holds the nth run of epochs. The bits of n below its highest lead to
// it, the lowest first.
struct EpochSet {
    uint64_t bits;
    const EpochSet *children[2];
};

static uint64_t node_of(uint64_t epoch) {
    return epoch / EPOCHS_PER_NODE + 1;
}

static uint64_t bit_of(uint64_t epoch) {
    return (uint64_t)1 << epoch % EPOCHS_PER_NODE;
}

bool has_epoch(const EpochSet *set, uint64_t epoch) {
    for (uint64_t path = node_of(epoch); set && path > 1; path >>= 1)
        set = set->children[path & 1];
    return set && set->bits & bit_of(epoch);
}

static const EpochSet *with_bit(Arena *arena, const EpochSet *set, uint64_t path, uint64_t bit) {
    EpochSet *copy = ARENA_NEW(arena, EpochSet);
    if (set)
        *copy = *set;
    if (path == 1)
        copy->bits |= bit;
    else
        copy->children[path & 1] = with_bit(arena, copy->children[path & 1], path >> 1, bit);
    return copy;
}

const EpochSet *with_epoch(Arena *arena, const EpochSet *set, uint64_t epoch) {
    return has_epoch(set, epoch) ? set : with_bit(arena, set, node_of(epoch), bit_of(epoch));
}

static bool same_node(const EpochSet *a, const EpochSet *b) {
    return a->bits == b->bits && a->children[0] == b->children[0] && a->children[1] == b->children[1];
}

const EpochSet *unite_epochs(Arena *arena, const EpochSet *a, const EpochSet *b) {
    if (!a || !b || a == b)
        return a ? a : b;
    EpochSet both = {.bits = a->bits | b->bits};
    for (int i = 0; i < 2; i++)
        both.children[i] = unite_epochs(arena, a->children[i], b->children[i]);
    if (same_node(&both, a))
        return a;
    if (same_node(&both, b))
        return b;
    EpochSet *fresh = ARENA_NEW(arena, EpochSet);
    *fresh = both;
    return fresh;
}
