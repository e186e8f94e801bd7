// Prints scalar IR as C that has the language's arithmetic and no undefined behaviour.
#include "runtime/emit/host_code.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ir/scalar.h"
#include "runtime/emit/emit.h"

// $N is operand N, and $W the result's width in bits. The result is then converted to its type.
typedef struct Spelling {
    const char *any, *when_signed, *when_unsigned, *when_float;
} Spelling;

static const Spelling SPELLINGS[OP_COUNT] = {
    [OP_ADD] = {.any = "(uint64_t)$0 + (uint64_t)$1", .when_float = "$0 + $1"},
    [OP_SUB] = {.any = "(uint64_t)$0 - (uint64_t)$1", .when_float = "$0 - $1"},
    [OP_MUL] = {.any = "(uint64_t)$0 * (uint64_t)$1", .when_float = "$0 * $1"},
    [OP_NEG] = {.any = "0 - (uint64_t)$0", .when_float = "-$0"},
    [OP_DIV] = {.when_signed = "floor_div($0, $1)",
                .when_unsigned = "$1 ? $0 / $1 : 0",
                .when_float = "$0 / $1"},
    [OP_MOD] = {.when_signed = "(uint64_t)($1 ? $0 : 0) - floor_div($0, $1) * (uint64_t)$1",
                .when_unsigned = "$1 ? $0 % $1 : 0"},
    [OP_CDIV] = {.when_signed = "floor_div($0, $1) + ($1 != 0 && $1 != -1 && $0 % $1 != 0)",
                 .when_unsigned = "$1 ? $0 / $1 + ($0 % $1 != 0) : 0"},
    [OP_AND] = {.any = "$0 & $1"},
    [OP_OR] = {.any = "$0 | $1"},
    [OP_XOR] = {.any = "$0 ^ $1"},
    [OP_NOT] = {.any = "!$0", .when_signed = "~$0", .when_unsigned = "~$0"},
    [OP_SHL] = {.any = "(uint64_t)$1 < $W ? (uint64_t)$0 << $1 : 0"},
    [OP_SHR] = {.when_signed = "(int64_t)$0 >> ((uint64_t)$1 < $W ? $1 : 63)",
                .when_unsigned = "(uint64_t)$1 < $W ? $0 >> $1 : 0"},
    [OP_EQ] = {.any = "$0 == $1"},
    [OP_NE] = {.any = "$0 != $1"},
    [OP_LT] = {.any = "$0 < $1"},
    [OP_LE] = {.any = "$0 <= $1"},
    [OP_WHERE] = {.any = "$0 ? $1 : $2"},
    [OP_CAST] = {.any = "$0"},
    [OP_MAXIMUM] = {.any = "$0 > $1 ? $0 : $1",
                    .when_float = "$0 != $0 || $0 > $1 || ($0 == $1 && signbit($1)) ? $0 : $1"},
    [OP_MINIMUM] = {.any = "$0 < $1 ? $0 : $1",
                    .when_float = "$0 != $0 || $0 < $1 || ($0 == $1 && signbit($0)) ? $0 : $1"},
    [OP_ABS] = {.any = "$0",
                .when_signed = "$0 < 0 ? 0 - (uint64_t)$0 : (uint64_t)$0",
                .when_float = "fabs($0)"},
    [OP_NEXT_POW2] = {.any = "next_pow2($0 < 1 ? 1 : (uint64_t)$0)"},
    [OP_ISNAN] = {.any = "$0 != $0"},
    [OP_ISINF] = {.any = "false", .when_float = "isinf($0)"},
    [OP_FLOOR] = {.any = "$0", .when_float = "floor($0)"},
    [OP_CEIL] = {.any = "$0", .when_float = "ceil($0)"},
    [OP_ROUND] = {.any = "$0", .when_float = "nearbyint($0)"},
    [OP_TRUNC] = {.any = "$0", .when_float = "trunc($0)"},
    [OP_SQRT] = {.any = "sqrt($0)"},
    [OP_RSQRT] = {.any = "1 / sqrt($0)"},
    [OP_EXP] = {.any = "exp($0)"},
    [OP_EXP2] = {.any = "exp2($0)"},
    [OP_LOG] = {.any = "log($0)"},
    [OP_LOG2] = {.any = "log2($0)"},
    [OP_LOG10] = {.any = "log10($0)"},
    [OP_CBRT] = {.any = "cbrt($0)"},
    [OP_HYPOT] = {.any = "hypot($0, $1)"},
    [OP_POW] = {.any = "pow($0, $1)"},
};

static const struct {
    const char *call, *definition;
} HELPERS[] = {
    {"floor_div(", "static uint64_t floor_div(int64_t a, int64_t b) {\n"
                   "    if (b == 0 || b == -1)\n"
                   "        return (uint64_t)a * (uint64_t)b;\n"
                   "    return (uint64_t)(a / b - (a % b != 0 && (a < 0) != (b < 0)));\n"
                   "}\n\n"},
    {"next_pow2(", "static uint64_t next_pow2(uint64_t n) {\n"
                   "    uint64_t power = 1;\n"
                   "    while (power && power < n)\n"
                   "        power *= 2;\n"
                   "    return power;\n"
                   "}\n\n"},
    {"trip_count(",
     "static uint64_t trip_count(int64_t lo, int64_t hi, int64_t step) {\n"
     "    if (step > 0 && lo < hi)\n"
     "        return ((uint64_t)hi - (uint64_t)lo - 1) / (uint64_t)step + 1;\n"
     "    return step < 0 && lo > hi ? ((uint64_t)lo - (uint64_t)hi - 1) / (0 - (uint64_t)step) + 1 : 0;\n"
     "}\n\n"},
};

void write_host_helpers(Text *text, const char *code) {
    for (int i = 0; i < COUNT_OF(HELPERS); i++)
        if (strstr(code, HELPERS[i].call))
            text_append(text, HELPERS[i].definition);
}

static bool is_c_float(DType dtype) {
    return dtype == DTYPE_F32 || dtype == DTYPE_F64;
}

static bool is_held_as_bits(DType dtype) {
    return dtype_is(dtype, KIND_FLOAT | KIND_STORAGE) && !is_c_float(dtype);
}

const char *host_type(DType dtype) {
    static const char *const integers[][2] = {[1] = {"uint8_t", "int8_t"},
                                              [2] = {"uint16_t", "int16_t"},
                                              [4] = {"uint32_t", "int32_t"},
                                              [8] = {"uint64_t", "int64_t"}};
    if (dtype == DTYPE_BOOL)
        return "bool";
    if (is_c_float(dtype))
        return dtype == DTYPE_F32 ? "float" : "double";
    return integers[dtype_bytes(dtype)][dtype_is(dtype, KIND_SIGNED)];
}

// Built from integers, since printf's spelling of a float depends on the locale.
static const char *float_literal(Arena *arena, double value) {
    if (!isfinite(value))
        return isnan(value) ? "NAN" : value < 0 ? "-INFINITY" : "INFINITY";
    int exponent;
    uint64_t significand = (uint64_t)ldexp(frexp(fabs(value), &exponent), DBL_MANT_DIG);
    return arena_printf(arena, "%s0x%" PRIx64 "p%d", signbit(value) ? "-" : "", significand,
                        exponent - DBL_MANT_DIG);
}

static const char *literal(Arena *arena, DType dtype, uint64_t bits) {
    if (is_c_float(dtype))
        return float_literal(arena, scalar_to_double(dtype, bits));
    if (!dtype_is(dtype, KIND_SIGNED))
        return arena_printf(arena, "%" PRIu64 "u", bits);
    int64_t value = scalar_to_int(dtype, bits);
    return value == INT64_MIN ? "INT64_MIN" : arena_printf(arena, "%" PRId64, value);
}

const char *host_value(Arena *arena, const Kernel *kernel, const Value *value) {
    if (value->op && !value->op->parent)
        return literal(arena, value->type.dtype, value->op->bits);
    if (value->op || value->region)
        return arena_printf(arena, "v%d", value->id);
    const Parameter *parameter = &kernel->parameters.items[value->index];
    if (!parameter->name)
        return arena_printf(arena, "extent%d", value->index);
    return arena_printf(arena, "%s_%s", parameter->name, parameter->is_extent ? "extent" : "value");
}

typedef struct Printer {
    Text *text;
    const Kernel *kernel;
    int depth;
} Printer;

static const char *name_of(const Printer *printer, const Value *value) {
    return host_value(printer->text->arena, printer->kernel, value);
}

static __attribute__((format(printf, 2, 3))) void line(Printer *printer, const char *format, ...) {
    text_printf(printer->text, "%*s", 4 * printer->depth, "");
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(printer->text, format, arguments);
    va_end(arguments);
    text_append(printer->text, "\n");
}

static _Noreturn void refuse(const Printer *printer, const Op *op) {
    report_fatal(printer->kernel->compilation, op->pos,
                 "a launcher in C cannot work out this '%s'; pass its result as a scalar instead",
                 opcode_name(op->code));
}

static const char *saturating_cast(Arena *arena, DType to) {
    const char *lowest = literal(arena, to, scalar_lowest(to)),
               *highest = literal(arena, to, scalar_highest(to));
    return arena_printf(arena, "$0 != $0 ? 0 : $0 <= (double)%s ? %s : $0 >= (double)%s ? %s : (%s)$0",
                        lowest, lowest, highest, highest, host_type(to));
}

static const char *find_spelling(const Printer *printer, const Op *op) {
    if (!opcode_has(op->code, OP_ELEMENTWISE))
        refuse(printer, op);
    DType from = operand(op, 0)->type.dtype, to = result(op, 0)->type.dtype;
    if (op->code != OP_WHERE && (is_held_as_bits(from) || is_held_as_bits(to)))
        refuse(printer, op);
    if (op->code == OP_CAST && is_c_float(from) && dtype_is(to, KIND_INTEGER))
        return saturating_cast(printer->text->arena, to);
    const Spelling *row = &SPELLINGS[op->code];
    const char *special = dtype_is(from, KIND_SIGNED)     ? row->when_signed
                          : dtype_is(from, KIND_UNSIGNED) ? row->when_unsigned
                          : is_c_float(from)              ? row->when_float
                                                          : NULL;
    if (!special && !row->any)
        refuse(printer, op);
    return special ? special : row->any;
}

static const char *expression(const Printer *printer, const Op *op) {
    Text text = {.arena = printer->text->arena};
    if (op->code == OP_CONSTANT)
        return literal(text.arena, result(op, 0)->type.dtype, op->bits);
    if (op->code == OP_SM_COUNT)
        return "kernel->sm_count";
    for (const char *c = find_spelling(printer, op); *c; c++) {
        if (*c != '$')
            text_append_bytes(&text, c, 1);
        else if (*++c == 'W')
            text_printf(&text, "%d", 8 * dtype_bytes(result(op, 0)->type.dtype));
        else
            text_append(&text, name_of(printer, operand(op, *c - '0')));
    }
    return text_string(&text);
}

// The region may compute values that it does not use, which is no reason for a warning.
static void define(Printer *printer, const Value *value, const char *initial) {
    const char *type = host_type(value->type.dtype), *name = name_of(printer, value);
    line(printer, "%s %s = (%s)(%s); (void)%s;", type, name, type, initial, name);
}

static void write_region(Printer *printer, const Region *region);

// Gives the region the owner's results as its last arguments, and then its last yields to those results.
static void write_body(Printer *printer, const Region *region) {
    const ValueList *results = &region->owner->results, *arguments = &region->arguments;
    printer->depth++;
    for (int i = 0; i < results->count && arguments->count; i++)
        define(printer, arguments->items[arguments->count - results->count + i],
               name_of(printer, results->items[i]));
    write_region(printer, region);
    const Op *yield = region->last;
    for (int i = 0; i < results->count; i++)
        line(printer, "%s = %s;", name_of(printer, results->items[i]),
             name_of(printer, operand(yield, yield->operands.count - results->count + i)));
    if (region->owner->code == OP_LOOP)
        line(printer, "if (!%s) break;", name_of(printer, operand(yield, 0)));
    printer->depth--;
}

static void write_control(Printer *printer, const Op *op) {
    int first_initial = op->operands.count - op->results.count;
    for (int i = 0; i < op->results.count; i++)
        define(printer, result(op, i),
               op->code == OP_IF ? "0" : name_of(printer, operand(op, first_initial + i)));
    if (op->code == OP_IF) {
        line(printer, "if (%s) {", name_of(printer, operand(op, 0)));
        write_body(printer, op->regions[0]);
        line(printer, "} else {");
    } else if (op->code == OP_FOR) {
        const char *lo = name_of(printer, operand(op, 0)), *step = name_of(printer, operand(op, 2));
        line(printer, "for (uint64_t trip = 0; trip < trip_count(%s, %s, %s); trip++) {", lo,
             name_of(printer, operand(op, 1)), step);
        printer->depth++;
        define(printer, op->regions[0]->arguments.items[0],
               arena_printf(printer->text->arena, "(uint64_t)%s + trip * (uint64_t)%s", lo, step));
        printer->depth--;
    } else {
        line(printer, "for (;;) {");
    }
    write_body(printer, op->regions[op->code == OP_IF]);
    line(printer, "}");
}

static void write_assertion(Printer *printer, const Op *op) {
    Text message = {.arena = printer->text->arena};
    write_quoted(&message,
                 arena_printf(message.arena, "%s:%d: the arguments break this: %s",
                              source_of(printer->kernel->compilation, op->pos)->name, op->pos.line,
                              op->message ? op->message : "a condition of the signature"),
                 false);
    line(printer, "if (!%s)", name_of(printer, operand(op, 0)));
    line(printer, "    return %s;", text_string(&message));
}

static void write_op(Printer *printer, const Op *op) {
    if (op->code == OP_IF || op->code == OP_FOR || op->code == OP_LOOP)
        write_control(printer, op);
    else if (op->code == OP_ASSERT)
        write_assertion(printer, op);
    else if (op->code != OP_YIELD && op->results.count != 1)
        refuse(printer, op);
    else if (op->code != OP_YIELD)
        define(printer, result(op, 0), expression(printer, op));
}

static void write_region(Printer *printer, const Region *region) {
    FOR_EACH_OP (op, region)
        write_op(printer, op);
}

void write_host_code(Text *text, const Kernel *kernel, const char *after_guards) {
    Printer printer = {text, kernel, 1};
    const Op *op = kernel->launch->first;
    for (int guards = kernel->guard_count; guards > 0; op = op->next) {
        write_op(&printer, op);
        guards -= op->code == OP_ASSERT;
    }
    line(&printer, "%s", after_guards);
    for (; op; op = op->next)
        write_op(&printer, op);
}
