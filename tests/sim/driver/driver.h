// What the parts of the simulated CUDA driver share.
#ifndef TILEC_TESTS_SIM_DRIVER_DRIVER_H
#define TILEC_TESTS_SIM_DRIVER_DRIVER_H

#include <cuda.h>

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/sim/machine/launch.h"

namespace sim {

constexpr size_t DEVICE_BYTES = size_t(16) << 30;

using Work = std::function<void()>;

unsigned long long new_id();

struct Capture {
    CUstream origin;
    CUstreamCaptureMode mode;
    std::thread::id thread;
    bool is_broken = false;
    std::vector<CUstream> streams;
    std::vector<Work> work;
    unsigned long long id = new_id();
};

} // namespace sim

struct CUctx_st {
    unsigned long long id;
    CUdevice device;
    std::string fault; // the report of a launch, until a synchronization hands it over
};

struct CUstream_st {
    CUcontext context;
    std::shared_ptr<sim::Capture> capture;
    unsigned long long id = sim::new_id();
};

struct CUfunc_st {
    sim::Kernel kernel;
    CUcontext context;
    std::shared_ptr<void> library; // a graph's copy of the function keeps its code loaded
    int max_shared_bytes = 48 * 1024;
    bool allows_large_clusters = false;
};

namespace sim {

// Held through every call that touches the driver's state, and so through each launch.
struct Lock {
    Lock();
    std::lock_guard<std::recursive_mutex> guard;
};

// ---- device.cpp

int setting(const char *variable, int fallback);
int device_arch();
int driver_version();
int device_attribute(CUdevice_attribute attribute);
CUcontext current_context();

// Returns `error`, which cuGetErrorString will explain with `reason`.
CUresult refuse(CUresult error, const std::string &reason);

// ---- memory.cpp

const Allocations &allocations();

// ---- tensor_maps.cpp

// If a kernel's argument is a map in Blackwell's form, checks it and gives it the machine's form.
CUresult unwrap_map(char *argument);

// ---- streams.cpp

// Does the work at once, unless the stream is being captured.
CUresult enqueue(CUstream stream, Work work);
CUcontext context_of(CUstream stream);
CUresult synchronize(CUstream stream);

// Breaks the captures that forbid a call which synchronizes behind the caller's back.
CUresult check_no_capture_forbids(const char *call);

} // namespace sim

#endif
