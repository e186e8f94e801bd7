// Follows the f32 values that got their type only by default, to warn where one that was rounded meets f64.
#ifndef TILEC_IR_CHECK_TERMS_TYPING_H
#define TILEC_IR_CHECK_TERMS_TYPING_H

#include "ir/check/terms/builder.h"

// `result`, marked as the terms that it was made from imply. What is no f32 is left as it is.
Term inherit_typing(Term result, int count, const Term *sources);

// The same for an elementwise operation, which may round. The operands are as the user gave them.
Term typing_after(Term result, Opcode code, const Term *operands);

void warn_if_rounded(Builder *builder, Term widened);

#endif
