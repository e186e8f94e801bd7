// Checks kernels and turns them into IR.
#ifndef TILEC_IR_CHECK_BUILD_H
#define TILEC_IR_CHECK_BUILD_H

#include "ir/check/binding.h"

// Builds the variant for the constants and types of `binding`; one that is needed but unknown is an error.
// The kernel points into the module but not into the binding. `Array.facts` is left to the caller.
//
// `Kernel.parameters` holds the named extents, then the scalars, then one without a name for each extent that
// is an expression and not constant.
//
// `Kernel.launch` reads only the named parameters. It holds scalar operations only: OP_CONSTANT, OP_SM_COUNT,
// elementwise ones, OP_ASSERT and, from helpers, OP_IF, OP_FOR and OP_LOOP. It yields
//   - the three block counts, as i64, not yet compared with their limits;
//   - the value of each parameter without a name, which a passed array must match like any other extent;
//   - the fill of each array that has one, in that array's type.
// It asserts each `requires`, that extents are in range, and that each constant that the caller did not set
// still has the value that this variant was built for. When an assertion fails, `bind_signature` gives either
// the error or the constants of another variant.
Kernel *build_kernel(Compilation *compilation, const Binding *binding);

// The same without the body, which is NULL.
Kernel *build_launch_only(Compilation *compilation, const Binding *binding);

// Binds and checks `only`, or if that is NULL every kernel and helper of the module. Each kernel takes those
// of the request's settings that it declares. The request passes no arrays. What is wrong only for some of
// the values that are missing is passed over.
void check_module(Compilation *compilation, const Module *module, const Signature *only,
                  const BindRequest *request);

#endif
