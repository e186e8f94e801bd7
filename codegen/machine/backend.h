// The state that the back end's passes share.
#ifndef TILEC_CODEGEN_MACHINE_BACKEND_H
#define TILEC_CODEGEN_MACHINE_BACKEND_H

#include "codegen/machine/machine.h"
#include "codegen/machine/names.h"
#include "codegen/machine/prefix.h"
#include "codegen/machine/program.h"
#include "codegen/model/hardware.h"
#include "support/bits.h"

enum { AXES = 3 };         // of the grid
enum { MAX_FLIPPED = 12 }; // products that a plan can turn round

// The named barriers. Number 0 is the whole block's.
enum {
    CONSUMER_BARRIER = 1,
    PRODUCER_BARRIER,
    FIRST_TURN_BARRIER,
    FIRST_TEAM_BARRIER = FIRST_TURN_BARRIER + 2
};

// What a plan may use. Each costs shared memory or limits what else is possible, so a kernel that does not
// fit does without some. They are in the order in which they are missed least.
typedef enum Allowance {
    ALLOW_TMA_STORES = 1,
    ALLOW_ALTERNATION = 2, // between two slots, for an operand that a loop computes
    ALLOW_STAGING = 4,     // of loads that could do without shared memory
    ALLOW_ROTATION = 8,    // of a loop, which holds slots for longer
    ALLOW_PACKING = 16,    // of several blocks into one
    ALLOW_SPREADING = 32,  // of a tile over a cluster
    ALLOW_SPECIALIZATION = 64,
    ALLOW_TMA = 128, // whose buffers cannot take over the bytes of earlier ones
    ALLOW_PREFETCH = 256,
    ALLOW_WGMMA = 512, // whose operands must be in shared memory, in forms of its own
    ALLOW_ALL = 1023,
} Allowance;

// The choices that depend on one another too much for any one pass to make. planner.c compares plans by cost.
typedef struct Plan {
    Allowance allowed;
    int warps;          // of a team; 0 leaves them to `choose_team`
    int teams;          // 2 for ping-pong: two teams take alternate blocks
    bool has_one_box;   // for each warp's TMA stores, where two would cost a stage
    bool needs_company; // it does not fit unless a multiprocessor holds two blocks
    bool swaps_all;     // so that rows can be trimmed
    uint32_t flipped;   // by their order: the products whose operands go the other way round than is usual
} Plan;

// Why a plan does not fit.
typedef struct Refusal {
    SourcePos pos;
    const char *message;
} Refusal;

// How a tile is divided by one number, without @fast_math.
typedef enum Division {
    DIVIDE_EXACTLY,
    DIVIDE_SUMS,             // of a product, whose last bits are free
    DIVIDE_SUMS_BY_MODERATE, // a number from 2^-100 to 2^100 in size, or zero, infinity or NaN
} Division;

// What the passes have found out about one value.
typedef struct ValueInfo {
    const Layout *layout;
    const Layout *wanted;     // by the users of a load, which may not be how it is best loaded
    bool keeps_wanted_layout; // all the same
    Value *original;          // if this is the same tile as another, in another layout
    Transfer *transfer;       // for a load that goes through shared memory
    Prefix needed;            // if it has an axis, nothing depends on the rest
    bool borrows_slot;        // for a load: from a loop that it lies outside
    const Op *varies_in;      // a loop in each iteration of which it is known to be new
    bool is_used;             // for an atomic: the program looks at its old values
    bool is_early;            // for a load: nothing that the block does first can change it
    bool is_last_read;        // for a load: it ends the block's passes over data that are its own
    bool becomes_words;       // its registers may be those of a wgmma's operand
    bool is_rarely_true;      // for a condition
    Division division;        // for a quotient
    int section;              // for the first argument of a loop: its number in the workload
} ValueInfo;

// A parameter as the CUDA function takes it: a small extent is an i32.
typedef struct PassedScalar {
    const char *name;
    DType dtype;
} PassedScalar;

// Each of these is written by one pass, and is zero before it has run.

// By lower_interface.
typedef struct Interface {
    const char *array_names[MAX_ARRAYS];
    PassedScalar *parameters;
} Interface;

// By survey_memory.
typedef struct Survey {
    uint64_t written_arrays; // those that the kernel may change, directly or through an overlap
    OpList global_accesses;  // to those arrays, and all atomics
    bool acquires;           // has an atomic that can make others' writes visible
    bool scans_in_loops;
    uint32_t carried_sizes; // of the tiles that loops carry, each a bit
    bool repeats_rows;      // a row of data is broadcast over the rows of a tile
    bool rereads;     // some load is a last read, so caches should hold on to what earlier passes brought
    bool data_steers; // control flow may depend on memory that can change, or on a product
    // By the size of a tile:
    int vector_bits[MAX_TILE_BITS + 1];          // the widest vector that suits every access
    uint32_t folded_bits[MAX_TILE_BITS + 1];     // the element bits that some reduction or scan runs along
    uint32_t folded_in_loops[MAX_TILE_BITS + 1]; // the same, for those in a loop
} Survey;

enum { MIN_HELD_REGISTERS = 16 }; // with fewer, a kernel streams its tiles

// By choose_team: estimates, for the passes that run before anything can be measured.
typedef struct Sizing {
    int largest_tile;   // in elements
    int tile_registers; // for each thread: what its tiles take
    int held_registers; // of those, what must be held all at once
    int occupancy;      // the CUDA blocks that a multiprocessor is expected to hold
} Sizing;

// By specialize_warps, which decides that it exists, and later moves the loads there.
typedef struct Producer {
    bool exists;
    Region *region;
    bool is_one_thread, has_tiles;
} Producer;

// By schedule_blocks.
typedef struct BlockSchedule {
    Op *loop;      // the innermost loop over blocks, in a persistent kernel
    int pair_axis; // along which blocks form clusters of two, or -1
} BlockSchedule;

// By plan_registers.
typedef struct RegisterPlan {
    int occupancy;          // as both registers and shared memory allow
    int guaranteed_blocks;  // that ptxas must leave registers for; 0: as it likes
    int producer, consumer; // for each thread; 0: no redistribution
    int limit;              // for each thread that computes
    bool streams_loads;     // there are none for whole tiles that are loaded only to be stored
} RegisterPlan;

typedef struct Backend {
    Kernel *kernel;
    Arena *arena;
    const CodegenOptions *options;
    Hardware hardware;
    Plan plan;

    // Any pass adds to these, through the functions below.
    Allowance used;  // of what the plan allows
    Refusal refusal; // if it has a message, no further pass runs
    Program *program;
    Names names;
    VEC(ValueInfo *) values;
    VEC(Ring *) rings;
    VEC(Buffer *) buffers;

    // The decisions, in the order in which they are made.
    Interface interface;
    Survey survey;
    VEC(MmaPlan *) products; // by choose_mma_instructions, as is the next
    bool uses_wgmma;
    Team team; // by choose_team: the warps that compute; producer warps come on top
    Sizing sizing;
    int operand_registers;     // by lay_out_mmas: for each thread, in the loop that holds most
    Region *split_epilogue;    // by split_loop: what only the last part of a split loop runs
    VEC(Transfer *) transfers; // by select_copies
    Producer producer;
    BlockSchedule blocks;
    int streamed_bytes; // by await_previous_kernel: of the largest tile that passes through the caches once
    int occupancy_by_memory; // by plan_shared_memory
    RegisterPlan registers;
    bool awaits_cluster_start;               // by insert_barriers
    int needed_registers, spilled_registers; // by measure_pace: for each thread that computes
} Backend;

// Gives up this plan once the pass has returned. The message reaches the user if no plan fits.
void refuse(Backend *backend, SourcePos pos, const char *format, ...) __attribute__((format(printf, 3, 4)));

// Whether the plan allows what the caller would otherwise use.
bool may_use(Backend *backend, Allowance feature);

void report_schedule(Backend *backend, const char *name, bool applied, const char *reason);
void report_conversion(Backend *backend, SourcePos pos, const char *method);

ValueInfo *info_of(Backend *backend, const Value *value);
void copy_info(Backend *backend, const Value *from, Value *to); // with its name and its facts
Op *clone_with_info(Backend *backend, const Cursor *cursor, const Op *op, ValueMap *map);
// A scalar's has no registers and no thread columns.
const Layout *layout_of(Backend *backend, const Value *value);
void set_layout(Backend *backend, const Value *value, Layout layout);

bool has_one_block(const Backend *backend, int axis);
bool is_written(const Backend *backend, const Array *array);

Region *computing_region(const Backend *backend); // the consumers', or else the kernel's body
bool in_producer(const Backend *backend, const Region *region);
Team team_of(const Backend *backend, const Region *region);
int team_threads(Team team);                   // in one block
int computing_threads(const Backend *backend); // in a CUDA block, over all its teams
int expected_blocks(const Backend *backend);   // of the kernel's, on a multiprocessor
Op *insert_sync(Backend *backend, const Cursor *cursor);

Value *behind_reshapes(const Value *value); // with replacements followed

// Whether each of its results depends on many elements, which threads have to bring together.
bool is_collective(const Op *op);
LinearMap folded_bits(const Op *op); // the element bits that a reduction or scan runs along

// Whether the iterations of `loop` are different blocks of the grid.
bool is_block_loop(const Backend *backend, const Op *loop);
// The innermost loop of the user's around `op`, or NULL.
Op *enclosing_loop(const Backend *backend, const Op *op);

int section_of(Backend *backend, const Op *loop); // 0 if it has none of its own
const Region *likely_branch(Backend *backend, const Op *branch);

Buffer *new_buffer(Backend *backend, const char *name, SourcePos pos, int bytes, int alignment);
Ring *new_ring(Backend *backend, const char *name, SourcePos pos);

#endif
