#include "ir/check/walk/subscript.h"

#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/parts.h"
#include "ir/check/terms/typing.h"
#include "ir/check/terms/view.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/names.h"
#include "support/bits.h"

typedef struct Subscript {
    const Expr *expr;
    Term index, end, step; // all of a range, if it has a step; none of ':' or 'none'
} Subscript;

// What subscripts select of a tile.
typedef struct Selection {
    Span spans[MAX_RANK];
    Type shape; // without the axes that are indexed, and with those that are added
} Selection;

static Span range_span(Builder *builder, const Subscript *range, int extent) {
    static const char *const NAMES[] = {"the start of a tile's range", "the end of a tile's range",
                                        "the step of a tile's range"};
    const Expr *exprs[] = {range->expr->left, range->expr->right, range->expr->step};
    Term terms[] = {range->index, range->end, range->expr->step ? range->step : integer_term(1)};
    bool are_known = true;
    for (int i = 0; i < COUNT_OF(terms) && exprs[i]; i++) {
        point_at(builder, exprs[i]->whole);
        if (expect_scalar(builder, terms[i], KIND_INTEGER, NAMES[i]).kind == TERM_VALUE)
            reject(builder, "%s must be a constant; 'extract' and 'take' have indices at run time", NAMES[i]);
        are_known &= is_known(terms[i]);
    }
    if (!are_known)
        return (Span){.count = UNKNOWN_EXTENT};
    ExactInteger start = exact_value(terms[0]), end = exact_value(terms[1]), step = exact_value(terms[2]);
    if (step < 1)
        reject(builder, "%s must be at least 1, not %s%s", NAMES[2], term_text(builder->arena, terms[2]),
               step < 0 ? "; 'flip' reverses an axis" : "");
    point_at(builder, range->expr->whole);
    const char *text = arena_printf(builder->arena, "the range %s..%s", term_text(builder->arena, terms[0]),
                                    term_text(builder->arena, terms[1]));
    if (start >= end)
        reject(builder, "%s is empty, which a tile cannot be", text);
    if (start < 0 || end > (extent == UNKNOWN_EXTENT ? 1 << MAX_TILE_BITS : extent))
        reject(builder, "%s does not lie inside the tile%s", text,
               extent == UNKNOWN_EXTENT ? "" : arena_printf(builder->arena, ", whose extent is %d", extent));
    int count = (int)((end - start - 1) / step) + 1;
    if (!is_power_of_two((uint64_t)count))
        reject(builder, "%s selects %d elements, but a tile's extent must be a power of two", text, count);
    return (Span){(int)start, count > 1 ? (int)step : 1, .count = count};
}

static Span index_span(Builder *builder, Term index) {
    if (term_type(expect_kind(builder, index, KIND_INTEGER, "an index")).rank)
        reject(builder, "a subscript is a scalar, not %s; index with a tile through 'take'",
               describe_term(builder->arena, index));
    return (Span){.step = 1, .count = 1, .block = saturate_to_i64(builder, index)};
}

static Selection select_in_tile(Builder *builder, Term tile, const Expr *expr, const Subscript *subscripts) {
    if (!is_tile(tile))
        reject(builder, "%s takes no subscripts%s", describe_term(builder->arena, tile),
               tile.kind == TERM_TUPLE ? "; take it apart with 'let (a, b) = ...'" : "");
    SourcePos pos = builder->cursor.pos;
    Type from = term_type(tile);
    Selection selection = {.shape.dtype = from.dtype};
    for (int i = 0, axis = 0; i < expr->items.count || axis < from.rank; i++) {
        ExprKind kind = i < expr->items.count ? subscripts[i].expr->kind : EXPR_COLON;
        if (kind != EXPR_NONE && axis == from.rank)
            reject(builder, "there are more %s than %s has axes", kind == EXPR_COLON ? "':'" : "subscripts",
                   describe_term(builder->arena, tile));
        Span span = {.step = 1, .count = kind == EXPR_NONE ? 1 : from.shape[axis]};
        if (kind != EXPR_NONE && kind != EXPR_COLON) {
            point_at(builder, subscripts[i].expr->whole);
            span = kind == EXPR_RANGE ? range_span(builder, &subscripts[i], from.shape[axis])
                                      : index_span(builder, subscripts[i].index);
            builder->cursor.pos = pos;
        }
        if (kind != EXPR_NONE)
            selection.spans[axis++] = span;
        if (span.block.kind != TERM_ABSENT)
            continue;
        if (selection.shape.rank == MAX_RANK)
            reject(builder, "a tile has at most %d axes", MAX_RANK);
        selection.shape.shape[selection.shape.rank++] = span.count;
    }
    return selection;
}

static Term read_selection(Builder *builder, Term tile, const Selection *selection) {
    Value *part = read_part(builder, materialize(builder, tile), selection->spans);
    return value_term(reshape_value(builder, part, selection->shape));
}

static void apply_subscript(Builder *builder, View *view, int axis, const Subscript *subscript) {
    const Expr *expr = subscript->expr;
    point_at(builder, expr->whole);
    if (expr->kind == EXPR_NONE)
        reject(builder, "'none' adds an axis to a tile, not to an array; load first");
    if (expr->kind == EXPR_RANGE) {
        narrow_axis(builder, view, axis, array_extent(builder, view->symbol, axis),
                    expect_scalar(builder, subscript->index, KIND_INTEGER, "the start of a range"),
                    expect_scalar(builder, subscript->end, KIND_INTEGER, "the end of a range"));
        if (expr->step)
            stride_axis(builder, view, axis,
                        expect_scalar(builder, subscript->step, KIND_INTEGER, "the step of a range"));
    } else if (expr->kind != EXPR_COLON) {
        if (term_type(expect_kind(builder, subscript->index, KIND_INTEGER, "an index")).rank)
            reject(builder, "a subscript is a scalar, not %s; index with a tile through 'gather'",
                   describe_term(builder->arena, subscript->index));
        fix_axis(builder, view, axis, subscript->index);
    }
}

static Term subscript_view(Builder *builder, Term base, const Expr *expr, const Subscript *subscripts) {
    if (expr->items.count > base.view->rank)
        reject(builder, "there are %d subscripts, but this %s '%s' has rank %d", expr->items.count,
               base.view->rank < base.view->symbol->rank ? "view of" : "array", base.view->symbol->name,
               base.view->rank);
    View *view = copy_view(builder, base.view);
    for (int i = 0; i < expr->items.count; i++)
        apply_subscript(builder, view, array_axis(base.view, i), &subscripts[i]);
    point_at(builder, expr->pos);
    base.view = view;
    if (view->rank)
        return base;
    Op *read = new_access(builder, OP_GATHER, base, NULL, scalar_type(DTYPE_I64));
    place_op(&builder->cursor, read);
    return value_term(add_result(builder->cursor.kernel, read, scalar_type(base.dtype)));
}

static const Subscript *build_subscripts(Builder *builder, const Expr *expr) {
    Subscript *subscripts = ARENA_ARRAY(builder->arena, Subscript, expr->items.count);
    bool unknown = false;
    for (int i = 0; i < expr->items.count; i++) {
        const Expr *item = subscripts[i].expr = expr->items.items[i];
        if (item->kind != EXPR_COLON && item->kind != EXPR_NONE)
            subscripts[i].index = build_expression(builder, item->kind == EXPR_RANGE ? item->left : item);
        if (item->kind == EXPR_RANGE)
            subscripts[i].end = build_expression(builder, item->right);
        if (item->kind == EXPR_RANGE && item->step)
            subscripts[i].step = build_expression(builder, item->step);
        unknown |= subscripts[i].index.kind == TERM_UNKNOWN;
        count_step(builder);
    }
    if (unknown)
        give_up(builder);
    return subscripts;
}

Term build_subscript(Builder *builder, const Expr *expr) {
    Term base = build_expression(builder, expr->left);
    const Subscript *subscripts = build_subscripts(builder, expr);
    if (base.kind == TERM_UNKNOWN)
        give_up(builder);
    if (base.kind == TERM_VIEW)
        return subscript_view(builder, base, expr, subscripts);
    Selection selection = select_in_tile(builder, base, expr, subscripts);
    return inherit_typing(read_selection(builder, base, &selection), 1, &base);
}

struct Path {
    const Path *outer;
    Term whole; // what `selection` is a part of
    Selection selection;
};

const Path *follow_subscripts(Builder *builder, const Expr *target, Term *term) {
    if (target->kind != EXPR_SUBSCRIPT)
        return NULL;
    Path *path = ARENA_NEW(builder->arena, Path);
    descend(builder);
    path->outer = follow_subscripts(builder, target->left, term);
    ascend(builder);
    path->whole = *term;
    path->selection = select_in_tile(builder, *term, target, build_subscripts(builder, target));
    *term = read_selection(builder, *term, &path->selection);
    return path;
}

Term replace_along(Builder *builder, const Path *path, Term part) {
    for (; path; path = path->outer) {
        Value *whole = materialize(builder, path->whole);
        Type upright = whole->type;
        for (int axis = 0; axis < upright.rank; axis++)
            upright.shape[axis] = path->selection.spans[axis].count;
        part = value_term(replace_part(builder, whole, path->selection.spans,
                                       reshape_value(builder, materialize(builder, part), upright)));
    }
    return part;
}
