// What the back end is asked for, and what it gives: CUDA C, with all that a launch needs to know.
#ifndef TILEC_CODEGEN_MACHINE_PROGRAM_H
#define TILEC_CODEGEN_MACHINE_PROGRAM_H

#include "codegen/model/estimate.h"
#include "ir/ir.h"

typedef struct CodegenOptions {
    int arch;            // 80 for sm_80, 90 for sm_90a, 100, 120 and so on
    GpuModel gpu;        // that will run the code; zeroed for the default of `arch`
    bool splits;         // let blocks share a loop of products, if there is such a loop
    int width;           // if not 0, trim tiles to this many; `Workload.trimmable` says if they can be
    TileSide side;       // columns or rows
    bool wide_grid;      // the second or third block count may exceed CUDA's 65535
    bool even_blocks[3]; // the block count along an axis is known to be even, so blocks can be paired
    int blocks_per_sm;   // 1, 2 or 4 if the grid has at most that many blocks for each multiprocessor, else 0
    bool likely_one_block[3]; // along an axis. It decides only what caches are asked to do
    bool dependent_launch; // wait for the previous kernel inside this one, and let the next one start early
    bool line_directives;
    const char *line_folder; // if not NULL, it goes before the relative file names of #line directives
    const char *dump_after;  // the name of a pass, or "all": see `Program.dump`
} CodegenOptions;

enum { MAX_MAP_RANK = 5 };

// The arguments of cuTensorMapEncodeTiled that do not come from the array. Elements are encoded as unsigned
// integers of their width unless it adds, with no interleaving and zero fill.
typedef struct TensorMapPlan {
    int array;
    int axes[MAX_MAP_RANK]; // all axes of the array, the unit axis first
    int box[MAX_MAP_RANK];  // in that order
    int swizzle_bytes;      // 0, 32, 64 or 128
    int adds;               // so floats are encoded as floats
} TensorMapPlan;

typedef enum ArgumentKind {
    ARGUMENT_POINTER,     // to array `index`
    ARGUMENT_STRIDE,      // of array `index` along `axis`, in elements
    ARGUMENT_PARAMETER,   // `Kernel.parameters.items[index]`
    ARGUMENT_BLOCK_COUNT, // of the kernel's grid along `axis`
    ARGUMENT_SM_COUNT,
    ARGUMENT_TENSOR_MAP,     // `Program.tensor_maps.items[index]`: 128 bytes, aligned to 64
    ARGUMENT_FAILURE_RECORD, // a pointer to a FailureRecord that the host can read; may be null
    ARGUMENT_SPLIT,          // a SplitArgument
} ArgumentKind;

// One parameter of the CUDA function. Integers are passed as the low `bytes` bytes of their value.
typedef struct Argument {
    ArgumentKind kind;
    int index, axis, bytes;
} Argument;

// Of W clusters of work, the last W - `whole` are each done in `parts` pieces, by as many clusters.
typedef struct SplitArgument {
    uint64_t partials; // the address of `Program.partial_bytes` for each block of each piece
    uint64_t counters; // that of a zero uint32_t for each block that is split, which the kernel leaves zero
    uint32_t whole, parts;
} SplitArgument;

// Filled by the first `assert` that fails while `state` is 0.
typedef struct FailureRecord {
    uint32_t state;     // 0: empty, 1: complete
    uint32_t assertion; // in `Program.assertions`
    uint32_t block[3];
} FailureRecord;

typedef struct Assertion {
    SourcePos pos;
    const char *message;
} Assertion;

// With block counts g, the work is W = the product of cdiv(g[axis], group[axis]) clusters.
typedef enum GridMode {
    GRID_NATIVE,     // launch (g[0] * cluster, g[1], g[2]) blocks; every group is 1
    GRID_FLAT,       // launch cdiv(W, pack) * cluster blocks along x
    GRID_PERSISTENT, // launch min(W, the clusters that can be resident) * cluster blocks along x
} GridMode;

typedef struct LoadReport {
    SourcePos pos;
    const char *array;
    int bytes, alignment, stages;
    const char *copy; // "direct", "ldg_sts", "ldgsts" or "tma"
    const char *reason;
} LoadReport;

typedef struct MmaReport {
    SourcePos pos;
    const char *instruction; // "wgmma", "mma.sync" or "fma"
    const char *reason;
} MmaReport;

// A tile that moves between threads, to be in another layout.
typedef struct ConversionReport {
    SourcePos pos;
    const char *method; // "shuffles", "shared memory" and so on
} ConversionReport;

// A choice about the whole kernel: "warp_roles", "persistent", "cluster" and so on.
typedef struct ScheduleReport {
    const char *name;
    bool applied;
    const char *reason;
} ScheduleReport;

typedef struct Program {
    const char *cuda;
    const char *entry; // the name of the `extern "C"` function
    const char *dump;  // the IR after the passes that `dump_after` named
    int threads, shared_bytes;
    int cluster;         // blocks in a cluster, along x; above 1, the function carries `__cluster_dims__`
    int pack;            // blocks of the kernel that one CUDA block runs; above 1, each is a warp
    int fallback_blocks; // if not 0, takes the place of those in `__launch_bounds__` where they cause spills
    GridMode grid_mode;
    int group[3];
    VEC(Argument) arguments;
    VEC(TensorMapPlan) tensor_maps;
    VEC(Assertion) assertions;

    int partial_bytes; // 0 unless it takes an ARGUMENT_SPLIT

    Cost cost;
    int barriers;        // of the whole team, in one pass of the loop that has most
    int bytes_in_flight; // for each multiprocessor
    VEC(LoadReport) loads;
    VEC(MmaReport) mmas;
    VEC(ConversionReport) conversions;
    VEC(ScheduleReport) schedule;
} Program;

#endif
