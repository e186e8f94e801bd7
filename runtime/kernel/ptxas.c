#include "runtime/kernel/ptxas.h"

#include <stdlib.h>

#include "runtime/kernel/describe.h"

NvrtcJob cubin_job(const Call *call, const Generated *generated) {
    const Gpu *gpu = call->target->gpu;
    return (NvrtcJob){.cuda = generated->program->cuda,
                      .arch = generated->options.arch,
                      .line_info = generated->options.line_directives,
                      .fallback_blocks = generated->program->fallback_blocks,
                      .product = PRODUCT_CUBIN,
                      .driver_version = gpu ? gpu->driver->version : 0};
}

tilec_status compile_program(const Call *call, const Generated *generated, Bytes *cubin, Bytes *log) {
    NvrtcJob job = cubin_job(call, generated);
    return compile_logged(&job, cubin, log);
}

typedef struct Warning {
    const Call *call;
    const Program *program;
    PtxasReport report;
} Warning;

static void report_binary(Compilation *compilation, void *data) {
    const Warning *job = data;
    SourcePos pos = job->call->instance->kernel->pos;
    Text name = {.arena = &compilation->arena};
    write_instance(&name, job->call->instance);
    if (job->report.spill_bytes)
        report_warning(
            compilation, pos,
            "%s spills %d bytes of each thread's registers to memory; try smaller tiles or more warps",
            text_string(&name), job->report.spill_bytes);
    if (job->report.serialized)
        report_warning(compilation, job->program->mmas.count ? job->program->mmas.items[0].pos : pos,
                       "ptxas serialized the wgmmas of %s, so its products do not overlap",
                       text_string(&name));
}

void warn_of_binary(const Call *call, const Generated *generated, const char *log) {
    Warning job = {call, generated->program, read_ptxas_log(log)};
    Compilation compilation = {.source = call->instance->compilation.source};
    run_and_warn(call->instance->configuration->kernel->module, &compilation, report_binary, &job,
                 TILEC_ERROR_PROGRAM);
    compilation_free(&compilation);
}

// Code for an older GPU is assembled by the driver, which keeps no log.
tilec_status warn_of_variant(const Call *call) {
    if (!call->grid[0] || !call->target->gpu || call->target->options.arch != call->target->gpu->arch)
        return TILEC_OK;
    Generated generated = {0};
    Bytes cubin = {0}, log = {0};
    tilec_status status = generate_program(call, &generated);
    if (!status)
        status = compile_program(call, &generated, &cubin, &log);
    if (!status)
        warn_of_binary(call, &generated, log.data);
    free(cubin.data);
    free(log.data);
    compilation_free(&generated.compilation);
    return status;
}
