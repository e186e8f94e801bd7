// How long a launch takes, from a summary of the planned kernel and the launch's sizes. The summary holds no
// pointers, so it can be copied and stored, and an estimate takes a fraction of a microsecond.
#ifndef TILEC_CODEGEN_MODEL_ESTIMATE_H
#define TILEC_CODEGEN_MODEL_ESTIMATE_H

#include <stdbool.h>
#include <stdint.h>

#include "codegen/model/gpu.h"
#include "ir/type.h"

enum {
    // A kernel with more is summarized more coarsely.
    MAX_SECTIONS = 8,
    MAX_TERMS = 24,
    MAX_STREAMS = 12,
    // What a launch that splits its loop may need of a workspace.
    MAX_PARTIAL_BYTES = 32 << 20,
    MAX_SPLIT_BLOCKS = 4096,
    // Trimmed tiles have a multiple of this many columns, so that each block of a pair can load whole
    // swizzles.
    WIDTH_STEP = 16,
    WIDEST_TRIMMED_TILE = 256,
};

// The units of a multiprocessor that a block keeps busy.
typedef enum Pipe { PIPE_TENSOR, PIPE_ISSUE, PIPE_SPECIAL, PIPE_SHARED, PIPE_COUNT } Pipe;

typedef enum TermKind {
    TERM_NUMBER,
    TERM_PARAMETER,
    TERM_BLOCKS,     // along an axis of the grid
    TERM_MEAN_BLOCK, // the middle one's index
    TERM_SM_COUNT,
    // Of the two values before it:
    TERM_ADD,
    TERM_SUB,
    TERM_MUL,
    TERM_DIV,
    TERM_MIN,
    TERM_MAX,
} TermKind;

typedef struct Term {
    TermKind kind;
    float number; // or the index of the parameter or the axis
} Term;

// A formula, in postfix order.
typedef struct Postfix {
    int count;
    Term terms[MAX_TERMS];
} Postfix;

// The first is the kernel's body less its loops, and each of the others is a loop's body less those inside
// it.
typedef struct Section {
    int parent;
    Postfix trips;
} Section;

// The loads or stores of one array in one section.
typedef struct Stream {
    int section, array, element_bytes, rank;
    float bytes;
    int is_atomic;
    int box[MAX_RANK];   // 0 if they are not boxes
    unsigned block_axes; // along which the boxes of a loop stay in one place, which differs among blocks
    Term extents[MAX_RANK];
} Stream;

// Of a product's result.
typedef enum TileSide { SIDE_COLUMNS, SIDE_ROWS, SIDE_COUNT } TileSide;

// An axis of the grid along which tiles may be trimmed: see trim.h.
typedef struct Trimmable {
    int tile; // 0 if there is none
    int axis;
    int parameter;   // the extent that the tiles cover
    uint64_t arrays; // whose tiles would get narrower
    int swaps;       // it takes a plan of its own, in which products swap their operands
} Trimmable;

// What a kernel does, however it is planned.
typedef struct Workload {
    int section_count, stream_count;
    Section sections[MAX_SECTIONS];
    Stream streams[MAX_STREAMS];
    int is_uneven;     // some blocks take longer than others
    int split_section; // the loop that blocks can share, or 0
    int partial_bytes; // of the sums that each of them then leaves
    int split_hint;
    Trimmable trimmable[SIDE_COUNT];
} Workload;

// Once through a section.
typedef struct Lap {
    float alone;            // cycles, in a block that has its multiprocessor to itself
    float busy[PIPE_COUNT]; // cycles of each pipe
    float peeled;           // passes that are counted in the section around it
    float passes_in_flight; // whose loads are on their way at once; 0 if the pass waits for its own
} Lap;

// How fast one plan does it.
typedef struct Pace {
    Lap sections[MAX_SECTIONS];
    int resident; // blocks on a multiprocessor
    int spread;   // CUDA blocks that make up one of the kernel's
    int pack;     // blocks that start together
    int is_persistent;
    int has_two_teams;          // which blocks that share a loop cannot
    int pair_axis;              // or -1
    uint32_t by_tma, multicast; // the streams that TMA loads, and those that a pair loads once
} Pace;

typedef struct Cost {
    Workload workload;
    Pace pace;
    Pace lone_pace;                       // where no multiprocessor gets a second block
    Pace swapped_pace, swapped_lone_pace; // see `Trimmable.swaps`
} Cost;

// How a launch's work is divided, if not as its grid says.
typedef struct Split {
    int parts, blocks; // the last `blocks` of the grid are each shared among `parts`
    int width;         // or, if not 0, tiles are trimmed to this many columns or rows
    TileSide side;
} Split;

typedef struct Estimate {
    double microseconds;
    const char *bound; // what limits the kernel, such as "tensor cores"
    Split split;       // the fastest; `parts` is 1 if that is none
} Estimate;

// `parameters` are those of `Kernel.parameters`, as their bits.
Estimate estimate_time(const Cost *cost, const GpuModel *gpu, const uint64_t *parameters,
                       const int64_t *grid);

typedef struct Outlook {
    Estimate estimate; // as the grid says
    double hope;       // roughly the microseconds if the work were spread evenly, and no tile overhung
} Outlook;

// Several times quicker, since it tries no split and no trimming.
Outlook estimate_undivided(const Cost *cost, const GpuModel *gpu, const uint64_t *parameters,
                           const int64_t *grid);

// The cycles for `blocks` of a launch whose extents are all `extent`, which is what plans are compared on.
// `from_memory` is the share of its bytes that L2 does not have.
double typical_cycles(const Cost *cost, const GpuModel *gpu, int blocks, int extent, double from_memory);

#endif
