// Memory in which the blocks that share a loop meet: counters, then partial sums. A kernel leaves the
// counters zero, so launches that cannot run at once use one workspace in turn, with nothing queued between
// them.
#ifndef TILEC_RUNTIME_LAUNCH_WORKSPACE_H
#define TILEC_RUNTIME_LAUNCH_WORKSPACE_H

#include "codegen/model/estimate.h"
#include "runtime/cuda/driver.h"

// The last cluster of the shared blocks may reach past MAX_SPLIT_BLOCKS.
enum { COUNTER_BYTES = 2 * MAX_SPLIT_BLOCKS * (int)sizeof(uint32_t) };

// Gives COUNTER_BYTES of zeros and then `partial_bytes` more, for the next launch in `stream`. If
// `*is_temporary`, the caller passes them to tilec_free after that launch.
tilec_status find_workspace(Gpu *gpu, tilec_stream stream, size_t partial_bytes, void **memory,
                            bool *is_temporary);

#endif
