#include "codegen/machine/backend.h"

#include "codegen/machine/build_ir.h"
#include "ir/passes/patterns.h"

void refuse(Backend *backend, SourcePos pos, const char *format, ...) {
    Text text = {.arena = backend->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    if (!backend->refusal.message)
        backend->refusal = (Refusal){pos, text_string(&text)};
}

bool may_use(Backend *backend, Allowance feature) {
    backend->used |= backend->plan.allowed & feature;
    return backend->plan.allowed & feature;
}

void report_schedule(Backend *backend, const char *name, bool applied, const char *reason) {
    VEC_PUSH(backend->arena, &backend->program->schedule, (ScheduleReport){name, applied, reason});
}

void report_conversion(Backend *backend, SourcePos pos, const char *method) {
    VEC_PUSH(backend->arena, &backend->program->conversions, (ConversionReport){pos, method});
}

ValueInfo *info_of(Backend *backend, const Value *value) {
    while (backend->values.count <= value->id)
        VEC_PUSH(backend->arena, &backend->values, NULL);
    ValueInfo **info = &backend->values.items[value->id];
    if (!*info)
        *info = ARENA_NEW(backend->arena, ValueInfo);
    return *info;
}

const Layout *layout_of(Backend *backend, const Value *value) {
    static const Layout SCALAR;
    const Layout *layout = info_of(backend, value)->layout;
    return layout ? layout : &SCALAR;
}

void set_layout(Backend *backend, const Value *value, Layout layout) {
    Layout *kept = ARENA_NEW(backend->arena, Layout);
    *kept = layout;
    info_of(backend, value)->layout = kept;
}

bool has_one_block(const Backend *backend, int axis) {
    return is_number(operand(backend->kernel->launch->last, axis), 1);
}

bool is_written(const Backend *backend, const Array *array) {
    return backend->survey.written_arrays >> array->index & 1;
}

Region *computing_region(const Backend *backend) {
    return backend->producer.region ? backend->producer.region->owner->regions[1] : backend->kernel->body;
}

bool in_producer(const Backend *backend, const Region *region) {
    return backend->producer.region && region_contains(backend->producer.region, region);
}

Team team_of(const Backend *backend, const Region *region) {
    return in_producer(backend, region) ? (Team){.warp_bits = log2_of(WARPGROUP_WARPS)} : backend->team;
}

int team_threads(Team team) {
    return WARP_THREADS << team.warp_bits;
}

int computing_threads(const Backend *backend) {
    return team_threads(backend->team) * backend->program->pack * backend->plan.teams;
}

int expected_blocks(const Backend *backend) {
    return backend->sizing.occupancy * backend->program->pack;
}

Op *insert_sync(Backend *backend, const Cursor *cursor) {
    Op *op = insert_primitive(cursor, MACHINE_SYNC, NULL);
    Machine *machine = machine_of(op);
    machine->sync.scope = backend->program->pack > 1 ? SYNC_WARP
                          : backend->producer.exists ? SYNC_NAMED
                                                     : SYNC_BLOCK;
    bool of_producer = in_producer(backend, cursor->region);
    machine->sync.is_by_team = backend->plan.teams > 1 && !of_producer;
    machine->sync.barrier = of_producer                ? PRODUCER_BARRIER
                            : machine->sync.is_by_team ? FIRST_TEAM_BARRIER
                                                       : CONSUMER_BARRIER;
    machine->sync.threads = team_threads(team_of(backend, cursor->region));
    return op;
}

Value *behind_reshapes(const Value *value) {
    Value *source = current_value((Value *)value);
    while (source && is_defined_by(source, OP_RESHAPE))
        source = current_value(operand(source->op, 0));
    return source;
}

bool is_collective(const Op *op) {
    return op->code == OP_REDUCE || op->code == OP_SCAN || op->code == OP_SORT || op->code == OP_HISTOGRAM;
}

LinearMap folded_bits(const Op *op) {
    return axis_bits(operand(op, 0)->type, op->fold.axis);
}

bool is_block_loop(const Backend *backend, const Op *loop) {
    return backend->blocks.loop && region_contains(loop->regions[0], backend->blocks.loop->regions[0]);
}

Op *enclosing_loop(const Backend *backend, const Op *op) {
    for (Op *owner = op->parent->owner; owner; owner = owner->parent->owner)
        if (is_loop(owner) && !is_block_loop(backend, owner))
            return owner;
    return NULL;
}

int section_of(Backend *backend, const Op *loop) {
    const ValueList *arguments = &loop->regions[0]->arguments;
    return arguments->count ? info_of(backend, arguments->items[0])->section : 0;
}

// The passes put the fast path first, or mark their condition. In the program's own `if`, the side that
// multiplies is the one that takes time.
const Region *likely_branch(Backend *backend, const Op *branch) {
    FOR_EACH_NESTED_OP (op, branch->regions[1])
        if (is_machine(op, MACHINE_MMA))
            return branch->regions[1];
    return branch->regions[info_of(backend, operand(branch, 0))->is_rarely_true];
}

Buffer *new_buffer(Backend *backend, const char *name, SourcePos pos, int bytes, int alignment) {
    Buffer *buffer = ARENA_NEW(backend->arena, Buffer);
    *buffer = (Buffer){.name = claim_name(&backend->names, name),
                       .pos = pos,
                       .index = backend->buffers.count,
                       .slot_bytes = round_up(bytes, alignment),
                       .alignment = alignment,
                       .copies = 1};
    VEC_PUSH(backend->arena, &backend->buffers, buffer);
    return buffer;
}

Ring *new_ring(Backend *backend, const char *name, SourcePos pos) {
    Ring *ring = ARENA_NEW(backend->arena, Ring);
    *ring = (Ring){.name = claim_name(&backend->names, name), .pos = pos, .min_stages = 1, .max_stages = 1};
    VEC_PUSH(backend->arena, &backend->rings, ring);
    return ring;
}

void copy_info(Backend *backend, const Value *from, Value *to) {
    to->name = from->name;
    to->facts = from->facts;
    ValueInfo info = *info_of(backend, from);
    *info_of(backend, to) = info;
}

static void copy_nested_info(Backend *backend, const Op *op, const Op *copy) {
    for (int i = 0; i < op->results.count; i++)
        copy_info(backend, result(op, i), result(copy, i));
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++) {
        for (int i = 0; i < op->regions[r]->arguments.count; i++)
            copy_info(backend, op->regions[r]->arguments.items[i], copy->regions[r]->arguments.items[i]);
        for (const Op *a = op->regions[r]->first, *b = copy->regions[r]->first; a; a = a->next, b = b->next)
            copy_nested_info(backend, a, b);
    }
}

Op *clone_with_info(Backend *backend, const Cursor *cursor, const Op *op, ValueMap *map) {
    Op *copy = clone_op(cursor, op, map);
    copy_nested_info(backend, op, copy);
    return copy;
}
