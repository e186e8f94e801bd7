// Loads of like tiles that follow one another, in loops or unrolled, take turns in one ring, so that each has
// all of its stages. The producer fills slots in the order of the program, which is the order in which they
// are read.
#include "codegen/schedule/rings.h"

enum { MAX_LENDER_DISTANCE = 64, MAX_OP_DISTANCE = 256 }; // these keep the search linear

static bool is_alike(const Transfer *a, const Transfer *b) {
    return a->path == b->path && a->multicast == b->multicast && a->bytes == b->bytes &&
           same_type(a->access.type, b->access.type) && a->tile.swizzle_bytes == b->tile.swizzle_bytes &&
           linear_equal(a->tile.offsets, b->tile.offsets);
}

// For each load, the last operation of its own region that uses its tile.
static const Op **find_last_users(Backend *backend) {
    const Op **users = ARENA_ARRAY(backend->arena, const Op *, backend->kernel->value_count);
    FOR_EACH_NESTED_OP (op, backend->kernel->body) {
        for (int i = 0; i < op->operands.count && !is_view(op); i++) {
            const Value *value = behind_views(operand(op, i));
            const Op *user = op;
            while (value && reads_tile(value->op) && user->parent != value->op->parent)
                user = user->parent->owner;
            if (value)
                users[value->id] = user;
        }
    }
    return users;
}

static bool is_dead_before(const Op **last_users, const Ring *ring, const Op *load) {
    int alive = ring->transfers.count, distance = 0;
    for (const Op *op = ring->transfers.items[0]->load; op && op != load && distance++ < MAX_OP_DISTANCE;
         op = op->next)
        for (int i = 0; i < ring->transfers.count; i++)
            alive -= last_users[result(ring->transfers.items[i]->load, 0)->id] == op;
    return !alive;
}

// What a loop reads is dead outside it.
static bool is_in_a_loop_apart(const Backend *backend, const Op *inner, const Op *load) {
    const Op *loop = enclosing_loop(backend, inner);
    return loop && !region_contains(loop->regions[0], load->parent);
}

// `latest` is the last ring that has used the slots so far. Two rings of one loop stay apart while it may be
// rotated, which puts off the release of one and not the other.
static bool can_follow(Backend *backend, const Op **last_users, const Ring *latest, const Ring *ring) {
    const Op *earlier = latest->transfers.items[0]->load, *load = ring->transfers.items[0]->load;
    if (!latest->by_producer || !ring->by_producer || latest->transfers.count != ring->transfers.count)
        return false;
    for (int i = 0; i < ring->transfers.count; i++)
        if (!is_alike(latest->transfers.items[i], ring->transfers.items[i]))
            return false;
    if (earlier->parent != load->parent)
        return is_in_a_loop_apart(backend, earlier, load);
    return is_dead_before(last_users, latest, load) &&
           !(enclosing_loop(backend, earlier) && may_use(backend, ALLOW_ROTATION));
}

static void remove_buffer(Backend *backend, const Buffer *buffer) {
    Buffer *last = backend->buffers.items[--backend->buffers.count];
    last->index = buffer->index;
    backend->buffers.items[last->index] = last;
}

static void borrow_buffer(Backend *backend, Transfer *transfer, const Transfer *owner) {
    remove_buffer(backend, transfer->tile.buffer);
    transfer->tile.buffer = owner->tile.buffer;
}

static bool wants_any_slot(Backend *backend, const Ring *ring) {
    const Transfer *part = ring->transfers.items[0];
    return ring->by_producer && part->path == COPY_TMA &&
           info_of(backend, result(part->load, 0))->borrows_slot;
}

// A part of a tile from outside the loops takes a buffer of the last loop that has one large enough.
static void lend_any_slot(Backend *backend, Ring *ring) {
    Transfer *part = ring->transfers.items[0];
    const Buffer *own = part->tile.buffer;
    for (int i = backend->transfers.count - 1; i >= 0; i--) {
        const Transfer *owner = backend->transfers.items[i];
        const Buffer *buffer = owner->tile.buffer;
        if (!owner->ring->lender && owner->by_producer && owner->feeds_mma && buffer->is_filled_by_tma &&
            buffer->slot_bytes >= own->slot_bytes && buffer->alignment >= own->alignment &&
            is_in_a_loop_apart(backend, owner->load, part->load)) {
            ring->lender = owner->ring;
            ring->name = owner->ring->name;
            borrow_buffer(backend, part, owner);
            return;
        }
    }
}

void lend_slots(Backend *backend) {
    Ring **latest = ARENA_ARRAY(backend->arena, Ring *, backend->rings.count); // by the lender's index
    const Op **last_users = find_last_users(backend);
    for (int index = 0; index < backend->rings.count; index++) {
        Ring *ring = backend->rings.items[index];
        if (wants_any_slot(backend, ring))
            continue;
        int lender = max_int(0, index - MAX_LENDER_DISTANCE);
        while (lender < index && !(latest[lender] && can_follow(backend, last_users, latest[lender], ring)))
            lender++;
        const Ring *previous = latest[lender];
        latest[lender] = ring;
        if (lender == index)
            continue;
        ring->lender = backend->rings.items[lender];
        ring->lender->further_takes +=
            previous->transfers.items[0]->load->parent == ring->transfers.items[0]->load->parent;
        if (!ring->lender->in_loop) {
            ring->lender->in_loop = true;
            ring->lender->max_stages =
                backend->kernel->hints.stages ? backend->kernel->hints.stages : MAX_PRODUCT_STAGES;
        }
        ring->name = ring->lender->name;
        for (int i = 0; i < ring->transfers.count; i++)
            borrow_buffer(backend, ring->transfers.items[i], ring->lender->transfers.items[i]);
    }
    for (int index = 0; index < backend->rings.count; index++)
        if (wants_any_slot(backend, backend->rings.items[index]))
            lend_any_slot(backend, backend->rings.items[index]);
}

static void redirect(Ring **ring) {
    if (*ring && (*ring)->lender)
        *ring = (*ring)->lender;
}

void merge_borrowers(Backend *backend) {
    FOR_EACH_NESTED_OP (op, backend->kernel->body)
        if (op->code == OP_MACHINE)
            redirect(&machine_of(op)->ring);
    for (int i = 0; i < backend->transfers.count; i++)
        redirect(&backend->transfers.items[i]->ring);
    int kept = 0;
    for (int i = 0; i < backend->rings.count; i++)
        if (!backend->rings.items[i]->lender)
            backend->rings.items[kept++] = backend->rings.items[i];
    backend->rings.count = kept;
}
