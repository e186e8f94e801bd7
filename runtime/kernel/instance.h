// A kernel built for one set of constants and types, with what it takes to check arguments against it fast.
#ifndef TILEC_RUNTIME_KERNEL_INSTANCE_H
#define TILEC_RUNTIME_KERNEL_INSTANCE_H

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
} ParameterSource;

typedef struct Instance {
    struct Instance *next;
    Configuration *configuration;
    int arch;
    // The element types that were passed. They can differ from the kernel's, as f32 does from tf32.
    tilec_dtype passed_dtypes[MAX_ARRAYS];
    Compilation compilation;
    const Binding *binding; // of the call that led to it: only its constants and types hold for others
    const Kernel *kernel;
    const LaunchCode *launch_code;
    ParameterSource *sources;
    int named_count; // the parameters that have sources; they come first
    uint64_t filled; // a bit for each array that has a fill
    _Atomic(struct Variant *) variants;
    _Atomic(struct Tuning *) tunings;
} Instance;

// Makes an instance that is only bound: to `args`, or to nothing if that is NULL. The caller frees it, or
// builds it and puts it in its configuration.
tilec_status instance_bind(Configuration *configuration, const Target *target, const tilec_value *args,
                           int count, Instance **instance);
tilec_status instance_build(Instance *instance);
void instance_free(Instance *instance);

tilec_status check_argument_count(const tilec_kernel *kernel, const tilec_value *args, int count);

// Converts a value that plainly suits a scalar of `dtype`. Gives false for any other, which is for the
// binder.
bool scalar_from_constant(DType dtype, Constant constant, uint64_t *bits);

static inline bool is_compile_time(const Symbol *symbol) {
    return symbol->kind == SYMBOL_CONSTANT || symbol->kind == SYMBOL_TYPE_VARIABLE;
}

// Whether two bindings of one signature agree on all constants and types.
bool same_constants(const Binding *a, const Binding *b);

#endif
