#include "ir/edit.h"

Cursor cursor_before(Kernel *kernel, Op *op) {
    return (Cursor){kernel, op->parent, op, op->pos};
}

Cursor cursor_after(Kernel *kernel, Op *op) {
    return (Cursor){kernel, op->parent, op->next, op->pos};
}

Value *new_value(Kernel *kernel, Type type) {
    Value *value = ARENA_NEW(kernel_arena(kernel), Value);
    value->id = kernel->value_count++;
    value->type = type;
    return value;
}

Op *new_op(Kernel *kernel, Opcode code, SourcePos pos) {
    Op *op = ARENA_NEW(kernel_arena(kernel), Op);
    op->code = code;
    op->pos = pos;
    return op;
}

void add_operand(Kernel *kernel, Op *op, Value *value) {
    VEC_PUSH(kernel_arena(kernel), &op->operands, value);
}

static Value *append_new_value(Kernel *kernel, ValueList *list, Type type) {
    Value *value = new_value(kernel, type);
    value->index = list->count;
    VEC_PUSH(kernel_arena(kernel), list, value);
    return value;
}

Value *add_result(Kernel *kernel, Op *op, Type type) {
    Value *value = append_new_value(kernel, &op->results, type);
    value->op = op;
    return value;
}

Region *add_region(Kernel *kernel, Op *owner) {
    Region *region = ARENA_NEW(kernel_arena(kernel), Region);
    region->owner = owner;
    if (owner)
        owner->regions[owner->regions[0] ? 1 : 0] = region;
    return region;
}

Value *add_argument(Kernel *kernel, Region *region, Type type) {
    Value *value = append_new_value(kernel, &region->arguments, type);
    value->region = region;
    return value;
}

void remove_op(Op *op) {
    *(op->previous ? &op->previous->next : &op->parent->first) = op->next;
    *(op->next ? &op->next->previous : &op->parent->last) = op->previous;
    op->parent = NULL;
}

void place_op(const Cursor *cursor, Op *op) {
    if (op == cursor->before)
        return;
    if (op->parent)
        remove_op(op);
    Region *region = cursor->region;
    op->parent = region;
    op->next = cursor->before;
    op->previous = op->next ? op->next->previous : region->last;
    *(op->previous ? &op->previous->next : &region->first) = op;
    *(op->next ? &op->next->previous : &region->last) = op;
}

Op *insert_op(const Cursor *cursor, Opcode code, int operand_count, Value *const *operands) {
    Op *op = new_op(cursor->kernel, code, cursor->pos);
    for (int i = 0; i < operand_count; i++)
        add_operand(cursor->kernel, op, operands[i]);
    place_op(cursor, op);
    return op;
}

Value *insert_value(const Cursor *cursor, Opcode code, Type type, int operand_count, Value *const *operands) {
    return add_result(cursor->kernel, insert_op(cursor, code, operand_count, operands), type);
}

Value *insert_unary(const Cursor *cursor, Opcode code, Type type, Value *input) {
    return insert_value(cursor, code, type, 1, &input);
}

Value *insert_binary(const Cursor *cursor, Opcode code, Value *left, Value *right) {
    Type type = opcode_has(code, OP_GIVES_BOOL) ? type_with_dtype(left->type, DTYPE_BOOL) : left->type;
    return insert_value(cursor, code, type, 2, (Value *[]){left, right});
}

Value *insert_constant(const Cursor *cursor, DType dtype, uint64_t bits) {
    Value *value = insert_value(cursor, OP_CONSTANT, scalar_type(dtype), 0, NULL);
    value->op->bits = bits;
    return value;
}

Value *insert_integer(const Cursor *cursor, DType dtype, int64_t value) {
    int unused_bits = 64 - 8 * dtype_bytes(dtype);
    return insert_constant(cursor, dtype, (uint64_t)value << unused_bits >> unused_bits);
}

Value *insert_cast(const Cursor *cursor, Value *input, DType dtype) {
    if (input->type.dtype == dtype)
        return input;
    return insert_unary(cursor, OP_CAST, type_with_dtype(input->type, dtype), input);
}

typedef struct ValueMapping {
    const Value *from;
    Value *to;
} ValueMapping;

static ValueMapping *find_mapping(const ValueMap *map, const Value *from) {
    unsigned index = (unsigned)from->id * 2654435761u % map->capacity;
    while (map->entries[index].from && map->entries[index].from != from)
        index = (index + 1) % map->capacity;
    return &map->entries[index];
}

void map_value(Kernel *kernel, ValueMap *map, const Value *from, Value *to) {
    if (2 * map->count >= map->capacity) {
        ValueMap old = *map;
        map->capacity = 4 * map->capacity + 15;
        map->entries = ARENA_ARRAY(kernel_arena(kernel), ValueMapping, map->capacity);
        for (unsigned i = 0; i < old.capacity; i++)
            if (old.entries[i].from)
                *find_mapping(map, old.entries[i].from) = old.entries[i];
    }
    ValueMapping *mapping = find_mapping(map, from);
    map->count += !mapping->from;
    *mapping = (ValueMapping){from, to};
}

bool is_mapped(const ValueMap *map, const Value *value) {
    return value && map->capacity && find_mapping(map, value)->to;
}

Value *mapped_value(const ValueMap *map, Value *value) {
    return is_mapped(map, value) ? find_mapping(map, value)->to : value;
}

static void map_to_copy(Kernel *kernel, ValueMap *map, const Value *original, Value *copy) {
    copy->name = original->name;
    copy->facts = original->facts;
    map_value(kernel, map, original, copy);
}

Op *clone_op(const Cursor *cursor, const Op *op, ValueMap *map) {
    Kernel *kernel = cursor->kernel;
    Op *copy = new_op(kernel, op->code, op->pos);
    *copy = *op;
    copy->operands = copy->results = (ValueList){0};
    copy->regions[0] = copy->regions[1] = copy->parent = NULL;
    place_op(cursor, copy);
    for (int i = 0; i < op->operands.count; i++)
        add_operand(kernel, copy, mapped_value(map, operand(op, i)));
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++) {
        const Region *region = op->regions[r];
        Cursor inside = {kernel, add_region(kernel, copy), NULL, op->pos};
        for (int i = 0; i < region->arguments.count; i++) {
            const Value *argument = region->arguments.items[i];
            map_to_copy(kernel, map, argument, add_argument(kernel, inside.region, argument->type));
        }
        FOR_EACH_OP (inner, region)
            clone_op(&inside, inner, map);
    }
    for (int i = 0; i < op->results.count; i++)
        map_to_copy(kernel, map, result(op, i), add_result(kernel, copy, result(op, i)->type));
    return copy;
}

Value *current_value(Value *value) {
    while (value && value->replacement)
        value = value->replacement;
    return value;
}

void apply_replacements(Region *region) {
    FOR_EACH_NESTED_OP (op, region)
        for (int i = 0; i < op->operands.count; i++)
            op->operands.items[i] = current_value(operand(op, i));
}

int *count_uses(Kernel *kernel) {
    int *uses = ARENA_ARRAY(kernel_arena(kernel), int, kernel->value_count);
    FOR_EACH_NESTED_OP (op, kernel->body)
        for (int i = 0; i < op->operands.count; i++)
            if (operand(op, i))
                uses[operand(op, i)->id]++;
    return uses;
}
