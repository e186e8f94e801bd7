// The simulated machine as the driver sees it.
#ifndef TILEC_TESTS_SIM_MACHINE_LAUNCH_H
#define TILEC_TESTS_SIM_MACHINE_LAUNCH_H

#include <map>
#include <string>

#include "tests/sim/kernel/calls.h"

namespace sim {

// The bytes of each allocation that a kernel may touch, by its start.
using Allocations = std::map<const char *, size_t>;

struct Kernel {
    std::string name, library_path, source_path;
    const Entry *entry = nullptr;
    int max_threads = 1024, min_blocks = 1, cluster = 0;

    // The most that its launch bounds allow, which is what a kernel that uses setmaxnreg starts with.
    int registers_per_thread(int threads) const;
};

// When asynchronous work completes. Mixed work decides one operation at a time.
enum class Timing { EARLY, LATE, MIXED };

struct Launch {
    const Kernel *kernel;
    void **arguments;
    Index grid;
    int threads, shared_bytes, cluster;
    bool overlaps_previous;
    const Allocations *allocations;
    int resident_clusters, time_limit_seconds;
    u32 seed;
};

// What cuTensorMapEncodeTiled leaves in its 128 bytes.
struct TensorMapFields {
    static constexpr u32 MAGIC = 0x70616d74;
    u32 magic;
    u8 rank, element_bytes, swizzle_bytes;
    enum Format : u8 { INTEGER, IEEE, BFLOAT } format;
    char *base;
    u64 extents[5], strides[5]; // strides in bytes
    u16 box[5];
};

// Runs a whole grid, one launch at a time. Returns a report of the first fault, or nothing.
std::string run(const Launch &launch);

std::string format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

// Runs a shell command, and returns whether it succeeded.
bool run_command(const std::string &command, std::string &output);
std::string shell_quoted(const std::string &text);

} // namespace sim

#endif
