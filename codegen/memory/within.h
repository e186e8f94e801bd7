// Code that tests whether the elements of a memory operation lie within its bounds.
#ifndef TILEC_CODEGEN_MEMORY_WITHIN_H
#define TILEC_CODEGEN_MEMORY_WITHIN_H

#include "codegen/machine/access.h"

// Which edges to test. "Start" is that of the array.
typedef enum Edges { EDGES_OF_VIEW, EDGES_OF_VIEW_AND_START, EDGES_ALL } Edges;

// Both give NULL if there is nothing to test.
Value *insert_box_within(const Cursor *cursor, const Op *op, Edges edges);      // a scalar, for all of a box
Value *insert_elements_within(const Cursor *cursor, const Op *op, Edges edges); // a tile

#endif
