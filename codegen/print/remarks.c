// Says what each wait and barrier is for.
#include "codegen/print/printer.h"

enum { MAX_LOOK_AHEAD = 16 }; // operations between a barrier and the access that it is there for

static const char *list_tiles(Printer *printer, const Ring *ring) {
    const char *list = NULL;
    for (int i = 0; i < printer->backend->buffers.count; i++) {
        const Buffer *buffer = printer->backend->buffers.items[i];
        if (buffer->ring == ring)
            list = list ? spell(printer, "%s and %s", list, buffer->name) : buffer->name;
    }
    return list ? list : "the tiles";
}

static bool follows_store_wait(const Op *barrier) {
    const Op *branch = barrier->previous;
    return branch && branch->code == OP_IF && is_machine(branch->regions[0]->first, MACHINE_STORE_WAIT_READ);
}

// A barrier stands just before what needs it.
static const char *remark_on_barrier(Printer *printer, const Op *barrier) {
    if (is_machine(barrier->previous, MACHINE_LDGSTS_WAIT_OLDEST))
        return "all threads' copies have landed, and all have left the slot to be filled next";
    if (is_machine(barrier->previous, MACHINE_LDGSTS_WAIT))
        return "all threads' copies have landed";
    if (is_machine(barrier->previous, MACHINE_FENCE_ASYNC))
        return "all threads have written and fenced their parts";
    if (follows_store_wait(barrier))
        return "all lanes may now write that box";
    if (machine_of(barrier)->ring)
        return "one slot of the operand is written, and nobody still reads the other";
    const Op *op = barrier->next;
    for (int i = 0; op && i < MAX_LOOK_AHEAD; i++, op = op->regions[0] ? op->regions[0]->first : op->next) {
        if (is_memory_op(op))
            return spell(printer, "earlier accesses come before this one to %s", op->memory.array->name);
        const Machine *machine = op->code == OP_MACHINE ? machine_of(op) : &(Machine){0};
        if (machine->kind == MACHINE_COUNT)
            return spell(printer, "%s is ready for counting", machine->tile.buffer->name);
        if (machine->writes.count || machine->kind == MACHINE_SEND)
            return spell(printer, "nobody still uses the bytes of %s",
                         (machine->writes.count ? machine->writes.items[0] : machine->tile.buffer)->name);
        if (machine->reads.count)
            return spell(printer, "%s is written", machine->reads.items[0]->name);
    }
    return "all threads have finished the accesses above";
}

static const char *remark_on_products(Printer *printer, const Op *wait) {
    const char *sums = NULL;
    for (int i = 0; i < wait->operands.count; i++) {
        const char *name = spelling_of(printer, operand(wait, i))->variable;
        sums = sums ? spell(printer, "%s and %s", sums, name) : name;
    }
    int pending = machine_of(wait)->pending;
    const char *rest = !pending       ? ""
                       : pending == 1 ? "; the latest product runs on"
                                      : spell(printer, "; the latest %d products run on", pending);
    return spell(printer, "for %s%s", sums ? sums : "earlier products to have read their operands", rest);
}

const char *remark_on(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    switch (machine->kind) {
    case MACHINE_SYNC:
    case MACHINE_SYNC_WARP: return remark_on_barrier(printer, op);
    case MACHINE_MMA_WAIT: return remark_on_products(printer, op);
    case MACHINE_RESERVE:
    case MACHINE_RESERVE_IN_FIRST_WARP: return "waits until its last readers are done";
    case MACHINE_AWAIT:
    case MACHINE_AWAIT_ONLY:
        return spell(printer, "waits for %s to land", list_tiles(printer, machine->ring));
    case MACHINE_RELEASE: return spell(printer, "%s may be filled again", list_tiles(printer, machine->ring));
    case MACHINE_AWAIT_RELEASES: return "the other block may still be signalling this one";
    case MACHINE_AWAIT_CLUSTER: return "waits for what the other blocks send";
    case MACHINE_WAIT_CLUSTER: return "all blocks have started, so their shared memory exists";
    case MACHINE_LDGSTS_WAIT:
    case MACHINE_LDGSTS_WAIT_OLDEST: return "this thread's copies to the slot that is read next have landed";
    case MACHINE_STORE_WAIT: return "TMA has finished storing";
    case MACHINE_STORE_WAIT_READ:
        return machine->counts[0] ? "TMA has read the box that is written next" : "TMA has read all boxes";
    case MACHINE_FENCE_ASYNC: return "orders ordinary accesses before those of TMA and wgmma";
    case MACHINE_BEGIN_TURNS: return "the first warpgroup has the first turn";
    case MACHINE_END_TURNS: return "leaves the barriers of the turns idle";
    case MACHINE_TAKE_TURN: return "waits until the previous warpgroup is done with the busiest pipe";
    case MACHINE_PASS_TURN: return "the next warpgroup takes over that pipe";
    case MACHINE_TAKE_RINGS: return "waits until the other team has read its block's tiles";
    case MACHINE_PASS_RINGS: return "the other team multiplies during this one's epilogue";
    case MACHINE_WAIT_PREVIOUS_KERNEL: return "it may have written what this one reads";
    case MACHINE_AWAIT_PARTS: return "waits for the blocks that share this loop";
    default: return NULL;
    }
}
