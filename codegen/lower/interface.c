// Needs: optimized IR with facts. Leaves: names for the arrays, small extents passed as i32, and corners
// of loads and stores to which any position in the tile can be added without overflow.
#include "codegen/lower/passes.h"
#include "codegen/machine/build_ir.h"

static bool is_small_extent(const Kernel *kernel, const Value *parameter) {
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        for (int axis = 0; axis < array->rank; axis++)
            if (array->extents[axis] == parameter && has_short_axes(array))
                return true;
    }
    return false;
}

static void name_parameters(Backend *backend) {
    const Kernel *kernel = backend->kernel;
    backend->interface.parameters = ARENA_ARRAY(backend->arena, PassedScalar, kernel->parameters.count);
    for (int i = 0; i < kernel->parameters.count; i++) {
        const Parameter *parameter = &kernel->parameters.items[i];
        backend->interface.parameters[i] = (PassedScalar){
            claim_name(&backend->names, parameter->name ? parameter->name : "extent"),
            is_small_extent(kernel, parameter->value) ? DTYPE_I32 : parameter->value->type.dtype};
    }
}

// A tile that starts beyond these limits is wholly outside, and stays so when it is moved to them.
static Value *confine_corner(const Cursor *cursor, Value *corner, bool short_axes) {
    int64_t lowest = -(INT64_C(1) << MAX_TILE_BITS);
    int64_t highest = INT64_C(1) << (short_axes ? SMALL_EXTENT_BITS : MAX_EXTENT_BITS);
    IntegerFacts facts = corner->facts;
    if (!short_axes)
        corner = insert_cast(cursor, corner, DTYPE_I64);
    if (!facts.bounded || facts.lowest < -highest) {
        corner = insert_exact_number(cursor, OP_MAXIMUM, corner, lowest);
        facts.lowest = lowest;
    }
    if (!facts.bounded || facts.highest > 2 * highest + 2 * lowest) {
        corner = insert_exact_number(cursor, OP_MINIMUM, corner, highest);
        facts.highest = highest;
        facts.lowest = facts.lowest < highest ? facts.lowest : highest;
    }
    corner = insert_cast(cursor, corner, short_axes ? DTYPE_I32 : DTYPE_I64);
    facts.bounded = true;
    if (corner->facts.bounded)
        return corner;
    facts.highest = facts.highest > facts.lowest ? facts.highest : facts.lowest;
    facts.log2_divisor = (uint8_t)min_int(facts.log2_divisor, MAX_TILE_BITS);
    corner->facts = facts;
    return corner;
}

void lower_interface(Backend *backend) {
    Kernel *kernel = backend->kernel;
    for (int i = 0; i < kernel->arrays.count; i++)
        backend->interface.array_names[i] = claim_name(&backend->names, kernel->arrays.items[i]->name);
    name_parameters(backend);
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (op->code != OP_LOAD && op->code != OP_STORE)
            continue;
        const Array *array = op->memory.array;
        Cursor cursor = cursor_before(kernel, op);
        for (int axis = 0; axis < array->rank; axis++) {
            Value **corner = &op->operands.items[axis_operand_index(axis, AXIS_INDEX)];
            *corner = confine_corner(&cursor, *corner, has_short_axes(array));
        }
    }
}
