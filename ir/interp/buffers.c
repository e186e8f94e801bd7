// Gives each value a buffer, which later values reuse once it is dead, and reads and writes whole values.
#include <string.h>

#include "ir/interp/state.h"
#include "ir/interp/strided.h"
#include "ir/scalar.h"
#include "support/bits.h"

enum { SIZE_CLASS_COUNT = MAX_TILE_BITS + 4 }; // sizes are powers of two, of elements up to 8 bytes

typedef struct Planner {
    Interpreter *interp;
    int *remaining_uses; // by `Value.id`
    VEC(char *) free_buffers[SIZE_CLASS_COUNT];
} Planner;

static int size_class(const Value *value) {
    int size = value->type.rank ? type_size(value->type) : MAX_FOLD_WIDTH;
    return log2_of((uint64_t)size * (uint64_t)dtype_bytes(value->type.dtype));
}

static void acquire(Planner *planner, const Value *value) {
    int class = size_class(value);
    int *free_count = &planner->free_buffers[class].count;
    planner->interp->buffers[value->id] = *free_count
                                              ? planner->free_buffers[class].items[--*free_count]
                                              : arena_alloc(&planner->interp->arena, (size_t)1 << class, 1);
}

static void release(Planner *planner, const Value *value) {
    Interpreter *interp = planner->interp;
    VEC_PUSH(&interp->arena, &planner->free_buffers[size_class(value)], buffer_of(interp, value));
}

// A use inside a loop recurs, so uses count only once the operation beside the definition is over.
static void retire_operands(Planner *planner, const Op *user, const Region *region) {
    for (int i = 0; i < user->operands.count; i++) {
        const Value *value = operand(user, i);
        if (value && value->op && value->op->parent == region && --planner->remaining_uses[value->id] == 0)
            release(planner, value);
    }
}

static void plan_region(Planner *planner, const Region *region);

static void plan_op(Planner *planner, const Op *op) {
    for (int i = 0; i < op->results.count; i++)
        acquire(planner, result(op, i));
    for (int i = 0; i < COUNT_OF(op->regions) && op->regions[i]; i++)
        plan_region(planner, op->regions[i]);
    for (int i = 0; i < COUNT_OF(op->regions) && op->regions[i]; i++)
        FOR_EACH_NESTED_OP (user, op->regions[i])
            retire_operands(planner, user, op->parent);
    retire_operands(planner, op, op->parent);
    for (int i = 0; i < op->results.count; i++)
        if (planner->remaining_uses[result(op, i)->id] == 0)
            release(planner, result(op, i));
}

static void plan_region(Planner *planner, const Region *region) {
    for (int i = 0; i < region->arguments.count; i++)
        acquire(planner, region->arguments.items[i]);
    FOR_EACH_OP (op, region)
        plan_op(planner, op);
    for (int i = 0; i < region->arguments.count; i++)
        release(planner, region->arguments.items[i]);
}

static void define_invariant(Planner *planner, const Value *value, uint64_t bits) {
    acquire(planner, value);
    fill_value(planner->interp, value, bits);
}

static void define_invariants(Planner *planner) {
    const Kernel *kernel = planner->interp->kernel;
    for (int i = 0; i < kernel->parameters.count; i++)
        define_invariant(planner, kernel->parameters.items[i].value, planner->interp->launch->parameters[i]);
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        for (int axis = 0; axis < array->rank; axis++)
            if (is_defined_by(array->extents[axis], OP_CONSTANT))
                define_invariant(planner, array->extents[axis], array->extents[axis]->op->bits);
    }
}

void assign_buffers(Interpreter *interp, const Region *region) {
    int value_count = interp->kernel->value_count;
    interp->buffers = ARENA_ARRAY(&interp->arena, char *, value_count);
    Planner planner = {.interp = interp, .remaining_uses = ARENA_ARRAY(&interp->arena, int, value_count)};
    FOR_EACH_NESTED_OP (op, region)
        for (int i = 0; i < op->operands.count; i++)
            if (operand(op, i))
                planner.remaining_uses[operand(op, i)->id]++;
    define_invariants(&planner);
    plan_region(&planner, region);
}

char *borrow_workspace(Interpreter *interp, size_t bytes) {
    if (bytes > interp->workspace_bytes) {
        interp->workspace_bytes = bytes > 2 * interp->workspace_bytes ? bytes : 2 * interp->workspace_bytes;
        interp->workspace = arena_alloc(&interp->arena, interp->workspace_bytes, 1);
    }
    return interp->workspace;
}

uint64_t read_bits(const Interpreter *interp, const Value *value, int index) {
    DType dtype = value->type.dtype;
    uint64_t bits = 0;
    memcpy(&bits, element_at(buffer_of(interp, value), dtype, index), (size_t)dtype_bytes(dtype));
    return bits;
}

int64_t read_integer(const Interpreter *interp, const Value *scalar) {
    return scalar_to_int(scalar->type.dtype, read_bits(interp, scalar, 0));
}

void fill_value(const Interpreter *interp, const Value *value, uint64_t bits) {
    fill_elements(buffer_of(interp, value), dtype_bytes(value->type.dtype), bits,
                  type_size(value->type) * interp->width);
}

void copy_value(const Interpreter *interp, const Value *to, const Value *from) {
    memcpy(buffer_of(interp, to), buffer_of(interp, from), (size_t)type_bytes(to->type));
}
