// What the facts say about one memory operation: which of its elements are neighbours, and how aligned.
#ifndef TILEC_CODEGEN_MACHINE_ACCESS_H
#define TILEC_CODEGEN_MACHINE_ACCESS_H

#include "codegen/algebra/layout.h"

typedef struct Access {
    const Array *array;
    Type type;            // of the tile
    bool is_box;          // a load or store, as opposed to an operation with index tiles
    int axis;             // of the tile: the one that runs along memory, or the best guess; -1 for a scalar
    bool has_unit_stride; // along `axis`
    int alignment;        // in bytes: aligned runs of this size along `axis` are contiguous in memory
    int edge_alignment;   // in bytes: such runs are also wholly inside or wholly outside
    int shift; // if not 0: a load whose rows start this many elements after a multiple of VECTOR_BYTES
} Access;

Access describe_access(const Op *op);

// The element bits from the nearest in memory to the farthest.
LinearMap memory_order(const Access *access);

int max_vector_bits(const Access *access);
// The same for a move to or from registers, where a shifted load can pick its elements from aligned vectors.
int max_register_vector_bits(const Access *access);
// How many of the nearest bits `layout` lets one thread move at once.
int vector_bits(const Access *access, const Layout *layout);
// Deals out runs of exactly 2^`bits` neighbours, even if that leaves threads idle.
Layout layout_by_runs(const Access *access, int bits, Team team);
// Whether a warp in `layout` uses whole sectors, as far as the tile allows.
bool is_coalesced(const Access *access, const Layout *layout);

// How many of the nearest bits `value`, a tile of the access's shape, does not depend on.
int uniform_bits(const Access *access, const Value *value);

bool has_short_axes(const Array *array); // so that its indices are i32
bool reads_tile(const Op *op);           // a load or a gather
bool is_never_negative(const Value *value);

#endif
