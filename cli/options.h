// The table of options: their spelling, their help, and how their values are read.
#ifndef TILEC_CLI_OPTIONS_H
#define TILEC_CLI_OPTIONS_H

#include "cli/command_line.h"

typedef struct Option {
    const char *name;
    const char *value; // its form, for help and errors; NULL for a switch
    int commands;
    bool (*read)(CommandLine *line, char *value); // whether the value has that form
    const char *help;
} Option;

// Ends with an option that has no name.
extern const Option OPTIONS[];

// Splits NAME=VALUE in place, and adds it to a list that has room.
bool read_assignment(Assignments *list, char *text);

#endif
