// The operations whose elements go where the data say.
#ifndef TILEC_IR_INTERP_ORDER_H
#define TILEC_IR_INTERP_ORDER_H

#include "ir/interp/state.h"

void run_take(const Interpreter *interp, const Op *op);
void run_sort(Interpreter *interp, const Op *op);
void run_histogram(Interpreter *interp, const Op *op);

#endif
