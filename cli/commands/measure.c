// tilec bench and tilec tune.
#include <stdio.h>
#include <string.h>

#include "cli/commands/call.h"
#include "cli/commands/commands.h"
#include "cli/report.h"

static void print_timing(const Call *call, const tilec_timing *timing) {
    const char *kernel = tilec_kernel_name(call->kernel);
    if (call->line->json) {
        printf("{\"kernel\": \"%s\", \"seconds\": %.6g, \"runs\": %d, \"bytes\": %.0f, \"flops\": %.0f}\n",
               kernel, timing->seconds, timing->runs, timing->bytes, timing->flops);
        return;
    }
    printf("%s: %.2f us (median of %d), %.1f GB/s", kernel, timing->seconds * 1e6, timing->runs,
           timing->bytes / timing->seconds / 1e9);
    if (timing->flops > 0)
        printf(", %.1f TFLOP/s", timing->flops / timing->seconds / 1e12);
    putchar('\n');
}

static bool bench(const Call *call) {
    tilec_timing timing = {.size = sizeof timing};
    bool ok = succeeded(tilec_bench(call->kernel, call->device, call->count, call->stream,
                                    &call->line->options, &timing),
                        call->line->file) &&
              report_warnings(call->line, tilec_kernel_module(call->kernel));
    if (ok)
        print_timing(call, &timing);
    return ok;
}

static bool print_trial(const tilec_trial *trial, void *kernel) {
    const char *settings = *trial->settings ? trial->settings : "the defaults";
    if (trial->winner)
        printf("%s: %s, %.2f us\n", tilec_kernel_name(kernel), settings, trial->seconds * 1e6);
    else if (trial->skipped)
        fprintf(stderr, "[%d/%d] %s: skipped: %.*s\n", trial->done, trial->total, settings,
                (int)strcspn(trial->skipped, "\n"), trial->skipped);
    else
        fprintf(stderr, "[%d/%d] %s: %.2f us\n", trial->done, trial->total, settings, trial->seconds * 1e6);
    return true;
}

static bool tune(const Call *call) {
    return succeeded(tilec_tune(call->kernel, call->device, call->count, call->stream, &call->line->options,
                                print_trial, call->kernel),
                     call->line->file);
}

static bool measure(const CommandLine *line, tilec_module *module, bool (*action)(const Call *)) {
    tilec_gpu_info gpu = {.size = sizeof gpu};
    if (!succeeded(tilec_gpu_describe(&gpu), "tilec"))
        return false;
    remark("tilec", "measuring on %s", gpu.name);
    Call call;
    bool ok = open_call(&call, line, module, NULL) && copy_to_device(&call) && action(&call);
    close_call(&call);
    return ok;
}

bool bench_command(const CommandLine *line, tilec_module *module) {
    return measure(line, module, bench);
}

bool tune_command(const CommandLine *line, tilec_module *module) {
    return measure(line, module, tune);
}
