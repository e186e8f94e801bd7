// Lines, blocks and small expressions.
#include <string.h>

#include "codegen/print/printer.h"
#include "codegen/print/scalar.h"

enum { MAX_QUOTED_BYTES = 100 };

static void indent(Printer *printer) {
    text_printf(&printer->out, "%*s", 4 * printer->depth, "");
}

static void index_lines(Printer *printer, const Source *source) {
    printer->indexed = source;
    printer->line_starts.count = 0;
    VEC_PUSH(printer->arena, &printer->line_starts, 0);
    for (size_t i = 0; i < source->length; i++) {
        bool is_crlf = source->text[i] == '\r' && i + 1 < source->length && source->text[i + 1] == '\n';
        if (source->text[i] == '\n' || (source->text[i] == '\r' && !is_crlf))
            VEC_PUSH(printer->arena, &printer->line_starts, i + 1);
    }
}

// Shows the line of the program that the next statements come from, less its comment and whatever C might
// take for the end of one.
static void quote_source(Printer *printer, const Source *source, int line) {
    if (source != printer->indexed)
        index_lines(printer, source);
    if (line > printer->line_starts.count)
        return;
    char quoted[MAX_QUOTED_BYTES];
    int length = 0;
    for (size_t i = printer->line_starts.items[line - 1]; i < source->length && length < MAX_QUOTED_BYTES;
         i++) {
        char c = source->text[i];
        bool opens_comment =
            c == '/' && i + 1 < source->length && (source->text[i + 1] == '/' || source->text[i + 1] == '*');
        if (c == '\n' || c == '\r' || opens_comment)
            break;
        if (c > ' ' ? c < 127 && c != '\\' && c != '?' : c == ' ' && length)
            quoted[length++] = c;
    }
    while (length && quoted[length - 1] == ' ')
        length--;
    indent(printer);
    text_printf(&printer->out, "// %d: %.*s\n", line, length, quoted);
}

// NVRTC copies the name into the PTX, where ptxas knows no escape for a quote.
static const char *spell_file_name(Printer *printer, const Source *source) {
    const char *folder = source->name[0] == '/' ? NULL : printer->backend->options->line_folder;
    char *name =
        arena_printf(printer->arena, "%s%s%s", folder ? folder : "", folder ? "/" : "", source->name);
    for (char *quote = name; (quote = strchr(quote, '"'));)
        *quote = '\'';
    return spell_string(printer, name);
}

static void start_line(Printer *printer) {
    const Kernel *kernel = printer->backend->kernel;
    const Source *source = printer->pos.source ? printer->pos.source : kernel->compilation->source;
    int line = printer->pos.line;
    if (line && line != printer->quoted_line &&
        (line != kernel->pos.line || source != kernel->compilation->source))
        quote_source(printer, source, line);
    printer->quoted_line = line;
    if (line && printer->backend->options->line_directives)
        text_printf(&printer->out, "#line %d %s\n", line, spell_file_name(printer, source));
    indent(printer);
}

void print_line(Printer *printer, const char *format, ...) {
    start_line(printer);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&printer->out, format, arguments);
    va_end(arguments);
    text_append(&printer->out, "\n");
}

void open_block(Printer *printer, const char *format, ...) {
    start_line(printer);
    size_t start = printer->out.length;
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&printer->out, format, arguments);
    va_end(arguments);
    text_append(&printer->out, printer->out.length > start ? " {\n" : "{\n");
    printer->depth++;
}

void close_block(Printer *printer) {
    printer->depth--;
    indent(printer);
    text_append(&printer->out, "}\n");
}

static const char *spell_loop(Printer *printer, const char *variable, int bits, int step_bits) {
    const char *step =
        step_bits ? spell(printer, "%s += %d", variable, 1 << step_bits) : spell(printer, "++%s", variable);
    print_line(printer, "#pragma unroll");
    return spell(printer, "for (int %s = 0; %s < %d; %s)", variable, variable, 1 << bits, step);
}

void open_unrolled(Printer *printer, const char *variable, int bits, int step_bits) {
    open_block(printer, "%s", bits > step_bits ? spell_loop(printer, variable, bits, step_bits) : "");
}

void print_unrolled(Printer *printer, const char *variable, int bits, const char *format, ...) {
    Text statement = {.arena = printer->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&statement, format, arguments);
    va_end(arguments);
    print_line(printer, "%s%s%s", bits ? spell_loop(printer, variable, bits, 0) : "", bits ? " " : "",
               text_string(&statement));
}

const char *spell(Printer *printer, const char *format, ...) {
    Text text = {.arena = printer->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text_string(&text);
}

const char *as_primary(Printer *printer, const char *expression) {
    return needs_parentheses(expression) ? spell(printer, "(%s)", expression) : expression;
}

const char *spell_sum(Printer *printer, const char *left, const char *right) {
    return !left ? right : !right ? left : spell(printer, "%s + %s", left, right);
}

const char *spell_and(Printer *printer, const char *left, const char *right) {
    return !left ? right : !right ? left : spell(printer, "%s && %s", left, right);
}

const char *or_zero(const char *expression) {
    return expression ? expression : "0";
}

const char *spell_string(Printer *printer, const char *text) {
    Text literal = {.arena = printer->arena};
    text_append(&literal, "\"");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '\n')
            text_append(&literal, "\\n");
        else if (*c < ' ' || *c >= 127)
            text_printf(&literal, "\\%03o", *c);
        else
            text_printf(&literal, "%s%c", strchr("\"\\?", *c) ? "\\" : "", *c);
    }
    text_append(&literal, "\"");
    return text_string(&literal);
}

// Input bits `from` up to `to` as a number, times `scale`.
static const char *spell_field(Printer *printer, const char *variable, int from, int to, int count,
                               uint32_t scale) {
    uint32_t mask = (1u << (to - from)) - 1;
    const char *field = variable;
    if (from && to < count && scale >= 1u << from) {
        field = spell(printer, "(%s & %u)", variable, mask << from);
        scale >>= from;
    } else if (from && to < count) {
        field = spell(printer, "(%s >> %d & %u)", variable, from, mask);
    } else if (from) {
        field = spell(printer, "(%s >> %d)", variable, from);
    } else if (to < count) {
        field = spell(printer, "(%s & %u)", variable, mask);
    }
    return scale > 1 ? spell(printer, "%s * %u", field, scale) : field;
}

const char *spell_bits(Printer *printer, const char *variable, BitMap map) {
    // Bits that keep their order move together. Fields that land on the same bits are XORed, the others
    // added.
    const char *whole = NULL, *layer = NULL;
    for (int layers = 0; bitmap_reach(map); layers++, layer = NULL) {
        uint32_t used = 0;
        for (int from = 0; from < map.count; from++) {
            uint32_t free_bits = map.columns[from] & ~used;
            if (!free_bits)
                continue;
            uint32_t scale = 1u << log2_of(free_bits);
            int to = from;
            for (; to < map.count && map.columns[to] & ~used & scale << (to - from); to++) {
                map.columns[to] ^= scale << (to - from);
                used |= scale << (to - from);
            }
            layer = spell_sum(printer, layer, spell_field(printer, variable, from, to, map.count, scale));
            from = to - 1;
        }
        whole = layers ? spell(printer, "(%s ^ %s)", as_primary(printer, whole), as_primary(printer, layer))
                       : layer;
    }
    return whole;
}
