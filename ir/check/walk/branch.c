#include "ir/check/walk/branch.h"

#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/scope.h"
#include "ir/check/terms/typing.h"

Branch *new_branch(Builder *builder, Op *owner) {
    Branch *branch = ARENA_NEW(builder->arena, Branch);
    branch->region = add_region(builder->cursor.kernel, owner);
    branch->first_serial = builder->serial;
    return branch;
}

static TrailMark redo_changes(Builder *builder, const Branch *branch) {
    TrailMark mark = {builder->trail.count, builder->first_untracked};
    builder->first_untracked = branch->first_serial;
    for (int i = 0; i < branch->changes.count; i++)
        set_variable(builder, branch->changes.items[i].variable, branch->changes.items[i].term);
    return mark;
}

static void undo_changes(Builder *builder, TrailMark mark) {
    builder->first_untracked = mark.first_untracked;
    while (builder->trail.count > mark.length) {
        Change undone = builder->trail.items[--builder->trail.count];
        undone.variable->term = undone.term;
    }
}

void enter_branch(Builder *builder, Branch *branch) {
    descend(builder);
    branch->outside = builder->cursor;
    builder->cursor.region = branch->region;
    branch->mark = redo_changes(builder, branch);
}

void leave_branch(Builder *builder, Branch *branch) {
    int stamp = ++builder->stamp;
    branch->changes.count = 0;
    for (int i = branch->mark.length; i < builder->trail.count; i++) {
        Variable *variable = builder->trail.items[i].variable;
        if (variable->stamp != stamp)
            VEC_PUSH(builder->arena, &branch->changes, (Change){variable, variable->term});
        variable->stamp = stamp;
    }
    undo_changes(builder, branch->mark);
    builder->cursor = branch->outside;
    ascend(builder);
}

Fork open_fork(Builder *builder, Term condition) {
    Value *value = materialize(builder, condition);
    Fork fork = {.op = insert_op(&builder->cursor, OP_IF, 1, &value)};
    fork.taken = new_branch(builder, fork.op);
    fork.other = new_branch(builder, fork.op);
    return fork;
}

// One variable's terms at the ends of the two ways, and what the ways yield so far.
typedef struct Merge {
    Op *op;
    ValueList *yields;
    Term terms[2];
} Merge;

static _Noreturn void reject_disagreement(Builder *builder, Term first, Term second) {
    if (first.kind == TERM_NOTHING || second.kind == TERM_NOTHING)
        reject(builder, "'%s' returns a value on some paths but not on all", builder->frame->helper->name);
    if (first.kind == TERM_HELPER || second.kind == TERM_HELPER)
        reject(builder, "a helper cannot be returned under a condition that is known only at run time");
    if (first.kind == TERM_VIEW || first.kind == TERM_TYPE || second.kind == TERM_VIEW ||
        second.kind == TERM_TYPE)
        reject(builder,
               "a helper cannot return an array or a type under a condition that is known only at run time");
    reject(builder, "the returns of '%s' must agree in type and shape, but give %s and %s",
           builder->frame->helper->name, describe_term(builder->arena, first),
           describe_term(builder->arena, second));
}

static Type merged_type(Builder *builder, const Term terms[2]) {
    if (terms[0].kind == TERM_ABSENT || terms[1].kind == TERM_ABSENT)
        return term_type(terms[terms[0].kind == TERM_ABSENT]);
    Type first = term_type(terms[0]), second = term_type(terms[1]);
    if (terms[0].kind == TERM_LITERAL || terms[1].kind == TERM_LITERAL) {
        DType common = common_dtype(builder, 2, terms);
        first.dtype = terms[0].kind == TERM_LITERAL ? common : first.dtype;
        second.dtype = terms[1].kind == TERM_LITERAL ? common : second.dtype;
    }
    if (!dtypes_may_match(first.dtype, second.dtype) || !shapes_may_match(first, second))
        reject_disagreement(builder, terms[0], terms[1]);
    return first;
}

// Where nothing has been returned yet, any value will do.
static Term merge_tiles(Builder *builder, const Merge *merge) {
    Type type = merged_type(builder, merge->terms);
    Cursor cursor = builder->cursor;
    Value *values[2];
    for (int way = 0; way < 2; way++) {
        Term term = merge->terms[way];
        builder->cursor.region = merge->op->regions[way];
        values[way] = term.kind == TERM_ABSENT ? zero_value(builder, type)
                                               : materialize(builder, adopt_type(builder, term, type.dtype));
    }
    builder->cursor = cursor;
    for (int way = 0; way < 2; way++)
        VEC_PUSH(builder->arena, &merge->yields[way], values[way]);
    return inherit_typing(value_term(add_result(cursor.kernel, merge->op, type)), 2, merge->terms);
}

static Term merge_terms(Builder *builder, const void *data);

static Term merge_tuples(Builder *builder, const Merge *merge, int count) {
    Term *items = ARENA_ARRAY(builder->arena, Term, count);
    for (int i = 0; i < count; i++) {
        Merge item = *merge;
        for (int way = 0; way < 2; way++)
            if (merge->terms[way].kind == TERM_TUPLE)
                item.terms[way] = merge->terms[way].items[i];
        items[i] = merge_terms(builder, &item);
    }
    return (Term){.kind = TERM_TUPLE, .count = count, .items = items};
}

static Term merge_terms(Builder *builder, const void *data) {
    const Merge *merge = data;
    Term first = merge->terms[0], second = merge->terms[1];
    count_step(builder);
    if (first.kind == TERM_UNKNOWN || second.kind == TERM_UNKNOWN)
        return unknown_term();
    if (same_term(first, second))
        return first;
    if ((is_true(first) && is_false(second)) || (is_false(first) && is_true(second))) {
        Term condition = value_term(operand(merge->op, 0));
        return is_true(first) ? condition : negate_condition(builder, condition);
    }
    if (first.kind == TERM_ABSENT || second.kind == TERM_ABSENT) {
        first = second = merge->terms[first.kind == TERM_ABSENT];
        if (is_constant(first) || first.kind == TERM_NOTHING || first.kind == TERM_TYPE)
            return first;
    }
    if (first.kind == TERM_TUPLE && second.kind == TERM_TUPLE && first.count == second.count)
        return merge_tuples(builder, merge, first.count);
    if (!is_tile(first) || !is_tile(second))
        reject_disagreement(builder, first, second);
    return merge_tiles(builder, merge);
}

// Lists the variables that either way changed, each with its term at the end of `way`.
static ChangeList terms_after(Builder *builder, const Fork *fork, const Branch *way) {
    const Branch *both[] = {fork->taken, fork->other};
    ChangeList terms = {0};
    int stamp = ++builder->stamp;
    TrailMark mark = redo_changes(builder, way);
    for (int b = 0; b < COUNT_OF(both); b++) {
        for (int i = 0; i < both[b]->changes.count; i++) {
            Variable *variable = both[b]->changes.items[i].variable;
            if (variable->stamp != stamp)
                VEC_PUSH(builder->arena, &terms, (Change){variable, variable->term});
            variable->stamp = stamp;
        }
    }
    undo_changes(builder, mark);
    return terms;
}

// Puts the code in the first region, as in `if !c { ... }`, or drops an `if` that does nothing.
static void finish_if(Builder *builder, Op *op, const ValueList yields[2]) {
    Kernel *kernel = builder->cursor.kernel;
    bool swaps = !op->regions[0]->first && op->regions[1]->first;
    if (!op->regions[0]->first && !op->regions[1]->first && !op->results.count)
        remove_op(op);
    for (int way = 0; way < 2; way++)
        insert_op(&(Cursor){kernel, op->regions[way], NULL, op->pos}, OP_YIELD, yields[way].count,
                  yields[way].items);
    if (swaps) {
        Cursor cursor = builder->cursor;
        builder->cursor = cursor_before(kernel, op);
        op->operands.items[0] = negate_condition(builder, value_term(operand(op, 0))).value;
        builder->cursor = cursor;
        Region *empty = op->regions[0];
        op->regions[0] = op->regions[1];
        op->regions[1] = empty;
    }
}

static bool both_return(const Builder *builder, ChangeList taken, ChangeList other) {
    for (int i = 0; i < taken.count; i++)
        if (taken.items[i].variable == builder->frame->returned)
            return is_true(taken.items[i].term) && is_true(other.items[i].term);
    return false;
}

void join_fork(Builder *builder, const Fork *fork) {
    ChangeList taken = terms_after(builder, fork, fork->taken),
               other = terms_after(builder, fork, fork->other);
    bool returns = both_return(builder, taken, other);
    ValueList yields[2] = {{0}};
    for (int i = 0; i < taken.count; i++) {
        Variable *variable = taken.items[i].variable;
        if (returns && variable->name)
            continue; // nothing will read it
        Merge merge = {fork->op, yields, {taken.items[i].term, other.items[i].term}};
        SourcePos pos = variable == builder->frame->result ? builder->frame->return_pos : fork->op->pos;
        set_variable(builder, variable, attempt(builder, pos, merge_terms, &merge));
    }
    finish_if(builder, fork->op, yields);
}

Term leaving_flag(const Builder *builder) {
    const Frame *frame = builder->frame;
    return frame->loop ? frame->loop->skipped->term : frame->returned->term;
}

// Records what is known of the flags, given that `flag` has the value `leaving`.
static void assume_flag(Builder *builder, Term flag, bool leaving) {
    Frame *frame = builder->frame;
    Variable *flags[] = {frame->returned, frame->loop ? frame->loop->stopped : NULL,
                         frame->loop ? frame->loop->skipped : NULL};
    for (int i = 0; i < COUNT_OF(flags) && flags[i]; i++)
        if (!leaving || same_term(flags[i]->term, flag))
            set_variable(builder, flags[i], bool_term(leaving));
    if (!leaving)
        set_variable(builder, frame->result, (Term){.kind = TERM_ABSENT});
}

void build_unless(Builder *builder, Term flag, BranchBuilder *build, const void *data) {
    if (is_true(flag))
        return;
    if (is_false(flag)) {
        assume_flag(builder, flag, false);
        build(builder, data);
        return;
    }
    Fork fork = open_fork(builder, flag);
    enter_branch(builder, fork.taken);
    assume_flag(builder, flag, true);
    leave_branch(builder, fork.taken);
    enter_branch(builder, fork.other);
    assume_flag(builder, flag, false);
    build(builder, data);
    leave_branch(builder, fork.other);
    join_fork(builder, &fork);
}
