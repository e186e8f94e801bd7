// Arithmetic is done in four working types, each of which holds several element types exactly.
#ifndef TILEC_IR_ARITHMETIC_LANES_H
#define TILEC_IR_ARITHMETIC_LANES_H

#include "ir/type.h"

// Few enough that the operands and the result of an operation stay in the first-level cache.
enum { LANE_COUNT = 256 };

typedef union Lanes {
    int64_t i64[LANE_COUNT];
    uint64_t u64[LANE_COUNT];
    float f32[LANE_COUNT];
    double f64[LANE_COUNT];
} Lanes;

// i64 for signed integers, u64 for the others and bool, f64 for itself and f32 for the other floats.
DType working_type(DType dtype);

// Reads elements into their working type.
void load_lanes(Lanes *lanes, DType dtype, const void *in, int count);

// Writes lanes of the type `working` as elements of any type, converting as `as` does.
void store_lanes(DType dtype, void *out, DType working, const Lanes *lanes, int count);

void decode_e2m1_elements(DType to, void *out, const uint8_t *codes, int count);
void encode_e2m1_elements(uint8_t *codes, DType from, const void *in, int count);

#endif
