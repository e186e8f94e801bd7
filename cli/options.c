// The options, and a reader for the value of each.
#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_ARCH = 80, MAX_ARCH = 999, MAX_ALIGNMENT = 1 << 30 };

bool read_assignment(Assignments *list, char *text) {
    char *equals = strchr(text, '=');
    if (!equals || equals == text || !equals[1])
        return false;
    *equals = '\0';
    list->items[list->count++] = (Assignment){text, equals + 1};
    return true;
}

// Returns what follows the digits, or NULL.
static const char *read_digits(const char *text, uint64_t limit, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno && *number <= limit ? end : NULL;
}

static bool read_whole_number(const char *text, uint64_t limit, uint64_t *number) {
    const char *end = read_digits(text, limit, number);
    return end && !*end;
}

static bool read_kernel(CommandLine *line, char *value) {
    line->kernel = value;
    return *value;
}

static bool read_range(const char *text, tilec_range *range) {
    uint64_t first, last;
    const char *dots = read_digits(text, INT64_MAX, &first);
    if (!dots || strncmp(dots, "..", 2) != 0 || !read_whole_number(dots + 2, INT64_MAX, &last))
        return false;
    range->first = (int64_t)first;
    range->last = (int64_t)last;
    return true;
}

// A range overrides a value in the library, so a later value must remove it here.
static bool read_constant(CommandLine *line, char *text) {
    if (!read_assignment(&line->constants, text))
        return false;
    Assignment constant = line->constants.items[line->constants.count - 1];
    int kept = 0;
    for (int i = 0; i < line->options.range_count; i++)
        if (strcmp(line->ranges[i].name, constant.name) != 0)
            line->ranges[kept++] = line->ranges[i];
    line->options.range_count = kept;
    if (!strstr(constant.value, ".."))
        return true;
    line->constants.count--;
    line->ranges[line->options.range_count++].name = constant.name;
    if (read_range(constant.value, &line->ranges[kept]))
        return true;
    text[strlen(text)] = '='; // for the message
    return false;
}

static bool read_hint(CommandLine *line, char *value) {
    return read_assignment(&line->hints, value);
}

static bool read_import_folder(CommandLine *line, char *value) {
    line->import_folders[line->import_folder_count++] = value;
    return *value;
}

static bool read_arch(CommandLine *line, char *value) {
    uint64_t arch;
    const char *end = strncmp(value, "sm_", 3) == 0 ? read_digits(value + 3, MAX_ARCH, &arch) : NULL;
    if (!end || arch < OLDEST_ARCH)
        return false;
    line->archs[line->options.arch_count++] = line->options.arch = (int)arch;
    return !*end || (arch >= 90 && strcmp(end, "a") == 0);
}

static bool read_alignment(CommandLine *line, char *value) {
    uint64_t bytes;
    bool ok = read_whole_number(value, MAX_ALIGNMENT, &bytes) && bytes && !(bytes & (bytes - 1));
    line->options.alignment = (int)bytes;
    return ok;
}

static bool read_format(CommandLine *line, char *value) {
    static const struct {
        const char *name;
        tilec_format format;
    } formats[] = {
        {"cuda", TILEC_EMIT_CUDA},   {"ir", TILEC_EMIT_IR}, {"ptx", TILEC_EMIT_PTX},
        {"cubin", TILEC_EMIT_CUBIN}, {"c", TILEC_EMIT_C},   {"ptxas-log", TILEC_EMIT_PTXAS_LOG},
    };
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcmp(value, formats[i].name) == 0) {
            line->format = formats[i].format;
            return true;
        }
    return false;
}

static bool read_output(CommandLine *line, char *value) {
    line->output = strcmp(value, "-") == 0 ? NULL : value;
    return *value;
}

static bool read_depfile(CommandLine *line, char *value) {
    line->depfile = value;
    return *value;
}

static bool read_dump_after(CommandLine *line, char *value) {
    line->options.dump_after = value;
    return *value;
}

static bool read_save(CommandLine *line, char *value) {
    return read_assignment(&line->saves, value);
}

static bool read_device(CommandLine *line, char *value) {
    static const char *const names[] = {[DEVICE_AUTO] = "auto", [DEVICE_CPU] = "cpu", [DEVICE_CUDA] = "cuda"};
    for (line->device = DEVICE_AUTO; line->device <= DEVICE_CUDA; line->device++)
        if (strcmp(value, names[line->device]) == 0)
            return true;
    return false;
}

static bool read_tolerance(CommandLine *line, char *value) {
    char *end;
    line->tolerance = strtod(value, &end);
    return end != value && !*end && isfinite(line->tolerance) && line->tolerance >= 0;
}

static bool read_seed(CommandLine *line, char *value) {
    return read_whole_number(value, UINT64_MAX, &line->seed);
}

static bool read_nothing(CommandLine *line, char *value) {
    (void)line, (void)value;
    return true;
}

#define SWITCH(function, field)                                                                              \
    static bool function(CommandLine *line, char *value) {                                                   \
        (void)value;                                                                                         \
        line->field = true;                                                                                  \
        return true;                                                                                         \
    }

SWITCH(read_check, check)
SWITCH(read_json, json)
SWITCH(read_sanitize, options.sanitize)
SWITCH(read_silence, silences_warnings)
SWITCH(read_werror, fails_on_warnings)
SWITCH(read_line_info, options.line_info)
SWITCH(read_dependent_launch, options.dependent_launch)
SWITCH(read_ignore_tuning, options.ignore_tuning)

enum {
    SHIPPING = COMPILE | PREPARE,
    LAUNCHING = RUN | BENCH | TUNE,
    GENERATING = COMPILE | EXPLAIN | PREPARE | LAUNCHING,
    EVERY = CHECK | GENERATING
};

const Option OPTIONS[] = {
    {"-k", "NAME", EVERY, read_kernel, "the kernel, when the file has several"},
    {"-D", "NAME=VALUE", (EVERY & ~SHIPPING) | LSP, read_constant,
     "sets a constant, a type variable or an extent"},
    {"-D", "NAME=VALUE|FIRST..LAST", SHIPPING, read_constant,
     "sets a constant, a type variable or an extent; a range is for prepare and --emit c"},
    {"-I", "FOLDER", EVERY | LSP, read_import_folder, "also looks there for imports"},
    {"--hint", "NAME=VALUE", EVERY, read_hint, "overrides warps, stages, cluster, occupancy, split or copy"},
    {"--arch", "sm_80|sm_90a|...", EVERY | LSP, read_arch,
     "sm_80 or later; default: the GPU present, else sm_90a"},
    {"--align", "1|2|4|8|16|...", COMPILE | EXPLAIN, read_alignment,
     "the bytes that divide each base and row pitch; default: contiguous arrays"},
    {"--emit", "cuda|ir|ptx|cubin|c|ptxas-log", COMPILE, read_format, "what to write; default: cuda"},
    {"-o", "OUT", COMPILE, read_output, "where; with --emit c, NAME.c also writes NAME.h"},
    {"--depfile", "FILE", COMPILE, read_depfile, "with -o: also writes a make rule that lists the imports"},
    {"--dump-after", "PASS", COMPILE, read_dump_after,
     "with --emit ir: the IR after this pass, or after all"},
    {"-o", "NAME=FILE.npy", RUN, read_save, "saves an output or a mut array instead of printing"},
    {"--device", "auto|cpu|cuda", RUN, read_device, "default: auto, the GPU if there is one"},
    {"--check", NULL, RUN, read_check, "also runs the CPU interpreter, and compares"},
    {"--sanitize", NULL, RUN, read_sanitize,
     "on the CPU, reports races, reads of unwritten memory and unwritten outputs"},
    {"--tolerance", "NUMBER", RUN, read_tolerance, "the relative error that --check allows in floats"},
    {"--seed", "INTEGER", LAUNCHING, read_seed, "for the inputs that are left out; default: 0"},
    {"--ignore-tuning", NULL, RUN | BENCH | PREPARE, read_ignore_tuning,
     "uses the defaults, whatever `tune` has found"},
    {"--json", NULL, EXPLAIN | BENCH, read_json, "prints JSON"},
    {"--line-info", NULL, GENERATING, read_line_info, "keeps source lines, for profilers"},
    {"--dependent-launch", NULL, GENERATING, read_dependent_launch,
     "lets the kernel start while the previous one finishes"},
    {"-w", NULL, EVERY, read_silence, "prints no warnings"},
    {"-Werror", NULL, EVERY, read_werror, "makes warnings errors"},
    {"--stdio", NULL, LSP, read_nothing, "changes nothing; some editors add it"},
    {0},
};
