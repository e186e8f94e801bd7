// Calls: helpers are inlined, and built-ins get their arguments sorted out.
#ifndef TILEC_IR_CHECK_WALK_CALL_H
#define TILEC_IR_CHECK_WALK_CALL_H

#include "ir/check/terms/builder.h"

Term build_call(Builder *builder, const Expr *call);

// The helper of that name that the file at the cursor can see, or NULL.
const HelperSyntax *declared_helper(const Builder *builder, const char *name);

// The same, but a helper that a local name holds comes first. It gives up if that cannot be told.
const HelperSyntax *find_helper(Builder *builder, const char *name);

// The cursor's position is that of the call, or zeroed if there is none.
Term inline_helper(Builder *builder, const HelperSyntax *helper, int count, const Term *arguments);

#endif
