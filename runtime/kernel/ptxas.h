// Assembles a generated program, and warns of what ptxas says.
#ifndef TILEC_RUNTIME_KERNEL_PTXAS_H
#define TILEC_RUNTIME_KERNEL_PTXAS_H

#include "runtime/cuda/ptxas_log.h"
#include "runtime/kernel/variant.h"

NvrtcJob cubin_job(const Call *call, const Generated *generated);

// The program's cubin and log, from the cache or else from NVRTC. Release both with free().
tilec_status compile_program(const Call *call, const Generated *generated, Bytes *cubin, Bytes *log);

// Adds a warning to the kernel's module for spills, and one for serialized products.
void warn_of_binary(const Call *call, const Generated *generated, const char *log);

// The same for a call that is resolved.
tilec_status warn_of_variant(const Call *call);

#endif
