// tilec_infer_formulas.
#include "ir/check/formulas.h"

#include <string.h>

#include "runtime/base/value.h"
#include "runtime/kernel/instance.h"

typedef struct Job {
    const Signature *signature;
    const Configuration *configuration;
    const Target *target;
    const tilec_value *args;
    int count;
    char **json;
} Job;

// The arrays are not passed, since their shapes would bind the extents. Their types become settings, in an
// order that lets the first array win, and the kernel's own settings over that.
static void describe(Compilation *compilation, void *data) {
    const Job *job = data;
    const Configuration *configuration = job->configuration;
    const Signature *signature = job->signature;
    VEC(Setting) settings = {0};
    bool *given = ARENA_ARRAY(&compilation->arena, bool, signature->parameters.count);
    bool gives_scalars = false;
    for (int i = signature->parameters.count - 1; i >= 0; i--) {
        const Symbol *symbol = signature->parameters.items[i], *variable = symbol->type_variable;
        given[i] = i < job->count && job->args[i].kind != TILEC_NONE;
        gives_scalars |= given[i] && symbol->kind == SYMBOL_SCALAR;
        if (symbol->is_optional)
            VEC_PUSH(&compilation->arena, &settings,
                     (Setting){symbol->name, {.kind = CONSTANT_BOOL, .truth = given[i]}, NULL});
        else if (symbol->kind == SYMBOL_ARRAY && variable && given[i] && is_dtype(job->args[i].dtype))
            VEC_PUSH(&compilation->arena, &settings,
                     (Setting){variable->name,
                               {.kind = CONSTANT_TYPE, .dtype = (DType)job->args[i].dtype},
                               symbol->name});
    }
    for (int i = 0; i < configuration->setting_count; i++)
        VEC_PUSH(&compilation->arena, &settings, configuration->settings[i]);
    // The binder would hold the defaults of those scalars against `requires`.
    BindRequest request = {.settings = settings.items,
                           .setting_count = settings.count,
                           .sm_count = job->target->sm_count,
                           .architecture = job->target->options.arch,
                           .defers_requirements = gives_scalars};
    *job->json =
        strdup(describe_formulas(compilation, bind_signature(compilation, signature, &request), given));
}

tilec_status tilec_infer_formulas(tilec_kernel *kernel, const tilec_value *args, int count,
                                  tilec_stream stream, char **json) {
    REQUIRE_POINTER(json);
    *json = NULL;
    REQUIRE_POINTER(kernel);
    TRY(check_argument_count(kernel, args, count));
    // A tracer may work for a GPU that this machine lacks.
    Gpu gpu;
    Target target;
    TRY(stream == TILEC_CPU ? target_of_stream(stream, NULL, &target)
                            : target_for_output(NULL, &gpu, &target));
    Visit visit;
    Job job = {kernel->signature, visit_begin(&visit, kernel), &target, args, count, json};
    tilec_status status = run_briefly(kernel_source(kernel), describe, &job, TILEC_ERROR_ARGUMENT);
    visit_end(&visit);
    return status || *json ? status : FAIL_OUT_OF_MEMORY();
}
