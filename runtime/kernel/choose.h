// Picks, for a call on a GPU, the combination of the open choices and the split that are predicted fastest.
#ifndef TILEC_RUNTIME_KERNEL_CHOOSE_H
#define TILEC_RUNTIME_KERNEL_CHOOSE_H

#include "runtime/kernel/call.h"

// Gets the code for a call that is bound to its pick. TILEC_ERROR_PROGRAM moves on to the next fastest.
typedef tilec_status Acquire(const Call *call, void *data);

// Binds a call, which `call_bind` has bound, again with the choices made, and sets its split. `acquire` may
// be NULL.
tilec_status choose_and_acquire(Call *call, Acquire *acquire, void *data);

// `call_bind`, and then that with nothing to acquire.
tilec_status choose_for_call(Call *call, const Configuration *configuration);

void picks_free(struct Picks *picks, int combination_count);

#endif
