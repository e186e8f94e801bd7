// What the back end needs to know about an architecture.
#ifndef TILEC_CODEGEN_TARGET_H
#define TILEC_CODEGEN_TARGET_H

#include <stdbool.h>

enum {
    KIB = 1024,
    MAX_WARPS = 32,
    MAX_CLUSTER = 8,
    BANK_LINE_BYTES = 128, // one word in each bank of shared memory
    REGISTERS_PER_SM = 65536,
    MAX_THREAD_REGISTERS = 255,
    SYSTEM_SHARED_BYTES = 1024, // that the driver keeps in each block
};

typedef struct Target {
    bool has_wgmma;
    bool has_tma; // and with it stmatrix, clusters and dependent launch
    int shared_bytes_per_sm;
    int threads_per_sm;
    int needed_bytes_in_flight; // for each multiprocessor, to saturate memory
} Target;

Target target_for(int arch);

#endif
