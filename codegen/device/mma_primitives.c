// Writes the mma.sync and wgmma primitives from their names.
#include "codegen/device/mma_primitives.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct OperandType {
    const char *name, *ptx;
    int k; // elements in 32 bytes
    bool is_integer;
    int partner; // the row of the other type that it can be multiplied by, or its own
} OperandType;

static const OperandType operand_types[] = {
    {"f16", "f16", 16, false, 0},     {"bf16", "bf16", 16, false, 1},   {"tf32", "tf32", 8, false, 2},
    {"f8e4m3", "e4m3", 32, false, 4}, {"f8e5m2", "e5m2", 32, false, 3}, {"i8", "s8", 32, true, 6},
    {"u8", "u8", 32, true, 5},
};

typedef enum MmaForm { FORM_WARP, FORM_A_IN_SHARED, FORM_A_IN_REGISTERS } MmaForm;

typedef struct MmaPrimitive {
    MmaForm form;
    int n;
    const OperandType *type, *second; // of A and of B, which differ only among 8-bit types
    bool subtracts;
} MmaPrimitive;

enum { MAX_NAME_LENGTH = 47, MAX_WGMMA_N = 256 };

static const char *accumulator_type(const OperandType *type) {
    return type->is_integer ? "i32" : "f32";
}

static void spell(MmaPrimitive mma, char name[MAX_NAME_LENGTH + 1]) {
    static const char *const suffixes[] = {"", "_ss", "_rs"};
    bool is_mixed = mma.second != mma.type;
    snprintf(name, MAX_NAME_LENGTH + 1, "%sn%dk%d_%s_%s%s%s%s",
             mma.form == FORM_WARP ? "mma_m16"
             : mma.subtracts       ? "wgmma_sub_m64"
                                   : "wgmma_m64",
             mma.n, mma.type->k, accumulator_type(mma.type), mma.type->name, is_mixed ? "_" : "",
             is_mixed ? mma.second->name : "", suffixes[mma.form]);
}

// Reads the form and N off the name, then tries the spelling of each type.
static bool parse(const char *name, size_t length, MmaPrimitive *mma) {
    static const char warp_prefix[] = "mma_m16n8k", subtracting_prefix[] = "wgmma_sub_m64n";
    if (length > MAX_NAME_LENGTH || length < sizeof subtracting_prefix)
        return false;
    bool subtracts = strncmp(name, subtracting_prefix, strlen(subtracting_prefix)) == 0;
    const char *group_prefix = subtracts ? subtracting_prefix : "wgmma_m64n";
    if (strncmp(name, warp_prefix, strlen(warp_prefix)) == 0) {
        *mma = (MmaPrimitive){.form = FORM_WARP, .n = 8};
    } else if (strncmp(name, group_prefix, strlen(group_prefix)) == 0) {
        long n = strtol(name + strlen(group_prefix), NULL, 10);
        if (n < 8 || n > MAX_WGMMA_N || n % 8 != 0)
            return false;
        MmaForm form = name[length - 2] == 'r' ? FORM_A_IN_REGISTERS : FORM_A_IN_SHARED;
        *mma = (MmaPrimitive){.form = form, .n = (int)n, .subtracts = subtracts};
    } else {
        return false;
    }
    for (int i = 0; i < 2 * COUNT_OF(operand_types); i++) {
        char spelling[MAX_NAME_LENGTH + 1];
        mma->type = &operand_types[i / 2];
        mma->second = i % 2 ? &operand_types[mma->type->partner] : mma->type;
        spell(*mma, spelling);
        if (strlen(spelling) == length && memcmp(spelling, name, length) == 0)
            return true;
    }
    return false;
}

bool is_mma_primitive(const char *name, size_t length) {
    MmaPrimitive mma;
    return parse(name, length, &mma);
}

static void print_opcode_shape(Text *out, MmaPrimitive mma) {
    const OperandType *type = mma.type;
    text_printf(out, "n%dk%d%s.%s.%s.%s", mma.n, type->k, mma.form == FORM_WARP ? ".row.col" : "",
                type->is_integer ? "s32" : "f32", type->ptx, mma.second->ptx);
}

static void print_accumulator_operands(Text *out, const OperandType *type, int count) {
    for (int i = 0; i < count; i++) {
        const char *separator = i == 0 ? "        : " : i % 4 == 0 ? ",\n          " : ", ";
        text_printf(out, "%s\"+%c\"(regs[%d])", separator, type->is_integer ? 'r' : 'f', i);
    }
    text_append(out, "\n");
}

static void print_warp_mma(Text *out, MmaPrimitive mma, const char *name) {
    const OperandType *type = mma.type;
    int per_word = type->k / 8;
    text_printf(out, "// The warp adds the product of A (16 x %d) and B (%d x 8) to `regs`.\n", type->k,
                type->k);
    text_printf(out, "__device__ __forceinline__ void %s(%s *regs, const %s *a, const %s *b) {\n", name,
                accumulator_type(type), type->name, mma.second->name);
    text_append(out, "    asm volatile(\n        \"mma.sync.aligned.m16");
    print_opcode_shape(out, mma);
    text_printf(out, ".%s\"\n", type->is_integer ? "s32" : "f32");
    text_append(out, "        \" {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\"\n");
    print_accumulator_operands(out, type, 4);
    text_printf(out,
                "        : \"r\"(pack_word(a)), \"r\"(pack_word(a + %d)), \"r\"(pack_word(a + %d)), "
                "\"r\"(pack_word(a + %d)),\n"
                "          \"r\"(pack_word(b)), \"r\"(pack_word(b + %d)));\n}\n",
                per_word, 2 * per_word, 3 * per_word, per_word);
}

// The operands after the accumulator's are A, B, `accumulate` and the transpositions, in that order.
static void print_wgmma_instruction(Text *out, MmaPrimitive mma) {
    bool a_in_registers = mma.form == FORM_A_IN_REGISTERS;
    int a = mma.n / 2, b = a + (a_in_registers ? 4 : 1);
    text_printf(out, "        \"{ .reg .pred accumulate; setp.ne.b32 accumulate, %%%d, 0;\"\n", b + 1);
    text_append(out, "        \"  wgmma.mma_async.sync.aligned.m64");
    print_opcode_shape(out, mma);
    for (int i = 0; i < a; i++) {
        const char *separator = i == 0 ? "\"\n        \"  {" : i % 16 == 0 ? ",\"\n        \"   " : ", ";
        text_printf(out, "%s%%%d", separator, i);
    }
    text_append(out, "},\"\n        \"  ");
    if (a_in_registers)
        text_printf(out, "{%%%d, %%%d, %%%d, %%%d}", a, a + 1, a + 2, a + 3);
    else
        text_printf(out, "%%%d", a);
    text_printf(out, ", %%%d, accumulate%s", b,
                mma.type->is_integer ? ""
                : mma.subtracts      ? ", -1, 1"
                                     : ", 1, 1");
    int transpositions = mma.type->k != 16 ? 0 : a_in_registers ? 1 : 2;
    for (int i = 0; i < transpositions; i++)
        text_printf(out, ", %%%d", b + 2 + i);
    text_append(out, "; }\"\n");
}

static void print_wgmma(Text *out, MmaPrimitive mma, const char *name) {
    const OperandType *type = mma.type;
    bool a_in_registers = mma.form == FORM_A_IN_REGISTERS;
    text_printf(
        out, "// The warpgroup starts multiplying %sA (64 x %d, in %s) by B (%d x %d, in shared memory).\n",
        mma.subtracts ? "-" : "", type->k, a_in_registers ? "registers" : "shared memory", type->k, mma.n);
    text_printf(out, "template <%sbool TRANSPOSE_B>\n", a_in_registers ? "" : "bool TRANSPOSE_A, ");
    text_printf(out, "__device__ __forceinline__ void %s(%s *regs, %sa, u64 b, bool accumulate) {\n", name,
                accumulator_type(type), a_in_registers ? "const u32 *" : "u64 ");
    if (type->k != 16)
        text_printf(out, "    static_assert(%s!TRANSPOSE_B);\n", a_in_registers ? "" : "!TRANSPOSE_A && ");
    text_append(out, "    asm volatile(\n");
    print_wgmma_instruction(out, mma);
    print_accumulator_operands(out, type, mma.n / 2);
    text_printf(out, "        : %s, \"l\"(b), \"r\"((int)accumulate)",
                a_in_registers ? "\"r\"(a[0]), \"r\"(a[1]), \"r\"(a[2]), \"r\"(a[3])" : "\"l\"(a)");
    if (type->k == 16)
        text_printf(out, ", %s\"n\"((int)TRANSPOSE_B)", a_in_registers ? "" : "\"n\"((int)TRANSPOSE_A), ");
    text_append(out, ");\n}\n");
}

void print_mma_primitive(Text *out, const char *name) {
    MmaPrimitive mma;
    if (!parse(name, strlen(name), &mma))
        return;
    if (mma.form == FORM_WARP)
        print_warp_mma(out, mma, name);
    else
        print_wgmma(out, mma, name);
}
