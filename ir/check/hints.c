#include "ir/check/hints.h"

#include <string.h>

const HintInfo HINT_INFOS[HINT_INFO_COUNT] = {
    {"warps", 32, offsetof(Hints, warps)},     {"stages", 32, offsetof(Hints, stages)},
    {"cluster", 16, offsetof(Hints, cluster)}, {"occupancy", 32, offsetof(Hints, occupancy)},
    {"split", 128, offsetof(Hints, split)},
};

const HintInfo *find_hint(const char *name) {
    for (int i = 0; i < HINT_INFO_COUNT; i++)
        if (!strcmp(HINT_INFOS[i].name, name))
            return &HINT_INFOS[i];
    return NULL;
}

int *hint_field(Hints *hints, const HintInfo *hint) {
    return (int *)((char *)hints + hint->offset);
}
