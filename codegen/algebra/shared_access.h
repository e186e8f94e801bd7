// The widest instruction that moves given registers to or from given places in shared memory.
#ifndef TILEC_CODEGEN_ALGEBRA_SHARED_ACCESS_H
#define TILEC_CODEGEN_ALGEBRA_SHARED_ACCESS_H

#include "codegen/algebra/layout.h"

typedef enum SharedInstruction {
    SHARED_UNPLANNED,
    SHARED_PLAIN,
    SHARED_MATRIX, // ldmatrix or stmatrix
    SHARED_MATRIX_TRANSPOSED,
} SharedInstruction;

// A thread's elements are numbered in the order in which they move, 2^`width_bits` to an instruction.
typedef struct SharedAccess {
    SharedInstruction instruction;
    int width_bits;
    LinearMap order;          // from that number to the register
    LinearMap offsets;        // from that number to bytes; zero within an instruction
    LinearMap thread_offsets; // from the thread to the bytes that it names
    LinearMap step_offsets;   // from the step of a product's loop to bytes, unless that is unrolled
    uint32_t idle_threads;    // threads with one of these bits hold copies, and do not write
} SharedAccess;

typedef struct SharedLimits {
    int element_bytes;
    int max_vector_bytes;
    bool allow_matrix;
} SharedLimits;

// Both maps lead to bytes.
SharedAccess plan_shared_access(LinearMap registers, LinearMap threads, SharedLimits limits);

#endif
