// What the user typed.
#ifndef TILEC_CLI_COMMAND_LINE_H
#define TILEC_CLI_COMMAND_LINE_H

#include <tilec.h>

enum { EXIT_USAGE = 2 };

// Bits, so that an option can list the commands that take it.
typedef enum CommandId {
    CHECK = 1,
    COMPILE = 2,
    EXPLAIN = 4,
    RUN = 8,
    BENCH = 16,
    TUNE = 32,
    PREPARE = 64,
    LSP = 128,
} CommandId;

typedef struct Assignment {
    const char *name, *value;
} Assignment;

typedef struct Assignments {
    Assignment *items;
    int count;
} Assignments;

typedef enum DeviceChoice { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA } DeviceChoice;

typedef struct CommandLine CommandLine;

typedef struct Command {
    CommandId id;
    const char *name, *operands, *summary;
    bool (*run)(const CommandLine *line, tilec_module *module); // with no module if it has no operands
} Command;

struct CommandLine {
    const Command *command; // NULL if there is none
    bool help, version;
    const char *file, *kernel;
    const char *output, *depfile; // of `compile`
    Assignments constants, hints, arguments, saves;
    const char **import_folders;
    int import_folder_count;
    tilec_range *ranges;
    int *archs;
    tilec_options options; // lists the ranges, and the architectures if there are several
    tilec_format format;
    DeviceChoice device;
    bool json, check, silences_warnings, fails_on_warnings;
    uint64_t seed;
    double tolerance; // negative: chosen from the element types
};

// Complains of wrong usage. `line` points into `argv`, which is changed; free it whatever the result.
bool parse_command_line(int argc, char **argv, CommandLine *line);
void free_command_line(CommandLine *line);

// For one command, or with NULL for all.
void print_help(const Command *command);

#endif
