#include "ir/check/walk/subscript.h"

#include "ir/check/terms/convert.h"
#include "ir/check/terms/view.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/names.h"

typedef struct Subscript {
    const Expr *expr;
    Term index, end; // both of a range; neither of ':' or 'none'
} Subscript;

static Term add_axes(Builder *builder, Term tile, const Expr *expr) {
    Type from = term_type(tile), to = {0};
    int kept = 0;
    for (int i = 0; i < expr->items.count || kept < from.rank; i++) {
        const Expr *item = i < expr->items.count ? expr->items.items[i] : NULL;
        bool adds = item && item->kind == EXPR_NONE;
        if (item && !adds && item->kind != EXPR_COLON) {
            point_at(builder, item->whole);
            reject(builder,
                   "a tile takes only ':' and 'none' as subscripts; take a part of it with 'extract'");
        }
        if (!adds && kept == from.rank)
            reject(builder, "there are more ':' than %s has axes", describe_term(builder->arena, tile));
        if (to.rank == MAX_RANK)
            reject(builder, "a tile has at most %d axes", MAX_RANK);
        to.shape[to.rank++] = adds ? 1 : from.shape[kept++];
    }
    return value_term(reshape_value(builder, materialize(builder, tile), to));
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

Term build_subscript(Builder *builder, const Expr *expr) {
    Term base = build_expression(builder, expr->left);
    Subscript *subscripts = ARENA_ARRAY(builder->arena, Subscript, expr->items.count);
    bool unknown = base.kind == TERM_UNKNOWN;
    for (int i = 0; i < expr->items.count; i++) {
        const Expr *item = subscripts[i].expr = expr->items.items[i];
        if (item->kind != EXPR_COLON && item->kind != EXPR_NONE)
            subscripts[i].index = build_expression(builder, item->kind == EXPR_RANGE ? item->left : item);
        if (item->kind == EXPR_RANGE)
            subscripts[i].end = build_expression(builder, item->right);
        unknown |= subscripts[i].index.kind == TERM_UNKNOWN;
        count_step(builder);
    }
    if (unknown)
        give_up(builder);
    if (base.kind == TERM_VIEW)
        return subscript_view(builder, base, expr, subscripts);
    if (!is_tile(base))
        reject(builder, "%s takes no subscripts%s", describe_term(builder->arena, base),
               base.kind == TERM_TUPLE ? "; take it apart with 'let (a, b) = ...'" : "");
    return add_axes(builder, base, expr);
}
