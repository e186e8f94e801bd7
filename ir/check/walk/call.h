// Calls: helpers are inlined, and built-ins get their arguments sorted out.
#ifndef TILEC_IR_CHECK_WALK_CALL_H
#define TILEC_IR_CHECK_WALK_CALL_H

#include "ir/check/terms/builder.h"

Term build_call(Builder *builder, const Expr *call);

// The cursor's position is that of the call, or zeroed if there is none.
Term inline_helper(Builder *builder, const HelperSyntax *helper, int count, const Term *arguments);

#endif
