// The names and ranges of the numeric hints, for `@hint`, `@tune` and a caller's overrides.
#ifndef TILEC_IR_CHECK_HINTS_H
#define TILEC_IR_CHECK_HINTS_H

#include "ir/ir.h"

typedef struct HintInfo {
    const char *name;
    int highest;   // the lowest is 1
    size_t offset; // in `Hints`
} HintInfo;

enum { HINT_INFO_COUNT = 5 };
extern const HintInfo HINT_INFOS[HINT_INFO_COUNT];

const HintInfo *find_hint(const char *name); // NULL if there is none
int *hint_field(Hints *hints, const HintInfo *hint);

#endif
