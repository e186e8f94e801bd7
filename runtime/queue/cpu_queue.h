// The stream TILEC_CPU: work runs at once, unless its thread is capturing a graph.
#ifndef TILEC_RUNTIME_QUEUE_CPU_QUEUE_H
#define TILEC_RUNTIME_QUEUE_CPU_QUEUE_H

#include "runtime/base/error.h"

typedef struct CpuWork {
    tilec_status (*run)(void *data); // may be NULL
    void (*release)(void *data);     // once, when the work will not run again; may be NULL
    void *data;
    size_t size; // of `data`, which a graph copies
} CpuWork;

typedef struct CpuCommand CpuCommand;

// Calls `release` even if it fails.
tilec_status cpu_submit(CpuWork work);

// Keeps the thread's error message, a failed assertion, for the next `cpu_synchronize`.
tilec_status cpu_defer_assertion(void);
tilec_status cpu_synchronize(void);

bool cpu_is_capturing(void);
tilec_status cpu_capture_begin(void);
tilec_status cpu_capture_end(CpuCommand **commands);
tilec_status cpu_replay(CpuCommand *commands);
void cpu_commands_free(CpuCommand *commands);

#endif
