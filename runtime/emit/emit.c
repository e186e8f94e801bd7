// tilec_emit: runs the compiler as far as a format needs, and hands over the result.
#include "runtime/emit/emit.h"

#include <stdlib.h>

#include "ir/print.h"
#include "runtime/base/sized.h"
#include "runtime/tune/records.h"

typedef struct Emission {
    tilec_format format;
    Gpu peeked;
    Target target;
    Call call;
    Imagined imagined;
    Generated generated;
    Bytes compiled, output;
} Emission;

static tilec_status bind(Emission *job, const Configuration *configuration, const tilec_value *args,
                         int count) {
    Call *call = &job->call;
    Tuning *tuning = NULL;
    job->imagined.for_launcher = job->imagined.needs_all_values =
        job->format == TILEC_EMIT_C || job->format == TILEC_EMIT_C_HEADER;
    if (args)
        TRY(call_start(call, configuration->kernel, &job->target, args, count, DATA_OPTIONAL));
    else
        call_imagine(call, &job->target, &job->imagined);
    TRY(call_bind(call, configuration));
    if (args && job->target.gpu)
        TRY(find_tuning(call, &tuning));
    return tuning && call_bind(call, tuning->configuration) ? call_bind(call, configuration) : TILEC_OK;
}

static tilec_status compile(Emission *job, NvrtcProduct product) {
    const Generated *generated = &job->generated;
    NvrtcJob nvrtc = {.cuda = generated->program->cuda,
                      .arch = generated->options.arch,
                      .line_info = generated->options.line_directives,
                      .product = product,
                      .driver_version = job->target.gpu ? job->target.gpu->driver->version : 0};
    return nvrtc_compile(&nvrtc, &job->compiled);
}

static void write_ir(Text *text, const Emission *job) {
    const char *pass = job->target.options.dump_after;
    if (!pass)
        print_kernel(text, job->generated.kernel);
    else
        text_append(text, job->generated.program->dump);
}

static void write_text(Compilation *compilation, void *data) {
    Emission *job = data;
    const Generated *generated = &job->generated;
    Text text = {.arena = &compilation->arena};
    switch (job->format) {
    case TILEC_EMIT_IR: write_ir(&text, job); break;
    case TILEC_EMIT_EXPLAIN: write_explanation(&text, generated); break;
    case TILEC_EMIT_EXPLAIN_JSON: write_explanation_json(&text, generated); break;
    case TILEC_EMIT_C_HEADER: write_launcher_header(&text, &job->call, generated); break;
    case TILEC_EMIT_C: write_launcher(&text, &job->call, generated, job->compiled); break;
    default: text_append(&text, generated->program->cuda); break;
    }
    job->output = (Bytes){strdup(text_string(&text)), text.length};
}

static tilec_status produce(Emission *job) {
    bool only_built = job->format == TILEC_EMIT_IR && !job->target.options.dump_after;
    TRY((only_built ? generate_ir : generate_program)(&job->call, &job->generated));
    if (job->format == TILEC_EMIT_IR && !only_built && !*job->generated.program->dump)
        return FAIL(TILEC_ERROR_PROGRAM, "there is no pass '%s'; 'all' shows each with its name",
                    job->target.options.dump_after);
    if (job->format == TILEC_EMIT_C || job->format == TILEC_EMIT_CUBIN)
        TRY(compile(job, PRODUCT_CUBIN));
    else if (job->format == TILEC_EMIT_PTX || job->format == TILEC_EMIT_PTXAS_LOG)
        TRY(compile(job, job->format == TILEC_EMIT_PTX ? PRODUCT_PTX : PRODUCT_PTXAS_LOG));
    if (job->compiled.data && job->format != TILEC_EMIT_C) {
        job->output = job->compiled;
        job->compiled = (Bytes){0};
        return TILEC_OK;
    }
    TRY(run_compiler(&job->generated.compilation, write_text, job, TILEC_ERROR_PROGRAM));
    return job->output.data ? TILEC_OK : FAIL_OUT_OF_MEMORY();
}

static tilec_status emit(Emission *job, const Configuration *configuration, const tilec_value *args,
                         int count, const tilec_options *options) {
    // Without arguments and with an architecture, the output is the same on every machine.
    TRY(take_options(options, &job->target.options));
    TRY(target_for_output(options, args || !job->target.options.arch ? &job->peeked : NULL, &job->target));
    TRY(bind(job, configuration, args, count));
    return produce(job);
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
    visit_end(&visit);
    free(job.compiled.data);
    *output = job.output.data;
    if (size)
        *size = job.output.size;
    return status;
}
