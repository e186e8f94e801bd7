// A kernel's launch region as C, for launchers that run without libtilec.
#ifndef TILEC_RUNTIME_EMIT_HOST_CODE_H
#define TILEC_RUNTIME_EMIT_HOST_CODE_H

#include "ir/ir.h"

// The C type that holds a scalar. Floats that C lacks are held as their bits.
const char *host_type(DType dtype);

// The C expression for a parameter, a constant, or a value of the launch region. Names from the source get a
// suffix, so that none can be a keyword or a macro.
const char *host_value(Arena *arena, const Kernel *kernel, const Value *value);

// Statements for all but the region's yield. A failed assertion returns its message. The statement
// `after_guards` follows the assertions that the arguments call for this kernel's constants.
void write_host_code(Text *text, const Kernel *kernel, const char *after_guards);

// Defines the functions that `code` calls.
void write_host_helpers(Text *text, const char *code);

#endif
