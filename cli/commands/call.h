// A kernel with its arguments, as `run`, `bench` and `tune` launch it.
#ifndef TILEC_CLI_COMMANDS_CALL_H
#define TILEC_CLI_COMMANDS_CALL_H

#include "cli/command_line.h"

typedef struct Call {
    const CommandLine *line;
    tilec_kernel *kernel;
    int count;
    tilec_value *host;   // for each parameter; the arrays are host arrays
    tilec_value *device; // the same, after `copy_to_device`
    tilec_stream stream;
} Call;

// Reads NAME=VALUE..., converts types, and makes up the arrays that were left out. Close the call whatever
// the result.
bool open_call(Call *call, const CommandLine *line, tilec_module *module, tilec_stream stream);
void close_call(Call *call);

const tilec_parameter *parameter_at(const Call *call, int position);
// Complains and returns -1 if there is none.
int find_parameter(const Call *call, const char *name);
bool is_written(const Call *call, int position); // an output, or a `mut` array that is present

// Compiles, and reports the warnings, so that -Werror stops the command before anything runs.
bool compile_call(const Call *call);

// Gives `call->device` its own copy of each array, in the GPU's memory.
bool copy_to_device(Call *call);

#endif
