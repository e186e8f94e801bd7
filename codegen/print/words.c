#include "codegen/print/words.h"

enum { WORD_BITS = 2, WORD_ELEMENTS = 1 << WORD_BITS };

// The elements of a tile that share a register.
typedef struct Word {
    Place bytes[WORD_ELEMENTS];
} Word;

static bool is_byte_integer(const Value *value) {
    return value->type.dtype == DTYPE_I8 || value->type.dtype == DTYPE_U8;
}

static const char *spell_four(Printer *printer, const char *function, const Value *value, Word word) {
    const char *elements[WORD_ELEMENTS];
    for (int i = 0; i < WORD_ELEMENTS; i++)
        elements[i] = spell_element(printer, value, word.bytes[i]);
    return spell(printer, "%s(%s, %s, %s, %s)", function, elements[0], elements[1], elements[2], elements[3]);
}

// Gives NULL unless `op` makes 8-bit integers of nibbles, by steps that work on all bytes of a register.
static const char *spell_spread_nibbles(Printer *printer, const Op *op, Word word) {
    if (!op || !op->operands.count || !is_byte_integer(result(op, 0)) || !is_byte_integer(operand(op, 0)))
        return NULL;
    if (masks_nibble(op)) {
        const char *low = spell_both_nibbles(printer, result(op, 0), (Pair){word.bytes[0], word.bytes[1]}),
                   *high = spell_both_nibbles(printer, result(op, 0), (Pair){word.bytes[2], word.bytes[3]});
        return low && high ? spell(printer, "spread_four_nibbles(%s, %s)", low, high) : NULL;
    }
    if (!is_view(op) && op->code != OP_CAST && op->code != OP_SUB)
        return NULL;
    for (int i = 0; i < WORD_ELEMENTS && is_view(op); i++)
        word.bytes[i] = relabel_place(word.bytes[i], view_source(op));
    const char *spread = spell_spread_nibbles(printer, inline_definition(printer, operand(op, 0)), word);
    if (!spread || op->code != OP_SUB)
        return spread;
    return spell(printer, "subtract_bytes(%s, %s)", spread,
                 spell_four(printer, "word_of", operand(op, 1), word));
}

const char *spell_as_word(Printer *printer, const Op *op, Place place, int bits) {
    DType dtype = result(op, 0)->type.dtype;
    if (bits < WORD_BITS || dtype_bytes(dtype) > 1)
        return NULL;
    Word word;
    for (uint32_t i = 0; i < WORD_ELEMENTS; i++) {
        word.bytes[i] = run_start(place.elements, WORD_BITS);
        word.bytes[i].variable = place.variable;
        word.bytes[i].constant = place.constant ^ linear_apply(&place.elements, i);
    }
    if (op->code == OP_CAST && operand(op, 0)->type.dtype == DTYPE_F32 &&
        (dtype == DTYPE_F8E4M3 || dtype == DTYPE_F8E5M2))
        return spell_four(printer, spell(printer, "convert_four<%s>", dtype_name(dtype)), operand(op, 0),
                          word);
    return spell_spread_nibbles(printer, op, word);
}

void print_in_words(Printer *printer, const char *word, const char *array, const char *index, int bits) {
    if (bits == WORD_BITS) {
        print_line(printer, "unpack_registers(%s, %s);", array, word);
        return;
    }
    print_line(printer, "#pragma unroll");
    print_line(printer, "for (int %s = 0; %s < %d; %s += %d) unpack_registers(&%s[%s], %s);", index, index,
               1 << bits, index, WORD_ELEMENTS, array, index, word);
}
