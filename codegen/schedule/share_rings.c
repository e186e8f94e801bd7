// Loads of like tiles in one loop after another take turns in one ring, so that each has all of its stages.
// The producer fills slots in the order of the program, which is the order in which they are read.
#include "codegen/schedule/rings.h"

enum { MAX_LENDER_DISTANCE = 64 }; // rings; keeps the search linear

static bool is_alike(const Transfer *a, const Transfer *b) {
    return a->path == b->path && a->multicast == b->multicast && same_type(a->access.type, b->access.type) &&
           a->tile.swizzle_bytes == b->tile.swizzle_bytes && bitmap_equal(a->tile.offsets, b->tile.offsets);
}

// `latest` is the last ring that has used the slots so far. All that it read is dead once its loop has ended.
static bool can_follow(const Backend *backend, const Ring *latest, const Ring *ring) {
    const Op *loop = enclosing_loop(backend, latest->transfers.items[0]->load);
    if (!latest->by_producer || !ring->by_producer || !loop ||
        latest->transfers.count != ring->transfers.count ||
        region_contains(loop->regions[0], ring->transfers.items[0]->load->parent))
        return false;
    for (int i = 0; i < ring->transfers.count; i++)
        if (!is_alike(latest->transfers.items[i], ring->transfers.items[i]))
            return false;
    return true;
}

static void remove_buffer(Backend *backend, const Buffer *buffer) {
    Buffer *last = backend->buffers.items[--backend->buffers.count];
    last->index = buffer->index;
    backend->buffers.items[last->index] = last;
}

void lend_slots(Backend *backend) {
    Ring **latest = ARENA_ARRAY(backend->arena, Ring *, backend->rings.count); // by the lender's index
    for (int index = 0; index < backend->rings.count; index++) {
        Ring *ring = backend->rings.items[index];
        int lender = max_int(0, index - MAX_LENDER_DISTANCE);
        while (lender < index && !(latest[lender] && can_follow(backend, latest[lender], ring)))
            lender++;
        latest[lender] = ring;
        if (lender == index)
            continue;
        ring->lender = backend->rings.items[lender];
        ring->name = ring->lender->name;
        for (int i = 0; i < ring->transfers.count; i++) {
            SharedTile *tile = &ring->transfers.items[i]->tile;
            remove_buffer(backend, tile->buffer);
            tile->buffer = ring->lender->transfers.items[i]->tile.buffer;
        }
    }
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
