// The constants and hints that are set on a kernel. A configuration never changes: another is derived from
// it.
#ifndef TILEC_RUNTIME_KERNEL_CONFIGURATION_H
#define TILEC_RUNTIME_KERNEL_CONFIGURATION_H

#include "ir/check/binding.h"
#include "runtime/base/error.h"
#include "runtime/base/hash.h"

typedef struct Configuration {
    tilec_kernel *kernel;
    Hash key; // equal where the settings, their origins and the hints are
    Hints hints;
    int setting_count;
    Setting settings[]; // the names are the symbols' own, and the origins follow in the same allocation
} Configuration;

typedef struct Change {
    Setting setting;
    bool removes;
} Change;

// Copies `base` with other hints, and with `changes` in place of its settings of the same names.
tilec_status configuration_derive(const Configuration *base, const Change *changes, int change_count,
                                  Hints hints, Configuration **derived);
void configuration_free(Configuration *configuration);

const Setting *find_setting(const Configuration *configuration, const char *name); // NULL if it is not set

// The combinations of the choices that are not set, numbered as by `with_combination`.
int open_combinations(const Configuration *configuration);
tilec_status configuration_choose(const Configuration *base, int combination, Configuration **derived);

// Sets one of `hints` as tilec_kernel_set_hint describes.
tilec_status parse_hint(Hints *hints, const char *name, const char *text);

Hash hash_constant(Hash key, Constant constant);

#endif
