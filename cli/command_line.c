// Parses the command line, and prints the help.
#include "cli/command_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/options.h"
#include "cli/report.h"

static const Command COMMANDS[] = {
    {CHECK, "check", "FILE", "report errors", check_command},
    {COMPILE, "compile", "FILE", "write CUDA C, IR, PTX, a cubin or a launcher in C", compile_command},
    {EXPLAIN, "explain", "FILE", "say what the compiler chose, and why", explain_command},
    {RUN, "run", "FILE NAME=VALUE...", "run a kernel, and print or save its outputs", run_command},
    {BENCH, "bench", "FILE NAME=VALUE...", "measure median time, GB/s and TFLOP/s on the GPU", bench_command},
    {TUNE, "tune", "FILE NAME=VALUE...", "time the choices and hints, and remember the winner", tune_command},
    {PREPARE, "prepare", "FILE", "fill the cache for ranges of extents, with no GPU", prepare_command},
    {LSP, "lsp", "", "serve an editor on standard input and output", lsp_command},
    {0},
};

static bool takes_arguments(const Command *command) {
    return command->id & (RUN | BENCH | TUNE);
}

static void print_option(const Option *option) {
    enum { COLUMN = 26 };
    int width = printf("  %s %s", option->name, option->value ? option->value : "");
    if (width >= COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", COLUMN - width, "", option->help);
}

static void print_overview(void) {
    puts("usage: tilec COMMAND FILE [OPTION]...\n\nCompiles and runs GPU kernels written in the tile "
         "language.\n");
    for (const Command *command = COMMANDS; command->name; command++)
        printf("  %-8s%-20s%s\n", command->name, command->operands, command->summary);
    puts("\nFor example:\n"
         "  tilec explain matmul.tile -D T=f16 --arch sm_80\n"
         "  tilec run matmul.tile a=a.npy b=b.npy -o c=c.npy\n"
         "  tilec bench matmul.tile -D M=4096 -D N=4096 -D K=4096\n"
         "  tilec prepare matmul.tile -D M=1..8192 -D N=4096 -D K=4096 --arch sm_90a\n\n"
         "`tilec COMMAND --help` lists a command's options, and `tilec --version` gives the version.\n"
         "Exit status: 0 success, 1 an error in the program, its arguments or its run, 2 wrong usage.");
}

void print_help(const Command *command) {
    if (!command) {
        print_overview();
        return;
    }
    printf("usage: tilec %s %s%s[OPTION]...\n\nUse it to %s.\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    if (takes_arguments(command))
        puts("A value is a number, true, false or a .npy file. An input array that is left out is filled "
             "with\n"
             "random values, and takes its extents from -D.");
    putchar('\n');
    for (const Option *option = OPTIONS; option->name; option++)
        if (option->commands & command->id)
            print_option(option);
}

static bool choose_command(CommandLine *line, const char *word) {
    for (const Command *command = COMMANDS; command->name; command++)
        if (strcmp(word, command->name) == 0) {
            line->command = command;
            return true;
        }
    return complain(
        "tilec",
        "unknown command '%s'; the commands are check, compile, explain, run, bench, tune, prepare and lsp",
        word);
}

// Accepts "--name", "--name=VALUE", "-n" and "-nVALUE".
static bool spells(const Option *option, char *word, char **attached) {
    size_t length = strlen(option->name);
    if (strncmp(word, option->name, length) != 0)
        return false;
    bool is_long = option->name[1] == '-';
    *attached = word[length] ? word + length + is_long : NULL;
    return !is_long || !word[length] || word[length] == '=';
}

static bool apply_option(CommandLine *line, const Option *option, char *value, char ***words) {
    if (!option->value)
        return value ? complain("tilec", "%s takes no value", option->name) : option->read(line, NULL);
    if (!value && !(value = *++*words))
        return complain("tilec", "%s needs a value: %s", option->name, option->value);
    return option->read(line, value) ||
           complain("tilec", "%s takes %s, not '%s'", option->name, option->value, value);
}

// Leaves `*words` on the option's last word.
static bool parse_option(CommandLine *line, char ***words) {
    char *word = **words, *attached;
    const Option *of_another_command = NULL;
    for (const Option *option = OPTIONS; option->name; option++) {
        if (!spells(option, word, &attached))
            continue;
        if (line->command && (option->commands & line->command->id))
            return apply_option(line, option, attached, words);
        of_another_command = option;
    }
    if (!of_another_command)
        return complain("tilec", "unknown option '%s'", word);
    if (!line->command)
        return complain("tilec", "the command must come before %s", of_another_command->name);
    return complain("tilec", "%s does not take %s", line->command->name, of_another_command->name);
}

static bool parse_operand(CommandLine *line, char *word) {
    if (!line->command) {
        if (strcmp(word, "help") != 0)
            return choose_command(line, word);
        line->help = true;
    } else if (!*line->command->operands) {
        return complain("tilec", "%s takes no file, so '%s' is too much", line->command->name, word);
    } else if (!line->file) {
        line->file = word;
    } else if (!takes_arguments(line->command)) {
        return complain("tilec", "%s takes one file, so '%s' is too much%s", line->command->name, word,
                        strchr(word, '=') ? "; -D sets a constant" : "");
    } else if (!read_assignment(&line->arguments, word)) {
        return complain("tilec", "expected NAME=VALUE, not '%s'", word);
    }
    return true;
}

static bool parse_words(CommandLine *line, char **words) {
    for (bool options_ended = false; *words; words++) {
        if (options_ended || **words != '-') {
            if (!parse_operand(line, *words))
                return false;
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
        } else if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            line->help = true;
        } else if (strcmp(*words, "--version") == 0) {
            line->version = true;
        } else if (!parse_option(line, &words)) {
            return false;
        }
    }
    return true;
}

static bool is_complete(const CommandLine *line) {
    if (line->help || line->version)
        return true;
    if (!line->command)
        return complain("tilec", "no command was given");
    if (!line->file && *line->command->operands)
        return complain("tilec", "%s needs a .tile file", line->command->name);
    if (line->options.dump_after && line->format != TILEC_EMIT_IR)
        return complain("tilec", "--dump-after needs --emit ir");
    if (line->options.sanitize && (line->device == DEVICE_CUDA || line->check))
        return complain("tilec", "--sanitize runs on the CPU, so it cannot go with %s",
                        line->check ? "--check" : "--device cuda");
    if (line->depfile && !line->output)
        return complain("tilec", "--depfile needs -o");
    if (line->tolerance >= 0 && !line->check)
        return complain("tilec", "--tolerance needs --check");
    return true;
}

// Where only one architecture can be served, the last --arch wins.
static bool settle_shipping(CommandLine *line) {
    if (line->help || line->version)
        return true;
    bool ships = line->command->id == PREPARE || line->format == TILEC_EMIT_C;
    if (!ships || line->options.arch_count == 1)
        line->options.arch_count = 0;
    return ships || !line->options.range_count ||
           complain("tilec", "-D %s is a range, which only prepare and compile --emit c take",
                    line->ranges->name);
}

bool parse_command_line(int argc, char **argv, CommandLine *line) {
    *line = (CommandLine){.options.size = sizeof line->options, .format = TILEC_EMIT_CUDA, .tolerance = -1};
    Assignments *lists[] = {&line->constants, &line->hints, &line->arguments, &line->saves};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        if (!(lists[i]->items = allocate((size_t)argc, sizeof(Assignment))))
            return false;
    if (!(line->import_folders = allocate((size_t)argc, sizeof *line->import_folders)) ||
        !(line->options.ranges = line->ranges = allocate((size_t)argc, sizeof *line->ranges)) ||
        !(line->options.archs = line->archs = allocate((size_t)argc, sizeof *line->archs)))
        return false;
    if (parse_words(line, argv + (argc > 0)) && is_complete(line) && settle_shipping(line))
        return true;
    const char *name = line->command ? line->command->name : "";
    remark("tilec", "`tilec %s%s--help` shows the usage", name, *name ? " " : "");
    return false;
}

void free_command_line(CommandLine *line) {
    free(line->constants.items);
    free(line->hints.items);
    free(line->arguments.items);
    free(line->saves.items);
    free(line->import_folders);
    free(line->ranges);
    free(line->archs);
}
