// The tilec command.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command_line.h"
#include "cli/report.h"

static bool obey(const CommandLine *line) {
    if (line->help) {
        print_help(line->command);
        return true;
    }
    if (line->version) {
        printf("tilec %s\n", tilec_version());
        return true;
    }
    if (!line->file)
        return line->command->run(line, NULL);
    tilec_module *module = NULL;
    bool ok = succeeded(tilec_module_load_importing(line->file, line->import_folders,
                                                    line->import_folder_count, &module),
                        line->file) &&
              line->command->run(line, module);
    ok &= report_warnings(line, module);
    tilec_module_destroy(module);
    return ok;
}

static bool flush_output(void) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           complain("tilec", "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); // so that the write fails, and its partial file is removed
    CommandLine line;
    int status = EXIT_USAGE;
    if (parse_command_line(argc, argv, &line))
        status = obey(&line) && flush_output() ? EXIT_SUCCESS : EXIT_FAILURE;
    free_command_line(&line);
    return status;
}
