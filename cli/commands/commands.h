// The commands. Each has complained if it returns false.
#ifndef TILEC_CLI_COMMANDS_COMMANDS_H
#define TILEC_CLI_COMMANDS_COMMANDS_H

#include "cli/command_line.h"

bool check_command(const CommandLine *line, tilec_module *module);
bool compile_command(const CommandLine *line, tilec_module *module);
bool explain_command(const CommandLine *line, tilec_module *module);
bool run_command(const CommandLine *line, tilec_module *module);
bool bench_command(const CommandLine *line, tilec_module *module);
bool tune_command(const CommandLine *line, tilec_module *module);
bool prepare_command(const CommandLine *line, tilec_module *module);
bool lsp_command(const CommandLine *line, tilec_module *no_module);

#endif
