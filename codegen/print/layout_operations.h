// The printers of the machine operations that move a tile between threads.
#ifndef TILEC_CODEGEN_PRINT_LAYOUT_OPERATIONS_H
#define TILEC_CODEGEN_PRINT_LAYOUT_OPERATIONS_H

#include "codegen/print/printer.h"

void print_layout_operation(Printer *printer, const Op *op);

// shared.c
void print_shared_read(Printer *printer, const Op *op);
void print_shared_write(Printer *printer, const Op *op);
void print_count(Printer *printer, const Op *op);
void print_send(Printer *printer, const Op *op);

// exchanges.c
void print_shuffle(Printer *printer, const Op *op);
void print_take(Printer *printer, const Op *op);
void print_read_at(Printer *printer, const Op *op);
void print_network(Printer *printer, const Op *op);

// folds.c
void print_fold(Printer *printer, const Op *op);
void print_scan(Printer *printer, const Op *op);

#endif
