// Binds a signature to what a caller gives: works out its constants, types, extents, shapes and grid.
#ifndef TILEC_IR_CHECK_BINDING_H
#define TILEC_IR_CHECK_BINDING_H

#include "ir/check/module.h"

// A constant, type variable, extent or scalar, set by name, or whether an optional array is present, which it
// otherwise is unless the request passes arrays without it. Of two with one name, the later wins.
typedef struct Setting {
    const char *name;
    Constant value;
    const char *origin; // completes "TM = 64, from ..."; may be NULL
} Setting;

typedef struct PassedArray {
    bool present;
    bool converts; // the caller will convert it to the parameter's type, so another type is no error
    DType dtype;
    int rank;
    int64_t shape[MAX_RANK];
    const char *origin; // completes "T = f64, from ..."; NULL stands for the parameter's name
} PassedArray;

typedef struct BindRequest {
    const Setting *settings;
    int setting_count;
    const PassedArray *arrays; // one for each of `Signature.arrays`; NULL when none is passed
    int sm_count;              // 0 when it is not known
    int architecture;          // 90 for sm_90a: selects among the `@hint`s
    bool for_launch;           // every value must be known; otherwise what is missing stays unknown
    bool defers_requirements;  // `requires` is left to the assertions of `Kernel.launch`
    bool from_command_line;    // messages then advise "-D N=..."
} BindRequest;

typedef struct BoundSymbol {
    bool known;
    bool set_by_caller; // by a setting or an array, and not by a default
    bool absent;        // an optional array that is not passed. Its extents are 0
    const char *origin;
    Constant value; // of a constant, a type variable or an extent

    DType dtype;             // of an array or a scalar
    uint64_t bits;           // a scalar's value or an array's fill, as stored in memory
    int64_t shape[MAX_RANK]; // as in the IR, so [1] for an array of rank 0

    // A scalar's default, even where the caller set it. Not fixed means that there is none, or that it
    // follows an extent, a scalar or `sm_count()`, so that only a new binding can tell it.
    bool has_fixed_default;
    uint64_t default_bits;

    // For `build_kernel` and its messages:
    const struct Resolution *resolution;
    bool from_array;
} BoundSymbol;

typedef struct Binding {
    const Signature *signature;
    BindRequest request;  // without its settings and arrays
    BoundSymbol *symbols; // by `Symbol.index`
    int64_t grid[3];      // with `for_launch`: within the limit, and all 0 when nothing is launched
} Binding;

// Also checks ranks, types, extents, `requires` and the size of the grid, as far as they are known. The
// result keeps nothing of `request`. The choices that it does not set take the first combination that binds.
const Binding *bind_signature(Compilation *compilation, const Signature *signature,
                              const BindRequest *request);

// The combinations of the choices that `request` does not set; the last choice varies fastest. There is one
// even if there is no choice.
int count_combinations(const Signature *signature, const BindRequest *request);

// `request` with further settings, at the end, for one of them.
BindRequest with_combination(Arena *arena, const Signature *signature, const BindRequest *request, int index);

// Gives NULL, and reports nothing, where `bind_signature` would report errors.
const Binding *bind_quietly(Compilation *compilation, const Signature *signature, const BindRequest *request);

#endif
