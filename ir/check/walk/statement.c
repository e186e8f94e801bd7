#include "ir/check/walk/statement.h"

#include "ir/check/terms/convert.h"
#include "ir/check/terms/scope.h"
#include "ir/check/walk/assignment.h"
#include "ir/check/walk/branch.h"
#include "ir/check/walk/expression.h"
#include "ir/check/walk/loop.h"

// What reaching the end of a block amounts to. With it made explicit, every way through a function ends in
// `return` and every way through a loop in `continue`, so those flags come out constant.
typedef enum Ending { ENDING_NONE, ENDING_CONTINUE, ENDING_RETURN } Ending;

// The statements of a block that are still to be built.
typedef struct Rest {
    const Block *block;
    int next;
    Ending ending;
    SourcePos end_pos;
} Rest;

static void build_rest(Builder *builder, const void *data);

void visit_statements(Builder *builder, const Block *block, StatementVisitor *visit, void *data) {
    for (int i = 0; i < block->count; i++) {
        const Statement *statement = block->items[i];
        count_step(builder);
        visit(builder, statement, data);
        visit_statements(builder, &statement->body, visit, data);
        for (int arm = 0; arm < statement->arms.count; arm++)
            visit_statements(builder, &statement->arms.items[arm].body, visit, data);
    }
}

static void leave_by(Builder *builder, StatementKind jump) {
    Frame *frame = builder->frame;
    if (jump == STATEMENT_RETURN)
        set_variable(builder, frame->returned, bool_term(true));
    if (!frame->loop)
        return;
    frame->loop->has_break |= jump == STATEMENT_BREAK;
    set_variable(builder, frame->loop->skipped, bool_term(true));
    if (jump != STATEMENT_CONTINUE)
        set_variable(builder, frame->loop->stopped, bool_term(true));
}

static void return_term(Builder *builder, Term result, SourcePos pos) {
    builder->frame->return_pos = pos;
    set_variable(builder, builder->frame->result, result);
    leave_by(builder, STATEMENT_RETURN);
}

void lose_track(Builder *builder) {
    return_term(builder, unknown_term(), builder->cursor.pos);
}

static Term build_result(Builder *builder, const void *data) {
    Frame *frame = builder->frame;
    Term result = build_expression(builder, data);
    if (!frame->helper)
        reject(builder, "a kernel returns no value; store its results into an output");
    if (result.kind == TERM_LITERAL && frame->first_result.kind == TERM_VALUE &&
        common_dtype(builder, 2, (Term[]){result, frame->first_result}) == frame->first_result.dtype)
        return adopt_type(builder, result, frame->first_result.dtype);
    if (frame->first_result.kind != TERM_VALUE)
        frame->first_result = result;
    return result;
}

static void build_jump(Builder *builder, const Statement *statement) {
    const Expr *value = statement->value;
    if (statement->kind == STATEMENT_RETURN)
        return_term(builder, value ? attempt(builder, value->whole, build_result, value) : nothing_term(),
                    statement->pos);
    else if (builder->frame->loop)
        leave_by(builder, statement->kind);
    else
        complain(builder, "'%s' is not inside a loop",
                 statement->kind == STATEMENT_BREAK ? "break" : "continue");
}

static Term check_condition(Builder *builder, const void *data) {
    return expect_scalar(builder, build_expression(builder, data), KIND_BOOL, "a condition");
}

Term build_condition(Builder *builder, const Expr *expr) {
    Term condition = attempt(builder, expr->whole, check_condition, expr);
    return condition.kind == TERM_UNKNOWN ? valueless_term(TERM_LITERAL, DTYPE_BOOL) : condition;
}

static void build_block(Builder *builder, Rest whole) {
    int scope = open_scope(builder);
    build_rest(builder, &whole);
    close_scope(builder, scope);
}

static void build_nested_block(Builder *builder, const Block *block) {
    descend(builder);
    build_block(builder, (Rest){.block = block});
    ascend(builder);
}

static void collect_kind(Builder *builder, const Statement *statement, void *data) {
    (void)builder;
    *(unsigned *)data |= 1U << statement->kind;
}

// Only the taken branch of a constant condition has to be right, so with the constant unknown none is
// checked.
static void pass_over_arms(Builder *builder, ArmList arms, int first) {
    unsigned kinds = 0;
    for (int i = first; i < arms.count; i++)
        visit_statements(builder, &arms.items[i].body, collect_kind, &kinds);
    if (builder->evaluating || kinds & 1U << STATEMENT_RETURN)
        lose_track(builder);
    else if (builder->frame->loop && kinds & (1U << STATEMENT_BREAK | 1U << STATEMENT_CONTINUE))
        leave_by(builder, STATEMENT_BREAK);
}

// Builds all that follows an `if` in the one of its branches that goes on.
static void take_rest(Builder *builder, Rest *rest) {
    if (!rest)
        return;
    build_rest(builder, rest);
    rest->next = rest->block->count;
    rest->ending = ENDING_NONE;
}

static void build_arms(Builder *builder, ArmList arms, int first, Rest *rest);

static void build_run_time_arm(Builder *builder, ArmList arms, int index, Term condition, Rest *rest) {
    Fork fork = open_fork(builder, condition);
    enter_branch(builder, fork.taken);
    build_block(builder, (Rest){.block = &arms.items[index].body});
    bool taken_leaves = is_true(leaving_flag(builder));
    leave_branch(builder, fork.taken);

    enter_branch(builder, fork.other);
    build_arms(builder, arms, index + 1, taken_leaves ? rest : NULL);
    take_rest(builder, taken_leaves ? rest : NULL);
    bool other_leaves = is_true(leaving_flag(builder));
    leave_branch(builder, fork.other);

    if (other_leaves && !taken_leaves) {
        enter_branch(builder, fork.taken);
        take_rest(builder, rest);
        leave_branch(builder, fork.taken);
    }
    join_fork(builder, &fork);
}

static void build_arms(Builder *builder, ArmList arms, int first, Rest *rest) {
    for (int i = first; i < arms.count; i++) {
        Term condition =
            arms.items[i].condition ? build_condition(builder, arms.items[i].condition) : bool_term(true);
        if (is_false(condition))
            continue;
        if (is_true(condition))
            build_nested_block(builder, &arms.items[i].body);
        else if (is_constant(condition))
            pass_over_arms(builder, arms, i);
        else
            build_run_time_arm(builder, arms, i, condition, rest);
        return;
    }
}

static void build_statement(Builder *builder, const Statement *statement, Rest *rest) {
    switch (statement->kind) {
    case STATEMENT_LET:
    case STATEMENT_VAR: build_declaration(builder, statement); break;
    case STATEMENT_CONST: build_constants(builder, statement); break;
    case STATEMENT_ASSIGN: build_assignment(builder, statement); break;
    case STATEMENT_CALL: build_expression(builder, statement->value); break;
    case STATEMENT_IF: build_arms(builder, statement->arms, 0, rest); break;
    case STATEMENT_FOR: build_for(builder, statement); break;
    case STATEMENT_WHILE: build_while(builder, statement); break;
    default: build_jump(builder, statement); break;
    }
}

static void build_rest(Builder *builder, const void *data) {
    Rest rest = *(const Rest *)data;
    Reads reads = builder->reads;
    while (rest.next < rest.block->count && is_false(leaving_flag(builder))) {
        const Statement *statement = rest.block->items[rest.next++];
        point_at(builder, statement->pos);
        count_step(builder);
        builder->reads = 0;
        build_statement(builder, statement, &rest);
        reads |= builder->reads;
    }
    builder->reads = reads;
    if (!is_false(leaving_flag(builder))) {
        if (rest.next < rest.block->count || rest.ending != ENDING_NONE)
            build_unless(builder, leaving_flag(builder), build_rest, &rest);
    } else if (rest.ending == ENDING_RETURN) {
        return_term(builder, nothing_term(), rest.end_pos);
    } else if (rest.ending == ENDING_CONTINUE) {
        leave_by(builder, STATEMENT_CONTINUE);
    }
}

void build_loop_body(Builder *builder, const Block *body) {
    build_block(builder, (Rest){.block = body, .ending = ENDING_CONTINUE});
}

Term build_function_body(Builder *builder, const Block *body, SourcePos end_pos) {
    Frame *frame = builder->frame;
    frame->returned = hidden_variable(builder, bool_term(false));
    frame->result = hidden_variable(builder, (Term){.kind = TERM_ABSENT});
    descend(builder);
    build_block(builder, (Rest){.block = body, .ending = ENDING_RETURN, .end_pos = end_pos});
    ascend(builder);
    return frame->result->term.kind == TERM_ABSENT ? nothing_term() : frame->result->term;
}
