// Needs: the layouts of products. Leaves: the loop that blocks could share, noted in the workload, and in a
// variant that splits, shared. Each part then sums its own iterations and leaves the sums in a workspace.
// Whichever part arrives last adds them up in a fixed order, and runs the rest of the kernel. No part waits
// for another for more than a moment, so it does not matter how many are resident.
#include "codegen/machine/build_ir.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"

enum { MAX_LINKS = 64 }; // between a sum and its next value

static const MmaPlan *product_behind(Value *value) {
    const Op *op = look_through_views(value, NULL)->op;
    for (int i = 0; op && op->code == OP_MUL && i < 2; i++)
        if (is_machine(operand(op, i)->op, MACHINE_MMA))
            op = operand(op, i)->op;
    return op && is_machine(op, MACHINE_MMA) ? machine_of(op)->mma : NULL;
}

// The last product on the way, if carried value `index` only has products added to it, scaled or not.
static const MmaPlan *only_accumulates(const Op *loop, int index, const int *uses) {
    Carried carried = carried_value(loop, index);
    const MmaPlan *plan = NULL;
    Value *value = carried.yielded;
    for (int links = 0; value != carried.argument; links++) {
        const Op *op = value->op;
        if (!op || uses[value->id] != 1 || links == MAX_LINKS)
            return NULL;
        int sum = op->code == OP_ADD && product_behind(operand(op, 0));
        const MmaPlan *added = NULL;
        if (is_machine(op, MACHINE_MMA)) {
            added = machine_of(op)->mma;
            sum = MMA_ACC;
        } else if (op->code == OP_ADD) {
            added = product_behind(operand(op, !sum));
        } else if (op->code == OP_FMA) {
            added = product_behind(operand(op, !product_behind(operand(op, 0))));
            sum = 2;
        } else if (op->code == OP_FOR) {
            added = only_accumulates(op, value->index, uses);
            sum = leading_operands(op) + value->index;
        }
        if (!added && op->code != OP_RESHAPE)
            return NULL;
        plan = plan ? plan : added;
        value = operand(op, sum);
    }
    return uses[value->id] == 1 && dtype_bytes(value->type.dtype) >= 4 ? plan : NULL;
}

// The first loop, if all that the kernel does to memory comes after it in the same region.
static Op *find_loop(Backend *backend) {
    Op *loop = NULL;
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        if (!loop && is_loop(op))
            loop = op;
        bool has_effect = opcode_has(op->code, OP_WRITES) || op->code == OP_PRINT;
        if (has_effect && (!loop || region_contains(loop->regions[0], op->parent) ||
                           !region_contains(loop->parent, op->parent)))
            return NULL;
    }
    if (!loop || loop->code != OP_FOR || !loop->results.count || backend->survey.acquires)
        return NULL;
    return loop->parent->last->operands.count ? NULL : loop;
}

static int saved_bytes(const Backend *backend, const MmaPlan *plan, const Value *sums) {
    return register_count(&plan->acc) * dtype_bytes(sums->type.dtype) * team_threads(backend->team);
}

static Value *insert_share(const Cursor *cursor, ShareField field) {
    return result(insert_counted(cursor, MACHINE_SHARE, field, 0), 0);
}

// trips * part / parts, in steps that cannot overflow.
static Value *insert_first_trip(const Cursor *cursor, Value *trips, Value *part) {
    DType dtype = trips->type.dtype;
    Value *parts = insert_cast(cursor, insert_share(cursor, SHARE_PARTS), dtype);
    parts->facts = (IntegerFacts){.bounded = true, .lowest = 1, .highest = INT32_MAX};
    part = insert_cast(cursor, part, dtype);
    Value *of_whole = insert_exact(cursor, OP_MUL, insert_exact(cursor, OP_DIV, trips, parts), part);
    Value *of_rest = insert_exact(cursor, OP_MUL, insert_exact(cursor, OP_MOD, trips, parts), part);
    return insert_exact(cursor, OP_ADD, of_whole, insert_exact(cursor, OP_DIV, of_rest, parts));
}

static void take_share(Backend *backend, Op *loop) {
    Kernel *kernel = backend->kernel;
    Cursor before = cursor_before(kernel, loop);
    Value *counter = loop->regions[0]->arguments.items[0], *trips = operand(loop, 1);
    DType dtype = counter->type.dtype;
    if (!is_never_negative(trips))
        trips = insert_exact_number(&before, OP_MAXIMUM, trips, 0);
    trips = insert_cast(&before, trips, dtype_bytes(dtype) == 4 ? DTYPE_U32 : DTYPE_U64);
    Value *part = insert_share(&before, SHARE_PART), *first = insert_first_trip(&before, trips, part);
    Value *own =
        insert_exact(&before, OP_SUB,
                     insert_first_trip(&before, trips, insert_exact_number(&before, OP_ADD, part, 1)), first);
    first = insert_cast(&before, first, dtype);
    first->name = "first_trip";
    loop->operands.items[1] = insert_cast(&before, own, dtype);
    operand(loop, 1)->name = "trips";

    Value *trip = new_value(kernel, counter->type);
    trip->region = loop->regions[0];
    trip->name = "trip";
    info_of(backend, trip)->section = section_of(backend, loop);
    loop->regions[0]->arguments.items[0] = trip;
    Cursor inside = cursor_at_start(kernel, loop->regions[0]);
    Value *position = insert_binary(&inside, OP_ADD, first, trip);
    position->facts = counter->facts;
    position->facts.never_wraps = true;
    supersede(counter, position);
}

static void start_from_zero(Backend *backend, Op *loop) {
    Cursor before = cursor_before(backend->kernel, loop);
    for (int i = leading_operands(loop); i < loop->operands.count; i++) {
        uint64_t bits;
        if (constant_bits(operand(loop, i), &bits) && !bits)
            continue;
        Value *is_first = insert_binary(&before, OP_EQ, insert_share(&before, SHARE_PART),
                                        insert_number(&before, DTYPE_U32, 0));
        loop->operands.items[i] = insert_where(&before, is_first, operand(loop, i),
                                               insert_constant(&before, operand(loop, i)->type.dtype, 0));
    }
}

static Op *insert_on_partials(const Cursor *cursor, MachineKind kind, Value *sums, int offset) {
    Value *operands[] = {sums, insert_share(cursor, SHARE_BLOCK), insert_share(cursor, SHARE_PART), NULL};
    if (kind == MACHINE_SUM_PARTIALS)
        operands[3] = insert_share(cursor, SHARE_PARTS);
    Op *op = insert_machine(cursor, kind, MACHINE_ROWS[kind].operand_count, operands);
    machine_of(op)->counts[0] = offset;
    return op;
}

// One thread goes to the counter, and tells the others whether this part is the last.
static Value *insert_is_last(Backend *backend, const Cursor *cursor, MachineKind kind, Buffer *flag) {
    Value *operands[] = {insert_share(cursor, SHARE_BLOCK), insert_share(cursor, SHARE_PARTS)};
    Machine *write = machine_of(insert_machine(cursor, kind, COUNT_OF(operands), operands));
    Op *read = insert_primitive(cursor, MACHINE_IS_LAST_PART, NULL);
    write->tile.buffer = machine_of(read)->tile.buffer = flag;
    VEC_PUSH(backend->arena, &write->writes, flag);
    VEC_PUSH(backend->arena, &machine_of(read)->reads, flag);
    return result(read, 0);
}

// An `if` that gives `otherwise` when it is not taken, and what the caller yields when it is.
static Cursor insert_bool_if(const Cursor *cursor, Value *condition, Value *otherwise, const char *name) {
    Cursor inside = insert_if(cursor, condition);
    add_operand(cursor->kernel, inside.region->owner->regions[1]->last, otherwise);
    add_result(cursor->kernel, inside.region->owner, scalar_type(DTYPE_BOOL))->name = name;
    return inside;
}

// The first part is the last to run. If the others are done in time it need not save its own sums.
static Value *insert_meeting(Backend *backend, const Cursor *cursor, const Op *loop, const int *offsets) {
    Kernel *kernel = backend->kernel;
    Buffer *flag = new_buffer(backend, "last_part", cursor->pos, sizeof(uint32_t), VECTOR_BYTES);
    flag->lifetime = LIVES_THROUGHOUT;
    Value *one = insert_number(cursor, DTYPE_U32, 1),
          *is_whole = insert_binary(cursor, OP_EQ, insert_share(cursor, SHARE_PARTS), one);
    Value *is_first = insert_binary(cursor, OP_LT, insert_share(cursor, SHARE_PART), one);
    Value *may_wait = insert_binary(cursor, OP_XOR, is_first, is_whole);
    Cursor waiting = insert_bool_if(cursor, may_wait, is_whole, "has_all");
    add_operand(kernel, waiting.before, insert_is_last(backend, &waiting, MACHINE_AWAIT_PARTS, flag));
    Value *has_all = result(waiting.region->owner, 0);
    Cursor saving =
        insert_bool_if(cursor, insert_unary(cursor, OP_NOT, has_all->type, has_all), has_all, "finishes");
    for (int i = 0; i < loop->results.count; i++)
        insert_on_partials(&saving, MACHINE_SAVE_PARTIAL, result(loop, i), offsets[i]);
    add_operand(kernel, saving.before, insert_is_last(backend, &saving, MACHINE_COUNT_PART, flag));
    return result(saving.region->owner, 0);
}

static void combine_parts(Backend *backend, Op *loop, const int *offsets) {
    Kernel *kernel = backend->kernel;
    Op *rest = loop->next;
    Cursor after = cursor_after(kernel, loop),
           last = insert_if(&after, insert_meeting(backend, &after, loop, offsets));
    ValueMap totals = {0};
    for (int i = 0; i < loop->results.count; i++) {
        Op *sum = insert_on_partials(&last, MACHINE_SUM_PARTIALS, result(loop, i), offsets[i]);
        map_value(kernel, &totals, result(loop, i), add_result(kernel, sum, result(loop, i)->type));
        result(sum, 0)->name = "total";
    }
    const Op *end_of_sums = last.before->previous;
    for (Op *next; rest != after.region->last; rest = next) {
        next = rest->next;
        place_op(&last, rest);
    }
    for (Op *op = end_of_sums->next; op; op = next_nested_op(op, last.region))
        for (int i = 0; i < op->operands.count; i++)
            op->operands.items[i] = mapped_value(&totals, operand(op, i));
    backend->split_epilogue = last.region;
}

void split_loop(Backend *backend) {
    Workload *workload = &backend->program->cost.workload;
    Op *loop = backend->products.count && workload->split_hint != 1 ? find_loop(backend) : NULL;
    if (!loop || (workload->is_uneven && !workload->split_hint))
        return;
    const int *uses = count_uses(backend->kernel);
    int *offsets = ARENA_ARRAY(backend->arena, int, loop->results.count + 1);
    for (int i = 0; i < loop->results.count; i++) {
        const MmaPlan *plan = only_accumulates(loop, i, uses);
        if (!plan || offsets[i] > MAX_PARTIAL_BYTES / 256)
            return;
        offsets[i + 1] = offsets[i] + saved_bytes(backend, plan, result(loop, i));
    }
    workload->split_section = section_of(backend, loop);
    workload->partial_bytes = offsets[loop->results.count];
    if (!backend->options->splits)
        return;
    backend->program->partial_bytes = workload->partial_bytes;
    take_share(backend, loop);
    start_from_zero(backend, loop);
    combine_parts(backend, loop, offsets);
    apply_replacements(backend->kernel->body);
    report_schedule(backend, "split", true,
                    "the blocks of the last round share their loop, and add up their sums in a fixed order");
}
