#include "codegen/verify.h"

#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"

static void require(const Backend *backend, const char *after_pass, const Op *op, bool holds,
                    const char *fault) {
    if (!holds)
        report_fatal(backend->kernel->compilation, op->pos, "internal error after %s: %s: %s", after_pass,
                     op->code == OP_MACHINE ? MACHINE_ROWS[machine_of(op)->kind].name : opcode_name(op->code),
                     fault);
}

// ---- Each operation against its row

static bool has_promised_result(const Op *op, unsigned flags) {
    if (op->results.count != 1 || result(op, 0)->type.rank)
        return false;
    DType dtype = result(op, 0)->type.dtype;
    return flags & GIVES_INTEGER ? dtype_is(dtype, KIND_INTEGER)
                                 : dtype == (flags & GIVES_U32 ? DTYPE_U32 : DTYPE_BOOL);
}

static const char *fault_against_row(const Op *op) {
    const Machine *machine = machine_of(op);
    const MachineRow *row = &MACHINE_ROWS[machine->kind];
    bool gives = row->flags & (GIVES_U32 | GIVES_BOOL | GIVES_INTEGER);
    if (row->operand_count >= 0 && op->operands.count != row->operand_count)
        return "wrong number of operands";
    if (row->flags & HAS_RING && !machine->ring)
        return "it has no ring";
    // A row whose CUDA is a statement gives nothing.
    if (gives ? !has_promised_result(op, row->flags) : row->cuda && op->results.count)
        return "wrong result";
    if (row->flags & (IS_PURE | IN_REGISTERS_ONLY) && (machine->reads.count || machine->writes.count))
        return "it may be moved freely, yet touches shared memory";
    return NULL;
}

void verify_machine_operations(const Backend *backend, const char *after_pass) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        const char *fault = op->code == OP_MACHINE ? fault_against_row(op) : NULL;
        require(backend, after_pass, op, !fault, fault);
    }
}

// ---- The protocol
//
// One walk in program order. wgmmas finish in the order of their issue, so they are numbered from 1, and two
// counts say which are running. A loop whose products run on is entered as if an iteration had just ended.

typedef struct ValueState {
    int ready_after; // the product that gives these sums, or the last that reads this slot; else 0
    bool released;
    int expects, arrivals; // on a slot that was reserved
} ValueState;

typedef struct RingState {
    bool is_filled; // by copies that its mbarriers count
    int held;       // slots that have been awaited and not released
} RingState;

typedef struct Protocol {
    Backend *backend;
    ValueState *values; // by id
    RingState *rings;   // by the index of a ring's first buffer
    int issued, finished;
    int due;    // the last product that has to finish within its region
    int run_on; // the last of those that an earlier iteration left running
    int held;   // over all rings
} Protocol;

static void expect(const Protocol *protocol, const Op *op, bool holds, const char *fault) {
    require(protocol->backend, "the last pass", op, holds, fault);
}

static ValueState *state_of(const Protocol *protocol, Value *value) {
    return &protocol->values[behind_views(value)->id];
}

static RingState *ring_state(const Protocol *protocol, const Op *op) {
    return &protocol->rings[machine_of(op)->ring->transfers.items[0]->tile.buffer->index];
}

static void count_held(Protocol *protocol, const Op *op, int change) {
    int held = ring_state(protocol, op)->held += change;
    protocol->held += change;
    expect(protocol, op, held >= 0, "no slot of its ring is held");
    expect(protocol, op, held <= machine_of(op)->ring->stages,
           "every slot of its ring is still held, so it would wait for ever");
}

static bool runs_on(const Op *op) {
    return is_async_mma(op) && machine_of(op)->runs_on;
}

static bool is_slot(const Op *op, int index) {
    return is_machine(op, MACHINE_MMA) && (index == MMA_LEFT_SLOT || index == MMA_RIGHT_SLOT);
}

static void check_operands(const Protocol *protocol, const Op *op) {
    for (int i = 0; i < op->operands.count && !is_view(op); i++) {
        Value *value = behind_views(operand(op, i));
        if (!value)
            continue;
        const ValueState *state = state_of(protocol, value);
        expect(protocol, op, !state->released, "its slot has been released");
        if (state->ready_after <= protocol->finished)
            continue;
        if (value->type.rank) {
            bool passes_on = op->code == OP_YIELD ? runs_on(value->op) : is_async_mma(op) && i == MMA_ACC;
            expect(protocol, op, passes_on, "it uses sums that a wgmma is still adding to");
        } else {
            expect(protocol, op, !is_machine(op, MACHINE_RELEASE), "a wgmma is still reading the slot");
        }
    }
}

static void issue(Protocol *protocol, const Op *product) {
    state_of(protocol, result(product, 0))->ready_after = ++protocol->issued;
    for (int i = 0; i < product->operands.count; i++)
        if (is_slot(product, i) && operand(product, i))
            state_of(protocol, operand(product, i))->ready_after = protocol->issued;
    if (!runs_on(product))
        protocol->due = protocol->issued;
}

// At the end of a loop whose products run on, an earlier wait may have left nothing to do.
static void finish(Protocol *protocol, const Op *op, bool in_running_loop) {
    int finished = protocol->issued - machine_of(op)->pending;
    expect(protocol, op, finished > protocol->finished || in_running_loop, "no wgmma is there to wait for");
    protocol->finished = max_int(protocol->finished, finished);
}

static void release(Protocol *protocol, const Op *op) {
    count_held(protocol, op, -1);
    if (operand(op, 0))
        state_of(protocol, operand(op, 0))->released = true;
    else
        expect(protocol, op, protocol->finished >= protocol->run_on, "a wgmma is still reading the slot");
}

// Slots that a loop kept for its products are released unless there was no iteration to take them.
static bool releases_kept_slots(const Op *op) {
    return op->code == OP_IF && is_machine(op->regions[0]->first, MACHINE_RELEASE) &&
           !operand(op->regions[0]->first, 0);
}

// Gives `values`, the arguments or the results of `loop`, the state of the sums that it leaves running.
static void carry_running_sums(const Protocol *protocol, const Op *loop, Value *const *values) {
    for (int i = 0; i < loop->results.count; i++)
        if (runs_on(behind_views(carried_value(loop, i).yielded)->op))
            state_of(protocol, values[i])->ready_after = protocol->issued;
}

// False if no product of the loop runs on.
static bool end_an_iteration(Protocol *protocol, const Op *loop) {
    const Region *body = loop->regions[0];
    int before = protocol->issued;
    FOR_EACH_OP (op, body)
        protocol->issued += runs_on(op);
    if (protocol->issued == before)
        return false;
    protocol->run_on = protocol->issued;
    carry_running_sums(protocol, loop, body->arguments.items + body->arguments.count - loop->results.count);
    const Op *last = body->last->previous;
    if (releases_kept_slots(last))
        for (const Op *op = last->regions[0]->first; is_machine(op, MACHINE_RELEASE); op = op->next)
            count_held(protocol, op, 1);
    return true;
}

static void walk(Protocol *protocol, const Region *region, bool in_running_loop);

static void walk_regions(Protocol *protocol, const Op *op) {
    bool is_running_loop = op->code == OP_FOR && end_an_iteration(protocol, op);
    // A rotated loop is entered with the slots that its first iteration does not release.
    for (const Op *inner = op->code == OP_FOR ? op->regions[0]->first : NULL; inner; inner = inner->next)
        if (is_machine(inner, MACHINE_RELEASE) && operand(inner, 0) && predicate_of(inner) &&
            operand(inner, 0)->region == op->regions[0])
            count_held(protocol, inner, 1);
    int held = protocol->held;
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++) {
        walk(protocol, op->regions[r], is_running_loop);
        expect(protocol, op, protocol->held == held || releases_kept_slots(op),
               "the slots that it awaits and those that it releases do not match");
    }
    if (is_running_loop) {
        protocol->due = protocol->run_on = protocol->issued;
        carry_running_sums(protocol, op, op->results.items);
    }
}

static void walk(Protocol *protocol, const Region *region, bool in_running_loop) {
    int issued_before = protocol->issued;
    FOR_EACH_OP (op, region) {
        if (is_machine(op, MACHINE_MMA_WAIT))
            finish(protocol, op, in_running_loop);
        check_operands(protocol, op);
        if (is_async_mma(op)) {
            expect(protocol, op, !runs_on(op) || in_running_loop, "it runs on, but not in a loop");
            issue(protocol, op);
        } else if (is_machine(op, MACHINE_AWAIT) && machine_of(op)->ring->by_producer) {
            count_held(protocol, op, 1);
        } else if (is_machine(op, MACHINE_RELEASE)) {
            release(protocol, op);
        } else if (op->regions[0]) {
            walk_regions(protocol, op);
        }
    }
    expect(protocol, region->last, protocol->due <= max_int(protocol->finished, issued_before),
           "a wgmma is still running at the end of its region");
}

// A slot's mbarrier completes its phase on one EXPECT, if TMA fills it, and one LDGSTS_ARRIVE, if LDGSTS
// does.
static void check_fills(const Protocol *protocol) {
    const Region *body = protocol->backend->kernel->body;
    FOR_EACH_NESTED_OP (op, body) {
        bool expects = is_machine(op, MACHINE_EXPECT), arrives = is_machine(op, MACHINE_LDGSTS_ARRIVE);
        if (!expects && !arrives)
            continue;
        ring_state(protocol, op)->is_filled = true;
        if (operand(op, 0)) {
            state_of(protocol, operand(op, 0))->expects += expects;
            state_of(protocol, operand(op, 0))->arrivals += arrives;
        }
    }
    FOR_EACH_NESTED_OP (op, body) {
        if (is_machine(op, MACHINE_AWAIT) || is_machine(op, MACHINE_AWAIT_ONLY))
            expect(protocol, op, ring_state(protocol, op)->is_filled, "nothing fills its ring");
        if (!is_machine(op, MACHINE_RESERVE) && !is_machine(op, MACHINE_RESERVE_IN_FIRST_WARP))
            continue;
        const Ring *ring = machine_of(op)->ring;
        const ValueState *slot = state_of(protocol, result(op, 0));
        expect(protocol, op,
               slot->expects == (tma_bytes(ring) > 0) && slot->arrivals == uses_path(ring, COPY_LDGSTS),
               "its slot is not announced exactly once for each kind of copy");
    }
}

void verify_protocol(Backend *backend) {
    Protocol protocol = {.backend = backend,
                         .values = ARENA_ARRAY(backend->arena, ValueState, backend->kernel->value_count),
                         .rings = ARENA_ARRAY(backend->arena, RingState, backend->buffers.count)};
    check_fills(&protocol);
    walk(&protocol, backend->kernel->body, false);
}
