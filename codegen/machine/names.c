#include "codegen/machine/names.h"

#include <ctype.h>
#include <string.h>

#include "codegen/device/primitives.h"

// What the printer declares without asking.
static const char *const PRINTER_NAMES[] = {
    "thread", "warp",  "rank",     "r",     "e",    "ks",   "piece",    "box",  "part",  "keep",
    "left",   "right", "taken_at", "tried", "step", "sums", "failures", "team", "split",
};

static bool is_spoken_for(const char *name) {
    for (int i = 0; i < COUNT_OF(PRINTER_NAMES); i++)
        if (strcmp(name, PRINTER_NAMES[i]) == 0)
            return true;
    return is_reserved_name(name);
}

typedef struct NameUse {
    bool is_taken, was_lent;
    int last_suffix; // that was added to it, so that a thousand of one name are not tried in turn
} NameUse;

typedef struct LocalName {
    NameUse *own, *stem;
    int suffix_before; // the stem's
    bool was_taken;
} LocalName;

static NameUse *use_of(Names *names, const char *name) {
    NameUse *use = name_table_get(&names->uses, name);
    if (!use) {
        use = ARENA_NEW(names->arena, NameUse);
        use->last_suffix = 1;
        name_table_set(names->arena, &names->uses, name, use);
    }
    return use;
}

static const char *claim(Names *names, const char *wanted, LocalName *claimed) {
    char *word = arena_printf(names->arena, "%s", wanted);
    for (char *c = word; *c; c++)
        *c = is_word_character(*c) ? *c : '_';
    wanted = word;
    // C++ reserves most names that start with an underscore.
    if (!isalpha((unsigned char)wanted[0]))
        wanted = arena_printf(names->arena, "u%s", wanted);
    if (is_spoken_for(wanted))
        wanted = arena_printf(names->arena, "%s_", wanted);
    NameUse *stem = use_of(names, wanted);
    *claimed = (LocalName){stem, stem, stem->last_suffix, false};
    const char *name = wanted, *separator = isdigit((unsigned char)wanted[strlen(wanted) - 1]) ? "_" : "";
    while (claimed->own->is_taken || (name != wanted && is_spoken_for(name))) {
        name = arena_printf(names->arena, "%s%s%d", wanted, separator, ++stem->last_suffix);
        claimed->own = use_of(names, name);
    }
    claimed->own->is_taken = true;
    return name;
}

const char *claim_name(Names *names, const char *wanted) {
    LocalName claimed;
    const char *name = claim(names, wanted, &claimed);
    // A name that is only on loan goes back to its variable.
    while (claimed.own->was_lent)
        name = claim(names, wanted, &claimed);
    return name;
}

const char *claim_local_name(Names *names, const char *wanted) {
    LocalName claimed;
    const char *name = claim(names, wanted, &claimed);
    VEC_PUSH(names->arena, &names->locals, claimed);
    return name;
}

void lend_name(Names *names, const char *name) {
    NameUse *use = use_of(names, name);
    VEC_PUSH(names->arena, &names->locals, (LocalName){use, use, use->last_suffix, use->is_taken});
    use->is_taken = false;
    use->was_lent = true;
}

void release_local_names(Names *names, int kept) {
    while (names->locals.count > kept) {
        LocalName local = names->locals.items[--names->locals.count];
        local.own->is_taken = local.was_taken;
        local.stem->last_suffix = local.suffix_before;
    }
}
