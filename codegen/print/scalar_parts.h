// What the files that spell elements share.
#ifndef TILEC_CODEGEN_PRINT_SCALAR_PARTS_H
#define TILEC_CODEGEN_PRINT_SCALAR_PARTS_H

#include "codegen/print/scalar.h"

// One elementwise operation on its way to text.
typedef struct Formula {
    Arena *arena;
    const Op *op;
    DType dtype; // of the first operand
    const char *const *operands;
    bool fast_math;
} Formula;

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
const char *spell_integer_arithmetic(const Formula *formula);

// scalar_float.c
bool has_16_bit_instruction(const Op *op); // it is f16 or bf16 arithmetic that need not go through f32
const char *spell_float_arithmetic(const Formula *formula);
const char *spell_cast(const Formula *formula);
const char *spell_e2m1_cast(const Formula *formula);
const char *spell_rounded(const Formula *formula);

#endif
