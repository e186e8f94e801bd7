// How a tile is spread over threads. An element is known by its row-major number, so an axis is a run of that
// number's bits, and reshaping, transposing and broadcasting only relabel them.
#ifndef TILEC_CODEGEN_ALGEBRA_LAYOUT_H
#define TILEC_CODEGEN_ALGEBRA_LAYOUT_H

#include "codegen/algebra/linear_map.h"
#include "ir/passes/patterns.h"

enum { LANE_BITS = 5, WARP_THREADS = 32, WARPGROUP_WARPS = 4, WARPGROUP_THREADS = 128, VECTOR_BYTES = 16 };

// The threads that hold a tile together.
typedef struct Team {
    int warp_bits;
    int block_bits; // above 0 when tiles are spread over a cluster
} Team;

// A linear layout: register r of thread t holds element `registers`(r) ^ `threads`(t). Each bit of an
// element's number is exactly one column of one of the two maps. Layouts that agree on `threads` are
// interchangeable at no cost, since registers can be renamed.
//
// An f32[4, 64] in one warp, with 16-byte vectors, has registers {1, 2, 128} and threads {4, 8, 16, 32, 64}.
// So register 5 (1 + 128) of lane 17 (4 + 64) is element 197, which is [3, 5].
typedef struct Layout {
    LinearMap registers;
    LinearMap threads; // lanes, then warps, then blocks; a zero column means that threads hold copies
} Layout;

int element_bits(Type type);
LinearMap axis_bits(Type type, int axis);

// For a view: from the elements of its result to those of its operand. It pairs the low bits of each axis,
// and so serves any operation that keeps its axes. The bit that tells a `cat`'s operands apart maps to zero,
// and an `extract` also adds its `first_extracted`.
LinearMap view_source(const Op *op);
uint32_t first_extracted(const Op *extract); // its indices are constants
// From the elements of a tile of `count` bits to those of the tile that is left when `dropped` are taken out.
LinearMap drop_bits(int count, uint32_t dropped);

int register_count(const Layout *layout);
bool same_threads(const Layout *a, const Layout *b);
Layout relabel_layout(Layout layout, LinearMap elements);
// The layout of a tile of `count` bits in which registers hold whatever `threads` leave.
Layout layout_from_threads(LinearMap threads, int count);

// Each has a column for every bit of a thread's number that it covers, even if that is zero.
LinearMap lane_columns(const Layout *layout);
LinearMap warp_columns(const Layout *layout, Team team);
LinearMap block_columns(const Layout *layout, Team team);

// Gives registers the first of the bits `wanted`, as many as fit, in exchange for other bits. If a thread has
// fewer than 2^`least` registers it gets more, and threads hold copies instead.
Layout hold_in_registers(Layout layout, LinearMap wanted, int least);

// The same bits for the same threads, but in the sequence that they have in `order`, and copies last.
LinearMap deal_in_order(LinearMap threads, LinearMap order);

// Deals out `order`, which lists element bits from the nearest in memory to the farthest: `vector_bits` of
// them to a thread, the next to lanes, and the farthest to warps and blocks.
Layout blocked_layout(LinearMap order, int vector_bits, Team team);

#endif
