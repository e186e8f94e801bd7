#include "ir/check/builtins/builtin.h"

#include <string.h>

#include "ir/arithmetic/arithmetic.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/literals.h"

static const Builtin *const GROUPS[] = {MEMORY_BUILTINS, GENERAL_BUILTINS, SHAPE_BUILTINS,
                                        FOLD_BUILTINS,   NUMBER_BUILTINS,  ORDER_BUILTINS};

static Term build_elementwise(Builder *builder, const Call *call) {
    Term operands[MAX_ARITY];
    for (int i = 0; i < call->count; i++)
        operands[i] = call->arguments[i].term;
    return apply_elementwise(builder, (Opcode)call->builtin.variant, call->builtin.name, operands);
}

static Builtin elementwise_builtin(Opcode code) {
    static const char *const PARAMETERS[MAX_ARITY] = {"x", "x, y", "x, y, z"};
    int arity = elementwise_arity(code);
    return (Builtin){opcode_name(code), arity, PARAMETERS[arity - 1], build_elementwise,
                     .variant = (int)code};
}

static bool same_name(const char *a, const char *b) {
    return a[0] == b[0] && !strcmp(a, b);
}

Builtin find_builtin(const char *name) {
    for (int group = 0; group < COUNT_OF(GROUPS); group++)
        for (const Builtin *builtin = GROUPS[group]; builtin->name; builtin++)
            if (same_name(builtin->name, name))
                return *builtin;
    for (int code = 0; code < OP_COUNT; code++)
        if (same_name(opcode_name((Opcode)code), name) && is_builtin_opcode((Opcode)code))
            return elementwise_builtin((Opcode)code);
    return (Builtin){0};
}

Builtin builtin_at(int index) {
    for (int group = 0; group < COUNT_OF(GROUPS); group++)
        for (const Builtin *builtin = GROUPS[group]; builtin->name; builtin++)
            if (!index--)
                return *builtin;
    for (int code = 0; code < OP_COUNT; code++)
        if (is_builtin_opcode((Opcode)code) && !index--)
            return elementwise_builtin((Opcode)code);
    return (Builtin){0};
}

void consider_builtins(Suggestion *suggestion) {
    const char *name;
    for (int i = 0; (name = builtin_at(i).name); i++)
        consider_name(suggestion, name);
}

const char *option_name(Option option) {
    static const char *const NAMES[OPTION_COUNT] = {"axis",    "keepdims",   "reverse", "pad",  "mask",
                                                    "latency", "descending", "weights", "copy", "order",
                                                    "scope",   "rounding",   "format"};
    return NAMES[option];
}

const char *builtin_usage(Arena *arena, const Builtin *builtin) {
    Text options = {.arena = arena};
    for (int option = 0; option < OPTION_COUNT; option++)
        if (builtin->options & 1 << option)
            text_printf(&options, ", %s = ...", option_name((Option)option));
    return arena_printf(arena, "%s(%s%s)", builtin->name, builtin->parameters, text_string(&options));
}

static const char *why_not_scalar_code(const Op *op, bool may_assert) {
    if (opcode_has(op->code, OP_READS | OP_WRITES))
        return "access memory";
    if (op->code == OP_PRINT || (op->code == OP_ASSERT && !may_assert))
        return op->code == OP_PRINT ? "print" : "assert";
    for (int i = 0; i < op->results.count; i++)
        if (result(op, i)->type.rank)
            return "use tiles";
    return NULL;
}

void check_scalar_code(Builder *builder, const Region *region, bool may_assert, const char *what) {
    FOR_EACH_NESTED_OP (op, region) {
        const char *offence = why_not_scalar_code(op, may_assert);
        if (offence) {
            SourcePos pos = builder->cursor.pos;
            builder->cursor.pos = op->pos;
            complain(builder, "%s cannot %s", what, offence);
            builder->cursor.pos = pos;
            return;
        }
    }
}
