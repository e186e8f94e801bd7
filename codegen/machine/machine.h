// The operations that the back end adds to the IR, and the shared memory that they name.
#ifndef TILEC_CODEGEN_MACHINE_MACHINE_H
#define TILEC_CODEGEN_MACHINE_MACHINE_H

#include "codegen/algebra/shared_access.h"
#include "codegen/machine/access.h"
#include "ir/edit.h"

typedef struct MmaPlan MmaPlan;
typedef struct Transfer Transfer;

enum { MAX_STAGES = 16 }; // unless a hint demands more

// Slots that are filled and drained in turn. Each buffer of a ring has one slot for each stage.
typedef struct Ring {
    const char *name; // the prefix of its variables in the CUDA
    SourcePos pos;
    VEC(Transfer *) transfers;
    int min_stages, max_stages;
    int stages;                        // chosen last, once the rest of shared memory is known
    int full_arrivals, empty_arrivals; // for one phase of each of its mbarriers; 0 if it has none
    int barrier_offset;
    bool in_loop;     // of the user's
    bool by_producer; // filled by the producer warps, and so released slot by slot
    bool multicast;
    int further_takes;   // of its slots, in one pass over a region, after the first
    bool is_divided;     // between two teams, a slot each
    bool holds_two;      // the consumers keep one slot while they read the next
    struct Ring *lender; // whose slots and mbarriers it uses, until the two are merged
} Ring;

typedef enum Lifetime {
    LIVES_WHILE_USED,
    LIVES_THROUGH_LOOPS, // TMA may still be reading it when the next iteration starts
    LIVES_FROM_START,    // TMA writes it, and must not follow ordinary writes to the same bytes
    LIVES_THROUGHOUT,    // other warps or blocks use it at their own pace
} Lifetime;

typedef struct Buffer {
    const char *name;
    SourcePos pos;
    int index; // in `Backend.buffers`
    int slot_bytes, alignment;
    Ring *ring; // NULL: it has one slot
    Lifetime lifetime;
    bool is_filled_by_tma;
    int warp_bytes; // if not 0, each warp has this much to itself, and orders its own accesses
    bool is_common; // to both of two teams, which have one each of the others that the producer does not fill
    int copies, offset;
} Buffer;

// A tile in a buffer.
typedef struct SharedTile {
    Buffer *buffer;
    LinearMap offsets; // from elements to bytes, before the swizzle
    int swizzle_bytes; // 32, 64 or 128 for the patterns of TMA and wgmma, else 0
} SharedTile;

// The elements of a tile whose bits `mask` are `element`. They lie `offset` bytes into the buffer.
typedef struct Part {
    uint32_t mask, element;
    int offset;
} Part;

typedef enum MachineKind {
#define MACHINE(id, ...) MACHINE_##id,
#include "codegen/machine/machine.def"
    MACHINE_KIND_COUNT
} MachineKind;

typedef enum MachineFlag {
    IS_PURE = 1,           // an expression that may be computed anywhere
    IN_REGISTERS_ONLY = 2, // touches no memory, so only its operands order it
    HAS_RING = 4,
    GIVES_U32 = 8,
    GIVES_BOOL = 16,
    GIVES_INTEGER = 32,
} MachineFlag;

// A row of machine.def.
typedef struct MachineRow {
    const char *name;
    int operand_count; // -1 for any
    unsigned flags;
    const char *cuda;
} MachineRow;

extern const MachineRow MACHINE_ROWS[MACHINE_KIND_COUNT];

// A block's share of a loop that is split.
typedef enum ShareField {
    SHARE_PART,
    SHARE_PARTS, // 1 if it does the whole loop
    SHARE_BLOCK, // its number among those that are split, which names its counter and its slots
    SHARE_FIELD_COUNT,
} ShareField;

typedef enum SyncScope { SYNC_WARP, SYNC_NAMED, SYNC_BLOCK, SYNC_CLUSTER } SyncScope;

typedef enum TmaKind { TMA_LOAD, TMA_MULTICAST, TMA_BULK, TMA_STORE, TMA_ADD } TmaKind;

typedef struct TmaCopy {
    TmaKind kind;
    int map;                         // in `Program.tensor_maps`
    LinearMap boxes, box_offsets;    // from the number of a box to its first element and byte
    int box_count;                   // of a load; any further ones are not needed
    LinearMap owners, owner_offsets; // the same from the block's rank, or for a store from the warp
} TmaCopy;

// Clones share one, so a pass that changes it takes `own_machine` first.
typedef struct Machine {
    MachineInfo info;
    MachineKind kind;
    Ring *ring;
    bool runs_on;                // of a MACHINE_MMA: into the next iteration of its loop
    bool ends_rotation;          // of a MACHINE_MMA: it is the one that the first iteration of a loop skipped
    bool is_last_step;           // of a MACHINE_MMA: just that, on the results of a MACHINE_READ_LAST_STEP
    bool may_hold_two;           // of a MACHINE_AWAIT: the slot before need not have been released
    VEC(Buffer *) reads, writes; // the shared memory that it touches
    Access access;
    SharedTile tile;
    Part part; // of `tile`; zeroed for all of it
    SharedAccess plan;
    union {
        TmaCopy tma;
        int mask_run_bits; // of a MACHINE_WRITE: its mask is constant over this many of the nearest bits
        struct {
            uint32_t bits;    // of the elements of the tiles; for a scan, of the totals
            LinearMap totals; // for a scan: from the elements of the prefixes to those of the totals
            bool commutes, reverse;
        } fold;
        struct {
            const char **texts;
            const Type *types;
        } print;
        const char *message;
        MmaPlan *mma;
        int pending;
        int counts[2];
        const struct Shuffle *shuffle;
        const struct Take *take;
        const struct Network *network;
        bool fences_writes; // of a MACHINE_AWAIT: so that wgmma sees what LDGSTS put in the slot
        struct {
            SyncScope scope;
            int barrier, threads; // of a named one
            bool is_by_team;      // each of two teams has a barrier of its own, counting from that one
        } sync;
        struct {
            bool fences;    // ordinary reads of the slot, against the TMA copy that refills it
            bool by_thread; // not by warp
        } release;
    };
} Machine;

static inline Machine *machine_of(const Op *op) {
    return (Machine *)op->machine;
}

static inline bool is_machine(const Op *op, MachineKind kind) {
    return op && op->code == OP_MACHINE && machine_of(op)->kind == kind;
}

static inline bool machine_has(const Op *op, MachineFlag flag) {
    return op && op->code == OP_MACHINE && MACHINE_ROWS[machine_of(op)->kind].flags & flag;
}

static inline bool is_cluster_sync(const Op *op) {
    return is_machine(op, MACHINE_SYNC) && machine_of(op)->sync.scope == SYNC_CLUSTER;
}

Machine *make_machine(Kernel *kernel, Op *op, MachineKind kind); // turns `op` into one
Machine *own_machine(Kernel *kernel, Op *op);
Op *insert_machine(const Cursor *cursor, MachineKind kind, int operand_count, Value *const *operands);
// One with no operands, and with the result that its row promises. `ring` may be NULL.
Op *insert_primitive(const Cursor *cursor, MachineKind kind, Ring *ring);
Op *insert_counted(const Cursor *cursor, MachineKind kind, int a, int b);
Value *insert_query(const Cursor *cursor, MachineKind kind, Ring *ring); // gives that result

Op *insert_cluster_sync(const Cursor *cursor);
Op *insert_shared_write(const Cursor *cursor, Value *value, SharedTile tile, Value *slot, Value *mask);
Value *insert_shared_read(const Cursor *cursor, Type type, SharedTile tile, Value *slot);

int64_t buffer_bytes(const Buffer *buffer);

// From elements to bytes, swizzle included.
LinearMap swizzled_offsets(const SharedTile *tile);

#endif
