// What the files that spell elements share.
#ifndef TILEC_CODEGEN_PRINT_SCALAR_PARTS_H
#define TILEC_CODEGEN_PRINT_SCALAR_PARTS_H

#include "codegen/print/scalar.h"

// One elementwise operation on its way to text.
typedef struct Spelling {
    Arena *arena;
    const Op *op;
    DType dtype; // of the first operand
    const char *const *operands;
    bool fast_math;
} Spelling;

// `highest` stops at INT64_MAX, where for a u64 it says nothing.
typedef struct IntegerRange {
    int64_t lowest, highest;
} IntegerRange;

// scalar.c
const char *as_operand(Arena *arena, const char *expression);
const Op *constant_behind(const Value *value); // the constant that every element equals, or NULL
const char *comparison_symbol(Opcode code);    // NULL unless it is a comparison

// scalar_integer.c
IntegerRange integer_range(const Value *value);
bool lies_within(IntegerRange range, int64_t lowest, int64_t highest);
const char *spell_integer_arithmetic(const Spelling *spelling);

// scalar_float.c
const char *spell_float_arithmetic(const Spelling *spelling);
const char *spell_cast(const Spelling *spelling);

#endif
