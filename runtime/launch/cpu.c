// Hands a call to the interpreter.
#include <stdio.h>

#include "ir/interp/sanitizer/sanitizer.h"
#include "runtime/base/interrupt.h"
#include "runtime/launch/launch.h"
#include "runtime/queue/cpu_queue.h"

// Holds no pointer into the call, since a graph may keep it.
typedef struct CpuLaunch {
    Instance *instance;
    HostLaunch host;
    void (*print)(const char *line, void *user);
    void *print_user;
    bool sanitize;
    HostArray arrays[MAX_ARRAYS];
    uint64_t parameters[MAX_PARAMETERS];
} CpuLaunch;

static void print_line(void *context, const char *line) {
    const CpuLaunch *launch = context;
    if (launch->print)
        launch->print(line, launch->print_user);
    else
        puts(line);
}

static void report(Compilation *compilation, void *findings) {
    report_findings(compilation, findings);
}

static tilec_status run(void *data) {
    CpuLaunch *launch = data;
    const Kernel *kernel = launch->instance->kernel;
    HostLaunch host = launch->host;
    host.arrays = launch->arrays;
    host.parameters = launch->parameters;
    host.print = print_line;
    host.print_context = launch;
    Findings findings;
    findings.count = 0;
    RunResult result = launch->sanitize ? sanitize_kernel(kernel, &host, launch->instance->filled, &findings)
                                        : interpret_kernel(kernel, &host);
    if (result.status == RUN_OUT_OF_MEMORY)
        return FAIL_OUT_OF_MEMORY();
    if (result.status == RUN_INTERRUPTED)
        return FAIL_INTERRUPTED();
    // Before a failed assertion, whose cause a finding may well be.
    if (findings.count)
        return run_briefly(kernel->compilation->source, report, &findings, TILEC_ERROR_SANITIZER);
    if (result.status == RUN_OK)
        return TILEC_OK;
    describe_assertion(kernel->compilation->source,
                       (Assertion){result.assertion->pos, result.assertion->message});
    fail_assertion(tilec_error_message(), kernel->name, result.block);
    return cpu_defer_assertion();
}

static void release(void *data) {
    const CpuLaunch *launch = data;
    tilec_kernel *kernel = launch->instance->configuration->kernel;
    instance_release(launch->instance);
    tilec_kernel_destroy(kernel);
}

tilec_status launch_on_cpu(const Call *call) {
    const Kernel *kernel = call->instance->kernel;
    const Target *target = call->target;
    CpuLaunch launch = {
        .instance = call->instance,
        .host = {.grid = {call->grid[0], call->grid[1], call->grid[2]}, .sm_count = target->sm_count},
        .print = target->options.print,
        .print_user = target->options.print_user,
        .sanitize = target->options.sanitize};
    for (int i = 0; i < kernel->arrays.count; i++) {
        launch.arrays[i].data = call->arrays[i].as.data;
        memcpy(launch.arrays[i].strides, call->arrays[i].strides, sizeof launch.arrays[i].strides);
    }
    memcpy(launch.parameters, call->parameters, (size_t)kernel->parameters.count * sizeof *launch.parameters);
    instance_retain(call->instance);
    atomic_fetch_add(&call->instance->configuration->kernel->references, 1);
    return cpu_submit((CpuWork){run, release, &launch, sizeof launch});
}
