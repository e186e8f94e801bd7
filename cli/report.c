// Prints errors and notes, and colours the library's diagnostics as clang does its own.
#include "cli/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define GREEN "\033[1;32m"
#define MAGENTA "\033[1;35m"
#define CYAN "\033[1;36m"
#define PLAIN "\033[0m"

typedef struct Severity {
    const char *label, *colour;
} Severity;

static const Severity ERROR = {" error: ", RED}, WARNING = {" warning: ", MAGENTA}, NOTE = {" note: ", CYAN};

static bool wants_colour(void) {
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void print_heading(const char *place, int length, Severity severity) {
    if (wants_colour())
        fprintf(stderr, BOLD "%.*s:%s%s" PLAIN, length, place, severity.colour, severity.label);
    else
        fprintf(stderr, "%.*s:%s", length, place, severity.label);
}

static void print_message(const char *place, Severity severity, const char *format, va_list arguments) {
    fflush(stdout);
    print_heading(place, (int)strlen(place), severity);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

bool complain(const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(place, ERROR, format, arguments);
    va_end(arguments);
    return false;
}

void remark(const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(place, NOTE, format, arguments);
    va_end(arguments);
}

// The length of PLACE in a line that reads "PLACE: error: ...", or 0.
static int place_length(const char *line, int length, Severity severity) {
    int label_length = (int)strlen(severity.label);
    for (int i = 0; i + 1 + label_length <= length; i++)
        if (line[i] == ':' && memcmp(line + i + 1, severity.label, (size_t)label_length) == 0)
            return i;
    return 0;
}

static void print_diagnostic_line(const char *line, int length, Severity for_warning) {
    const Severity written[] = {ERROR, WARNING, NOTE}, shown[] = {ERROR, for_warning, NOTE};
    for (size_t i = 0; i < sizeof written / sizeof *written; i++) {
        int at = place_length(line, length, written[i]), heading = at + 1 + (int)strlen(written[i].label);
        if (!at)
            continue;
        print_heading(line, at, shown[i]);
        fprintf(stderr, "%.*s\n", length - heading, line + heading);
        return;
    }
    if (wants_colour() && (int)strspn(line, " \t|^~") == length) {
        fprintf(stderr, GREEN "%.*s" PLAIN "\n", length, line);
    } else {
        fprintf(stderr, "%.*s\n", length, line);
    }
}

static void print_diagnostic(const char *message, Severity for_warning) {
    fflush(stdout);
    while (*message) {
        int length = (int)strcspn(message, "\n");
        print_diagnostic_line(message, length, for_warning);
        message += length + (message[length] == '\n');
    }
}

bool succeeded(tilec_status status, const char *place) {
    if (status == TILEC_OK)
        return true;
    const char *message = tilec_error_message(), *label = ERROR.label + 1;
    if (strncmp(message, label, strlen(label)) == 0) {
        // A diagnostic about no line in particular.
        complain(place, "%s", message + strlen(label));
    } else if (strstr(message, ": error: ")) {
        print_diagnostic(message, WARNING);
    } else {
        complain(place, "%s", message);
    }
    return false;
}

bool report_warnings(const CommandLine *line, const tilec_module *module) {
    static int printed;
    for (; !line->silences_warnings && tilec_module_warning(module, printed); printed++)
        print_diagnostic(tilec_module_warning(module, printed), line->fails_on_warnings ? ERROR : WARNING);
    return !printed || !line->fails_on_warnings;
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        complain("tilec", "out of memory");
    return memory;
}
