// Warpgroups that go through a rotated loop take turns, so that at any time they want different pipes.
#ifndef TILEC_CODEGEN_SCHEDULE_TURNS_H
#define TILEC_CODEGEN_SCHEDULE_TURNS_H

#include "codegen/schedule/rotate.h"

// A turn covers the products of a loop that is cut at its sums, and the functions of one that is cut there.
// False, with nothing changed, if the body does not allow it.
bool take_turns(Backend *backend, const Region *body, Cut cut);
// Once for a kernel in which any loop takes turns.
void open_and_close_turns(Backend *backend);

#endif
