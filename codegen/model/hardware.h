// What the back end knows about the machine: which instructions the code may use, and how fast the GPU is.
#ifndef TILEC_CODEGEN_MODEL_HARDWARE_H
#define TILEC_CODEGEN_MODEL_HARDWARE_H

#include <stdbool.h>

#include "codegen/model/gpu.h"

enum {
    KIB = 1024,
    MAX_WARPS = 32,
    MAX_CLUSTER = 8,
    MAX_BLOCKS_PER_SM = 32,
    SCHEDULERS = 4,        // of warps, in a multiprocessor
    BANK_LINE_BYTES = 128, // one word in each bank of shared memory, which moves that much in a cycle
    SECTOR_BYTES = 32,     // the least that memory moves
    REGISTERS_PER_SM = 65536,
    MAX_THREAD_REGISTERS = 255,
    SYSTEM_SHARED_BYTES = 1024, // that the driver keeps in each block
};

// In cycles. They differ little from one architecture to the next.
enum {
    SHUFFLE_LATENCY = 30,
    SHARED_LATENCY = 30,
    BARRIER_LATENCY = 40,
    WGMMA_LATENCY = 120, // from the end of its turn on the tensor cores to the end of the wait for it
    L2_LATENCY = 300,
    MEMORY_LATENCY = 900, // of DRAM, under load
};

// What a multiprocessor does in a cycle, in multiply-adds unless it says otherwise.
typedef struct Rates {
    int wgmma, mma_sync; // of 16-bit floats; elements of other widths go in proportion
    int tensor_f64;      // 0 where the tensor cores are no faster at it than the other units
    int f32, f64;
    int special; // exponentials, reciprocals and the like
} Rates;

typedef struct Hardware {
    GpuModel gpu;
    Rates rates;
    bool has_wgmma;
    bool has_tma;               // and with it stmatrix, clusters and dependent launch
    int needed_bytes_in_flight; // for each multiprocessor, to saturate memory
} Hardware;

// For code of architecture `arch` on `gpu`, or on that architecture's default if `gpu` is zeroed.
Hardware describe_hardware(int arch, GpuModel gpu);

#endif
