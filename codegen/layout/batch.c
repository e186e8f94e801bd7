// Needs: conversions as writes and reads of shared memory. Leaves: a read, and what is computed from it,
// behind the next write where that does not depend on them, so that one barrier serves both:
//
//   write a; read a; f(a); write b; read b   becomes   write a; write b; read a; f(a); read b
#include "codegen/layout/convert.h"
#include "codegen/layout/passes.h"

enum {
    MAX_BATCH_BYTES = 16 << 10, // the buffers of a batch cannot share their bytes
    MAX_DISTANCE = 48,          // operations that a read may pass, which bounds both time and registers
};

typedef struct Batch {
    OpList delayed; // its reads, and what depends on them
    int bytes, distance;
} Batch;

// `batch_of` has, by id, the first read of the batch that delays the value.
static bool depends_on(const Op *op, const Batch *batch, const Op *const *batch_of) {
    for (int i = 0; i < op->operands.count && batch->delayed.count; i++)
        if (operand(op, i) && batch_of[operand(op, i)->id] == batch->delayed.items[0])
            return true;
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r] && batch->delayed.count; r++)
        FOR_EACH_OP (inner, op->regions[r])
            if (depends_on(inner, batch, batch_of))
                return true;
    return false;
}

static void batch_region(Kernel *kernel, const Region *region, const Op **batch_of) {
    Batch batch = {0};
    for (Op *op = region->first, *next; op; op = next) {
        next = op->next;
        const Buffer *read = exchanged_by(op, MACHINE_READ), *written = exchanged_by(op, MACHINE_WRITE);
        bool depends = depends_on(op, &batch, batch_of);
        if (written && written == exchanged_by(next, MACHINE_READ) && !depends &&
            batch.bytes + written->slot_bytes <= MAX_BATCH_BYTES) {
            Cursor after = cursor_after(kernel, op);
            for (int i = 0; i < batch.delayed.count; i++)
                place_op(&after, batch.delayed.items[i]);
            continue;
        }
        batch.distance = read ? 0 : batch.distance + 1;
        if (!(read || is_pure(op) || machine_has(op, IN_REGISTERS_ONLY)) || batch.distance > MAX_DISTANCE) {
            batch = (Batch){0};
        } else if (read || depends) {
            VEC_PUSH(kernel_arena(kernel), &batch.delayed, op);
            batch.bytes += read ? read->slot_bytes : 0;
            for (int i = 0; i < op->results.count; i++)
                batch_of[result(op, i)->id] = batch.delayed.items[0];
        }
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            batch_region(kernel, op->regions[r], batch_of);
    }
}

void batch_exchanges(Backend *backend) {
    Kernel *kernel = backend->kernel;
    batch_region(kernel, kernel->body, ARENA_ARRAY(backend->arena, const Op *, kernel->value_count));
}
