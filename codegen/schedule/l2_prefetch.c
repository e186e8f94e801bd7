// Asking L2 for tiles that a block will load once it has waited for something else. That is harmless even if
// they are still being written, and keeps memory busy meanwhile.
#include "codegen/machine/build_ir.h"
#include "codegen/memory/slice.h"
#include "codegen/schedule/passes.h"
#include "ir/passes/patterns.h"

enum { MIN_PREFETCH_BYTES = 4 * KIB, MIN_ROW_BYTES = 256 };

static bool is_worth_prefetching(const Op *op) {
    if (op->code != OP_LOAD)
        return false;
    Access access = describe_access(op);
    return access.alignment == VECTOR_BYTES && access.edge_alignment == VECTOR_BYTES &&
           type_bytes(access.type) >= MIN_PREFETCH_BYTES &&
           access.type.shape[access.axis] * dtype_bytes(access.type.dtype) >= MIN_ROW_BYTES &&
           !operand(op, MEMORY_MASK);
}

static void insert_prefetch(Backend *backend, const Cursor *cursor, const Op *load) {
    Slice inputs = slice_of(backend, load->parent, load);
    // What all blocks load is soon in L2 anyway.
    if (inputs.is_blocked || inputs.has_loads || !slice_of(backend, backend->kernel->body, load).uses_place)
        return;
    ValueMap map = {0};
    clone_slice(&inputs, cursor, &map, NULL, NULL);
    Op *prefetch = insert_machine(cursor, MACHINE_PREFETCH, 0, NULL);
    prefetch->pos = load->pos;
    machine_of(prefetch)->access = describe_access(load);
    for (int i = 0; i < load->operands.count; i++)
        add_operand(backend->kernel, prefetch, mapped_value(&map, operand(load, i)));
}

// Needs: rings. Leaves: the direct loads of an epilogue prefetched before the loop of products that it
// follows.
void prefetch_epilogue(Backend *backend) {
    Region *region = backend->blocks.loop ? backend->blocks.loop->regions[0] : computing_region(backend);
    Op *loop = region->first;
    while (loop && !(is_loop(loop) && backend->producer.exists))
        loop = loop->next;
    for (const Op *op = loop; op; op = op->next) {
        Cursor before = cursor_before(backend->kernel, region->first);
        if (is_worth_prefetching(op))
            insert_prefetch(backend, &before, op);
    }
}
