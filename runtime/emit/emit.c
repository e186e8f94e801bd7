// tilec_emit: runs the compiler as far as a format needs, and hands over the result.
#include "runtime/emit/emit.h"

#include <stdlib.h>

#include "ir/print.h"
#include "runtime/base/sized.h"
#include "runtime/emit/launcher.h"
#include "runtime/launch/launch.h"

typedef struct Emission {
    tilec_format format;
    Gpu peeked;
    Target target;
    Call call;
    Imagined imagined;
    Ranked *ranking;
    int ranked_count;
    Generated generated;
    Explanation explanation;
    Shipment shipment;
    Bytes cubin, log, output;
} Emission;

static bool is_launcher(tilec_format format) {
    return format == TILEC_EMIT_C || format == TILEC_EMIT_C_HEADER;
}

static bool is_explanation(tilec_format format) {
    return format == TILEC_EMIT_EXPLAIN || format == TILEC_EMIT_EXPLAIN_JSON;
}

static tilec_status generate(const Call *call, void *data) {
    Emission *job = data;
    compilation_free(&job->generated.compilation);
    bool only_built = job->format == TILEC_EMIT_IR && !job->target.options.dump_after;
    return (only_built ? generate_ir : generate_program)(call, &job->generated);
}

static tilec_status resolve(Emission *job, const Configuration *configuration, const tilec_value *args,
                            int count) {
    Call *call = &job->call;
    if (args)
        TRY(call_start(call, configuration->kernel, &job->target, args, count, DATA_OPTIONAL));
    else
        call_imagine(call, &job->target, &job->imagined);
    TRY(call_bind(call, configuration));
    job->explanation.has_choices = call->instance->combination_count > 1;
    if (is_explanation(job->format) && has_picks(call->instance))
        TRY(rank_combinations(call, false, &job->ranking, &job->ranked_count));
    return (args ? tune_and_acquire : choose_and_acquire)(call, generate, job);
}

// It does without ptxas's report if NVRTC cannot give one.
static tilec_status gather_explanation(Emission *job) {
    Explanation *explanation = &job->explanation;
    const Call *call = explanation->call = &job->call;
    explanation->generated = &job->generated;
    if (!call->is_vague)
        explanation->estimate =
            estimate_time(&job->generated.program->cost, &call->model, call->parameters, call->grid);
    for (int i = job->ranked_count - 1; i >= 0; i--)
        if (same_hash(job->ranking[i].outline->key, call->instance->key))
            explanation->estimate = job->ranking[i].estimate;
        else if (explanation->has_choices)
            explanation->runner_up = job->ranking[i];
    tilec_status status = compiling_is_forbidden()
                              ? TILEC_ERROR_UNAVAILABLE
                              : compile_program(call, &job->generated, &job->cubin, &job->log);
    if (!status)
        explanation->ptxas = read_ptxas_log(job->log.data);
    return status == TILEC_ERROR_MEMORY || status == TILEC_ERROR_CANCELLED ? status : TILEC_OK;
}

static void write_text(Compilation *compilation, void *data) {
    Emission *job = data;
    const Generated *generated = &job->generated;
    Text text = {.arena = &compilation->arena};
    switch (job->format) {
    case TILEC_EMIT_IR:
        if (job->target.options.dump_after)
            text_append(&text, generated->program->dump);
        else
            print_kernel(&text, generated->kernel);
        break;
    case TILEC_EMIT_EXPLAIN: write_explanation(&text, &job->explanation); break;
    case TILEC_EMIT_EXPLAIN_JSON: write_explanation_json(&text, &job->explanation); break;
    case TILEC_EMIT_C_HEADER: write_shipment_header(&text, &job->shipment); break;
    case TILEC_EMIT_C: write_shipment(&text, &job->shipment); break;
    default: text_append(&text, generated->program->cuda); break;
    }
    job->output = (Bytes){strdup(text_string(&text)), text.length};
}

static tilec_status give_text(Emission *job, Compilation *compilation) {
    TRY(run_compiler(compilation, write_text, job, TILEC_ERROR_PROGRAM));
    return job->output.data ? TILEC_OK : FAIL_OUT_OF_MEMORY();
}

// Not from the cache, which outlives an upgrade of NVRTC.
static tilec_status give_compiled(Emission *job) {
    NvrtcJob nvrtc = cubin_job(&job->call, &job->generated);
    if (job->format == TILEC_EMIT_PTX) {
        nvrtc.product = PRODUCT_PTX;
        return nvrtc_compile(&nvrtc, &job->output);
    }
    bool wants_log = job->format == TILEC_EMIT_PTXAS_LOG;
    Bytes *log = wants_log ? &job->output : &job->log;
    TRY(nvrtc_compile_logged(&nvrtc, wants_log ? &job->cubin : &job->output, log));
    warn_of_binary(&job->call, &job->generated, log->data);
    return TILEC_OK;
}

static tilec_status emit_variant(Emission *job, const Configuration *configuration, const tilec_value *args,
                                 int count) {
    const char *pass = job->target.options.dump_after;
    TRY(resolve(job, configuration, args, count));
    if (job->format == TILEC_EMIT_IR && pass && !*job->generated.program->dump)
        return FAIL(TILEC_ERROR_PROGRAM, "there is no pass '%s'; 'all' shows each with its name", pass);
    if (job->format > TILEC_EMIT_C)
        return give_compiled(job);
    if (is_explanation(job->format))
        TRY(gather_explanation(job));
    return give_text(job, &job->generated.compilation);
}

static tilec_status emit_launcher(Emission *job, const Configuration *configuration, const tilec_value *args,
                                  int count) {
    Shipment *shipment = &job->shipment;
    if (args)
        TRY(resolve(job, configuration, args, count));
    TRY(args ? ship_call(shipment, &job->call)
             : plan_shipment(shipment, configuration, &job->target.options, job->target.gpu, FOR_LAUNCHER));
    if (job->format == TILEC_EMIT_C)
        TRY(compile_shipment(shipment));
    // The writers report through the first variant's kernel.
    return give_text(job, &shipment->variants[0]->generated.compilation);
}

static tilec_status emit(Emission *job, const Configuration *configuration, const tilec_value *args,
                         int count, const tilec_options *options) {
    const tilec_options *taken = &job->target.options;
    TRY(take_options(options, &job->target.options));
    if ((taken->range_count || taken->arch_count) && (args || !is_launcher(job->format)))
        return FAIL(TILEC_ERROR_ARGUMENT,
                    "ranges and lists of architectures are only for a launcher in C, without arguments");
    // Without arguments and with an architecture, the output is the same on every machine.
    bool looks_for_gpu = args || !(taken->arch || taken->arch_count);
    TRY(target_for_output(options, looks_for_gpu ? &job->peeked : NULL, &job->target));
    return (is_launcher(job->format) ? emit_launcher : emit_variant)(job, configuration, args, count);
}

tilec_status tilec_emit(tilec_kernel *kernel, const tilec_value *args, int count, tilec_format format,
                        const tilec_options *options, char **output, size_t *size) {
    REQUIRE_POINTER(output);
    *output = NULL;
    REQUIRE_POINTER(kernel);
    if ((unsigned)format > TILEC_EMIT_PTXAS_LOG)
        return FAIL(TILEC_ERROR_ARGUMENT, "tilec_emit: there is no format %d", (int)format);
    Emission job = {.format = format};
    Visit visit;
    tilec_status status = emit(&job, visit_begin(&visit, kernel), args, count, options);
    compilation_free(&job.generated.compilation);
    shipment_free(&job.shipment);
    visit_end(&visit);
    free(job.ranking);
    free(job.cubin.data);
    free(job.log.data);
    *output = job.output.data;
    if (size)
        *size = job.output.size;
    return status;
}
