#include "ir/check/terms/scope.h"

#include <string.h>

Frame *enter_frame(Builder *builder, bool sees_signature) {
    Frame *frame = ARENA_NEW(builder->arena, Frame);
    frame->sees_signature = sees_signature;
    frame->inlining_depth = builder->frame->inlining_depth;
    frame->outer = builder->frame;
    builder->frame = frame;
    return frame;
}

void leave_frame(Builder *builder) {
    builder->frame = builder->frame->outer;
}

int open_scope(const Builder *builder) {
    return builder->declared.count;
}

void close_scope(Builder *builder, int scope) {
    while (builder->declared.count > scope) {
        const Variable *variable = builder->declared.items[--builder->declared.count];
        name_table_set(builder->arena, &builder->variables, variable->name, variable->shadowed);
    }
}

Variable *hidden_variable(Builder *builder, Term term) {
    Variable *variable = ARENA_NEW(builder->arena, Variable);
    *variable = (Variable){.term = term, .serial = builder->serial++, .frame = builder->frame};
    return variable;
}

static void name_value(Term term, const char *name) {
    if (name && term.kind == TERM_VALUE && !term.value->name)
        term.value->name = name;
}

Variable *declare_variable(Builder *builder, const char *name, SourcePos pos, const char *declared_as,
                           Term term) {
    Variable *variable = hidden_variable(builder, term);
    variable->name = name;
    variable->pos = pos;
    variable->declared_as = declared_as;
    variable->reads = builder->reads;
    variable->shadowed = name_table_get(&builder->variables, name);
    name_table_set(builder->arena, &builder->variables, name, variable);
    VEC_PUSH(builder->arena, &builder->declared, variable);
    name_value(term, name);
    observe_term(builder, pos, &term);
    return variable;
}

Variable *find_variable(const Builder *builder, const char *name) {
    Variable *variable = name_table_get(&builder->variables, name);
    return variable && variable->frame == builder->frame ? variable : NULL;
}

void set_variable(Builder *builder, Variable *variable, Term term) {
    if (same_term(variable->term, term))
        return;
    if (variable->serial < builder->first_untracked)
        VEC_PUSH(builder->arena, &builder->trail, (Change){variable, variable->term});
    variable->term = term;
    name_value(term, variable->name);
}

DType find_dtype(const char *name) {
    int dtype = 0;
    while (dtype < DTYPE_COUNT && strcmp(dtype_name((DType)dtype), name) != 0)
        dtype++;
    return (DType)dtype;
}
