// Checks that IR is well formed.
#include "ir/verify.h"

#include "support/bits.h"

typedef struct Verifier {
    const Kernel *kernel;
    const char *after_pass;
    const Value **defined; // by id
    bool *visible;         // by id
    const Op *op;          // the one being checked, or NULL
} Verifier;

static const struct {
    int arity;
    DTypeKind kinds;
} ELEMENTWISE_TABLE[OP_COUNT] = {
#define OP(...)
#define ELEMENTWISE(id, name, arity, kinds, ...) [OP_##id] = {arity, kinds},
#include "ir/ops.def"
};

_Noreturn static void reject(const Verifier *verifier, const char *fault) {
    const Op *op = verifier->op;
    report_fatal(verifier->kernel->compilation, op ? op->pos : verifier->kernel->pos,
                 "internal error after %s: %s: %s", verifier->after_pass,
                 op ? opcode_name(op->code) : "kernel", fault);
}

static void require(const Verifier *verifier, bool holds, const char *fault) {
    if (!holds)
        reject(verifier, fault);
}

static void require_counts(const Verifier *verifier, int operands, int results, int regions) {
    const Op *op = verifier->op;
    require(verifier, op->operands.count == operands, "wrong number of operands");
    require(verifier, op->results.count == results, "wrong number of results");
    require(verifier, (op->regions[0] != NULL) + (op->regions[1] != NULL) == regions,
            "wrong number of regions");
}

static bool is_scalar_of(const Value *value, DTypeKind kinds) {
    return value->type.rank == 0 && dtype_is(value->type.dtype, kinds);
}

static bool has_index_dtype(const Value *value) {
    return value->type.dtype == DTYPE_I32 || value->type.dtype == DTYPE_I64;
}

// `list`, past its first `skipped` values, has the types of the operation's results.
static void require_result_types(const Verifier *verifier, ValueList list, int skipped, const char *fault) {
    const Op *op = verifier->op;
    require(verifier, list.count == skipped + op->results.count, fault);
    for (int i = 0; i < op->results.count; i++)
        require(verifier, same_type(list.items[skipped + i]->type, result(op, i)->type), fault);
}

static void check_elementwise(const Verifier *verifier, const Op *op) {
    require_counts(verifier, ELEMENTWISE_TABLE[op->code].arity, 1, 0);
    Type type = result(op, 0)->type;
    int first = op->code == OP_WHERE;
    DType input = operand(op, first)->type.dtype;
    bool is_shift = op->code == OP_SHL || op->code == OP_SHR;
    for (int i = 0; i < op->operands.count; i++) {
        Type given = operand(op, i)->type;
        DTypeKind kinds = i < first ? KIND_BOOL : ELEMENTWISE_TABLE[op->code].kinds;
        require(verifier, same_shape(given, type), "an operand has another shape than the result");
        require(verifier, dtype_is(given.dtype, kinds), "an operand has the wrong kind of element");
        require(verifier, i < first || is_shift || given.dtype == input, "the operands' types differ");
    }
    if (op->code == OP_BITCAST)
        require(verifier, dtype_bytes(type.dtype) == dtype_bytes(input), "the widths differ");
    else if (op->code == OP_RANDOM_BITS)
        require(verifier, input == DTYPE_U64 && type.dtype == DTYPE_U32, "must take u64 and give u32");
    else if (!opcode_has(op->code, OP_CONVERTS))
        require(verifier, type.dtype == (opcode_has(op->code, OP_GIVES_BOOL) ? DTYPE_BOOL : input),
                "the result has the wrong element type");
}

static bool broadcasts_to(Type from, Type to) {
    int added = to.rank - from.rank;
    for (int axis = 0; added >= 0 && axis < from.rank; axis++)
        if (from.shape[axis] != 1 && from.shape[axis] != to.shape[added + axis])
            return false;
    return added >= 0;
}

static bool permutes_to(Type from, Type to, const int *permutation) {
    unsigned seen = 0;
    for (int axis = 0; axis < to.rank; axis++) {
        int source = permutation[axis];
        if (source < 0 || source >= from.rank || from.shape[source] != to.shape[axis])
            return false;
        seen |= 1U << source;
    }
    return from.rank == to.rank && seen == (1U << from.rank) - 1;
}

static bool shapes_agree(const Op *op, Type from, Type to) {
    switch (op->code) {
    case OP_BROADCAST: return broadcasts_to(from, to);
    case OP_RESHAPE: return type_size(from) == type_size(to);
    case OP_PERMUTE: return permutes_to(from, to, op->permutation);
    case OP_CAT:
        if (op->axis < 0 || op->axis >= from.rank || !same_type(from, operand(op, 1)->type))
            return false;
        from.shape[op->axis] *= 2;
        return same_shape(from, to);
    default:
        for (int axis = 0; axis < from.rank; axis++)
            if (to.shape[axis] > from.shape[axis] || !is_scalar_of(operand(op, 1 + axis), KIND_INTEGER))
                return false;
        return from.rank == to.rank;
    }
}

static void check_shape_op(const Verifier *verifier, const Op *op) {
    require(verifier, op->operands.count > 0, "wrong number of operands");
    Type from = operand(op, 0)->type;
    require_counts(verifier, op->code == OP_EXTRACT ? 1 + from.rank : op->code == OP_CAT ? 2 : 1, 1, 0);
    require(verifier, from.dtype == result(op, 0)->type.dtype, "the element type changes");
    require(verifier, shapes_agree(op, from, result(op, 0)->type), "the shapes do not agree");
}

static void check_take(const Verifier *verifier, const Op *op) {
    require_counts(verifier, 2, 1, 0);
    Type from = operand(op, 0)->type, to = result(op, 0)->type;
    require(verifier, op->axis >= 0 && op->axis < to.rank && from.rank == to.rank, "no such axis");
    require(verifier, has_index_dtype(operand(op, 1)) && same_shape(operand(op, 1)->type, to),
            "the index has the wrong type");
    from.shape[op->axis] = 1;
    require(verifier, from.dtype == to.dtype && broadcasts_to(from, to), "the result has the wrong type");
}

static void check_sort(const Verifier *verifier, const Op *op) {
    require_counts(verifier, 1, op->results.count == 2 ? 2 : 1, 0);
    Type from = operand(op, 0)->type, to = result(op, 0)->type;
    int axis = op->fold.axis;
    require(verifier, axis >= 0 && axis < from.rank, "no such axis");
    from.shape[axis] = min_int(from.shape[axis], to.shape[axis]);
    require(verifier, dtype_is(from.dtype, KIND_NUMBER | KIND_BOOL) && same_type(from, to),
            "the result has the wrong type");
    require(verifier,
            op->results.count == 1 || same_type(result(op, 1)->type, type_with_dtype(to, DTYPE_I32)),
            "the positions have the wrong type");
}

static void check_histogram(const Verifier *verifier, const Op *op) {
    require_counts(verifier, 3, 1, 0);
    Type weights = operand(op, 0)->type, sums = result(op, 0)->type;
    require(verifier, sums.rank == 1 && sums.dtype == weights.dtype && dtype_bytes(sums.dtype) >= 4,
            "the result has the wrong type");
    require(verifier,
            same_type(operand(op, 1)->type, type_with_dtype(weights, DTYPE_I32)) &&
                same_type(operand(op, 2)->type, type_with_dtype(weights, DTYPE_BOOL)),
            "the bins or the mask have the wrong type");
}

static void check_fold(const Verifier *verifier, const Op *op) {
    int count = op->operands.count;
    require(verifier, count > 0, "wrong number of operands");
    require_counts(verifier, count, count, 1);
    const Region *region = op->regions[0];
    Type shape = operand(op, 0)->type;
    require(verifier, op->fold.axis >= 0 && op->fold.axis < shape.rank, "no such axis");
    require(verifier, region->arguments.count == 2 * count && region->last->operands.count == count,
            "the region takes or yields the wrong number of values");
    Type folded = shape;
    if (op->code == OP_REDUCE)
        for (int axis = op->fold.axis, last = --folded.rank; axis < last; axis++)
            folded.shape[axis] = shape.shape[axis + 1];
    for (int i = 0; i < count; i++) {
        Type element = scalar_type(operand(op, i)->type.dtype);
        require(verifier, same_shape(operand(op, i)->type, shape), "the operands' shapes differ");
        require(verifier, same_type(result(op, i)->type, type_with_dtype(folded, element.dtype)),
                "a result has the wrong type");
        require(verifier,
                same_type(region->arguments.items[i]->type, element) &&
                    same_type(region->arguments.items[count + i]->type, element) &&
                    same_type(operand(region->last, i)->type, element),
                "the region takes or yields the wrong type");
    }
}

static void check_mma(const Verifier *verifier, const Op *op) {
    require_counts(verifier, 3, 1, 0);
    Type a = operand(op, 0)->type, b = operand(op, 1)->type, acc = operand(op, 2)->type;
    require(verifier, (a.rank == 2 || a.rank == 3) && b.rank == a.rank && acc.rank == a.rank, "wrong rank");
    int row = a.rank - 2, column = a.rank - 1;
    require(verifier, are_factor_dtypes(a.dtype, b.dtype) && same_type(acc, result(op, 0)->type),
            "the types do not agree");
    require(verifier,
            a.shape[row] == acc.shape[row] && a.shape[column] == b.shape[row] &&
                b.shape[column] == acc.shape[column] &&
                (a.rank == 2 || (a.shape[0] == acc.shape[0] && b.shape[0] == acc.shape[0])),
            "the shapes do not agree");
}

static void check_memory(const Verifier *verifier, const Op *op) {
    const Array *array = op->memory.array;
    bool is_atomic = op->code == OP_ATOMIC, is_box = op->code == OP_LOAD || op->code == OP_STORE;
    bool reads = is_atomic ? op->memory.atomic != ATOMIC_STORE : opcode_has(op->code, OP_READS);
    bool writes = is_atomic ? op->memory.atomic != ATOMIC_LOAD : opcode_has(op->code, OP_WRITES);
    require(verifier, array != NULL, "no array");
    require_counts(verifier, axis_operand_index(array->rank, AXIS_INDEX), reads, 0);
    const Value *value = operand(op, MEMORY_VALUE), *other = operand(op, MEMORY_OTHER);
    const Value *mask = operand(op, MEMORY_MASK);
    require(verifier, (value != NULL) == writes, "only a write has a value");
    require(verifier, !writes || array->role != ARRAY_INPUT, "the array is read-only");
    Type tile = value ? value->type : result(op, 0)->type;
    require(verifier, tile.dtype == array->dtype && (!reads || same_type(tile, result(op, 0)->type)),
            "the tile has the wrong type");
    require(verifier, !is_box || tile.rank == array->rank, "the tile has another rank than the array");
    require(verifier, !mask || same_type(mask->type, type_with_dtype(tile, DTYPE_BOOL)), "wrong mask type");
    if (is_atomic && op->memory.atomic == ATOMIC_CAS)
        require(verifier, other && same_type(other->type, tile), "the expected value has the wrong type");
    else
        require(verifier, !other || same_type(other->type, scalar_type(tile.dtype)), "wrong pad type");
    for (int axis = 0; axis < array->rank; axis++) {
        const Value *index = axis_operand(op, axis, AXIS_INDEX);
        require(verifier,
                index && has_index_dtype(index) &&
                    (is_box ? !index->type.rank : same_shape(index->type, tile)),
                "an index has the wrong type");
        for (AxisOperand which = AXIS_LOWER; which <= AXIS_UPPER; which++) {
            const Value *bound = axis_operand(op, axis, which);
            require(verifier, !bound || (has_index_dtype(bound) && !bound->type.rank),
                    "a bound has the wrong type");
        }
    }
}

static void check_if(const Verifier *verifier, const Op *op) {
    require_counts(verifier, 1, op->results.count, 2);
    require(verifier, is_scalar_of(operand(op, 0), KIND_BOOL), "the condition is not a bool scalar");
    for (int r = 0; r < 2; r++) {
        require(verifier, !op->regions[r]->arguments.count, "a branch takes arguments");
        require_result_types(verifier, op->regions[r]->last->operands, 0, "a branch yields the wrong types");
    }
}

static void check_loop(const Verifier *verifier, const Op *op) {
    bool counted = op->code == OP_FOR;
    require_counts(verifier, 3 * counted + op->results.count, op->results.count, 1);
    const Region *body = op->regions[0];
    require_result_types(verifier, op->operands, 3 * counted, "the initial values have the wrong types");
    require_result_types(verifier, body->arguments, counted, "the body takes the wrong types");
    require_result_types(verifier, body->last->operands, !counted, "the body yields the wrong types");
    if (!counted) {
        require(verifier, is_scalar_of(operand(body->last, 0), KIND_BOOL), "the body yields no condition");
        return;
    }
    const Value *variable = body->arguments.items[0];
    require(verifier, is_scalar_of(variable, KIND_INTEGER), "the variable has the wrong type");
    for (int i = 0; i < 3; i++)
        require(verifier, same_type(operand(op, i)->type, variable->type), "a bound has the wrong type");
}

static void check_source(const Verifier *verifier, const Op *op) {
    require_counts(verifier, 0, 1, 0);
    const Value *value = result(op, 0);
    int bits = 8 * dtype_bytes(value->type.dtype);
    require(verifier, value->type.rank == (op->code == OP_ARANGE), "wrong rank");
    if (op->code == OP_CONSTANT)
        require(verifier, bits == 64 || !(op->bits >> bits), "the bits are not zero-extended");
    else
        require(verifier, has_index_dtype(value), "the result has the wrong element type");
    if (op->code == OP_BID || op->code == OP_NUM_BLOCKS)
        require(verifier, op->axis >= 0 && op->axis < 3, "no such axis");
}

static void check_types(const Verifier *verifier, const Op *op) {
    switch (op->code) {
    case OP_CONSTANT:
    case OP_BID:
    case OP_NUM_BLOCKS:
    case OP_SM_COUNT:
    case OP_ARANGE: check_source(verifier, op); break;
    case OP_BROADCAST:
    case OP_RESHAPE:
    case OP_PERMUTE:
    case OP_CAT:
    case OP_EXTRACT: check_shape_op(verifier, op); break;
    case OP_TAKE: check_take(verifier, op); break;
    case OP_SORT: check_sort(verifier, op); break;
    case OP_HISTOGRAM: check_histogram(verifier, op); break;
    case OP_REDUCE:
    case OP_SCAN: check_fold(verifier, op); break;
    case OP_MMA: check_mma(verifier, op); break;
    case OP_LOAD:
    case OP_STORE:
    case OP_GATHER:
    case OP_SCATTER:
    case OP_ATOMIC: check_memory(verifier, op); break;
    case OP_PRINT:
    case OP_YIELD: require_counts(verifier, op->operands.count, 0, 0); break;
    case OP_ASSERT:
        require_counts(verifier, 1, 0, 0);
        require(verifier, is_scalar_of(operand(op, 0), KIND_BOOL), "the condition is not a bool scalar");
        break;
    case OP_IF: check_if(verifier, op); break;
    case OP_FOR:
    case OP_LOOP: check_loop(verifier, op); break;
    case OP_MACHINE: break;
    default: check_elementwise(verifier, op); break;
    }
}

static void define(Verifier *verifier, const Value *value) {
    require(verifier, value->id >= 0 && value->id < verifier->kernel->value_count, "an id is out of range");
    require(verifier, !verifier->defined[value->id], "a value is defined twice");
    require(verifier, value->type.rank >= 0 && value->type.rank <= MAX_RANK, "a rank is out of range");
    for (int axis = 0; axis < value->type.rank; axis++)
        require(verifier, is_power_of_two((uint64_t)value->type.shape[axis]), "an extent is no power of two");
    verifier->defined[value->id] = value;
    verifier->visible[value->id] = true;
}

static void define_list(Verifier *verifier, ValueList list, const Op *op, const Region *region) {
    for (int i = 0; i < list.count; i++) {
        const Value *value = list.items[i];
        require(verifier, value->op == op && value->region == region && value->index == i,
                "a value is not linked to its definition");
        define(verifier, value);
    }
}

static void hide_list(Verifier *verifier, ValueList list) {
    for (int i = 0; i < list.count; i++)
        verifier->visible[list.items[i]->id] = false;
}

static bool may_lack_operands(const Op *op) {
    const Op *owner = op->code == OP_YIELD && op->parent->owner ? op->parent->owner : op;
    return owner->code == OP_MACHINE || opcode_has(op->code, OP_READS | OP_WRITES);
}

static void check_operands(const Verifier *verifier, const Op *op) {
    for (int i = 0; i < op->operands.count; i++) {
        const Value *value = operand(op, i);
        require(verifier, value || may_lack_operands(op), "an operand is missing");
        require(verifier,
                !value || (value->id < verifier->kernel->value_count &&
                           verifier->defined[value->id] == value && verifier->visible[value->id]),
                "an operand is used where its definition does not reach");
    }
}

static void check_region(Verifier *verifier, const Region *region, const Op *owner) {
    verifier->op = owner;
    require(verifier, region->owner == owner, "a region is not linked to its owner");
    require(verifier, region->last && region->last->code == OP_YIELD, "a region does not end in a yield");
    define_list(verifier, region->arguments, NULL, region);
    const Op *previous = NULL;
    FOR_EACH_OP (op, region) {
        verifier->op = op;
        require(verifier, op->parent == region && op->previous == previous, "not linked to its neighbours");
        require(verifier, (op->code == OP_YIELD) == (op == region->last), "a yield does not end its region");
        check_operands(verifier, op);
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            check_region(verifier, op->regions[r], op);
        verifier->op = op;
        define_list(verifier, op->results, op, NULL);
        check_types(verifier, op);
        previous = op;
    }
    require(verifier, previous == region->last, "a region is not linked to its last operation");
    hide_list(verifier, region->arguments);
    FOR_EACH_OP (op, region)
        hide_list(verifier, op->results);
}

void verify_kernel(const Kernel *kernel, const char *after_pass) {
    Arena *arena = &kernel->compilation->arena;
    Verifier verifier = {kernel, after_pass, ARENA_ARRAY(arena, const Value *, kernel->value_count),
                         ARENA_ARRAY(arena, bool, kernel->value_count), NULL};
    for (int i = 0; i < kernel->parameters.count; i++)
        define(&verifier, kernel->parameters.items[i].value);
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        for (int axis = 0; axis < array->rank; axis++)
            if (verifier.defined[array->extents[axis]->id] != array->extents[axis])
                define(&verifier, array->extents[axis]);
    }
    check_region(&verifier, kernel->launch, NULL);
    check_region(&verifier, kernel->body, NULL);
}
