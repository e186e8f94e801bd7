// A kernel built for one set of constants and types, with what it takes to check arguments against it fast.
#ifndef TILEC_RUNTIME_KERNEL_INSTANCE_H
#define TILEC_RUNTIME_KERNEL_INSTANCE_H

#include "codegen/model/estimate.h"
#include "ir/interp/interp.h"
#include "runtime/base/hash.h"
#include "runtime/kernel/kernel.h"
#include "runtime/kernel/target.h"

// A launch keeps its values on the stack. CUDA passes at most 4 KiB to a kernel, which is this many of them.
enum { MAX_PARAMETERS = 512 };

// Where one of `Kernel.parameters` comes from, if it has a name.
typedef struct ParameterSource {
    const Symbol *symbol;
    int argument; // a scalar's place among the arguments
    int array;    // the first passed array that has this extent, or -1
    int axis;
    bool has_preset; // an extent that was set, or a scalar's default that is the same at every launch
    uint64_t preset;
    bool steers; // the grid, an extent or a constant depends on it
    bool feeds_constant;
} ParameterSource;

struct Instance {
    // For the pool:
    _Atomic(Instance *) next;
    atomic_int references;
    _Atomic uint64_t last_use;
    atomic_size_t bytes;
    bool is_dropped;

    Configuration *configuration; // its own copy
    Hash key;                     // of all that its code depends on, the same in every process
    bool is_imagined;             // as the calls that it serves are
    int arch;
    // The element types that were passed. They can differ from the kernel's, as f32 does from tf32.
    tilec_dtype passed_dtypes[MAX_ARRAYS];
    uint64_t absent; // a bit for each optional array that is
    Compilation compilation;
    const Binding *binding; // of the call that led to it: only its constants and types hold for others
    const Kernel *kernel;
    const LaunchCode *launch_code;
    ParameterSource *sources;
    int named_count;      // the parameters that have sources; they come first
    uint64_t filled;      // a bit for each array that has a fill
    const Op *last_guard; // of the launch region's assertions that the constants are still the same
    bool reads_sm_count;  // in the launch region
    bool has_product, may_split;
    Trimmable trimmable[SIDE_COUNT]; // whatever the arrays' facts
    // Of the choices that the configuration leaves open, this has the first combination that meets
    // `requires`.
    int combination, combination_count;
    _Atomic(struct Variant *) variants;
    _Atomic(struct Tuning *) tunings;
    _Atomic(struct Candidates *) candidates;
    _Atomic(struct Picks *) picks;
};

typedef struct Call Call;

// What the binder needs to know of a started call.
BindRequest bind_request(Compilation *compilation, const Configuration *configuration, const Call *call);

// Makes an instance that is only bound. The caller releases it, or builds it and adds it to the pool.
tilec_status instance_bind(const Configuration *configuration, const Call *call, Instance **instance);
tilec_status instance_build(Instance *instance);
void instance_retain(Instance *instance);
void instance_release(Instance *instance); // NULL is ignored

// Fills in what follows from `configuration`, `binding` and `kernel`, of which only the launch region is
// read.
void describe_instance(Arena *arena, Instance *instance);

// The kernel's own, with the configuration's in their place.
Hints instance_hints(const Instance *instance);

// Whether a failed assertion of the launch region means that the arguments call for other constants.
bool is_guard(const Instance *instance, const Op *assertion);

tilec_status check_argument_count(const tilec_kernel *kernel, const tilec_value *args, int count);

// Converts a value that plainly suits a scalar of `dtype`. Gives false for any other, which is for the
// binder.
bool scalar_from_constant(DType dtype, Constant constant, uint64_t *bits);

static inline bool is_compile_time(const Symbol *symbol) {
    return symbol->kind == SYMBOL_CONSTANT || symbol->kind == SYMBOL_TYPE_VARIABLE;
}

#endif
