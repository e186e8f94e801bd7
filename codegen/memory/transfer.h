// A load that goes through shared memory, and the operations that carry it out.
#ifndef TILEC_CODEGEN_MEMORY_TRANSFER_H
#define TILEC_CODEGEN_MEMORY_TRANSFER_H

#include "codegen/machine/backend.h"
#include "codegen/machine/swizzle.h"
#include "codegen/memory/copy_rule.h"

enum { MAX_AUXILIARY_BYTES = 2 * KIB }; // of a scale or a gate, as opposed to an operand

struct Transfer {
    Op *load;
    Access access;
    CopyPath path;
    int bytes;          // that land
    int section;        // of the workload
    int report;         // in `Program.loads`
    bool feeds_mma;     // straight from shared memory
    bool wants_swizzle; // its readers do not go along its rows
    bool by_producer;
    Op *ahead_of;   // the loop, when the warps that use it also fetch it some iterations early
    bool multicast; // each block of a pair fetches half of it for both
    Ring *ring;
    SharedTile tile;
    TmaCopy tma;
    // For a gather of runs, which has become a load of the first of them:
    LinearMap runs;    // from the number of a run to its first element
    ValueList corners; // of each run in turn
};

static inline Transfer *transfer_of(Backend *backend, const Op *op) {
    return reads_tile(op) ? info_of(backend, result(op, 0))->transfer : NULL;
}

// boxes.c

enum { MAX_BOX_BITS = 8, TMA_ALIGNMENT = 128 };

// Gives the index of a tensor map whose box is the element bits `box`, but only `rows` along that axis.
int add_tensor_map(Backend *backend, const Access *access, uint32_t box, Prefix rows, int swizzle_bytes,
                   bool adds);
void allocate_transfer(Backend *backend, Transfer *transfer, Ring *ring);

// copies.c

// The layout in which threads issue `ldgsts`.
Layout ldgsts_layout(const Access *access, Team team);
int loaded_bytes(const Ring *ring);           // for each slot
int tma_bytes(const Ring *ring);              // of those
bool needs_padding(const Transfer *transfer); // beyond the zeros that its copy leaves
bool uses_path(const Ring *ring, CopyPath path);

// These read the loads' operands through `map`. A fill is the asynchronous copies, and for `ldg_sts` the
// loads to registers and then the writes of what they gave.
void insert_async_copies(Backend *backend, const Cursor *cursor, Ring *ring, ValueMap *map, Value *slot);
void insert_register_loads(Backend *backend, const Cursor *cursor, const Ring *ring, ValueMap *map);
void insert_register_writes(const Cursor *cursor, const Ring *ring, const ValueMap *map, Value *slot);

// Replaces the ring's loads by reads of `slot`, applying what masks and padding the copies could not.
void read_transfers(Backend *backend, const Ring *ring, Value *slot);

// stage_stores.c: whether a store from `layout` will go through shared memory and TMA.
bool can_stage_store(Backend *backend, const Op *store, const Layout *layout);

#endif
