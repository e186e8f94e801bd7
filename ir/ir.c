#include "ir/ir.h"

static const struct {
    const char *name;
    int flags;
} OP_TABLE[OP_COUNT] = {
#define OP(id, name, flags) {name, flags},
#include "ir/ops.def"
};

const char *const COPY_HINT_NAMES[] = {"auto", "direct", "shared", "ldgsts", "tma", NULL};
const char *const ORDER_NAMES[] = {"relaxed", "acquire", "release", "acq_rel", NULL};
const char *const SCOPE_NAMES[] = {"block", "device", "system", NULL};
const char *const ATOMIC_NAMES[] = {"add",  "min", "max",  "and",   "or", "xor",
                                    "xchg", "cas", "load", "store", NULL};

const char *opcode_name(Opcode code) {
    return OP_TABLE[code].name;
}

bool opcode_has(Opcode code, OpFlag flags) {
    return OP_TABLE[code].flags & (int)flags;
}

static Op *first_op_from(const Op *owner, int first_region) {
    for (int i = first_region; i < COUNT_OF(owner->regions); i++)
        if (owner->regions[i] && owner->regions[i]->first)
            return owner->regions[i]->first;
    return NULL;
}

Op *next_nested_op(const Op *op, const Region *root) {
    Op *inner = first_op_from(op, 0);
    while (!inner && !op->next && op->parent != root) {
        const Op *owner = op->parent->owner;
        inner = op->parent == owner->regions[0] ? first_op_from(owner, 1) : NULL;
        op = owner;
    }
    return inner ? inner : op->next;
}

Region *defining_region(const Value *value) {
    return value->op ? value->op->parent : value->region;
}

bool region_contains(const Region *outer, const Region *inner) {
    while (inner && inner != outer)
        inner = inner->owner ? inner->owner->parent : NULL;
    return inner != NULL;
}

bool arrays_may_overlap(const Array *a, const Array *b) {
    return a == b || (a->facts.overlaps >> b->index & 1);
}

const char *const ROUNDING_NAMES[] = {"nearest", "zero", "up", "down", NULL};

// In the order of their rows.
static const Opcode ROUNDED_OPCODES[] = {OP_CAST, OP_DIV, OP_FMA, OP_SQRT};
_Static_assert(OP_SQRT_DOWN + 1 - OP_CAST_NEAREST == COUNT_OF(ROUNDED_OPCODES) * ROUNDING_COUNT,
               "one for each row");

Opcode with_rounding(Opcode plain, Rounding rounding) {
    int row = 0;
    while (row + 1 < COUNT_OF(ROUNDED_OPCODES) && ROUNDED_OPCODES[row] != plain)
        row++;
    return (Opcode)(OP_CAST_NEAREST + row * ROUNDING_COUNT + (int)rounding);
}

Opcode without_rounding(Opcode code) {
    bool is_rounded = code >= OP_CAST_NEAREST && code <= OP_SQRT_DOWN;
    return is_rounded ? ROUNDED_OPCODES[(code - OP_CAST_NEAREST) / ROUNDING_COUNT] : code;
}

Rounding rounding_of(Opcode rounded) {
    return (Rounding)((rounded - OP_CAST_NEAREST) % ROUNDING_COUNT);
}
