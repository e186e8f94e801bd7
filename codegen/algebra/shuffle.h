// Conversions that stay within each warp and need no memory.
#ifndef TILEC_CODEGEN_ALGEBRA_SHUFFLE_H
#define TILEC_CODEGEN_ALGEBRA_SHUFFLE_H

#include "codegen/algebra/layout.h"

// A shuffle moves one register between lanes, so by itself it only permutes lane bits. To trade a register
// bit x for a lane bit y, lanes with y set first swap their two registers. Register j then holds x = j ^ y,
// and the lane that is to keep x finds its halves in register 0 of the lane with y = x, and register 1 of the
// other. They arrive as y = j ^ x, which a second swap puts right.
//
// Narrow elements move as words, so the four steps are: pack and swap, shuffle, swap, unpack.
typedef struct Shuffle {
    // From the number of a register to its element. Each begins with the `word_bits` within a word, and goes
    // on with the bits that are traded, those that stay in registers, and those that only this side has.
    LinearMap sent, received;
    int word_bits;
    int common_bits; // of a word's number: received word w comes from sent word w % 2^this
    // For each bit of a word's number: the thread bit that swaps along it, or 0.
    LinearMap swaps_before, swaps_after;
    // Last, `prmt` brings together the elements that the result's words need. For each bit of a word's
    // number: the size in bytes of the pieces that it trades between two words, or 0. `received` is the order
    // after that.
    LinearMap transposes;
    bool crosses_lanes;
    LinearMap lanes, word_lanes; // received word w of thread t comes from lane `lanes`(t) ^ `word_lanes`(w)
} Shuffle;

// False if some warp needs elements that it does not hold, or lanes cannot take turns at sending them.
bool plan_shuffle(const Layout *from, const Layout *to, int element_bytes, Shuffle *shuffle);

// Whether it beats a round trip through shared memory, whose instructions move up to four words each.
bool is_cheap_shuffle(const Shuffle *shuffle, int element_bytes);

#endif
