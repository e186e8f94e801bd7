// The tensor-core primitives, which come in too many shapes to list and so are written from their names:
//
//   mma_m16n8k{K}_{acc}_{in}(acc *regs, const in *a, const in *b)
//   wgmma_m64n{N}k{K}_{acc}_{in}_ss<TRANSPOSE_A, TRANSPOSE_B>(acc *regs, u64 a, u64 b, bool accumulate)
//   wgmma_m64n{N}k{K}_{acc}_{in}_rs<TRANSPOSE_B>(acc *regs, const u32 *a, u64 b, bool accumulate)
//
// K elements are 32 bytes. `in` is f16, bf16, tf32, f8e4m3 or f8e5m2 with an `acc` of f32, or i8 or u8 with
// i32. Where A and B are different 8-bit types, `in` is both, as in i8_u8. Only 16-bit operands can be
// transposed.
#ifndef TILEC_CODEGEN_DEVICE_MMA_PRIMITIVES_H
#define TILEC_CODEGEN_DEVICE_MMA_PRIMITIVES_H

#include <stdbool.h>

#include "support/text.h"

// Whether the `length` bytes at `name` spell one of the primitives above.
bool is_mma_primitive(const char *name, size_t length);

// Appends the definition of a primitive whose name `is_mma_primitive` accepts.
void print_mma_primitive(Text *out, const char *name);

#endif
