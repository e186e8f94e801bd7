#include "codegen/print/layout_operations.h"

void print_layout_operation(Printer *printer, const Op *op) {
    static void (*const PRINTERS[MACHINE_KIND_COUNT])(Printer *, const Op *) = {
        [MACHINE_WRITE] = print_shared_write, [MACHINE_READ] = print_shared_read, [MACHINE_SEND] = print_send,
        [MACHINE_SHUFFLE] = print_shuffle,    [MACHINE_FOLD] = print_fold,        [MACHINE_SCAN] = print_scan,
        [MACHINE_READ_AT] = print_read_at,    [MACHINE_COUNT] = print_count,      [MACHINE_TAKE] = print_take,
        [MACHINE_NETWORK] = print_network,
    };
    PRINTERS[machine_of(op)->kind](printer, op);
}
