// The swizzle that TMA and wgmma apply to shared addresses.
#ifndef TILEC_TESTS_SIM_MACHINE_SWIZZLE_H
#define TILEC_TESTS_SIM_MACHINE_SWIZZLE_H

#include "tests/sim/kernel/calls.h"

namespace sim {

// A swizzle of 32, 64 or 128 bytes XORs one, two or three bits from bit 7 up into those from bit 4 up. Shared
// memory starts at a multiple of 1024, so offsets serve as well as addresses.
inline u32 swizzled(u32 offset, int swizzle_bytes) {
    return swizzle_bytes ? offset ^ (offset >> 3 & (swizzle_bytes - 16)) : offset;
}

} // namespace sim

#endif
