// Compares a result from the GPU with the interpreter's.
#ifndef TILEC_CLI_ARRAYS_COMPARE_H
#define TILEC_CLI_ARRAYS_COMPARE_H

#include <tilec.h>

// The relative error to expect when values of this type are rounded after being summed in another order.
double usual_tolerance(tilec_dtype dtype);

// Takes host arrays of one type and layout, and says at `place` how they compare. A float's error is relative
// to the size of the expected element plus the root mean square of all, so that cancellation is forgiven.
bool compare_arrays(const char *place, const char *name, const tilec_value *actual,
                    const tilec_value *expected, double tolerance);

#endif
