// Turns every `sort`, `argsort` and `topk` into ascending sorts of unsigned integers, which a network
// compares with one instruction. An element becomes a key of the same order, and its position goes in the
// key's low bits, which also keeps equal elements in their order.
#include "codegen/lower/tiles.h"
#include "codegen/machine/build_ir.h"
#include "ir/sort_key.h"

enum {
    AXIS = 1, // all tiles here are [before, the axis, after]
    // Two networks and a `take` beat one network once they see a quarter of the keys each, and the axis is
    // too long for one warp.
    MIN_GROUPED_EXTENT = 1024,
    MIN_GROUPED_RATIO = 16,
    LARGEST_BLOCK_TILE = 16384, // above this, a tile may be spread over a cluster
};

// Keys of `key_bits`, and where along an axis of 2^`position_bits` each came from.
typedef struct Entries {
    Value *keys, *positions; // the second may be NULL
    int key_bits, position_bits;
} Entries;

static Value *apply(const Cursor *cursor, Opcode code, Value *tile, uint64_t constant) {
    Value *scalar = insert_constant(cursor, tile->type.dtype, constant);
    return insert_binary(cursor, code, tile, insert_broadcast(cursor, scalar, tile->type));
}

static Value *low_bits(const Cursor *cursor, Value *tile, int count) {
    return apply(cursor, OP_AND, tile, count ? UINT64_MAX >> (64 - count) : 0);
}

static Value *above(const Cursor *cursor, Value *tile, int count) {
    return apply(cursor, OP_SHR, tile, (uint64_t)count);
}

// `high` above the `count` bits of `low`, in the type of `high`.
static Value *joined(const Cursor *cursor, Value *high, Value *low, int count) {
    return insert_binary(cursor, OP_OR, apply(cursor, OP_SHL, high, (uint64_t)count),
                         insert_cast(cursor, low, high->type.dtype));
}

static Value *counting_along(const Cursor *cursor, Type shape, int axis) {
    return insert_broadcast(cursor, insert_positions(cursor, DTYPE_I32, shape, axis), shape);
}

static DType unsigned_like(DType dtype) {
    static const DType BY_WIDTH[] = {DTYPE_U8, DTYPE_U16, DTYPE_U32, DTYPE_U64};
    return BY_WIDTH[log2_of((uint64_t)dtype_bytes(dtype))];
}

static Value *reinterpreted(const Cursor *cursor, Value *tile, DType dtype) {
    if (!dtype_is(tile->type.dtype, KIND_FLOAT) && !dtype_is(dtype, KIND_FLOAT))
        return insert_cast(cursor, tile, dtype);
    return insert_unary(cursor, OP_BITCAST, type_with_dtype(tile->type, dtype), tile);
}

// Flips the sign of `bits`, and for a float all the other bits too, where the sign is as `negative` says.
static Value *with_flipped_sign(const Cursor *cursor, Value *bits, SortKey form, uint64_t negative) {
    Value *flipped = apply(cursor, OP_XOR, bits, form.sign);
    if (!form.is_float)
        return flipped;
    Value *is_negative = apply(cursor, OP_EQ, apply(cursor, OP_AND, bits, form.sign), negative);
    return insert_where(cursor, is_negative, apply(cursor, OP_XOR, bits, form.ones), flipped);
}

// As `apply_sort_key` does. Where `form` has no negative NaNs, all NaNs get the highest key.
static Value *to_keys(const Cursor *cursor, Value *tile, SortKey form, bool descends) {
    Value *keys = reinterpreted(cursor, tile, unsigned_like(tile->type.dtype));
    keys = insert_cast(cursor, keys, form.ones > UINT32_MAX ? DTYPE_U64 : DTYPE_U32);
    keys = apply(cursor, OP_SUB, with_flipped_sign(cursor, keys, form, form.sign), form.negative_nans);
    if (form.is_float && !form.negative_nans) {
        Value *is_nan = insert_unary(cursor, OP_ISNAN, type_with_dtype(tile->type, DTYPE_BOOL), tile);
        Value *highest = insert_constant(cursor, keys->type.dtype, form.ones);
        keys = insert_where(cursor, is_nan, insert_broadcast(cursor, highest, keys->type), keys);
    }
    return apply(cursor, OP_XOR, apply(cursor, OP_AND, keys, form.ones), descends ? form.ones : 0);
}

static Value *from_keys(const Cursor *cursor, Value *keys, DType dtype, SortKey form, bool descends) {
    keys = apply(cursor, OP_ADD, apply(cursor, OP_XOR, keys, descends ? form.ones : 0), form.negative_nans);
    return reinterpreted(
        cursor, insert_cast(cursor, with_flipped_sign(cursor, keys, form, 0), unsigned_like(dtype)), dtype);
}

static Value *insert_network(const Cursor *cursor, Value *keys, int count) {
    if (keys->type.shape[AXIS] == 1)
        return keys;
    Type type = keys->type;
    type.shape[AXIS] = count;
    Value *sorted = insert_unary(cursor, OP_SORT, type, keys);
    sorted->op->fold.axis = AXIS;
    sorted->name = "keys";
    return sorted;
}

// A key of 64 bits leaves no room for its position. So, as in a radix sort, one pass orders by the low bits
// and the position, and a second by the high bits and the rank from the first.
static Entries least_in_two_passes(const Cursor *cursor, Entries entries, int count) {
    int extent = entries.keys->type.shape[AXIS], bits = log2_of((uint64_t)extent);
    Value *ranks = counting_along(cursor, entries.keys->type, AXIS);
    Value *low =
        joined(cursor, low_bits(cursor, entries.keys, bits), entries.positions, entries.position_bits);
    low = insert_network(cursor, joined(cursor, low, ranks, bits), extent);
    Value *high =
        insert_take(cursor, above(cursor, entries.keys, bits), AXIS, insert_cast(cursor, low, DTYPE_I32));
    high = insert_network(cursor, joined(cursor, high, ranks, bits), count);
    low = above(cursor, insert_take(cursor, low, AXIS, insert_cast(cursor, high, DTYPE_I32)), bits);
    entries.keys = joined(cursor, above(cursor, high, bits), above(cursor, low, entries.position_bits), bits);
    entries.positions = insert_cast(cursor, low_bits(cursor, low, entries.position_bits), DTYPE_I32);
    return entries;
}

// The `count` least entries, in order.
static Entries least(const Cursor *cursor, Entries entries, int count) {
    int bits = entries.position_bits, total = entries.key_bits + bits;
    DType dtype = entries.keys->type.dtype;
    if (!entries.positions) {
        entries.keys = insert_network(cursor, entries.keys, count);
        return entries;
    }
    if (entries.keys->type.shape[AXIS] == 1)
        return entries;
    if (total > 64)
        return least_in_two_passes(cursor, entries, count);
    // A key that fills the upper word is packed and unpacked for nothing.
    int shift = entries.key_bits == 32 ? 32 : bits;
    Value *wide = insert_cast(cursor, entries.keys, total > 32 ? DTYPE_U64 : DTYPE_U32);
    Value *positions = insert_cast(cursor, entries.positions, DTYPE_U32);
    Value *sorted = insert_network(cursor, joined(cursor, wide, positions, shift), count);
    entries.keys = insert_cast(cursor, above(cursor, sorted, shift), dtype);
    entries.positions = insert_cast(cursor, low_bits(cursor, sorted, bits), DTYPE_I32);
    return entries;
}

static Entries numbered(const Cursor *cursor, Value *keys, int key_bits) {
    return (Entries){keys, counting_along(cursor, keys->type, AXIS), key_bits,
                     axis_bits(keys->type, AXIS).count};
}

// The k least keys all lie in the k groups whose own least keys are least. So one cheap reduction and two
// small networks replace a large one. Groups are runs of neighbours, so that ties between them go the right
// way.
static Entries least_by_groups(const Cursor *cursor, Entries entries, int count) {
    Type type = entries.keys->type;
    int bits = log2_of((uint64_t)(type.shape[AXIS] / count)) / 2;
    Type grouped = {type.dtype, 4, {type.shape[0], type.shape[AXIS] >> bits, 1 << bits, type.shape[2]}};
    Value *groups = insert_reshape(cursor, entries.keys, grouped);
    Value *leaders = insert_plain_reduction(cursor, OP_MINIMUM, groups, AXIS + 1);
    Value *chosen = least(cursor, numbered(cursor, leaders, entries.key_bits), count).positions;
    chosen = insert_reshape(cursor, chosen, (Type){DTYPE_I32, 4, {type.shape[0], count, 1, type.shape[2]}});
    Value *members = insert_take(cursor, groups, AXIS, chosen);
    type.shape[AXIS] = count << bits;
    entries.keys = insert_reshape(cursor, members, type);
    if (entries.positions) {
        Value *positions = joined(cursor, insert_broadcast(cursor, chosen, members->type),
                                  counting_along(cursor, members->type, AXIS + 1), bits);
        entries.positions = insert_reshape(cursor, positions, type);
    }
    return least(cursor, entries, count);
}

// Each block of a cluster first finds the least of its own part, so that only those cross to the others.
static Entries least_by_parts(const Cursor *cursor, Entries entries, int count) {
    Type type = entries.keys->type,
         parts = {
             type.dtype, 3, {type.shape[0] * MAX_CLUSTER, type.shape[AXIS] / MAX_CLUSTER, type.shape[2]}};
    Entries own = numbered(cursor, insert_reshape(cursor, entries.keys, parts), entries.key_bits);
    own.positions = entries.positions ? own.positions : NULL;
    own = least_by_groups(cursor, own, count);
    type.shape[AXIS] = MAX_CLUSTER * count;
    entries.keys = insert_reshape(cursor, own.keys, type);
    if (entries.positions) {
        Value *part = above(cursor, counting_along(cursor, type, AXIS), log2_of((uint64_t)count));
        entries.positions =
            joined(cursor, part, insert_reshape(cursor, own.positions, type), own.position_bits);
    }
    return least(cursor, entries, count);
}

void expand_sort(const Cursor *cursor, Op *op, bool needs_positions) {
    Value *tile = insert_reshape(cursor, operand(op, 0), around_axis(operand(op, 0)->type, op->fold.axis));
    Type type = result(op, 0)->type;
    int extent = tile->type.shape[AXIS], count = type.shape[op->fold.axis];
    SortKey form = sort_key_of(type.dtype);
    form.negative_nans = op->results.count == 2 ? 0 : form.negative_nans;
    Entries entries =
        numbered(cursor, to_keys(cursor, tile, form, op->fold.reverse), 8 * dtype_bytes(type.dtype));
    entries.positions = needs_positions ? entries.positions : NULL;
    if (type_size(tile->type) > LARGEST_BLOCK_TILE && tile->type.shape[0] < MAX_CLUSTER &&
        extent / MAX_CLUSTER / count >= MIN_GROUPED_RATIO)
        entries = least_by_parts(cursor, entries, count);
    else if (extent >= MIN_GROUPED_EXTENT && extent / count >= MIN_GROUPED_RATIO && count > 1)
        entries = least_by_groups(cursor, entries, count);
    else
        entries = least(cursor, entries, count);
    Value *values = from_keys(cursor, entries.keys, type.dtype, form, op->fold.reverse);
    supersede(result(op, 0), insert_reshape(cursor, values, type));
    if (needs_positions)
        supersede(result(op, 1), insert_reshape(cursor, entries.positions, type));
}
