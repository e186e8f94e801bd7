// Finds the elements in which two arrays differ, and reports the worst.
#include "cli/arrays/compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/arrays/host_array.h"
#include "cli/arrays/print.h"
#include "cli/report.h"

double usual_tolerance(tilec_dtype dtype) {
    switch (dtype) {
    case TILEC_F64: return 1e-10;
    case TILEC_F32: return 1e-4;
    case TILEC_F16:
    case TILEC_TF32: return 2e-3;
    case TILEC_BF16: return 1.6e-2;
    case TILEC_F8E4M3: return 0.125;
    case TILEC_F8E5M2: return 0.25;
    default: return 0;
    }
}

// Of the finite elements.
static double root_mean_square(const tilec_value *array) {
    int64_t total = element_count(array), finite = 0;
    long double squares = 0; // which cannot overflow
    for (int64_t i = 0; i < total; i++) {
        double value = read_element(array, i).as.f;
        if (isfinite(value)) {
            squares += (long double)value * value;
            finite++;
        }
    }
    return finite ? (double)sqrtl(squares / finite) : 0;
}

static double relative_error(tilec_value actual, tilec_value expected, double scale) {
    if (expected.dtype != TILEC_F64)
        return actual.as.u == expected.as.u ? 0 : INFINITY;
    double got = actual.as.f, wanted = expected.as.f;
    if (got == wanted || (isnan(got) && isnan(wanted)))
        return 0;
    return isfinite(got) && isfinite(wanted) ? fabs(got - wanted) / (fabs(wanted) + scale) : INFINITY;
}

static const char *index_text(const tilec_value *array, int64_t offset, char text[TYPE_TEXT_SIZE]) {
    char *end = text;
    for (int axis = 0; axis < array->rank; axis++)
        end +=
            sprintf(end, "%s%" PRId64, axis ? ", " : "", offset / array->strides[axis] % array->shape[axis]);
    return text;
}

bool compare_arrays(const char *place, const char *name, const tilec_value *actual,
                    const tilec_value *expected, double tolerance) {
    if (memcmp(actual->as.data, expected->as.data, byte_count(actual)) == 0) {
        remark(place, "%s matches the interpreter exactly", name);
        return true;
    }
    int64_t total = element_count(actual), wrong = 0, worst = 0;
    double scale = is_float(expected->dtype) ? root_mean_square(expected) : 0, worst_error = 0;
    for (int64_t i = 0; i < total; i++) {
        double error = relative_error(read_element(actual, i), read_element(expected, i), scale);
        wrong += error > tolerance;
        if (error > worst_error) {
            worst_error = error;
            worst = i;
        }
    }
    if (!wrong) {
        remark(place, "%s matches the interpreter: the largest relative error is %.2g, and %g is allowed",
               name, worst_error, tolerance);
        return true;
    }
    char index[TYPE_TEXT_SIZE] = "", got[ELEMENT_TEXT_SIZE], wanted[ELEMENT_TEXT_SIZE];
    complain(place, "%s differs from the interpreter in %" PRId64 " of %" PRId64 " elements", name, wrong,
             total);
    remark(place, "%s[%s] is %s, but the interpreter gives %s", name, index_text(actual, worst, index),
           element_text(actual, worst, got), element_text(expected, worst, wanted));
    if (isfinite(worst_error))
        remark(place, "that is a relative error of %.2g, and --tolerance is %g", worst_error, tolerance);
    return false;
}
