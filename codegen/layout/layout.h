// How a tile is spread over threads. An element is known by its row-major number, so an axis is a run of that
// number's bits, and reshaping, transposing and broadcasting only relabel them.
#ifndef TILEC_CODEGEN_LAYOUT_LAYOUT_H
#define TILEC_CODEGEN_LAYOUT_LAYOUT_H

#include "codegen/layout/bitmap.h"
#include "ir/passes/patterns.h"

enum { LANE_BITS = 5, WARP_THREADS = 32, WARPGROUP_WARPS = 4, WARPGROUP_THREADS = 128, VECTOR_BYTES = 16 };

// The threads that hold a tile together.
typedef struct Team {
    int warp_bits;
    int block_bits; // above 0 when tiles are spread over a cluster
} Team;

// Each bit of an element's number is exactly one column of one of the two maps. Layouts that agree on
// `threads` are interchangeable at no cost, since registers can be renamed.
typedef struct Layout {
    BitMap registers;
    BitMap threads; // lanes, then warps, then blocks; a zero column means that threads hold copies
} Layout;

int element_bits(Type type);
BitMap axis_bits(Type type, int axis);

// For a view: from the elements of its result to those of its operand.
BitMap view_source(const Op *op);
// From the elements of a tile of `count` bits to those of the tile that is left when `dropped` are taken out.
BitMap drop_bits(int count, uint32_t dropped);

int register_count(const Layout *layout);
bool same_threads(const Layout *a, const Layout *b);
Layout relabel_layout(Layout layout, BitMap elements);

// Deals out `order`, which lists element bits from the nearest in memory to the farthest: `vector_bits` of
// them to a thread, the next to lanes, and the farthest to warps and blocks.
Layout blocked_layout(BitMap order, int vector_bits, Team team);

#endif
