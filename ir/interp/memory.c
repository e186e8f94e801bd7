// Loads, stores, gathers, scatters and atomics.
#include <string.h>

#include "ir/arithmetic/arithmetic.h"
#include "ir/interp/sanitizer/sanitizer.h"
#include "ir/interp/state.h"
#include "ir/interp/strided.h"
#include "support/bits.h"

// How many elements are located at a time.
enum { BATCH_SIZE = 256 };

typedef struct Access {
    const Interpreter *interp;
    const Op *op;
    const HostArray *array;
    const Value *tile; // the result if there is one, else what is written
    bool is_box;
    Sanitizer *sanitizer; // NULL unless one watches the array
    int64_t lower[MAX_RANK], upper[MAX_RANK];
} Access;

static Access describe_access(const Interpreter *interp, const Op *op) {
    const Array *array = op->memory.array;
    Access access = {
        .interp = interp,
        .op = op,
        .array = &interp->launch->arrays[array->index],
        .tile = op->results.count ? result(op, 0) : operand(op, MEMORY_VALUE),
        .is_box = op->code == OP_LOAD || op->code == OP_STORE,
    };
    for (int axis = 0; axis < array->rank; axis++) {
        const Value *lower = axis_operand(op, axis, AXIS_LOWER), *upper = axis_operand(op, axis, AXIS_UPPER);
        access.lower[axis] = lower ? read_integer(interp, lower) : 0;
        access.upper[axis] = read_integer(interp, upper ? upper : array->extents[axis]);
    }
    return access;
}

// Gives the tile that is read the value of the elements that are outside or masked.
static void fill_with_padding(const Access *access) {
    const Op *op = access->op;
    const Value *pad = op->code == OP_ATOMIC ? NULL : operand(op, MEMORY_OTHER);
    if (op->results.count)
        fill_value(access->interp, access->tile, pad ? read_bits(access->interp, pad, 0) : 0);
}

// Finds the part of a box that is inside, and how far into the box it starts. False if there is none.
static bool clip_box(const Access *access, Type *inside, int64_t *corner, int64_t *skipped) {
    *inside = access->tile->type;
    for (int axis = 0; axis < inside->rank; axis++) {
        int64_t start = read_integer(access->interp, axis_operand(access->op, axis, AXIS_INDEX));
        int64_t lower = access->lower[axis], upper = access->upper[axis], extent = inside->shape[axis];
        if (start >= upper || start <= lower - extent || lower >= upper)
            return false;
        corner[axis] = start > lower ? start : lower;
        skipped[axis] = corner[axis] - start;
        inside->shape[axis] = (int)((start + extent < upper ? start + extent : upper) - corner[axis]);
    }
    return true;
}

static void move_box(const Access *access) {
    Type inside;
    int64_t corner[MAX_RANK], skipped[MAX_RANK];
    bool touches_array = clip_box(access, &inside, corner, skipped);
    if (!touches_array || !same_shape(inside, access->tile->type))
        fill_with_padding(access);
    if (!touches_array)
        return;
    HostArray array = *access->array;
    HostArray tile = row_major_array(buffer_of(access->interp, access->tile), access->tile->type);
    for (int axis = 0; axis < inside.rank; axis++) {
        array.data = element_at(array.data, inside.dtype, corner[axis] * array.strides[axis]);
        tile.data = element_at(tile.data, inside.dtype, skipped[axis] * tile.strides[axis]);
    }
    if (access->op->code == OP_LOAD)
        copy_box(inside, &tile, &array);
    else
        copy_box(inside, &array, &tile);
}

// Indices and offsets are unsigned, since those of elements far outside may wrap.
typedef struct Batch {
    int first, count;
    uint64_t offsets[BATCH_SIZE];
    uint8_t inside[BATCH_SIZE];
} Batch;

static void list_indices(const Access *access, int axis, const Batch *batch, uint64_t *indices) {
    const Value *index = axis_operand(access->op, axis, AXIS_INDEX);
    if (!access->is_box) {
        char *first = element_at(buffer_of(access->interp, index), index->type.dtype, batch->first);
        cast_elements(DTYPE_U64, indices, index->type.dtype, first, batch->count);
        return;
    }
    Type type = access->tile->type;
    uint64_t corner = (uint64_t)read_integer(access->interp, index);
    int shift = log2_of((uint64_t)row_major_array(NULL, type).strides[axis]);
    for (int i = 0; i < batch->count; i++)
        indices[i] = corner + (uint64_t)((batch->first + i) >> shift & (type.shape[axis] - 1));
}

static void locate_batch(const Access *access, Batch *batch) {
    const Value *mask = operand(access->op, MEMORY_MASK);
    memset(batch->offsets, 0, (size_t)batch->count * sizeof *batch->offsets);
    if (mask)
        memcpy(batch->inside, buffer_of(access->interp, mask) + batch->first, (size_t)batch->count);
    else
        memset(batch->inside, 1, (size_t)batch->count);
    for (int axis = 0; axis < access->op->memory.array->rank; axis++) {
        uint64_t indices[BATCH_SIZE];
        list_indices(access, axis, batch, indices);
        for (int i = 0; i < batch->count; i++) {
            int64_t index = (int64_t)indices[i];
            batch->inside[i] =
                batch->inside[i] && index >= access->lower[axis] && index < access->upper[axis];
            batch->offsets[i] += indices[i] * (uint64_t)access->array->strides[axis];
        }
    }
}

// Launches from several threads may meet on one array. The strongest order serves for all.
static uint64_t load_atomically(const void *address, int bytes) {
    switch (bytes) {
    case 2: return __atomic_load_n((const uint16_t *)address, __ATOMIC_SEQ_CST);
    case 4: return __atomic_load_n((const uint32_t *)address, __ATOMIC_SEQ_CST);
    default: return __atomic_load_n((const uint64_t *)address, __ATOMIC_SEQ_CST);
    }
}

static bool compare_and_swap(void *address, int bytes, uint64_t old, uint64_t new) {
    switch (bytes) {
    case 2: return __sync_bool_compare_and_swap((uint16_t *)address, (uint16_t)old, (uint16_t) new);
    case 4: return __sync_bool_compare_and_swap((uint32_t *)address, (uint32_t)old, (uint32_t) new);
    default: return __sync_bool_compare_and_swap((uint64_t *)address, old, new);
    }
}

static uint64_t updated_bits(const Access *access, int index, uint64_t old) {
    static const Opcode COMBINERS[] = {
        [ATOMIC_ADD] = OP_ADD, [ATOMIC_MIN] = OP_MINIMUM, [ATOMIC_MAX] = OP_MAXIMUM,
        [ATOMIC_AND] = OP_AND, [ATOMIC_OR] = OP_OR,       [ATOMIC_XOR] = OP_XOR,
    };
    const Op *op = access->op;
    DType dtype = access->tile->type.dtype;
    uint64_t value = read_bits(access->interp, operand(op, MEMORY_VALUE), index);
    if (op->memory.atomic == ATOMIC_CAS)
        return old == read_bits(access->interp, operand(op, MEMORY_OTHER), index) ? value : old;
    if (op->memory.atomic == ATOMIC_XCHG || op->memory.atomic == ATOMIC_STORE)
        return value;
    Operation combine = {COMBINERS[op->memory.atomic], 2, dtype, {dtype, dtype}};
    return apply_to_bits(&combine, (uint64_t[]){old, value});
}

static uint64_t apply_atomic(const Access *access, int index, void *address, int bytes) {
    for (;;) {
        uint64_t old = load_atomically(address, bytes);
        if (access->op->memory.atomic == ATOMIC_LOAD ||
            compare_and_swap(address, bytes, old, updated_bits(access, index, old)))
            return old;
    }
}

// `old` is what an atomic found there.
static void show_to_sanitizer(const Access *access, const Batch *batch, int i, uint64_t old) {
    const Op *op = access->op;
    bool writes = opcode_has(op->code, OP_WRITES);
    if (op->code == OP_ATOMIC && op->memory.atomic == ATOMIC_CAS)
        writes = old == read_bits(access->interp, operand(op, MEMORY_OTHER), batch->first + i);
    else if (op->code == OP_ATOMIC)
        writes = op->memory.atomic != ATOMIC_LOAD;
    Finding *finding = watch_element(access->sanitizer, (int64_t)batch->offsets[i], writes);
    for (int axis = 0; finding && axis < op->memory.array->rank; axis++) {
        uint64_t indices[BATCH_SIZE];
        list_indices(access, axis, batch, indices);
        finding->element[axis] = (int64_t)indices[i];
    }
}

static void access_batch(const Access *access, const Batch *batch) {
    int bytes = dtype_bytes(access->tile->type.dtype);
    char *tile = buffer_of(access->interp, access->tile);
    bool reads = access->op->results.count > 0;
    for (int i = 0; i < batch->count; i++) {
        if (!batch->inside[i])
            continue;
        char *address = (char *)access->array->data + (int64_t)batch->offsets[i] * bytes;
        char *element = tile + (int64_t)(batch->first + i) * bytes;
        uint64_t old = 0;
        if (access->op->code == OP_ATOMIC) {
            old = apply_atomic(access, batch->first + i, address, bytes);
            if (reads)
                memcpy(element, &old, (size_t)bytes);
        } else {
            memcpy(reads ? element : address, reads ? address : element, (size_t)bytes);
        }
        if (access->sanitizer)
            show_to_sanitizer(access, batch, i, old);
    }
}

void run_memory_access(const Interpreter *interp, const Op *op) {
    Access access = describe_access(interp, op);
    Sanitizer *sanitizer = interp->launch->sanitizer;
    if (sanitizer && begin_operation(sanitizer, op, interp->block, interp->arena.escape))
        access.sanitizer = sanitizer;
    if (access.is_box && !operand(op, MEMORY_MASK) && !access.sanitizer) {
        move_box(&access);
        return;
    }
    fill_with_padding(&access);
    int size = type_size(access.tile->type);
    Batch batch;
    batch.count = min_int(size, BATCH_SIZE);
    for (batch.first = 0; batch.first < size; batch.first += batch.count) {
        locate_batch(&access, &batch);
        access_batch(&access, &batch);
    }
    if (access.sanitizer)
        end_operation(sanitizer);
}
