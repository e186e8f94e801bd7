// tilec_infer. Python asks it for the outputs of each new shape, so it goes to the binder only if no instance
// that a launch has left will do.
#include "runtime/kernel/call.h"

// Gives false for arguments whose faults the binder must word.
static bool take_given_arrays(Call *call, const Signature *signature) {
    for (int i = 0; i < signature->parameters.count; i++) {
        const Symbol *symbol = signature->parameters.items[i];
        if (symbol->kind != SYMBOL_ARRAY)
            continue;
        if (i >= call->count || call->args[i].kind == TILEC_NONE) {
            *(symbol->is_optional ? &call->absent : &call->missing) |= (uint64_t)1 << symbol->array_index;
            continue;
        }
        const tilec_value *given = &call->args[i];
        if (given->kind != TILEC_ARRAY || given->rank != symbol->rank)
            return false;
        for (int axis = 0; axis < given->rank; axis++)
            if ((uint64_t)given->shape[axis] >> MAX_EXTENT_BITS)
                return false;
        call->arrays[symbol->array_index] = given->rank ? *given : tilec_vector(NULL, given->dtype, 1);
    }
    return true;
}

static tilec_value argument_at(const Call *call, int index) {
    return index < call->count ? call->args[index] : (tilec_value){0};
}

static void infer_from_instance(const Call *call, tilec_value *expected) {
    const SymbolList *parameters = &call->instance->binding->signature->parameters;
    for (int i = 0; i < parameters->count; i++) {
        const Symbol *symbol = parameters->items[i];
        int array = symbol->array_index;
        expected[i] = symbol->kind != SYMBOL_ARRAY || call->absent >> array & 1
                          ? argument_at(call, i)
                          : tilec_array(NULL, (tilec_dtype)call->instance->kernel->arrays.items[array]->dtype,
                                        symbol->rank, call->arrays[array].shape, NULL);
    }
}

typedef struct Inference {
    const Configuration *configuration;
    const Call *call;
    tilec_value *expected;
} Inference;

static void infer_by_binding(Compilation *compilation, void *data) {
    const Inference *job = data;
    const Signature *signature = job->configuration->kernel->signature;
    BindRequest request = bind_request(compilation, job->configuration, job->call);
    for (int i = 0; i < signature->arrays.count; i++)
        ((PassedArray *)request.arrays)[i].converts = true;
    const Binding *binding = bind_signature(compilation, signature, &request);
    for (int i = 0; i < signature->parameters.count; i++) {
        const Symbol *symbol = signature->parameters.items[i];
        const BoundSymbol *bound = &binding->symbols[symbol->index];
        job->expected[i] =
            symbol->kind != SYMBOL_ARRAY || bound->absent
                ? argument_at(job->call, i)
                : tilec_array(NULL, (tilec_dtype)bound->dtype, symbol->rank, bound->shape, NULL);
    }
}

tilec_status tilec_infer(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                         tilec_value *expected) {
    REQUIRE_POINTER(kernel);
    REQUIRE_POINTER(expected);
    Target target;
    Call call;
    TRY(check_argument_count(kernel, args, count));
    TRY(target_of_stream(stream, NULL, &target));
    call_imagine(&call, &target, NULL);
    call.args = args;
    call.count = count;
    Visit visit;
    Inference job = {visit_begin(&visit, kernel), &call, expected};
    tilec_status status = TILEC_OK;
    if (take_given_arrays(&call, kernel->signature) && call_find(&call, job.configuration))
        infer_from_instance(&call, expected);
    else
        status = run_briefly(kernel_source(kernel), infer_by_binding, &job, TILEC_ERROR_ARGUMENT);
    visit_end(&visit);
    return status;
}
