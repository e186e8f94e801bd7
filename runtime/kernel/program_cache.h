// Generated programs on disk, so that a new process skips the generator as well as NVRTC.
#ifndef TILEC_RUNTIME_KERNEL_PROGRAM_CACHE_H
#define TILEC_RUNTIME_KERNEL_PROGRAM_CACHE_H

#include "codegen/codegen.h"
#include "runtime/base/file.h"
#include "runtime/kernel/instance.h"

// Covers this build of the compiler, the source, and the instance's constants and hints. It fails if the
// linker gave the build no identity.
bool instance_key(const Instance *instance, Hash *key);

// The program has all that a launch needs, and no reports. It points into `storage`, which the caller frees.
bool recall_program(Hash key, Bytes *storage, Program *program);
void remember_program(Hash key, const Program *program);

// Leaves `to` with the numbers and counts that a launch reads, and no pointers.
void copy_launch_numbers(Program *to, const Program *from);

#endif
