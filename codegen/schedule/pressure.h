// An estimate of the registers that a kernel cannot do without.
#ifndef TILEC_CODEGEN_SCHEDULE_PRESSURE_H
#define TILEC_CODEGEN_SCHEDULE_PRESSURE_H

#include "codegen/backend.h"

// The most words of tiles that a block holds while it reduces, scans, multiplies or goes round a loop.
// Between such points elements can stream through a few registers at a time. Where there are products, loaded
// tiles are taken to be in shared memory.
int held_words(Backend *backend);

#endif
