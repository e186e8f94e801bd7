// The part of a region that some values and places depend on, which can be copied to run elsewhere: ahead of
// a loop, or in other warps.
#ifndef TILEC_CODEGEN_MEMORY_SLICE_H
#define TILEC_CODEGEN_MEMORY_SLICE_H

#include "codegen/machine/backend.h"

typedef struct Slice {
    Backend *backend;
    const Region *scope; // what is defined outside it is taken as given
    ValueMap members;
    VEC(const Op *) controls; // the ifs and loops that it enters
    ValueList unvisited;
    bool is_blocked; // it needs something that cannot be done twice or early, or a value that `scope` carries
    bool has_tiles, has_loads;
    bool uses_place;     // in the grid, once blocks have been scheduled
    unsigned block_axes; // those whose `bid` it uses
} Slice;

Slice new_slice(Backend *backend, const Region *scope);
void slice_add_place(Slice *slice, const Op *op);  // whatever decides whether and how often `op` runs
void slice_add_inputs(Slice *slice, const Op *op); // its place and its operands
bool slice_has(const Slice *slice, const Value *value);

// The inputs of one operation.
Slice slice_of(Backend *backend, const Region *scope, const Op *op);

// Called at each operation that the copy passes but does not need.
typedef void SliceVisitor(void *context, const Op *op, const Cursor *cursor, ValueMap *map);

void clone_slice(const Slice *slice, const Cursor *cursor, ValueMap *map, SliceVisitor *visit, void *context);

#endif
