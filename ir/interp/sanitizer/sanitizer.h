// Watches the interpreter's memory operations for races between blocks, reads of what nothing wrote, and
// outputs left unwritten.
#ifndef TILEC_IR_INTERP_SANITIZER_SANITIZER_H
#define TILEC_IR_INTERP_SANITIZER_SANITIZER_H

#include "ir/interp/interp.h"
#include "ir/interp/sanitizer/findings.h"

// `interpret_kernel`, which also adds to `findings`. `filled` has a bit for each array that has a fill.
RunResult sanitize_kernel(const Kernel *kernel, const HostLaunch *launch, uint64_t filled,
                          Findings *findings);

// The interpreter calls these for each memory operation, unless the first says that its array is not watched.
// Running out of memory jumps to `escape`.
bool begin_operation(Sanitizer *sanitizer, const Op *op, const int64_t *block, jmp_buf *escape);
// `writes` is false for an `atomic_cas` that failed. Gives a new finding, if any, for its `element` to be
// set.
Finding *watch_element(Sanitizer *sanitizer, int64_t offset, bool writes);
void end_operation(Sanitizer *sanitizer);

#endif
