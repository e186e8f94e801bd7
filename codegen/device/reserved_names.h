// The names that C++ and CUDA keep for themselves.
#ifndef TILEC_CODEGEN_DEVICE_RESERVED_NAMES_H
#define TILEC_CODEGEN_DEVICE_RESERVED_NAMES_H

#include <stdbool.h>

// True for a keyword, a macro of the headers that nvcc always includes, and a built-in that a kernel may use.
bool is_reserved_by_cuda(const char *name);

#endif
