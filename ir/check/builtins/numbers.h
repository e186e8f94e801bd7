// The words that the built-ins for number formats take.
#ifndef TILEC_IR_CHECK_BUILTINS_NUMBERS_H
#define TILEC_IR_CHECK_BUILTINS_NUMBERS_H

extern const char *const FORMAT_NAMES[]; // of `pack` and `unpack`; it ends in NULL

#endif
