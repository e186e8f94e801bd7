// Decides a whole mask from the least and greatest elements of the index tiles that it compares.
#ifndef TILEC_IR_PASSES_MASKS_MASK_TEST_H
#define TILEC_IR_PASSES_MASKS_MASK_TEST_H

#include "ir/edit.h"

// Gives a bool scalar that is true only if every element of `mask` is `expected`. Gives NULL, and may leave
// dead code, unless the mask comes from a few cheap steps on aranges and scalars. Needs valid facts.
Value *insert_mask_test(const Cursor *cursor, Value *mask, bool expected);

#endif
