// What the two ways of lowering a `take` share.
#ifndef TILEC_CODEGEN_LOWER_TAKES_H
#define TILEC_CODEGEN_LOWER_TAKES_H

#include "codegen/layout/operations.h"
#include "codegen/machine/backend.h"

// A `take` that is still to be done.
typedef struct Request {
    Value *source, *index; // the index is NULL, a scalar, or a tile with the threads of `layout`
    Take take;
    Type type;
    Layout layout;
} Request;

// A source that stays in shared memory for the rest of `region`.
typedef struct Kept {
    const Value *source; // behind any reshapes
    const Region *region;
    SharedTile tile;
} Kept;

typedef struct Keeper {
    Backend *backend;
    VEC(Kept) kept;
    int bytes;
} Keeper;

static inline bool is_uniform(const Request *request) {
    return !request->index || type_size(request->index->type) == 1;
}

static inline uint32_t indexed_bits(const Request *request) {
    return linear_reach(request->take.positions);
}

// Where the result's threads would look in the source if the index were 0.
static inline Layout looking_layout(const Request *request) {
    return relabel_layout(request->layout, request->take.elements);
}

Value *insert_take_step(Backend *backend, const Cursor *cursor, MachineKind kind, Value *first,
                        const Request *request);

// shared_takes.c
Value *take_through_shared(Backend *backend, const Cursor *cursor, const Request *request);
// Whether the source of `op`, which has `takes` in all, is read often enough to be kept in shared memory.
bool is_reused(const Backend *backend, const Op *op, const Request *request, int takes);
Value *read_kept(Keeper *keeper, Op *op, const Request *request); // NULL if there is no room for it

#endif
