// Copies by TMA.
#include "codegen/print/printer.h"

static void print_bulk(Printer *printer, const Op *op, const char *to, const char *barrier) {
    const Access *access = &machine_of(op)->access;
    const char *corner[MAX_RANK];
    for (int axis = 0; axis < access->type.rank; axis++)
        corner[axis] = spell_scalar(printer, operand(op, 1 + axis));
    print_line(printer, "tma_load_bulk(%s, %s, %d, %s);", to, spell_pointer(printer, access, corner),
               type_bytes(access->type), barrier);
}

static const char *spell_coordinates(Printer *printer, const Op *op, const char *owner) {
    const Machine *machine = machine_of(op);
    const TensorMapPlan *map = &printer->backend->program->tensor_maps.items[machine->tma.map];
    const char *list = NULL;
    for (int i = 0; i < machine->access.type.rank; i++) {
        LinearMap position = linear_invert(axis_bits(machine->access.type, map->axes[i]));
        Place box = {"box", linear_compose(position, machine->tma.boxes),
                     .constant = linear_apply(&position, machine->part.element)};
        const char *shift =
            spell_sum(printer, spell_bits(printer, owner, linear_compose(position, machine->tma.owners)),
                      spell_place(printer, box));
        const char *coordinate =
            spell_sum(printer, spell_scalar(printer, operand(op, 1 + map->axes[i])), shift);
        list = list ? spell(printer, "%s, %s", list, coordinate) : coordinate;
    }
    return list;
}

void print_tma(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    const TmaCopy *tma = &machine->tma;
    const Value *slot = operand(op, 0);
    const char *tile = spell_slot(printer, machine->tile.buffer, slot);
    const char *barrier = machine->ring ? spell(printer, "full_barrier(%s, %s)", machine->ring->name,
                                                slot ? spell_scalar(printer, slot) : "0")
                                        : NULL;
    if (tma->kind == TMA_BULK) {
        print_bulk(printer, op, tile, barrier);
        return;
    }
    const char *owner = tma->kind >= TMA_STORE ? "warp" : "i32(rank)", *map = printer->map_names[tma->map];
    tile = spell_sum(
        printer, spell_sum(printer, tile, spell_bits(printer, owner, tma->owner_offsets)),
        spell_place(printer, (Place){"box", tma->box_offsets, .constant = (uint32_t)machine->part.offset}));
    const char *coordinates = spell_coordinates(printer, op, owner);
    int rank = machine->access.type.rank;
    if (tma->kind >= TMA_STORE) {
        print_line(printer, "tma_%s_%dd(&%s, %s, %s);", tma->kind == TMA_ADD ? "add" : "store", rank, map,
                   tile, coordinates);
        return;
    }
    if (tma->boxes.count) {
        print_line(printer, "#pragma unroll");
        open_block(printer, "for (int box = 0; box < %d; ++box)", tma->box_count);
    }
    if (tma->kind == TMA_MULTICAST)
        print_line(printer, "tma_multicast_%dd(%s, &%s, %s, 0b11, %s);", rank, tile, map, barrier,
                   coordinates);
    else
        print_line(printer, "tma_load_%dd(%s, &%s, %s, %s);", rank, tile, map, barrier, coordinates);
    if (tma->boxes.count)
        close_block(printer);
}
