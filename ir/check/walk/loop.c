#include "ir/check/walk/loop.h"

#include "ir/check/limits.h"
#include "ir/check/terms/convert.h"
#include "ir/check/terms/elementwise.h"
#include "ir/check/terms/scope.h"
#include "ir/check/terms/typing.h"
#include "ir/check/walk/assignment.h"
#include "ir/check/walk/branch.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/statement.h"

// ---- The flags of a loop

static Loop *enter_loop(Builder *builder) {
    Loop *loop = ARENA_NEW(builder->arena, Loop);
    loop->stopped = hidden_variable(builder, bool_term(false));
    loop->skipped = hidden_variable(builder, bool_term(false));
    loop->outer = builder->frame->loop;
    builder->frame->loop = loop;
    return loop;
}

static void leave_loop(Builder *builder) {
    builder->frame->loop = builder->frame->loop->outer;
}

// A `return` leaves the enclosing loop too.
static void pass_return_outward(Builder *builder) {
    Frame *frame = builder->frame;
    if (frame->loop) {
        set_variable(builder, frame->loop->stopped, frame->returned->term);
        set_variable(builder, frame->loop->skipped, frame->returned->term);
    }
}

typedef struct Iteration {
    const Statement *statement;
    Term index; // of a `for`
} Iteration;

// A `while` whose condition fails acts as a `break`. One that cannot be told is taken to hold.
static void test_condition(Builder *builder, const Expr *expr) {
    Term condition = build_condition(builder, expr);
    Loop *loop = builder->frame->loop;
    loop->has_break |= !is_true(condition);
    if (is_constant(condition) && !is_known(condition)) {
        if (builder->evaluating)
            lose_track(builder);
        return;
    }
    set_variable(builder, loop->stopped, negate_condition(builder, condition));
    set_variable(builder, loop->skipped, loop->stopped->term);
}

static void build_iteration(Builder *builder, const void *data) {
    const Iteration *iteration = data;
    const Statement *statement = iteration->statement;
    int scope = open_scope(builder);
    point_at(builder, statement->pos);
    descend(builder);
    if (statement->kind == STATEMENT_WHILE)
        test_condition(builder, statement->value);
    else
        declare_variable(builder, statement->target->text, statement->target->pos, "a loop variable",
                         iteration->index);
    build_loop_body(builder, &statement->body);
    point_at(builder, statement->pos);
    ascend(builder);
    close_scope(builder, scope);
}

// ---- Loops in the IR

typedef struct Bounds {
    Term lowest, end, step; // i64
} Bounds;

typedef struct RunTimeLoop {
    const Statement *statement;
    Op *op;
    Branch *body;
    ChangeList inside; // the variables that the body may assign, each with the value that stands for it there
    Bounds bounds;
    Value *index;
    Term again; // of an OP_LOOP
    Value *next_index;
} RunTimeLoop;

static void collect_assigned(Builder *builder, const Statement *statement, void *data) {
    RunTimeLoop *loop = data;
    for (int i = 0; statement->kind == STATEMENT_ASSIGN && i < target_names(statement).count; i++) {
        Variable *variable = find_variable(builder, target_names(statement).items[i]->text);
        if (!variable || variable->declared_as || variable->stamp == builder->stamp ||
            !is_tile(variable->term))
            continue;
        variable->stamp = builder->stamp;
        Value *argument = new_value(builder->cursor.kernel, term_type(variable->term));
        VEC_PUSH(builder->arena, &loop->inside,
                 (Change){variable, inherit_typing(value_term(argument), 1, &variable->term)});
    }
}

// Builds the body into an operation that is not placed yet. Gives the loop's flags as they are at its end.
static const Loop *build_body(Builder *builder, RunTimeLoop *loop) {
    builder->stamp++;
    visit_statements(builder, &loop->statement->body, collect_assigned, loop);
    loop->op = new_op(builder->cursor.kernel, OP_LOOP, builder->cursor.pos);
    loop->body = new_branch(builder, loop->op);
    enter_branch(builder, loop->body);
    for (int i = 0; i < loop->inside.count; i++)
        set_variable(builder, loop->inside.items[i].variable, loop->inside.items[i].term);
    Iteration iteration = {.statement = loop->statement};
    if (loop->statement->kind == STATEMENT_FOR) {
        loop->index = add_argument(builder->cursor.kernel, loop->body->region, scalar_type(DTYPE_I64));
        iteration.index = value_term(loop->index);
    }
    const Loop *flags = enter_loop(builder);
    build_iteration(builder, &iteration);
    leave_loop(builder);
    loop->again = negate_condition(builder, flags->stopped->term);
    leave_branch(builder, loop->body);
    return flags;
}

static Term carry(Builder *builder, const RunTimeLoop *loop, Value *initial, Value *argument, Value *last) {
    Kernel *kernel = builder->cursor.kernel;
    Region *region = loop->body->region;
    argument->region = region;
    argument->index = region->arguments.count;
    VEC_PUSH(builder->arena, &region->arguments, argument);
    add_operand(kernel, loop->op, initial);
    add_operand(kernel, region->last, last);
    return value_term(add_result(kernel, loop->op, argument->type));
}

static Value *value_at_end(Builder *builder, const RunTimeLoop *loop, Term term) {
    Cursor cursor = builder->cursor;
    builder->cursor = cursor_before(cursor.kernel, loop->body->region->last);
    Value *value = materialize(builder, term);
    builder->cursor = cursor;
    return value;
}

// The `returned` flag and the result matter only after the last iteration, so they start as zeros.
static Term carry_out(Builder *builder, const RunTimeLoop *loop, Term last) {
    if (last.kind == TERM_VALUE) {
        Type type = last.value->type;
        return carry(builder, loop, zero_value(builder, type), new_value(builder->cursor.kernel, type),
                     last.value);
    }
    if (last.kind == TERM_VIEW) {
        complain(builder, "a helper cannot return an array from inside a loop");
        return unknown_term();
    }
    if (last.kind == TERM_TUPLE) {
        Term *items = ARENA_ARRAY(builder->arena, Term, last.count);
        for (int i = 0; i < last.count; i++)
            items[i] = carry_out(builder, loop, last.items[i]);
        last.items = items;
    }
    return last;
}

// The body's changes start with those of `inside`, in order, since entering it made them.
static void carry_changes(Builder *builder, const RunTimeLoop *loop) {
    for (int i = 0; i < loop->body->changes.count; i++) {
        Variable *variable = loop->body->changes.items[i].variable;
        Term last = loop->body->changes.items[i].term;
        if (i >= loop->inside.count || last.kind == TERM_UNKNOWN) {
            set_variable(builder, variable, carry_out(builder, loop, last));
            continue;
        }
        Value *initial = materialize(builder, variable->term), *argument = loop->inside.items[i].term.value;
        if (last.kind == TERM_VALUE && last.value == argument)
            argument->replacement = initial;
        else
            set_variable(
                builder, variable,
                inherit_typing(carry(builder, loop, initial, argument, value_at_end(builder, loop, last)), 1,
                               &last));
    }
}

static void place_loop(Builder *builder, const void *data) {
    const RunTimeLoop *loop = data;
    Kernel *kernel = builder->cursor.kernel;
    Op *op = loop->op,
       *yield = insert_op(&(Cursor){kernel, loop->body->region, NULL, op->pos}, OP_YIELD, 0, NULL);
    if (loop->index)
        add_operand(kernel, op, materialize(builder, loop->bounds.lowest));
    if (op->code == OP_FOR) {
        add_operand(kernel, op, materialize(builder, loop->bounds.end));
        add_operand(kernel, op, materialize(builder, loop->bounds.step));
    } else {
        add_operand(kernel, yield, value_at_end(builder, loop, loop->again));
    }
    if (loop->next_index) {
        add_operand(kernel, yield, loop->next_index);
        add_result(kernel, op, loop->next_index->type);
    }
    carry_changes(builder, loop);
    place_op(&builder->cursor, op);
}

// Whether `index + step` comes before the end, given that `index` does. The distance may not fit an i64.
static Term has_next_index(Builder *builder, Bounds bounds, Term index, Term next) {
    if (is_known(bounds.step) && exact_value(bounds.step) == 1)
        return apply_binary(builder, OP_LT, next, bounds.end);
    Term rises = apply_binary(builder, OP_LT, integer_term(0), bounds.step);
    Term ahead = apply_binary(builder, OP_SUB, bounds.end, index);
    Term distance = apply_where(builder, rises, ahead, apply_unary(builder, OP_NEG, ahead));
    Term stride = cast_term(builder, apply_unary(builder, OP_ABS, bounds.step), DTYPE_U64);
    return apply_binary(builder, OP_LT, stride, cast_term(builder, distance, DTYPE_U64));
}

static Term is_empty_range(Builder *builder, Bounds bounds) {
    if (is_known(bounds.step) && exact_value(bounds.step) > 0)
        return negate_condition(builder, apply_binary(builder, OP_LT, bounds.lowest, bounds.end));
    Term rises = apply_binary(builder, OP_LT, integer_term(0), bounds.step);
    Term ends_below = apply_binary(builder, OP_LE, bounds.end, bounds.lowest);
    Term ends_above = apply_binary(builder, OP_LE, bounds.lowest, bounds.end);
    Term stands_still = apply_binary(builder, OP_EQ, bounds.step, integer_term(0));
    return apply_binary(builder, OP_OR, stands_still, apply_where(builder, rises, ends_below, ends_above));
}

static void build_run_time_for(Builder *builder, const Statement *statement, Bounds bounds) {
    RunTimeLoop *loop = ARENA_NEW(builder->arena, RunTimeLoop);
    *loop = (RunTimeLoop){.statement = statement, .bounds = bounds};
    build_body(builder, loop);
    if (is_true(loop->again)) {
        loop->op->code = OP_FOR;
        place_loop(builder, loop);
        return;
    }
    Cursor outside = builder->cursor;
    builder->cursor.region = loop->body->region;
    Term index = value_term(loop->index), next = apply_binary(builder, OP_ADD, index, bounds.step);
    loop->next_index = next.value;
    loop->again = apply_binary(builder, OP_AND, loop->again, has_next_index(builder, bounds, index, next));
    builder->cursor = outside;
    build_unless(builder, is_empty_range(builder, bounds), place_loop, loop);
}

// ---- Loops gone through here

static ExactInteger trip_count(Bounds bounds) {
    ExactInteger step = exact_value(bounds.step),
                 distance = exact_value(bounds.end) - exact_value(bounds.lowest);
    if (!step || !distance || (step < 0) != (distance < 0))
        return 0;
    return (distance - (step < 0 ? -1 : 1)) / step + 1;
}

// After an error, further iterations would only repeat it.
static void unroll_for(Builder *builder, const Statement *statement, Bounds bounds) {
    ExactInteger trips = trip_count(bounds);
    if (trips > MAX_UNROLLED_ITERATIONS && !builder->evaluating) {
        complain(builder, "unrolling %s iterations passes the limit of %d; use a plain 'for'",
                 term_text(builder->arena, integer_term(trips)), MAX_UNROLLED_ITERATIONS);
        return;
    }
    const Loop *loop = enter_loop(builder);
    int failures = builder->failures;
    for (ExactInteger trip = 0;
         trip < trips && !is_true(loop->stopped->term) && builder->failures == failures; trip++) {
        Iteration iteration = {statement,
                               integer_term(exact_value(bounds.lowest) + trip * exact_value(bounds.step))};
        if (!statement->unrolled)
            iteration.index = with_type(builder, iteration.index);
        build_unless(builder, loop->stopped->term, build_iteration, &iteration);
    }
    leave_loop(builder);
    if (builder->failures > failures && builder->frame->helper)
        lose_track(builder);
}

// Without its bounds, an unrolled body is checked once, for an index that is some constant.
static void check_unrolled_body(Builder *builder, const Statement *statement) {
    enter_loop(builder);
    build_iteration(builder, &(Iteration){statement, valueless_term(TERM_LITERAL, DTYPE_I64)});
    leave_loop(builder);
    if (builder->evaluating || !is_false(builder->frame->returned->term))
        lose_track(builder);
}

static void evaluate_while(Builder *builder, const Statement *statement) {
    const Loop *loop = enter_loop(builder);
    int failures = builder->failures;
    while (is_false(loop->stopped->term) && builder->failures == failures)
        build_unless(builder, loop->stopped->term, build_iteration, &(Iteration){.statement = statement});
    bool finished = is_true(loop->stopped->term);
    leave_loop(builder);
    if (!finished && builder->failures == failures)
        complain(builder, "this loop is part of a constant, but when it ends is known only at run time");
    if (!finished)
        lose_track(builder);
}

// ---- The statements

typedef struct Bound {
    const Expr *expr;
    bool unrolled;
} Bound;

static Term check_bound(Builder *builder, const void *data) {
    const Bound *bound = data;
    Term term = expect_scalar(builder, build_expression(builder, bound->expr), KIND_INTEGER,
                              "a bound or step of a loop");
    if (bound->unrolled)
        expect_constant(builder, term, KIND_INTEGER, "a bound or step of an unrolled loop");
    return saturate_to_i64(builder, term);
}

static Term build_bound(Builder *builder, const Statement *statement, const Expr *expr) {
    Term term = attempt(builder, expr->whole, check_bound, &(Bound){expr, statement->unrolled});
    return term.kind == TERM_UNKNOWN ? valueless_term(TERM_CONSTANT, DTYPE_I64) : term;
}

void build_for(Builder *builder, const Statement *statement) {
    Bounds bounds;
    bounds.lowest = build_bound(builder, statement, statement->value);
    bounds.end = build_bound(builder, statement, statement->end);
    bounds.step =
        statement->step ? build_bound(builder, statement, statement->step) : typed_constant(DTYPE_I64, 1);
    bool constant = is_constant(bounds.lowest) && is_constant(bounds.end) && is_constant(bounds.step);
    if (!constant || !(statement->unrolled || builder->evaluating))
        build_run_time_for(builder, statement, bounds);
    else if (is_known(bounds.lowest) && is_known(bounds.end) && is_known(bounds.step))
        unroll_for(builder, statement, bounds);
    else if (statement->unrolled)
        check_unrolled_body(builder, statement);
    else
        lose_track(builder);
    pass_return_outward(builder);
}

void build_while(Builder *builder, const Statement *statement) {
    if (builder->evaluating) {
        evaluate_while(builder, statement);
    } else {
        RunTimeLoop *loop = ARENA_NEW(builder->arena, RunTimeLoop);
        loop->statement = statement;
        bool has_break = build_body(builder, loop)->has_break;
        place_loop(builder, loop);
        if (!has_break) // so only a `return` can have ended it
            set_variable(builder, builder->frame->returned, bool_term(true));
    }
    pass_return_outward(builder);
}
