#include "codegen/names.h"

#include <ctype.h>
#include <string.h>

#include "codegen/print/primitives.h"

// What the printer declares without asking.
static const char *const PRINTER_NAMES[] = {
    "thread", "warp", "rank",  "r",    "e",        "ks",   "piece", "box", "part",
    "keep",   "left", "right", "at0",  "at1",      "at2",  "at3",   "at4", "at5",
    "at6",    "at7",  "step",  "sums", "failures", "team", "split",
};

static bool is_spoken_for(const char *name) {
    for (int i = 0; i < COUNT_OF(PRINTER_NAMES); i++)
        if (strcmp(name, PRINTER_NAMES[i]) == 0)
            return true;
    return is_reserved_name(name);
}

const char *claim_name(Names *names, const char *wanted) {
    // C++ reserves most names that start with an underscore.
    if (!isalpha((unsigned char)wanted[0]))
        wanted = arena_printf(names->arena, "u%s", wanted);
    if (is_spoken_for(wanted))
        wanted = arena_printf(names->arena, "%s_", wanted);
    int *suffix = name_table_get(&names->taken, wanted);
    const char *name = wanted, *separator = isdigit((unsigned char)wanted[strlen(wanted) - 1]) ? "_" : "";
    while (suffix && (name_table_get(&names->taken, name) || is_spoken_for(name)))
        name = arena_printf(names->arena, "%s%s%d", wanted, separator, ++*suffix);
    suffix = ARENA_NEW(names->arena, int);
    *suffix = 1;
    name_table_set(names->arena, &names->taken, name, suffix);
    return name;
}
