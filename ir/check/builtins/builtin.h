// The built-in functions: their table, and the checks of arguments that they share.
#ifndef TILEC_IR_CHECK_BUILTINS_BUILTIN_H
#define TILEC_IR_CHECK_BUILTINS_BUILTIN_H

#include "ir/check/terms/builder.h"
#include "ir/check/terms/suggest.h"

typedef enum Option {
    OPTION_AXIS,
    OPTION_KEEPDIMS,
    OPTION_REVERSE,
    OPTION_PAD,
    OPTION_MASK,
    OPTION_LATENCY,
    OPTION_DESCENDING,
    OPTION_WEIGHTS,
    OPTION_COPY,
    OPTION_ORDER,
    OPTION_SCOPE,
    OPTION_ROUNDING,
    OPTION_FORMAT,
    OPTION_COUNT,
    FIRST_WORD_OPTION = OPTION_COPY, // from here on, the value is a word that means nothing elsewhere
} Option;

typedef struct Argument {
    Term term; // absent for a word or a quoted argument
    const Expr *expr;
} Argument;

typedef struct Call Call;

enum { ANY_ARGUMENT_COUNT = -1 };

typedef struct Builtin {
    const char *name;
    int argument_count;
    const char *parameters; // for messages
    Term (*build)(Builder *builder, const Call *call);
    int options;       // a bit for each
    int variant;       // tells apart the built-ins that share `build`
    bool quotes_first; // the first argument is not built
} Builtin;

struct Call {
    Builtin builtin;
    const Expr *expr;
    Argument *arguments; // those given by position
    int count;
    Argument *options[OPTION_COUNT]; // NULL where not given
};

// One table for each group. Each ends in a row without a name.
extern const Builtin GENERAL_BUILTINS[], SHAPE_BUILTINS[], MEMORY_BUILTINS[], FOLD_BUILTINS[],
    NUMBER_BUILTINS[], ORDER_BUILTINS[];

Builtin find_builtin(const char *name); // without a name if there is none
Builtin builtin_at(int index);          // each in turn, then one without a name
void consider_builtins(Suggestion *suggestion);
const char *builtin_usage(Arena *arena, const Builtin *builtin);
const char *option_name(Option option);

DType accumulator_dtype(DType dtype); // of a sum or a matrix product
// `acc` is absent for `a @ b`.
Term multiply_matrices(Builder *builder, Term a, Term b, Term acc);
Term reduce_all(Builder *builder, Term bools);

// shape.c
Term permute_value(Builder *builder, Value *tile, const int *permutation);
int last_axis_option(Builder *builder, const Call *call, Type tile); // `axis = -1`; rejects a scalar
Term is_position(Builder *builder, Term index, int extent);          // from 0 up to below the extent

// Reports the first operation of the region that is not on scalars, or that has an effect.
void check_scalar_code(Builder *builder, const Region *region, bool may_assert, const char *what);

// arguments.c. These reject a wrong argument, pointing at it, and otherwise leave the cursor's position
// alone.
Term argument_of_kind(Builder *builder, Argument argument, DTypeKind kinds, const char *what);
Term scalar_argument(Builder *builder, Argument argument, DTypeKind kinds, const char *what);
Term constant_argument(Builder *builder, Argument argument, DTypeKind kinds, const char *what);
int bounded_argument(Builder *builder, Argument argument, int lowest, int highest, const char *what);
int axis_argument(Builder *builder, Argument argument, int rank); // counted from the start
bool flag_option(Builder *builder, const Call *call, Option option);
DType expect_type(Builder *builder, Argument argument);
int extent_argument(Builder *builder, Argument argument);
Type shape_argument(Builder *builder, Argument argument);
void expect_list(Builder *builder, Argument argument, int count, const char *what, const char *owner);
Argument list_item(Argument list, int index);
// The index of the option's word among `words`, which end in NULL.
int word_option(Builder *builder, const Call *call, Option option, const char *const *words, int otherwise);

#endif
