// How one matrix product is carried out. Its operands are `left` [m, k] and `right` [k, n] in the
// instruction's terms, which may be the program's the other way round. Since the dimensions are lists of
// element bits, that costs nothing.
#ifndef TILEC_CODEGEN_MMA_PLAN_H
#define TILEC_CODEGEN_MMA_PLAN_H

#include "codegen/machine/backend.h"

enum {
    MMA_DEPTH_BYTES = 32, // of one tensor-core instruction
    WGMMA_ROW_BITS = 6,
    MAX_WGMMA_COLUMN_BITS = 8,
    MAX_IN_FLIGHT = 8,       // products; more gain nothing, and would make the passes quadratic
    MOST_SUMS = 128,         // in one thread
    PROMOTED_DEPTH_BITS = 7, // fp8 products are summed 128 at a time on the tensor cores
};

typedef enum MmaInstruction { MMA_FMA, MMA_SYNC, MMA_WGMMA } MmaInstruction;

// An operand that lies in shared memory has a slot and no tile. A NULL accumulator is zero.
typedef enum MmaArgument { MMA_LEFT, MMA_RIGHT, MMA_ACC, MMA_LEFT_SLOT, MMA_RIGHT_SLOT } MmaArgument;

// A product or a release that is put off to the next iteration has a last operand that says whether there is
// one to finish. A product that is skipped gives its accumulator. NULL for any other operation.
static inline Value *predicate_of(const Op *op) {
    int usual = is_machine(op, MACHINE_MMA)       ? MMA_RIGHT_SLOT + 1
                : is_machine(op, MACHINE_RELEASE) ? 1
                                                  : op->operands.count;
    return op->operands.count > usual ? operand(op, usual) : NULL;
}

typedef struct MmaOperand {
    Type type;
    LinearMap outer, depth, batch; // its element bits along m or n, along k, and along the batch
    LinearMap from_acc;            // from the accumulator's elements to its own, at k = 0
    // What a thread holds for one step along k: the instruction's registers, then those of further pieces.
    // A zero register column repeats an element, to fill an instruction that is larger than the tile.
    Layout step;
    int fragment_bits; // of `step.registers`: the instruction's

    bool in_registers;
    bool packed; // into words, by a MACHINE_PACK
    Layout layout;

    SharedTile tile;
    SharedAccess reading;            // of one step, then the steps along k; not for wgmma
    int leading_bytes, stride_bytes; // of a wgmma descriptor
    bool transposed;                 // wgmma finds m or n contiguous, not k
} MmaOperand;

struct MmaPlan {
    MmaInstruction instruction;
    DType input;
    MmaOperand operands[2];
    LinearMap rows, columns, batch; // the accumulator's element bits
    int step_bits;                  // of k, for one instruction
    int used_steps, used_columns;   // of those that the tile has, less any that are padding
    int column_bits;                // of n, for one wgmma
    int unrolled_steps;             // in the loop over them, unless it is wgmma's
    Layout acc;
    LinearMap fragment;     // the accumulator's registers in one instruction; may have zero columns
    LinearMap pieces;       // its other registers
    bool subtracts;         // the product, as wgmma can at no cost
    bool masks_descriptors; // which takes more instructions, but fewer registers
    // Products whose sums meet belong to one group, and are best all swapped or all not.
    int group;
    bool can_swap, is_across; // the second: whether it is swapped, as the group's first sees it
    bool puts_off_last_step;  // to the next iteration of its loop
    bool promotes; // adds up short runs of k outside the tensor cores, which round fp8 sums coarsely
};

// Whether the instruction's columns are the program's rows.
static inline bool is_swapped(const MmaPlan *plan) {
    return !(linear_reach(plan->columns) & 1);
}

// From a warp's number to where its warpgroup's part of an operand starts in shared memory.
LinearMap warpgroup_offsets(const MmaPlan *plan, int index);

static inline bool is_mma_with(const Op *op, MmaInstruction instruction) {
    return is_machine(op, MACHINE_MMA) && machine_of(op)->mma->instruction == instruction;
}

// A wgmma that is still running when the next operation starts.
static inline bool is_async_mma(const Op *op) {
    return is_mma_with(op, MMA_WGMMA) && !machine_of(op)->mma->promotes;
}

// Whether `op`, leaving its regions aside, needs the sums of an earlier `product` that may still be running.
bool must_wait_for(Backend *backend, const Op *op, const Op *product);

// The strongest instruction in `region`, or -1 if it has no product.
int strongest_mma(const Region *region);

enum { MAX_OPERAND_REGISTERS = 64 }; // a larger left operand stays in shared memory

// What the left operand takes of each thread, if it is in registers.
static inline int left_registers(const MmaPlan *plan) {
    return register_count(&plan->operands[0].layout) * dtype_bytes(plan->input) / 4;
}

// What both operands take of each thread for one step, unless the instruction is wgmma.
static inline int step_registers(const MmaPlan *plan) {
    return (register_count(&plan->operands[0].step) + register_count(&plan->operands[1].step)) *
           dtype_bytes(plan->input) / 4;
}

bool is_zero_tile(const Value *value);

// Looks through reshapes and permutations. `elements` leads from those of `value` to those of the result.
Value *look_through_views(Value *value, LinearMap *elements);

// Whether every register of `value` changes from one iteration to the next of the innermost loop around
// `user`.
bool is_new_in_each_iteration(Backend *backend, const Op *user, const Value *value);

// The word tile that MACHINE_PACK makes of `matrix`, and the map from the operand's elements to its words.
Type packed_type(const MmaOperand *matrix);
LinearMap packed_elements(const MmaOperand *matrix);

#endif
