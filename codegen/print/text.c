// Lines, blocks and small expressions.
#include <string.h>

#include "codegen/print/printer.h"
#include "codegen/print/scalar.h"

enum { MAX_QUOTED_BYTES = 100, MAX_NESTING = 32 };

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
    if (line && line != printer->quoted_line && !printer->is_bookkeeping &&
        (line != kernel->pos.line || source != kernel->compilation->source))
        quote_source(printer, source, line);
    printer->quoted_line = printer->is_bookkeeping ? printer->quoted_line : line;
    if (line && printer->backend->options->line_directives)
        text_printf(&printer->out, "#line %d %s\n", line, spell_file_name(printer, source));
    indent(printer);
}

// Parentheses that are open, in a line that is being copied.
typedef struct Group {
    size_t start;
    bool has_comma, is_product; // of what is not in further brackets; a product has no other operator
} Group;

static bool ends_with(const char *text, size_t length, const char *ending) {
    return length >= strlen(ending) && !strncmp(text + length - strlen(ending), ending, strlen(ending));
}

static bool is_needless(const char *text, Group group, const char *after) {
    bool starts = ends_with(text, group.start, "(") || ends_with(text, group.start, "[") ||
                  ends_with(text, group.start, ", ") || ends_with(text, group.start, " = ");
    bool ends = *after && strchr(")],;", *after);
    if (!group.is_product)
        return starts && ends && !group.has_comma;
    return (starts || ends_with(text, group.start, " + ") || ends_with(text, group.start, " - ")) &&
           (ends || !strncmp(after, " + ", 3) || !strncmp(after, " - ", 3));
}

// Expressions put their operands in parentheses without knowing where they will stand. From the text after
// `start`, this drops those round a whole argument, subscript or right-hand side, and round a product in a
// sum.
static void drop_parentheses(Printer *printer, size_t start) {
    char *text = printer->out.bytes + start;
    Group groups[MAX_NESTING], ignored = {0};
    size_t length = 0;
    int depth = 0;
    if (strchr(text, '"'))
        return;
    for (const char *at = text; *at; at++) {
        Group *group = depth > 0 && depth <= MAX_NESTING ? &groups[depth - 1] : &ignored;
        group->has_comma |= *at == ',';
        group->is_product &=
            *at != ',' && (*at != ' ' || at[1] == '*' || (length && text[length - 1] == '*'));
        if (strchr("([", *at) && depth++ < MAX_NESTING)
            groups[depth - 1] = (Group){length, false, true};
        depth -= strchr(")]", *at) != NULL;
        if (*at == ')' && group != &ignored && is_needless(text, *group, at + 1)) {
            memmove(text + group->start, text + group->start + 1, --length - group->start);
            // What was inside now counts as part of the enclosing group.
            if (depth)
                groups[depth - 1].is_product &= group->is_product;
        } else {
            text[length++] = *at;
        }
    }
    text[length] = '\0';
    printer->out.length = start + length;
}

static void print_text(Printer *printer, const char *format, va_list arguments) {
    size_t start = printer->out.length;
    text_vprintf(&printer->out, format, arguments);
    if (printer->out.length > start)
        drop_parentheses(printer, start);
}

static void end_line(Printer *printer) {
    text_printf(&printer->out, "%s%s\n", printer->remark ? " // " : "",
                printer->remark ? printer->remark : "");
    printer->remark = NULL;
}

void print_line(Printer *printer, const char *format, ...) {
    start_line(printer);
    va_list arguments;
    va_start(arguments, format);
    print_text(printer, format, arguments);
    va_end(arguments);
    end_line(printer);
}

void open_block(Printer *printer, const char *format, ...) {
    start_line(printer);
    Block block = {printer->out.length, .outer_names = printer->backend->names.locals.count};
    va_list arguments;
    va_start(arguments, format);
    print_text(printer, format, arguments);
    va_end(arguments);
    block.is_bare = printer->out.length == block.start && !printer->remark;
    text_append(&printer->out, block.is_bare ? "{" : " {");
    end_line(printer);
    block.body = printer->out.length;
    VEC_PUSH(printer->arena, &printer->blocks, block);
    printer->depth++;
}

void leave_block(Printer *printer) {
    release_local_names(&printer->backend->names, printer->blocks.items[--printer->blocks.count].outer_names);
    printer->depth--;
}

void close_block(Printer *printer) {
    Block block = printer->blocks.items[printer->blocks.count - 1];
    leave_block(printer);
    // Bare braces only limit the scope of variables, and a single statement declares none that it could use.
    Text *out = &printer->out;
    const char *body = out->bytes + block.body, *end = strchr(body, '\n');
    if (block.is_bare && end && !end[1]) {
        body += strspn(body, " ");
        out->length = block.start + strlen(body);
        memmove(out->bytes + block.start, body, strlen(body) + 1);
        return;
    }
    indent(printer);
    text_append(out, "}\n");
}

void insert_lines(Printer *printer, size_t offset, const char *lines) {
    Text *out = &printer->out;
    size_t length = strlen(lines), old_length = out->length;
    const char *first = out->bytes + offset;
    if (!strncmp(first + strspn(first, " "), "//", 2))
        offset += strcspn(first, "\n") + 1;
    text_append(out, lines);
    memmove(out->bytes + offset + length, out->bytes + offset, old_length - offset);
    memcpy(out->bytes + offset, lines, length); // NOLINT(bugprone-not-null-terminated-result)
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
    if (!left || !right || !strcmp(left, "0"))
        return right ? right : left;
    return strcmp(right, "0") ? spell(printer, "%s + %s", left, right) : left;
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

const char *spell_bits(Printer *printer, const char *variable, LinearMap map) {
    if (map.count == 1 && map.columns[0])
        return spell_field(printer, variable, 0, 1, 1, map.columns[0]);
    // Bits that keep their order move together. Fields that land on the same bits are XORed, the others
    // added.
    const char *whole = NULL, *layer = NULL;
    for (int layers = 0; linear_reach(map); layers++, layer = NULL) {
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

const char *spell_thread_bits(Printer *printer, LinearMap map) {
    Team team = team_of(printer->backend, printer->region);
    while (map.count < LANE_BITS + team.warp_bits + team.block_bits)
        linear_push(&map, 0);
    return spell_bits(printer, "thread", map);
}
