// Moving a tile from one layout to another, by the cheapest means that the bits which move allow.
#ifndef TILEC_CODEGEN_LAYOUT_CONVERT_H
#define TILEC_CODEGEN_LAYOUT_CONVERT_H

#include "codegen/machine/backend.h"

// `value` with the threads of `layout`.
Value *convert_layout(Backend *backend, const Cursor *cursor, Value *value, const Layout *layout);
// Makes the copies of each element equal, by letting all of them read the first.
Value *agree_on(Backend *backend, const Cursor *cursor, Value *value);

// Whether a block in `to` needs elements that it does not hold in `from`.
bool crosses_blocks(const Layout *from, const Layout *to, Team team);

// A tile on its way through a buffer. If it is large, it goes a part at a time.
typedef struct Exchange {
    Value *value;
    SharedTile tile;
    LinearMap rounds; // from the number of a round to the register bits that its elements share
} Exchange;

// `to` is the layout that will read it. Rounds are made of the last bits of `dividers`.
Exchange open_exchange(Backend *backend, const Cursor *cursor, Value *value, const Layout *to, bool in_warp,
                       LinearMap dividers);
// Gives the part that is then ready to read.
Part write_round(const Cursor *cursor, const Exchange *exchange, uint32_t round);
// The buffer, if `op` is that end of an exchange which takes one round and a barrier of the block.
const Buffer *exchanged_by(const Op *op, MachineKind kind);

#endif
