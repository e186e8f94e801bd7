// The statements that declare and assign names.
#ifndef TILEC_IR_CHECK_WALK_ASSIGNMENT_H
#define TILEC_IR_CHECK_WALK_ASSIGNMENT_H

#include "ir/check/terms/builder.h"

void build_declaration(Builder *builder, const Statement *statement); // `let` or `var`
void build_constants(Builder *builder, const Statement *statement);
void build_assignment(Builder *builder, const Statement *statement);

// The names on the left of a statement.
ExprList target_names(const Statement *statement);

#endif
