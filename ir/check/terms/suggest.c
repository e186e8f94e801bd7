#include "ir/check/terms/suggest.h"

#include <stdlib.h>
#include <string.h>

#include "ir/type.h"
#include "support/bits.h"

enum { LONGEST_COMPARED = 32 };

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

void consider_name(Suggestion *suggestion, const char *candidate) {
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
    {" concatenate concat join ", "cat"},
    {" broadcast_to ", "broadcast"},
    {" expand_dims unsqueeze ", "t[:, none]"},
    {" view flatten ravel squeeze ", "reshape"},
    {" astype to cast ", "x as T"},
    {" clip ", "clamp"},
    {" select ", "where"},
    {" fmax fmaxf ", "maximum"},
    {" fmin fminf ", "minimum"},
    {" amax ", "max"},
    {" amin ", "min"},
    {" fabs fabsf ", "abs"},
    {" power ", "pow"},
    {" rint ", "round"},
    {" arctan2 ", "atan2"},
    {" umulhi ", "mul_hi"},
    {" len size ", "shape(x, axis)"},
    {" range iota ", "arange"},
    {" zeros_like empty ", "zeros([..], T)"},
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
    return find_habit(arena, FUNCTION_HABITS, COUNT_OF(FUNCTION_HABITS), name);
}

const char *option_habit(Arena *arena, const char *name) {
    return find_habit(arena, OPTION_HABITS, COUNT_OF(OPTION_HABITS), name);
}
