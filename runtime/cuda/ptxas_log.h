// What ptxas says of a cubin.
#ifndef TILEC_RUNTIME_CUDA_PTXAS_LOG_H
#define TILEC_RUNTIME_CUDA_PTXAS_LOG_H

#include <stdbool.h>

typedef struct PtxasReport {
    int registers; // of a thread; 0 if the log does not say
    int spill_bytes;
    bool serialized; // each `wgmma` waits for the one before
} PtxasReport;

PtxasReport read_ptxas_log(const char *log);

#endif
