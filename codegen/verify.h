// Checks what the verifier of the IR leaves out. A fault ends the compilation with an internal error.
#ifndef TILEC_CODEGEN_VERIFY_H
#define TILEC_CODEGEN_VERIFY_H

#include "codegen/machine/backend.h"

// Holds each machine operation to its row of machine.def.
void verify_machine_operations(const Backend *backend, const char *after_pass);

// Needs: waits placed and stages chosen. Checks that asynchronous work is waited for, and that each slot of a
// producer's ring is filled, awaited and released once.
void verify_protocol(Backend *backend);

#endif
