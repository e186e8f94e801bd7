// The kernel that a command works on.
#ifndef TILEC_CLI_COMMANDS_KERNEL_H
#define TILEC_CLI_COMMANDS_KERNEL_H

#include "cli/command_line.h"

// Looks up the kernel of -k, with -D and --hint set. Returns NULL after complaining.
tilec_kernel *open_kernel(const CommandLine *line, tilec_module *module);

// Its steps.
tilec_kernel *create_kernel(const CommandLine *line, tilec_module *module, const char *name);
tilec_status set_constant(tilec_kernel *kernel, Assignment constant);
bool set_hints(const CommandLine *line, tilec_kernel *kernel);

#endif
