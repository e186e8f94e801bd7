// Runs or records the work of TILEC_CPU. Each thread has a queue of its own.
#include "runtime/queue/cpu_queue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ASSERTION_BYTES = 2048 };

struct CpuCommand {
    CpuCommand *next;
    CpuWork work;
    max_align_t data[];
};

static _Thread_local struct {
    CpuCommand *recorded;
    CpuCommand **end; // NULL unless capturing
    char failed_assertion[MAX_ASSERTION_BYTES];
} queue;

static tilec_status record(CpuWork work) {
    CpuCommand *command = malloc(sizeof *command + work.size);
    if (!command)
        return FAIL_OUT_OF_MEMORY();
    *command = (CpuCommand){.work = work};
    command->work.data = memcpy(command->data, work.data, work.size);
    *queue.end = command;
    queue.end = &command->next;
    return TILEC_OK;
}

tilec_status cpu_submit(CpuWork work) {
    bool recording = queue.end;
    tilec_status status = recording ? record(work) : work.run ? work.run(work.data) : TILEC_OK;
    if (work.release && (!recording || status))
        work.release(work.data);
    return status;
}

tilec_status cpu_defer_assertion(void) {
    if (!queue.failed_assertion[0])
        snprintf(queue.failed_assertion, sizeof queue.failed_assertion, "%s", tilec_error_message());
    return TILEC_OK;
}

tilec_status cpu_synchronize(void) {
    if (queue.end)
        return FAIL(TILEC_ERROR_ARGUMENT, "cannot wait for a stream that is being captured");
    if (!queue.failed_assertion[0])
        return TILEC_OK;
    set_error_message("%s", queue.failed_assertion);
    queue.failed_assertion[0] = '\0';
    return TILEC_ERROR_ASSERTION;
}

bool cpu_is_capturing(void) {
    return queue.end;
}

tilec_status cpu_capture_begin(void) {
    if (queue.end)
        return FAIL(TILEC_ERROR_ARGUMENT, "the stream is being captured already");
    queue.recorded = NULL;
    queue.end = &queue.recorded;
    return TILEC_OK;
}

tilec_status cpu_capture_end(CpuCommand **commands) {
    if (!queue.end)
        return FAIL(TILEC_ERROR_ARGUMENT, "the stream is not being captured");
    *commands = queue.recorded;
    queue.recorded = NULL;
    queue.end = NULL;
    return TILEC_OK;
}

tilec_status cpu_replay(CpuCommand *commands) {
    if (queue.end)
        return FAIL(TILEC_ERROR_ARGUMENT, "cannot launch a graph into a stream that is being captured");
    for (CpuCommand *command = commands; command; command = command->next)
        if (command->work.run)
            TRY(command->work.run(command->work.data));
    return TILEC_OK;
}

void cpu_commands_free(CpuCommand *commands) {
    while (commands) {
        CpuCommand *next = commands->next;
        if (commands->work.release)
            commands->work.release(commands->work.data);
        free(commands);
        commands = next;
    }
}
