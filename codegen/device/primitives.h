// The device primitives of codegen/device/*.cuh, printed on demand so that a kernel holds only what it uses.
//
// A .cuh file is a list of paragraphs separated by blank lines, so a paragraph holds no blank line.
//  - The first paragraph says what the file is for, and is never printed.
//  - Each of the others is a primitive: a comment, then declarations, printed whole or not at all.
//  - A primitive is known by what it declares at the start of a line: functions, variables, macros without
//    parameters, `struct`s, `using` and `typedef` names, and one-line `enum`s with their members. Overloads
//    may share a paragraph, or have one each, and are then all printed. An operator belongs in the paragraph
//    of its type.
//  - It may use any other primitive, in any file, short of a cycle. It includes no header, and may test
//    `__CUDA_ARCH__`.
//  - The simulator (tests/sim) replaces the primitives that touch memory or other threads. In the rest it
//    runs each `asm` statement as one PTX instruction, whose operands are `%0`, `%1`... or literals.
#ifndef TILEC_CODEGEN_DEVICE_PRIMITIVES_H
#define TILEC_CODEGEN_DEVICE_PRIMITIVES_H

#include <stdbool.h>

#include "support/text.h"

// Appends the primitives that `code` mentions outside comments and strings, and those that they need, each
// after its dependencies and followed by a blank line.
void print_primitives_used(Text *out, const char *code);

// Whether a local variable of this name would clash with a primitive, with C++ or with CUDA. A name that
// ends in `_` is free, unless it also starts with one.
bool is_reserved_name(const char *name);

#endif
