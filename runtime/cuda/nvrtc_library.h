// The installations of NVRTC that a process can find.
#ifndef TILEC_RUNTIME_CUDA_NVRTC_LIBRARY_H
#define TILEC_RUNTIME_CUDA_NVRTC_LIBRARY_H

#include <nvrtc.h>

#include "runtime/base/error.h"
#include "runtime/cuda/entry_points.h"
#include "runtime/cuda/library.h"

// Versions are numbered as the driver's are: 12080 is 12.8.
enum { OLDEST_NVRTC = 12000, NEWEST_NVRTC = 13990 };
#define MAJOR_AND_MINOR(version) (version) / 1000, (version) % 1000 / 10

typedef struct Nvrtc {
    NVRTC_ENTRY_POINTS(DECLARE_ENTRY_POINT)
    nvrtcResult (*set_flow_callback)(nvrtcProgram, int (*)(void *, void *), void *); // NULL before 12.8
    int version;
    void *library;
    struct Nvrtc *next;
} Nvrtc;

// TILEC_NVRTC, or "".
const char *chosen_nvrtc(void);

// Gives the first NVRTC with a version in that range. If there is none it gives another, for the caller to
// complain of, and it fails only if there is none at all. What it opens stays open.
tilec_status find_nvrtc(int lowest, int highest, const Nvrtc **nvrtc);

#endif
