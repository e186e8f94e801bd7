// What the parts of the interpreter share. Each value is a row-major buffer of elements as arrays store them.
#ifndef TILEC_IR_INTERP_STATE_H
#define TILEC_IR_INTERP_STATE_H

#include "ir/interp/interp.h"

// The region of a reduction or scan runs on up to this many sets of scalars at once, so the buffer of every
// scalar has room for as many.
enum { MAX_FOLD_WIDTH = 256 };

typedef struct Interpreter {
    const Kernel *kernel;
    const HostLaunch *launch;
    Arena arena;
    char **buffers; // by `Value.id`
    char *workspace;
    size_t workspace_bytes;
    Text line; // of a `print`
    int width; // how many elements a scalar has at present: 1 outside reductions and scans
    int64_t block[3];
    RunResult outcome;
    int64_t work; // since the host was last asked whether to stop
} Interpreter;

static inline char *buffer_of(const Interpreter *interp, const Value *value) {
    return interp->buffers[value->id];
}

static inline char *element_at(char *elements, DType dtype, int64_t index) {
    return elements + index * dtype_bytes(dtype);
}

// buffers.c
void assign_buffers(Interpreter *interp, const Region *region);
char *borrow_workspace(Interpreter *interp, size_t bytes); // valid until the next call
uint64_t read_bits(const Interpreter *interp, const Value *value, int index);
int64_t read_integer(const Interpreter *interp, const Value *scalar);
void fill_value(const Interpreter *interp, const Value *value, uint64_t bits);
void copy_value(const Interpreter *interp, const Value *to, const Value *from);

// interrupt.c
// Called before each operation. Jumps to the arena's escape with ARENA_INTERRUPTED if the host wants to stop.
void poll_interruption(Interpreter *interp, const Op *op);

// interp.c
void run_region(Interpreter *interp, const Region *region); // all but its yield
// Runs `Kernel.launch` and gives its yields.
RunResult interpret_launch_region(const Kernel *kernel, const HostLaunch *launch, uint64_t *yields);

// shape.c
void run_broadcast(const Interpreter *interp, const Op *op);
void run_permute(const Interpreter *interp, const Op *op);
void run_cat(const Interpreter *interp, const Op *op);
void run_extract(const Interpreter *interp, const Op *op);

// fold.c
void run_reduce(Interpreter *interp, const Op *op);
void run_scan(Interpreter *interp, const Op *op);

// mma.c
void run_mma(Interpreter *interp, const Op *op);

// memory.c
void run_memory_access(const Interpreter *interp, const Op *op);

// print.c
void run_print(Interpreter *interp, const Op *op);

#endif
