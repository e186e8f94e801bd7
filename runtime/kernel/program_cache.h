// Generated programs on disk, so that a new process skips the generator as well as NVRTC.
#ifndef TILEC_RUNTIME_KERNEL_PROGRAM_CACHE_H
#define TILEC_RUNTIME_KERNEL_PROGRAM_CACHE_H

#include "codegen/codegen.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"

// Makes a key particular to this build of the compiler. It fails if the linker gave the build no identity.
bool add_build_id(Hash *key);

// The program has all that a launch needs, and no reports. It points into `storage`, which the caller frees.
bool recall_program(Hash key, Bytes *storage, Program *program);
void remember_program(Hash key, const Program *program);

// Leaves `to` with the numbers and counts that a launch reads, and no pointers.
void copy_launch_numbers(Program *to, const Program *from);

#endif
