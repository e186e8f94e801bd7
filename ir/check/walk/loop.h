// Loops: unrolled, run here to work out a constant, or built as OP_FOR or OP_LOOP.
#ifndef TILEC_IR_CHECK_WALK_LOOP_H
#define TILEC_IR_CHECK_WALK_LOOP_H

#include "ir/check/terms/builder.h"

void build_for(Builder *builder, const Statement *statement);
void build_while(Builder *builder, const Statement *statement);

#endif
