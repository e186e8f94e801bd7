// Builds code that runs on a condition, and joins what the two ways did to the variables into results of
// OP_IF.
#ifndef TILEC_IR_CHECK_WALK_BRANCH_H
#define TILEC_IR_CHECK_WALK_BRANCH_H

#include "ir/check/terms/builder.h"

typedef struct TrailMark {
    int length, first_untracked;
} TrailMark;

// A region being built. Its assignments to older variables hold only while it is entered.
typedef struct Branch {
    Region *region;
    ChangeList changes; // the terms with which those variables leave it
    int first_serial;   // of the variables declared inside
    TrailMark mark;
    Cursor outside;
} Branch;

Branch *new_branch(Builder *builder, Op *owner);
void enter_branch(Builder *builder, Branch *branch); // again, if there is more to add
void leave_branch(Builder *builder, Branch *branch);

typedef struct Fork {
    Op *op;
    Branch *taken, *other;
} Fork;

Fork open_fork(Builder *builder, Term condition);
void join_fork(Builder *builder, const Fork *fork);

// Builds what `build` adds so that it runs only where the bool `flag` is false. The flag is one of the
// frame's or the loop's, or implies that they are all false.
typedef void BranchBuilder(Builder *builder, const void *data);
void build_unless(Builder *builder, Term flag, BranchBuilder *build, const void *data);

// The flag that is set when the next statement must not run.
Term leaving_flag(const Builder *builder);

#endif
