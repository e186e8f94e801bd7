// Goes through statements.
//
// The IR has no jumps. `break`, `continue` and `return` set flags, and the statements after them are built in
// the branch that did not leave, or else under a test of the flag.
#ifndef TILEC_IR_CHECK_WALK_STATEMENT_H
#define TILEC_IR_CHECK_WALK_STATEMENT_H

#include "ir/check/terms/builder.h"

// In the present frame, which is new. Gives what it returns.
Term build_function_body(Builder *builder, const Block *body, SourcePos end_pos);
void build_loop_body(Builder *builder, const Block *body);

// A scalar bool that steers control, or a bool constant without a value if it cannot be told.
Term build_condition(Builder *builder, const Expr *expr);

// Stops checking the present function, because what runs next depends on something unknown.
void lose_track(Builder *builder);

// Calls `visit` on each statement of the block and of the blocks inside it.
typedef void StatementVisitor(Builder *builder, const Statement *statement, void *data);
void visit_statements(Builder *builder, const Block *block, StatementVisitor *visit, void *data);

#endif
