// tilec_kernel_specialize: fixes on a new handle all that a launch would decide.
#include <stdlib.h>

#include "runtime/launch/launch.h"

typedef struct Specializing {
    const Call *call;
    tilec_kernel *kernel;
    tilec_status status;
} Specializing;

// The instance's binding is another call's, whose scalars may have had other defaults.
static void fix_values(Compilation *compilation, void *data) {
    Specializing *job = data;
    const Configuration *decided = job->call->instance->configuration;
    const SymbolList *symbols = &job->kernel->signature->symbols;
    BindRequest request = bind_request(compilation, decided, job->call);
    const Binding *binding = bind_signature(compilation, job->kernel->signature, &request);
    VEC(Change) changes = {0};
    for (int i = 0; i < symbols->count; i++) {
        const Symbol *symbol = symbols->items[i];
        const BoundSymbol *bound = &binding->symbols[i];
        if (symbol->kind != SYMBOL_ARRAY && symbol->kind != SYMBOL_EXTENT && bound->known)
            VEC_PUSH(&compilation->arena, &changes,
                     (Change){.setting = {symbol->name, bound->value, bound->origin}});
        else if (find_setting(decided, symbol->name))
            VEC_PUSH(&compilation->arena, &changes,
                     (Change){.setting = *find_setting(decided, symbol->name)});
    }
    Configuration *fixed;
    job->status =
        configuration_derive(job->kernel->current, changes.items, changes.count, decided->hints, &fixed);
    if (!job->status)
        job->status = replace_configuration(job->kernel, fixed);
}

static tilec_status specialize(const Configuration *configuration, const tilec_value *args, int count,
                               const Target *target, tilec_kernel *fresh) {
    Call call;
    const Variant *variant;
    TRY(call_start(&call, configuration->kernel, target, args, count, DATA_OPTIONAL));
    TRY(resolve_call(&call, configuration, &variant));
    Specializing job = {&call, fresh, TILEC_OK};
    TRY(run_briefly(kernel_source(fresh), fix_values, &job, TILEC_ERROR_ARGUMENT));
    return job.status;
}

tilec_status tilec_kernel_specialize(tilec_kernel *kernel, const tilec_value *args, int count,
                                     tilec_stream stream, const tilec_options *options,
                                     tilec_kernel **specialized) {
    REQUIRE_POINTER(specialized);
    *specialized = NULL;
    REQUIRE_POINTER(kernel);
    Target target;
    tilec_kernel *fresh;
    TRY(target_of_stream(stream, options, &target));
    TRY(tilec_kernel_create(kernel->module, kernel->signature->name, &fresh));
    fresh->advise_flags = kernel->advise_flags;
    Visit visit;
    tilec_status status = specialize(visit_begin(&visit, kernel), args, count, &target, fresh);
    visit_end(&visit);
    if (status)
        tilec_kernel_destroy(fresh);
    else
        *specialized = fresh;
    return status;
}
