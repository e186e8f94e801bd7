// The registers that tiles cannot do without, from their live ranges. They are counted where a thread pauses:
// at reductions, products, barriers and the ends of loops. Between such points elements can stream through a
// few registers at a time, and what is made from indices alone can be made again.
#ifndef TILEC_CODEGEN_COST_PRESSURE_H
#define TILEC_CODEGEN_COST_PRESSURE_H

#include "codegen/machine/backend.h"

enum { ADDRESS_REGISTERS = 32 }; // for addresses, counters and temporaries, beside the tiles
enum { FEW_REGISTERS = 16 };     // by which a count may be too high

// A spilled register is written and read once in each pass, and ptxas soon also serializes `wgmma`s.
static inline double with_spills(double cycles, int spilled) {
    return spilled > 0 ? (1 + min_int(spilled, 16) / 64.0) * cycles + 24 * spilled : cycles;
}

typedef struct Meter Meter;
Meter *new_meter(Backend *backend);

// Before layouts: words in the whole block. Where there are products, loaded tiles are taken to be in shared
// memory.
int held_words(Backend *backend);

// After layouts: registers in each thread, for the tiles that `region` defines.
int peak_registers(Meter *meter, const Region *region);
// The same, if ptxas gives up overlap to save registers, as it does before it spills.
int fewest_registers(Backend *backend, const Region *region);
// Those for the tiles that live all through `region`, which lies in the one that was measured last.
int registers_around(const Meter *meter, const Region *region);

#endif
