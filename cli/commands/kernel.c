// Applies -k, -D and --hint.
#include "cli/commands/kernel.h"

#include "cli/report.h"

tilec_status set_constant(tilec_kernel *kernel, Assignment constant) {
    tilec_value value;
    tilec_status status = tilec_parse_value(constant.value, &value);
    if (status != TILEC_OK)
        return status;
    value.origin = "-D";
    return tilec_kernel_set(kernel, constant.name, value);
}

bool set_hints(const CommandLine *line, tilec_kernel *kernel) {
    for (int i = 0; i < line->hints.count; i++) {
        Assignment hint = line->hints.items[i];
        if (!succeeded(tilec_kernel_set_hint(kernel, hint.name, hint.value), line->file))
            return false;
    }
    return true;
}

tilec_kernel *create_kernel(const CommandLine *line, tilec_module *module, const char *name) {
    tilec_kernel *kernel = NULL;
    if (succeeded(tilec_kernel_create(module, name, &kernel), line->file))
        tilec_kernel_advise_flags(kernel);
    else if (!name && tilec_module_kernel_name(module, 1))
        remark(line->file, "choose one as in -k %s", tilec_module_kernel_name(module, 0));
    return kernel;
}

tilec_kernel *open_kernel(const CommandLine *line, tilec_module *module) {
    tilec_kernel *kernel = create_kernel(line, module, line->kernel);
    bool ok = kernel;
    for (int i = 0; ok && i < line->constants.count; i++)
        ok = succeeded(set_constant(kernel, line->constants.items[i]), line->file);
    if (ok && set_hints(line, kernel))
        return kernel;
    tilec_kernel_destroy(kernel);
    return NULL;
}
