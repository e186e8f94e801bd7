// tilec check.
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/commands/kernel.h"
#include "cli/report.h"

// Sets the constants that this kernel has, and notes them in `accepted`.
static bool check_one_of_several(const CommandLine *line, tilec_module *module, const char *name,
                                 bool is_last, bool *accepted) {
    tilec_kernel *kernel = create_kernel(line, module, name);
    bool ok = kernel;
    for (int i = 0; ok && i < line->constants.count; i++) {
        tilec_status status = set_constant(kernel, line->constants.items[i]);
        accepted[i] |= status == TILEC_OK;
        if (is_last && !accepted[i])
            ok = succeeded(status, line->file);
    }
    ok = ok && set_hints(line, kernel) && succeeded(tilec_kernel_check(kernel), line->file);
    tilec_kernel_destroy(kernel);
    return ok;
}

// Each -D has to suit one of the kernels.
static bool check_each_kernel(const CommandLine *line, tilec_module *module) {
    bool *accepted = allocate((size_t)line->constants.count, sizeof *accepted), ok = accepted;
    const char *name;
    for (int i = 0; accepted && (name = tilec_module_kernel_name(module, i)); i++)
        ok &= check_one_of_several(line, module, name, !tilec_module_kernel_name(module, i + 1), accepted);
    free(accepted);
    return ok;
}

bool check_command(const CommandLine *line, tilec_module *module) {
    if (!line->kernel && !line->constants.count && !line->hints.count)
        return succeeded(tilec_module_check(module), line->file);
    if (!line->kernel && tilec_module_kernel_name(module, 0))
        return check_each_kernel(line, module);
    tilec_kernel *kernel = open_kernel(line, module);
    bool ok = kernel && succeeded(tilec_kernel_check(kernel), line->file);
    tilec_kernel_destroy(kernel);
    return ok;
}
