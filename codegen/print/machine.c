// Machine operations: those that machine.def spells, and the way to the others' printers.
#include <string.h>

#include "codegen/mma/plan.h"
#include "codegen/print/layout_operations.h"

static const char *spell_hole(Printer *printer, const Op *op, char hole) {
    const Machine *machine = machine_of(op);
    if (hole == '0' || hole == '1')
        return operand(op, hole - '0') ? spell_scalar(printer, operand(op, hole - '0')) : "0";
    if (hole == 't')
        return machine->tile.buffer->name;
    return hole == 'r' ? machine->ring->name : spell(printer, "%d", machine->counts[hole - 'a']);
}

const char *spell_machine(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    if (machine->kind == MACHINE_LEAD)
        return spell(printer, "%s(%s.stages - 1)", dtype_name(result(op, 0)->type.dtype),
                     machine->ring->name);
    Text text = {.arena = printer->arena};
    for (const char *c = MACHINE_ROWS[machine->kind].cuda; *c; c++) {
        if (!strncmp(c, " + $", 4) && !strcmp(spell_hole(printer, op, c[4]), "0"))
            c += 4;
        else if (*c == '$')
            text_append(&text, spell_hole(printer, op, *++c));
        else
            text_append_bytes(&text, c, 1);
    }
    return text_string(&text);
}

static void print_sync(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    switch (machine->sync.scope) {
    case SYNC_WARP: print_line(printer, "sync_warp();"); break;
    case SYNC_NAMED:
        print_line(printer, "sync_named(%d%s, %d);", machine->sync.barrier,
                   machine->sync.is_by_team ? " + team" : "", machine->sync.threads);
        break;
    case SYNC_BLOCK: print_line(printer, "sync_block();"); break;
    case SYNC_CLUSTER: print_line(printer, "sync_cluster();"); break;
    }
}

static void print_await(Printer *printer, const Op *op) {
    print_elementwise(printer, op);
    if (machine_of(op)->fences_writes)
        print_line(printer, "fence_async_shared(); // wgmma sees what LDGSTS wrote");
}

static const char *spell_partials(Printer *printer, const Op *op) {
    int offset = machine_of(op)->counts[0];
    const char *slot = spell(printer, "split.partials + %s * split.parts * %d",
                             spell_scalar(printer, operand(op, 1)), printer->backend->program->partial_bytes);
    return spell_sum(printer, slot, offset ? spell(printer, "%d", offset) : NULL);
}

static void print_save_partial(Printer *printer, const Op *op) {
    Backend *backend = printer->backend;
    const Value *sums = operand(op, 0);
    print_line(printer, "save_partial<%d, %d>(%s + %s * %d, &%s, thread);",
               register_count(layout_of(backend, sums)), team_threads(backend->team),
               spell_partials(printer, op), spell_scalar(printer, operand(op, 2)),
               backend->program->partial_bytes, spell_element(printer, sums, (Place){0}));
}

static void print_sum_partials(Printer *printer, const Op *op) {
    Backend *backend = printer->backend;
    const Value *total = result(op, 0);
    declare(printer, total);
    print_assignment(printer, total, operand(op, 0));
    print_line(printer, "sum_partials<%d, %d, %d>(&%s, %s, %s, %s, thread);",
               register_count(layout_of(backend, total)), team_threads(backend->team),
               backend->program->partial_bytes, spell_element(printer, total, (Place){0}),
               spell_partials(printer, op), spell_scalar(printer, operand(op, 2)),
               spell_scalar(printer, operand(op, 3)));
}

static void print_pin_operation(Printer *printer, const Op *op) {
    print_pin(printer, operand(op, 0));
}

static void print_release(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    const char *holds =
        predicate_of(op) ? spell(printer, ", %s", spell_element(printer, predicate_of(op), (Place){0})) : "";
    print_line(printer, "%srelease_slot%s%s(%s%s);", machine->release.fences ? "fence_async_shared(), " : "",
               machine->ring->multicast ? "_in_pair" : "", machine->release.by_thread ? "_by_thread" : "",
               machine->ring->name, holds);
}

void print_machine(Printer *printer, const Op *op) {
    static void (*const PRINTERS[MACHINE_KIND_COUNT])(Printer *, const Op *) = {
        [MACHINE_PARTITIONS] = print_partitions,
        [MACHINE_SYNC] = print_sync,
        [MACHINE_AWAIT] = print_await,
        [MACHINE_SAVE_PARTIAL] = print_save_partial,
        [MACHINE_SUM_PARTIALS] = print_sum_partials,
        [MACHINE_RELEASE] = print_release,
        [MACHINE_LDGSTS] = print_ldgsts,
        [MACHINE_PREFETCH] = print_prefetch,
        [MACHINE_TMA] = print_tma,
        [MACHINE_PACK] = print_pack,
        [MACHINE_MMA] = print_mma,
        [MACHINE_READ_LAST_STEP] = print_last_step_read,
        [MACHINE_PIN] = print_pin_operation,
        [MACHINE_MMA_WAIT] = print_mma_wait,
        [MACHINE_PRINT] = print_print,
        [MACHINE_ASSERT] = print_assert,
    };
    MachineKind kind = machine_of(op)->kind;
    printer->remark = remark_on(printer, op);
    if (PRINTERS[kind])
        PRINTERS[kind](printer, op);
    else if (!MACHINE_ROWS[kind].cuda)
        print_layout_operation(printer, op);
    else if (op->results.count)
        print_elementwise(printer, op);
    else if (MACHINE_ROWS[kind].cuda[0])
        print_line(printer, "%s", spell_machine(printer, op));
}
