// wgmma transposes only 16-bit operands, so others are read from one buffer and written across another. Each
// thread then takes a small block of the tile, and the lanes are dealt so that neither side collides much.
#include "codegen/algebra/banks.h"
#include "codegen/layout/wishes.h"
#include "codegen/machine/swizzle.h"
#include "ir/passes/patterns.h"

enum { MAX_STEPS = 8, WORD_BYTES = 4 };

// A buffer, in terms of the elements of the tile that is written.
typedef struct Side {
    LinearMap offsets, order; // `order` lists the element bits from the nearest to the farthest
    int element_bytes;
} Side;

static Side describe_side(const SharedTile *tile, LinearMap elements, DType dtype) {
    return (Side){linear_compose(swizzled_offsets(tile), elements),
                  linear_without(linear_invert(linear_compose(tile->offsets, elements)), 0),
                  dtype_bytes(dtype)};
}

// The read that `value` is made from element by element, or NULL. `elements` leads to those of its result.
static const Op *find_read(const Value *value, LinearMap *elements) {
    *elements = linear_run(1, element_bits(value->type));
    for (int step = 0; step < MAX_STEPS && value->op; step++) {
        const Op *op = value->op;
        if (is_machine(op, MACHINE_READ))
            return op;
        if (op->code == OP_RESHAPE || op->code == OP_PERMUTE)
            *elements = linear_compose(view_source(op), *elements);
        else if (!opcode_has(op->code, OP_ELEMENTWISE))
            break;
        value = operand(op, op->code == OP_WHERE);
    }
    return NULL;
}

// A thread holds `vectors`. Bit i of `pattern` says for which side lane bit i takes the nearest element bit
// left.
static Layout deal_between(const Side *sides, uint32_t vectors, unsigned pattern, int warp_bits) {
    LinearMap threads = {0};
    for (int i = 0; i < LANE_BITS + warp_bits; i++) {
        LinearMap left = linear_without(sides[pattern >> i & 1].order, vectors | linear_reach(threads));
        linear_push(&threads, linear_column(&left, 0));
    }
    return layout_from_threads(threads, sides[0].order.count);
}

static int cycles_between(const Side *sides, const Layout *layout, const int *vector_bits) {
    int cycles = 0;
    for (int i = 0; i < 2; i++)
        cycles += layout_cycles(layout, sides[i].offsets, sides[i].element_bytes) +
                  (register_count(layout) >> vector_bits[i]);
    return cycles;
}

static int fewest_vector_bits(const Side *side) {
    return log2_of((uint64_t)max_int(1, WORD_BYTES / side->element_bytes));
}

const Layout *transit_layout(const Inference *inference, const Op *write) {
    const Value *value = operand(write, 0);
    LinearMap elements;
    const Op *read = find_read(value, &elements);
    Team team = team_of(inference->backend, write->parent);
    if (!read || inference->preferred[value->id].strength != STRENGTH_WEAK || team.block_bits)
        return NULL;
    const Side sides[] = {
        describe_side(&machine_of(read)->tile, elements, result(read, 0)->type.dtype),
        describe_side(&machine_of(write)->tile, linear_run(1, elements.count), value->type.dtype)};
    if (sides[0].order.count != elements.count || sides[0].order.columns[0] == sides[1].order.columns[0])
        return NULL;
    Layout best = {0};
    int fewest = INT32_MAX, own_bits = elements.count - LANE_BITS - team.warp_bits, bits[2];
    for (bits[0] = fewest_vector_bits(&sides[0]); sides[0].element_bytes << bits[0] <= VECTOR_BYTES;
         bits[0]++) {
        for (bits[1] = fewest_vector_bits(&sides[1]);
             sides[1].element_bytes << bits[1] <= VECTOR_BYTES && bits[0] + bits[1] <= own_bits; bits[1]++) {
            uint32_t vectors = linear_reach(linear_range(sides[0].order, 0, bits[0])) |
                               linear_reach(linear_range(sides[1].order, 0, bits[1]));
            for (unsigned pattern = 0; pattern < WARP_THREADS; pattern++) {
                Layout layout = deal_between(sides, vectors, pattern, team.warp_bits);
                int cycles = cycles_between(sides, &layout, bits);
                best = cycles < fewest ? layout : best;
                fewest = min_int(fewest, cycles);
            }
        }
    }
    return fewest < INT32_MAX ? make_wish(inference, best, STRENGTH_FIXED).layout : NULL;
}
