// Seeded random contents for the inputs that are left out.
#ifndef TILEC_CLI_ARRAYS_RANDOM_H
#define TILEC_CLI_ARRAYS_RANDOM_H

#include <tilec.h>

// Floats are standard normal, integers from 0 to 99 and bools fair. Each `position` has its own sequence.
void fill_randomly(const tilec_value *array, uint64_t seed, int position);

#endif
