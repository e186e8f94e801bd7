#include "codegen/print/words.h"

enum { WORD_BITS = 2, WORD_ELEMENTS = 1 << WORD_BITS };

// The elements of a tile that share a register.
typedef struct Word {
    Place bytes[WORD_ELEMENTS];
} Word;

static bool is_byte_integer(const Value *value) {
    return value->type.dtype == DTYPE_I8 || value->type.dtype == DTYPE_U8;
}

// Whether `op` makes 8-bit integers of nibbles, by steps that work on all bytes of a register.
static bool spreads_nibbles(Printer *printer, const Op *op) {
    if (!op || !op->operands.count || !is_byte_integer(result(op, 0)))
        return false;
    if (masks_nibble(op))
        return inline_definition(printer, result(op, 0));
    return (is_view(op) || op->code == OP_CAST || op->code == OP_SUB) && is_byte_integer(operand(op, 0)) &&
           spreads_nibbles(printer, inline_definition(printer, operand(op, 0)));
}

bool can_print_in_words(Printer *printer, const Op *op, int bits) {
    DType dtype = result(op, 0)->type.dtype;
    bool narrows = op->code == OP_CAST && operand(op, 0)->type.dtype == DTYPE_F32 &&
                   (dtype == DTYPE_F8E4M3 || dtype == DTYPE_F8E5M2);
    return bits >= WORD_BITS && (narrows || spreads_nibbles(printer, op));
}

static const char *spell_four(Printer *printer, const char *function, const Value *value, Word word) {
    const char *elements[WORD_ELEMENTS];
    for (int i = 0; i < WORD_ELEMENTS; i++)
        elements[i] = spell_element(printer, value, word.bytes[i]);
    return spell(printer, "%s(%s, %s, %s, %s)", function, elements[0], elements[1], elements[2], elements[3]);
}

static const char *spell_spread_nibbles(Printer *printer, const Op *op, Word word) {
    if (masks_nibble(op)) {
        const char *low = spell_both_nibbles(printer, result(op, 0), (Pair){word.bytes[0], word.bytes[1]}),
                   *high = spell_both_nibbles(printer, result(op, 0), (Pair){word.bytes[2], word.bytes[3]});
        return low && high ? spell(printer, "spread_four_nibbles(%s, %s)", low, high)
                           : spell_four(printer, "word_of", result(op, 0), word);
    }
    for (int i = 0; i < WORD_ELEMENTS && is_view(op); i++)
        word.bytes[i] = relabel_place(word.bytes[i], view_source(op));
    const char *spread = spell_spread_nibbles(printer, operand(op, 0)->op, word);
    return op->code == OP_SUB ? spell(printer, "subtract_bytes(%s, %s)", spread,
                                      spell_four(printer, "word_of", operand(op, 1), word))
                              : spread;
}

const char *spell_as_word(Printer *printer, const Op *op, Place place) {
    Word word;
    for (uint32_t i = 0; i < WORD_ELEMENTS; i++) {
        word.bytes[i] = run_start(place.elements, WORD_BITS);
        word.bytes[i].variable = place.variable;
        word.bytes[i].constant = place.constant ^ linear_apply(&place.elements, i);
    }
    if (is_byte_integer(result(op, 0)))
        return spell_spread_nibbles(printer, op, word);
    return spell_four(printer, spell(printer, "convert_four<%s>", dtype_name(result(op, 0)->type.dtype)),
                      operand(op, 0), word);
}

void print_in_words(Printer *printer, const Op *op, Place place, const char *array, const char *index,
                    int bits) {
    const char *word = spell_as_word(printer, op, place);
    if (bits == WORD_BITS) {
        print_line(printer, "unpack_registers(%s, %s);", array, word);
        return;
    }
    print_line(printer, "#pragma unroll");
    print_line(printer, "for (int %s = 0; %s < %d; %s += %d) unpack_registers(&%s[%s], %s);", index, index,
               1 << bits, index, WORD_ELEMENTS, array, index, word);
}
