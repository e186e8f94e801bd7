// Reductions and scans. Their region is written for scalars, and runs here on many of them at once.
#include <string.h>

#include "ir/interp/state.h"
#include "ir/interp/strided.h"
#include "support/bits.h"

// Picks elements of a tile: `length` adjacent ones in every `period`, starting at `offset`.
typedef struct Runs {
    int offset, length, period;
} Runs;

// One application of the region to `count` pairs of elements.
typedef struct FoldStep {
    Runs earlier, later, combined;
    int count;
} FoldStep;

static bool is_straight_line(const Region *region) {
    FOR_EACH_OP (op, region) {
        bool computes = op->code == OP_CONSTANT || opcode_has(op->code, OP_ELEMENTWISE);
        if (op != region->last && !(computes && result(op, 0)->type.rank == 0))
            return false;
    }
    return true;
}

// Sets how many scalars the region works on at once, and repeats those that it takes from outside.
static void enter_fold(Interpreter *interp, const Region *region, int count) {
    if (!is_straight_line(region))
        return;
    interp->width = min_int(count, MAX_FOLD_WIDTH);
    FOR_EACH_OP (op, region)
        for (int i = 0; i < op->operands.count; i++)
            if (defining_region(operand(op, i)) != region)
                fill_value(interp, operand(op, i), read_bits(interp, operand(op, i), 0));
}

typedef enum Direction { TILE_TO_SCALAR, SCALAR_TO_TILE } Direction;

// Moves the picked elements from number `first` on.
static void move_runs(const Interpreter *interp, Direction direction, const Value *scalar, char *tile,
                      Runs runs, int first) {
    int length = min_int(runs.length, interp->width);
    Type box = {scalar->type.dtype, 2, {interp->width / length, length}};
    int start = runs.offset + first / runs.length * runs.period + first % runs.length;
    HostArray picked = {element_at(tile, box.dtype, start), {runs.period, 1}};
    HostArray packed = {buffer_of(interp, scalar), {length, 1}};
    if (direction == TILE_TO_SCALAR)
        copy_box(box, &packed, &picked);
    else
        copy_box(box, &picked, &packed);
}

// Works in place: no step writes an element that it has still to read.
static void run_step(Interpreter *interp, const Op *op, char *const *tiles, FoldStep step) {
    const Region *region = op->regions[0];
    Value *const *arguments = region->arguments.items;
    int tile_count = op->operands.count;
    interp->width = min_int(interp->width, step.count);
    for (int first = 0; first < step.count; first += interp->width) {
        for (int i = 0; i < tile_count; i++) {
            move_runs(interp, TILE_TO_SCALAR, arguments[i], tiles[i], step.earlier, first);
            move_runs(interp, TILE_TO_SCALAR, arguments[tile_count + i], tiles[i], step.later, first);
        }
        run_region(interp, region);
        for (int i = 0; i < tile_count; i++)
            move_runs(interp, SCALAR_TO_TILE, operand(region->last, i), tiles[i], step.combined, first);
    }
}

// The region has no tiles, and so no use for the workspace, in which the copies lie.
static char **copy_operands(Interpreter *interp, const Op *op) {
    size_t count = (size_t)op->operands.count;
    size_t room = (size_t)type_size(operand(op, 0)->type) * sizeof(uint64_t);
    char **tiles = (char **)borrow_workspace(interp, count * (sizeof *tiles + room));
    for (int i = 0; i < op->operands.count; i++) {
        tiles[i] = (char *)(tiles + count) + (size_t)i * room;
        memcpy(tiles[i], buffer_of(interp, operand(op, i)), (size_t)type_bytes(operand(op, i)->type));
    }
    return tiles;
}

static void leave_fold(Interpreter *interp, const Op *op, char *const *tiles) {
    interp->width = 1;
    for (int i = 0; i < op->results.count; i++)
        memcpy(buffer_of(interp, result(op, i)), tiles[i], (size_t)type_bytes(result(op, i)->type));
}

static int axis_stride(const Op *op) {
    return (int)row_major_array(NULL, operand(op, 0)->type).strides[op->fold.axis];
}

// Halves the axis again and again, which keeps the rounding error of a sum logarithmic in its length.
void run_reduce(Interpreter *interp, const Op *op) {
    Type type = operand(op, 0)->type;
    int stride = axis_stride(op), count = type_size(type);
    char **tiles = copy_operands(interp, op);
    enter_fold(interp, op->regions[0], count);
    for (int extent = type.shape[op->fold.axis]; extent > 1; extent /= 2) {
        // Pairing the two halves gives longer runs than pairing neighbours, but changes the order.
        int length = op->fold.commutes ? extent / 2 * stride : stride;
        count /= 2;
        FoldStep step = {{0, length, 2 * length}, {length, length, 2 * length}, {0, length, length}, count};
        run_step(interp, op, tiles, step);
    }
    leave_fold(interp, op, tiles);
}

void run_scan(Interpreter *interp, const Op *op) {
    Type type = operand(op, 0)->type;
    int stride = axis_stride(op), extent = type.shape[op->fold.axis], count = type_size(type) / extent;
    char **tiles = copy_operands(interp, op);
    enter_fold(interp, op->regions[0], count);
    Runs earlier = {op->fold.reverse ? (extent - 1) * stride : 0, stride, extent * stride};
    for (int i = 1; i < extent; i++) {
        Runs later = earlier;
        later.offset += op->fold.reverse ? -stride : stride;
        run_step(interp, op, tiles, (FoldStep){earlier, later, later, count});
        earlier = later;
    }
    leave_fold(interp, op, tiles);
}
