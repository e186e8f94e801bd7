#include "codegen/print/byte_floats.h"

enum { WORD_BITS = 2, WORD_ELEMENTS = 1 << WORD_BITS };

bool can_print_in_words(const Op *op, int bits) {
    if (bits < WORD_BITS || op->code != OP_CAST || operand(op, 0)->type.dtype != DTYPE_F32)
        return false;
    return result(op, 0)->type.dtype == DTYPE_F8E4M3 || result(op, 0)->type.dtype == DTYPE_F8E5M2;
}

const char *spell_as_word(Printer *printer, const Op *op, Place place) {
    const char *elements[WORD_ELEMENTS];
    for (uint32_t i = 0; i < WORD_ELEMENTS; i++) {
        Place element = run_start(place.elements, WORD_BITS);
        element.variable = place.variable;
        element.constant = place.constant ^ linear_apply(&place.elements, i);
        elements[i] = spell_element(printer, operand(op, 0), element);
    }
    return spell(printer, "convert_four<%s>(%s, %s, %s, %s)", dtype_name(result(op, 0)->type.dtype),
                 elements[0], elements[1], elements[2], elements[3]);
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
