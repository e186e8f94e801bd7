// The dependence graph of the operations that lie directly in one region.
#ifndef TILEC_CODEGEN_SCHEDULE_DEPENDENCES_H
#define TILEC_CODEGEN_SCHEDULE_DEPENDENCES_H

#include "codegen/machine/backend.h"

enum { NODE_WORDS = 4, MAX_NODES = 64 * NODE_WORDS }; // a longer region stays in the order of the program

typedef struct NodeSet {
    uint64_t words[NODE_WORDS];
} NodeSet;

typedef struct Node {
    Op *op;
    NodeSet ancestors; // all that must come before it
    NodeSet awaited;   // the products among them that must also have finished
    bool has_successor;
} Node;

// The nodes are in the order of the program, and leave out the yield.
typedef struct Graph {
    Node *nodes;
    int count;
} Graph;

bool build_graph(Backend *backend, const Region *region, Graph *graph); // false if the region is too long

static inline bool has_node(const NodeSet *set, int node) {
    return set->words[node / 64] >> node % 64 & 1;
}

static inline void add_node(NodeSet *set, int node) {
    set->words[node / 64] |= UINT64_C(1) << node % 64;
}

static inline bool is_subset(const NodeSet *part, const NodeSet *whole) {
    uint64_t outside = 0;
    for (int i = 0; i < NODE_WORDS; i++)
        outside |= part->words[i] & ~whole->words[i];
    return !outside;
}

#endif
