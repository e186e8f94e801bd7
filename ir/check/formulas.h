// The shapes of a kernel's arrays as formulas of its extents and scalars, for tracers whose sizes are
// symbols.
#ifndef TILEC_IR_CHECK_FORMULAS_H
#define TILEC_IR_CHECK_FORMULAS_H

#include "ir/check/binding.h"

// Gives the JSON that docs/c-api.md describes. The extents that the caller did not set stay names, and so do
// such scalars, unless they take their defaults. `given` says which of `Signature.parameters` do not.
const char *describe_formulas(Compilation *compilation, const Binding *binding, const bool *given);

#endif
