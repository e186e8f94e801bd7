// The three ways to fill a ring: by producer warps, some iterations ahead, or on the spot.
#ifndef TILEC_CODEGEN_SCHEDULE_RINGS_H
#define TILEC_CODEGEN_SCHEDULE_RINGS_H

#include "codegen/memory/transfer.h"

enum { MAX_PRODUCT_STAGES = 8 };

// Each of these returns, or leaves in `slots`, the slot that the ring's loads are then read from.
Value *fill_in_place(Backend *backend, Ring *ring);
Value *fill_ahead(Backend *backend, Ring *ring, Op *loop);
void fill_by_producer(Backend *backend, Value **slots); // by the index of the ring

// share_rings.c: before the rings are filled, and after they have been read.
void lend_slots(Backend *backend);
void merge_borrowers(Backend *backend);

bool can_fill_ahead(Backend *backend, const Op *load);

// At the ring's first load: waits for its next slot.
Value *insert_await(Backend *backend, Ring *ring);
// Whether wgmma reads what ordinary writes put in the ring, which takes a fence between the two.
bool needs_proxy_fence(const Backend *backend, const Ring *ring);

#endif
