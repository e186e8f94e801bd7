#include "ir/check/terms/suggest.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "ir/type.h"
#include "support/bits.h"

enum { LONGEST_COMPARED = 32, SHORT_NAME = 4, LONG_NAME = 6 };

static int fold_case(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

// Counts insertions, deletions, substitutions and swaps of neighbours. Case is free.
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int table[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (!i || !j) {
                table[i][j] = i + j;
                continue;
            }
            int best = min_int(table[i - 1][j], table[i][j - 1]) + 1;
            best = min_int(best, table[i - 1][j - 1] + (fold_case(a[i - 1]) != fold_case(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min_int(best, table[i - 2][j - 2] + 1);
            table[i][j] = best;
        }
    }
    return table[a_length][b_length];
}

static bool are_neighbouring_keys(char a, char b) {
    static const char KEYS[] = "qwertyuiop asdfghjkl zxcvbnm";
    const char *key = a ? strchr(KEYS, a) : NULL;
    return key && b && (key[1] == b || (key > KEYS && key[-1] == b));
}

// Whether `longer` is `shorter` with a letter too many at `at`: a doubled one, or one inside a name of at
// least `least` letters.
static bool has_extra_letter(const char *longer, const char *shorter, size_t at, size_t least) {
    if (!longer[at] || strcasecmp(longer + at + 1, shorter + at) != 0 || strpbrk(longer, "0123456789"))
        return false;
    return at && (longer[at] == longer[at - 1] || (longer[at + 1] && strlen(longer) >= least));
}

// Functions and types one edit apart often differ in meaning, as `acosh` and `cosh` do, or `i4` and `i8`. So
// only slips of the hand count, and C's suffix for `float`.
static bool is_slip(const char *typed, const char *name) {
    size_t at = 0;
    while (typed[at] && fold_case(typed[at]) == fold_case(name[at]))
        at++;
    if (!name[at] && (!typed[at] || !strcmp(typed + at, "f")))
        return true;
    if (has_extra_letter(typed, name, at, LONG_NAME) || has_extra_letter(name, typed, at, SHORT_NAME))
        return true;
    if (!typed[at] || !name[at])
        return false;
    if (typed[at] == name[at + 1] && typed[at + 1] == name[at])
        return !strcasecmp(typed + at + 2, name + at + 2);
    return at && strlen(name) >= LONG_NAME && are_neighbouring_keys(typed[at], name[at]) &&
           !strcasecmp(typed + at + 1, name + at + 1);
}

void consider_name(Suggestion *suggestion, const char *candidate) {
    if (suggestion->only_slips && !is_slip(suggestion->wanted, candidate))
        return;
    int wanted_length = (int)strlen(suggestion->wanted), length = (int)strlen(candidate);
    int allowed =
        suggestion->best ? suggestion->distance - 1 : min_int(max_int(wanted_length, length) / 3, 3);
    if (max_int(wanted_length, length) > LONGEST_COMPARED || abs(wanted_length - length) > allowed)
        return;
    int distance = edit_distance(suggestion->wanted, wanted_length, candidate, length);
    if (distance <= allowed && strcmp(candidate, suggestion->wanted) != 0) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

void consider_table(Suggestion *suggestion, const NameTable *table) {
    for (int i = 0; i < table->capacity; i++)
        if (table->slots[i].value)
            consider_name(suggestion, table->slots[i].name);
}

void consider_dtypes(Suggestion *suggestion) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (is_slip(suggestion->wanted, dtype_name((DType)dtype)))
            consider_name(suggestion, dtype_name((DType)dtype));
}

const char *suggestion_text(Arena *arena, const Suggestion *suggestion) {
    return suggestion->best ? arena_printf(arena, "; did you mean '%s'?", suggestion->best) : "";
}

typedef struct Habit {
    const char *names; // each between spaces
    const char *spelling;
} Habit;

static const Habit VALUE_HABITS[] = {
    {" None newaxis ", "none"},
    {" True ", "true"},
    {" False ", "false"},
    {" INFINITY Inf infinity ", "inf"},
    {" NAN NaN ", "nan"},
    {" float float32 fp32 ", "f32"},
    {" double float64 fp64 ", "f64"},
    {" half float16 fp16 __half ", "f16"},
    {" bfloat16 __nv_bfloat16 ", "bf16"},
    {" tfloat32 ", "tf32"},
    {" float8_e4m3fn float8e4nv fp8 ", "f8e4m3"},
    {" float8_e5m2 float8e5 ", "f8e5m2"},
    {" float8_e8m0fnu e8m0 ", "f8e8m0"},
    {" int1 bool_ ", "bool"},
    {" int8 int8_t char ", "i8"},
    {" int16 int16_t short ", "i16"},
    {" int int32 int32_t ", "i32"},
    {" int64 int64_t long size_t usize ", "i64"},
    {" uint8 uint8_t ", "u8"},
    {" uint16 uint16_t ", "u16"},
    {" uint uint32 uint32_t unsigned ", "u32"},
    {" uint64 uint64_t ", "u64"},
    {" blockIdx ", "bid(axis)"},
    {" gridDim ", "num_blocks(axis)"},
    {" threadIdx ", "arange(N)"},
};

static const Habit FUNCTION_HABITS[] = {
    {" program_id ", "bid(axis)"},
    {" num_programs ", "num_blocks(axis)"},
    {" dot matmul ", "a @ b"},
    {" trans ", "transpose"},
    {" next_power_of_2 ", "next_pow2"},
    {" ceil_div ceildiv ", "cdiv"},
    {" concatenate concat ", "cat"},
    {" broadcast_to ", "broadcast"},
    {" expand_dims unsqueeze ", "t[:, none]"},
    {" view flatten ravel squeeze ", "reshape"},
    {" astype to ", "x as T"},
    {" arcsin asinf ", "asin"},
    {" arccos acosf ", "acos"},
    {" arctan atanf ", "atan"},
    {" fix truncf ", "trunc"},
    {" take_along_axis take_along_dim ", "take"},
    {" bincount ", "histogram"},
    {" div_rn ", "divide(a, b)"},
    {" sqrt_rn ", "sqrt(x, rounding = nearest)"},
    {" mean ", "sum(t) / n"},
    {" square ", "x * x"},
    {" relu ", "maximum(x, 0)"},
    {" reciprocal rcp ", "1.0 / x"},
    {" remainder mod ", "a % b"},
    {" clip ", "clamp"},
    {" select ", "where"},
    {" amax ", "max"},
    {" amin ", "min"},
    {" fabs fabsf ", "abs"},
    {" power ", "pow"},
    {" rint ", "round"},
    {" arctan2 ", "atan2"},
    {" umulhi ", "mul_hi"},
    {" len size ", "shape(x, axis)"},
    {" range iota ", "arange"},
    {" zeros_like zero ", "zeros([..], T)"},
    {" associative_scan ", "scan"},
    {" rand ", "random"},
    {" printf device_print ", "print"},
    {" device_assert ", "assert"},
};

static const Habit OPTION_HABITS[] = {
    {" other padding_mode ", "pad"},
    {" dim ", "axis"},
    {" keepdim keep_dims ", "keepdims"},
    {" sem ", "order"},
    {" num_warps ", "warps"},
    {" num_stages ", "stages"},
    {" num_ctas ", "cluster"},
};

static const char *find_habit(Arena *arena, const Habit *habits, int count, const char *name) {
    const char *word = arena_printf(arena, " %s ", name);
    for (int i = 0; i < count; i++)
        if (strstr(habits[i].names, word))
            return arena_printf(arena, "; did you mean '%s'?", habits[i].spelling);
    return NULL;
}

const char *value_habit(Arena *arena, const char *name) {
    return find_habit(arena, VALUE_HABITS, COUNT_OF(VALUE_HABITS), name);
}

const char *function_habit(Arena *arena, const char *name) {
    if (strstr(" fmax fmaxf fmin fminf ", arena_printf(arena, " %s ", name)))
        return "; there are 'maximum' and 'minimum', but in those NaN wins";
    return find_habit(arena, FUNCTION_HABITS, COUNT_OF(FUNCTION_HABITS), name);
}

const char *option_habit(Arena *arena, const char *name) {
    return find_habit(arena, OPTION_HABITS, COUNT_OF(OPTION_HABITS), name);
}
