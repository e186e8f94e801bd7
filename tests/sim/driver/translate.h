// Turns the CUDA C that tilec prints into C++ for the host.
#ifndef TILEC_TESTS_SIM_DRIVER_TRANSLATE_H
#define TILEC_TESTS_SIM_DRIVER_TRANSLATE_H

#include <string>
#include <vector>

#include "tests/sim/machine/launch.h"

namespace sim {

// Starts what the simulated NVRTC calls a cubin. The architecture and the oldest driver that can load it
// follow on that line, then the CUDA C.
inline const std::string IMAGE_HEADING = "// tilec simulator image for sm_";

struct Translation {
    std::string text; // the CUDA C is in file "kernel.cu" there, on its own lines
    std::vector<Kernel> kernels;
};

Translation translate(const std::string &cuda, int arch);

// The variable of a translation that points to a kernel's Entry.
std::string entry_symbol(const std::string &kernel_name);

} // namespace sim

#endif
