// The built-ins for number formats and rounding.
#include "ir/check/builtins/builtin.h"

const Builtin NUMBER_BUILTINS[] = {
    {0},
};
