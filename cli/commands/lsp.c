// tilec lsp.
#include "lsp/lsp.h"

#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/report.h"

bool lsp_command(const CommandLine *line, tilec_module *no_module) {
    (void)no_module;
    LspConstant *constants = allocate((size_t)line->constants.count, sizeof *constants);
    bool ok = constants;
    for (int i = 0; ok && i < line->constants.count; i++) {
        constants[i].name = line->constants.items[i].name;
        ok = succeeded(tilec_parse_value(line->constants.items[i].value, &constants[i].value), "tilec");
    }
    LspSettings settings = {.import_folders = line->import_folders,
                            .import_folder_count = line->import_folder_count,
                            .constants = constants,
                            .constant_count = line->constants.count,
                            .arch = line->options.arch};
    ok = ok && tilec_serve_lsp(&settings);
    free(constants);
    return ok;
}
