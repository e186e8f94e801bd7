// The layouts that suit parts of tiles, takes and sorts. Splitting a tile along bits that lie in registers,
// or joining two there, only renames registers, so the aim is to have each bit there by the time it is
// needed.
#ifndef TILEC_CODEGEN_LAYOUT_PARTS_H
#define TILEC_CODEGEN_LAYOUT_PARTS_H

#include "codegen/machine/backend.h"

// What later operations will do with each tile. The tables are by id.
typedef struct Splits {
    const LinearMap **upcoming; // the element bits that they want in registers, the soonest first
    // The first of the tiles that differ from it only in shape or in replaced parts, or NULL if it is the
    // first.
    const Value **origins;
    int *extracted; // for such a first tile: how many elements the `extract`s from all of them add up to
} Splits;

// For the `where` that assigning a part comes to: the tile that it goes into. Otherwise NULL.
const Value *edited_tile(const Op *op);

// The outermost loop around `op` that does not change `source`, or NULL.
Op *invariant_loop(const Backend *backend, const Op *op, const Value *source);

Splits find_splits(Backend *backend);
LinearMap upcoming_splits(const Splits *splits, const Value *value);
// Whether `extract`s use so much of the tile that moving all of it costs little more than moving their parts.
bool is_taken_apart(const Splits *splits, const Value *value);

uint32_t fixed_bits(const Op *extract); // of its operand's elements
uint32_t joining_bit(const Op *cat);    // of its result's elements

// For a `take` or an `extract`: from the elements of the result to those of the source, leaving out the
// index.
LinearMap take_source(const Op *op);

// The layout of an `extract`'s operand in which the result, in `part`, is just some of its registers.
Layout whole_layout(const Op *extract, const Layout *part);
// The layout of a `cat` that moves nothing, given that of its operands.
Layout joined_layout(const Op *cat, const Layout *halves);
// The layout of a `take` that leaves each element near its place in `source`.
Layout taken_layout(const Op *take, const Layout *source);
// The layout of a small table that `take` can read in `taken` by a few selections or shuffles, if there is
// one.
bool table_layout(const Op *take, const Layout *taken, Layout *table);
// Where a sorting network should start, given where its keys are.
Layout network_layout(const Op *sort, Layout keys, Team team);
// For a `take` or a `sort`: a layout in which each block keeps the rows that it has in `source`. False if the
// blocks do not divide the rows.
bool layout_within_blocks(const Op *op, const Layout *source, Team team, Layout *layout);

#endif
