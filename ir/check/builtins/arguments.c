// Checks of the arguments of built-ins.
#include <string.h>

#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"
#include "support/bits.h"

typedef Term Expectation(Builder *builder, Term term, DTypeKind kinds, const char *what);

static Term expect_at(Builder *builder, Argument argument, Expectation *expect, DTypeKind kinds,
                      const char *what) {
    SourcePos pos = builder->cursor.pos;
    point_at(builder, argument.expr->whole);
    Term term = kinds == KIND_ANY ? expect_tile(builder, argument.term, what) : argument.term;
    expect(builder, term, kinds, what);
    builder->cursor.pos = pos;
    return term;
}

Term argument_of_kind(Builder *builder, Argument argument, DTypeKind kinds, const char *what) {
    return expect_at(builder, argument, expect_kind, kinds, what);
}

Term scalar_argument(Builder *builder, Argument argument, DTypeKind kinds, const char *what) {
    return expect_at(builder, argument, expect_scalar, kinds, what);
}

Term constant_argument(Builder *builder, Argument argument, DTypeKind kinds, const char *what) {
    return expect_at(builder, argument, expect_constant, kinds, what);
}

static ExactInteger known_argument(Builder *builder, Argument argument, DTypeKind kinds, const char *what) {
    if (!is_known(constant_argument(builder, argument, kinds, what)))
        give_up(builder);
    return exact_value(argument.term);
}

int bounded_argument(Builder *builder, Argument argument, int lowest, int highest, const char *what) {
    ExactInteger value = known_argument(builder, argument, KIND_INTEGER, what);
    if (value < lowest || value > highest) {
        point_at(builder, argument.expr->whole);
        reject(builder, "%s must be from %d to %d, not %s", what, lowest, highest,
               term_text(builder->arena, argument.term));
    }
    return (int)value;
}

int axis_argument(Builder *builder, Argument argument, int rank) {
    ExactInteger axis = known_argument(builder, argument, KIND_INTEGER, "an axis");
    if (axis < -rank || axis >= rank) {
        point_at(builder, argument.expr->whole);
        reject(builder, "there is no axis %s at rank %d", term_text(builder->arena, argument.term), rank);
    }
    return (int)(axis < 0 ? axis + rank : axis);
}

bool flag_option(Builder *builder, const Call *call, Option option) {
    return call->options[option] && known_argument(builder, *call->options[option], KIND_BOOL,
                                                   arena_printf(builder->arena, "'%s'", option_name(option)));
}

DType expect_type(Builder *builder, Argument argument) {
    if (argument.term.kind == TERM_UNKNOWN)
        return DTYPE_UNKNOWN;
    if (argument.term.kind != TERM_TYPE) {
        point_at(builder, argument.expr->whole);
        reject(builder, "expected an element type such as f32, not %s%s",
               describe_term(builder->arena, argument.term),
               argument.term.kind == TERM_VALUE || argument.term.kind == TERM_VIEW
                   ? "; 'typeof' gives its type"
                   : "");
    }
    return argument.term.dtype;
}

static void expect_brackets(Builder *builder, Argument argument, const char *what) {
    if (argument.term.kind == TERM_UNKNOWN)
        give_up(builder);
    if (argument.term.kind != TERM_LIST) {
        point_at(builder, argument.expr->whole);
        reject(builder, "%s is a list in square brackets, not %s", what,
               describe_term(builder->arena, argument.term));
    }
}

void expect_list(Builder *builder, Argument argument, int count, const char *what, const char *owner) {
    expect_brackets(builder, argument, what);
    if (argument.term.count != count) {
        point_at(builder, argument.expr->whole);
        reject(builder, "%s has %d %s, but %s has rank %d", what, argument.term.count,
               argument.term.count == 1 ? "entry" : "entries", owner, count);
    }
}

Argument list_item(Argument list, int index) {
    return (Argument){list.term.items[index], list.expr->items.items[index]};
}

int extent_argument(Builder *builder, Argument argument) {
    if (argument.term.kind == TERM_VALUE && !argument.term.value->type.rank) {
        point_at(builder, argument.expr->whole);
        reject(builder,
               "a tile's extent must be a constant, but this is known only at run time; a kernel's 'const' "
               "clause can derive one, as in 'const TN = next_pow2(N)'");
    }
    if (argument.term.kind == TERM_UNKNOWN ||
        !is_known(constant_argument(builder, argument, KIND_INTEGER, "a tile's extent")))
        return UNKNOWN_EXTENT;
    ExactInteger extent = exact_value(argument.term);
    if (extent > 0 && extent <= 1 << MAX_TILE_BITS && is_power_of_two((uint64_t)extent))
        return (int)extent;
    const char *text = term_text(builder->arena, argument.term);
    point_at(builder, argument.expr->whole);
    if (extent > 1 << MAX_TILE_BITS)
        reject(builder, "an extent of %s passes the limit of 2^%d elements in a tile", text, MAX_TILE_BITS);
    reject(builder, "a tile's extent must be a power of two, not %s%s", text,
           extent > 0 ? arena_printf(builder->arena, "; the next is %d", 2 << log2_of((uint64_t)extent))
                      : "");
}

Type shape_argument(Builder *builder, Argument argument) {
    expect_brackets(builder, argument, "a shape");
    SourcePos pos = builder->cursor.pos;
    point_at(builder, argument.expr->whole);
    if (argument.term.count > MAX_RANK)
        reject(builder, "a tile has at most %d axes", MAX_RANK);
    Type shape = {.rank = argument.term.count};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.shape[axis] = extent_argument(builder, list_item(argument, axis));
    check_tile_size(builder, shape);
    builder->cursor.pos = pos;
    return shape;
}

int word_option(Builder *builder, const Call *call, Option option, const char *const *words, int otherwise) {
    if (!call->options[option])
        return otherwise;
    const Expr *given = call->options[option]->expr;
    Text choices = {.arena = builder->arena};
    for (int i = 0; words[i]; i++) {
        if (given->kind == EXPR_NAME && !strcmp(given->text, words[i]))
            return i;
        text_printf(&choices, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
    }
    point_at(builder, given->whole);
    reject(builder, "'%s' must be %s%s", option_name(option), text_string(&choices),
           given->kind == EXPR_STRING ? ", without quotes" : "");
}
