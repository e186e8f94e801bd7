// tilec run.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arrays/compare.h"
#include "cli/arrays/host_array.h"
#include "cli/arrays/npy.h"
#include "cli/arrays/print.h"
#include "cli/commands/call.h"
#include "cli/commands/commands.h"
#include "cli/output_file.h"
#include "cli/report.h"

static bool choose_stream(const CommandLine *line, tilec_stream *stream) {
    *stream = TILEC_CPU;
    if (line->device == DEVICE_CPU || line->options.sanitize)
        return true;
    tilec_gpu_info gpu = {.size = sizeof gpu};
    tilec_status status = tilec_gpu_describe(&gpu);
    if (status == TILEC_OK)
        *stream = NULL;
    if (line->device == DEVICE_CUDA)
        return succeeded(status, "tilec");
    if (status == TILEC_OK)
        remark("tilec", "using --device cuda: %s", gpu.name);
    else
        remark("tilec", "using --device cpu, the CPU interpreter: %s", tilec_error_message());
    return true;
}

static bool can_save(const Call *call, int index) {
    const CommandLine *line = call->line;
    Assignment save = line->saves.items[index];
    int position = find_parameter(call, save.name);
    if (position < 0)
        return false;
    if (call->host[position].kind == TILEC_NONE && parameter_at(call, position)->role == TILEC_ROLE_MUTABLE)
        return complain(line->file, "-o cannot save %s, which is absent", save.name);
    if (!is_written(call, position))
        return complain(line->file, "-o saves an output or a mut array, and %s is neither", save.name);
    for (int i = 0; i < index; i++)
        if (strcmp(save.value, line->saves.items[i].value) == 0)
            return complain(save.value, "-o names this file twice");
    for (int i = 0; i < line->arguments.count; i++)
        if (!spares_input(save.value, line->arguments.items[i].value))
            return false;
    return spares_sources(save.value, tilec_kernel_module(call->kernel));
}

static bool launch_and_wait(const Call *call, tilec_kernel *kernel, const tilec_value *args,
                            tilec_stream stream, const tilec_options *options) {
    return succeeded(tilec_launch(kernel, args, call->count, stream, options), call->line->file) &&
           succeeded(tilec_synchronize(stream), call->line->file);
}

// The coarsest of the result's type and those of the inputs, whose type a kernel may round to on the way.
static double tolerance_for(const Call *call, const tilec_value *result) {
    if (call->line->tolerance >= 0)
        return call->line->tolerance;
    double tolerance = usual_tolerance(result->dtype), limit = usual_tolerance(TILEC_BF16);
    for (int position = 0; position < call->count; position++)
        if (call->host[position].kind == TILEC_ARRAY)
            tolerance = fmax(tolerance, fmin(limit, usual_tolerance(call->host[position].dtype)));
    return tolerance;
}

// Replaces a host array with the GPU's, which --check first compares with it.
static bool fetch_result(Call *call, int position) {
    const char *name = parameter_at(call, position)->name, *file = call->line->file;
    tilec_value *host = &call->host[position], result = *host;
    bool ok =
        allocate_array(&result, name) &&
        succeeded(tilec_copy(call->stream, result.as.data, call->device[position].as.data, byte_count(host)),
                  file) &&
        succeeded(tilec_synchronize(call->stream), file) &&
        (!call->line->check || compare_arrays(file, name, &result, host, tolerance_for(call, host)));
    free(host->as.data);
    *host = result;
    return ok;
}

static void ignore_line(const char *line, void *user) {
    (void)line, (void)user;
}

// With the constants that the GPU had, which choices, tuning records and sm_count() can make its own.
static bool run_reference(const Call *call) {
    tilec_options silent = {.size = sizeof silent, .print = ignore_line};
    tilec_kernel *same = NULL;
    bool ok = succeeded(tilec_kernel_specialize(call->kernel, call->device, call->count, call->stream,
                                                &call->line->options, &same),
                        call->line->file) &&
              launch_and_wait(call, same, call->host, TILEC_CPU, &silent);
    tilec_kernel_destroy(same);
    return ok;
}

static bool run_on_gpu(Call *call) {
    if (!copy_to_device(call) || !compile_call(call) ||
        !launch_and_wait(call, call->kernel, call->device, call->stream, &call->line->options) ||
        (call->line->check && !run_reference(call)))
        return false;
    bool ok = true;
    for (int position = 0; position < call->count; position++)
        if (is_written(call, position))
            ok &= fetch_result(call, position);
    return ok;
}

static bool run_on_cpu(const Call *call) {
    if (!compile_call(call) ||
        !launch_and_wait(call, call->kernel, call->host, TILEC_CPU, &call->line->options))
        return false;
    if (call->line->options.sanitize)
        remark("tilec", "--sanitize found nothing");
    if (call->line->check)
        remark("tilec", "--check had nothing to compare, as the interpreter is the reference");
    return true;
}

static bool save_results(const Call *call) {
    const Assignments *saves = &call->line->saves;
    OutputFile *files = allocate((size_t)saves->count, sizeof *files);
    if (!files)
        return false;
    bool ok = true;
    for (int i = 0; ok && i < saves->count; i++)
        if ((ok = open_output_file(&files[i], saves->items[i].value)))
            write_npy(files[i].stream, &call->host[find_parameter(call, saves->items[i].name)]);
    ok = finish_output_files(files, saves->count, ok);
    free(files);
    return ok;
}

static bool deliver_results(const Call *call) {
    if (call->line->saves.count)
        return save_results(call);
    for (int position = 0; position < call->count; position++)
        if (is_written(call, position))
            print_array(parameter_at(call, position)->name, &call->host[position]);
    return true;
}

bool run_command(const CommandLine *line, tilec_module *module) {
    tilec_stream stream;
    if (!choose_stream(line, &stream))
        return false;
    Call call;
    bool ok = open_call(&call, line, module, stream);
    for (int i = 0; ok && i < line->saves.count; i++)
        ok = can_save(&call, i);
    ok = ok && (stream == TILEC_CPU ? run_on_cpu(&call) : run_on_gpu(&call)) && deliver_results(&call);
    close_call(&call);
    return ok;
}
