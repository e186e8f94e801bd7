// Prints arithmetic on 16-bit floats for two neighbouring registers at once, as the instructions work. Left
// to itself, ptxas finds only some of the pairs, and spends permutes on the others.
#include <string.h>

#include "codegen/print/printer.h"
#include "codegen/print/scalar_parts.h"
#include "ir/scalar.h"

// The float whose last place is 1, raised so that adding any element of `integers` to its bits stays within
// the mantissa; or 0 if there is none.
static uint64_t integer_anchor(DType dtype, const Value *integers) {
    if (!dtype_is(integers->type.dtype, KIND_INTEGER))
        return 0;
    int64_t span = dtype == DTYPE_F16 ? 1024 : 128;
    IntegerRange range = integer_range(integers);
    int64_t lowest = range.lowest < 0 ? range.lowest : 0;
    bool fits = lowest > -span && range.highest < lowest + span;
    return fits ? scalar_from_int(dtype, span - lowest) : 0;
}

const Op *inline_definition(Printer *printer, const Value *value) {
    return value->op && spelling_of(printer, value)->is_inline ? value->op : NULL;
}

static bool narrows_f32(const Op *op) {
    return op && op->code == OP_CAST && operand(op, 0)->type.dtype == DTYPE_F32;
}

static bool works_on_pairs(Printer *printer, const Op *op) {
    while (op && is_view(op))
        op = inline_definition(printer, operand(op, 0));
    if (!op)
        return false;
    DType dtype = result(op, 0)->type.dtype;
    if (op->code == OP_FROM_E2M1)
        return dtype != DTYPE_F32;
    // Where ptxas itself pairs conversions of sums, it can take them to come before their wait, and
    // serialize.
    if (op->code == OP_CAST && (dtype == DTYPE_F16 || dtype == DTYPE_BF16))
        return narrows_f32(op) ? printer->backend->uses_wgmma : integer_anchor(dtype, operand(op, 0)) != 0;
    return has_16_bit_instruction(op);
}

static Pair source_pair(const Op *view, Pair pair) {
    LinearMap source = view_source(view);
    return (Pair){relabel_place(pair.low, source), relabel_place(pair.high, source)};
}

static bool is_integer_constant(const Value *value, uint64_t bits) {
    return constant_behind(value) && constant_behind(value)->bits == bits;
}

// Whether `count` is 4 * arange(..), at an even position and the next.
static bool steps_by_nibble(const Value *count, Pair pair) {
    int products = 0;
    for (const Op *op = count->op; op; op = operand(op, 0)->op) {
        if (op->code == OP_ARANGE)
            return products == 1 && type_size(result(op, 0)->type) <= 16 &&
                   !(linear_reach(pair.low.elements) & 1) && !(pair.low.constant & 1) &&
                   pair.high.constant == (pair.low.constant | 1);
        if (is_view(op))
            pair = source_pair(op, pair);
        else if (op->code == OP_MUL && is_integer_constant(operand(op, 1), 4))
            products++;
        else if (op->code != OP_CAST || !dtype_is(result(op, 0)->type.dtype, KIND_INTEGER))
            break;
    }
    return false;
}

bool masks_nibble(const Op *op) {
    return op->code == OP_AND && is_integer_constant(operand(op, 1), 15) &&
           is_defined_by(operand(op, 0), OP_SHR);
}

const char *spell_both_nibbles(Printer *printer, const Value *codes, Pair pair) {
    const Op *mask = inline_definition(printer, codes);
    for (; is_view(mask); mask = inline_definition(printer, operand(mask, 0)))
        pair = source_pair(mask, pair);
    if (!mask || !masks_nibble(mask))
        return NULL;
    const Op *shift = inline_definition(printer, operand(mask, 0));
    if (!shift || !steps_by_nibble(operand(shift, 1), pair) ||
        strcmp(spell_element(printer, operand(shift, 0), pair.low),
               spell_element(printer, operand(shift, 0), pair.high)) != 0)
        return NULL;
    const char *shifted = spell_element(printer, operand(mask, 0), pair.low);
    return codes->type.dtype == DTYPE_U8 ? shifted : spell(printer, "u8(%s)", shifted);
}

static const char *spell_pair_of_codes(Printer *printer, const Op *op, Pair pair) {
    const Value *codes = operand(op, 0);
    DType dtype = result(op, 0)->type.dtype;
    const char *both = spell_both_nibbles(printer, codes, pair);
    if (op->code == OP_FROM_E2M1)
        return spell(printer, "e2m1_to_%sx2(%s)", dtype_name(dtype),
                     both ? both
                          : spell(printer, "u8(%s | %s << 4)", spell_operand(printer, codes, pair.low),
                                  spell_operand(printer, codes, pair.high)));
    return spell(printer, "integers_to_%sx2(%s, %s, %s)", dtype_name(dtype),
                 both ? spell(printer, "spread_nibbles(%s)", both) : spell_element(printer, codes, pair.low),
                 both ? "0" : spell_element(printer, codes, pair.high),
                 spell_constant(printer->arena, dtype, integer_anchor(dtype, codes)));
}

static const char *spell_pair_operation(Printer *printer, const Op *op, Pair pair);

static const char *spell_pair(Printer *printer, const Value *value, Pair pair) {
    const Op *op = inline_definition(printer, value);
    if (works_on_pairs(printer, op) || narrows_f32(op))
        return spell_pair_operation(printer, op, pair);
    const char *low = spell_element(printer, value, pair.low),
               *high = spell_element(printer, value, pair.high);
    return strcmp(low, high) ? spell(printer, "pair_of(%s, %s)", low, high)
                             : spell(printer, "twice(%s)", low);
}

static const char *spell_pair_operation(Printer *printer, const Op *op, Pair pair) {
    DType dtype = result(op, 0)->type.dtype;
    if (is_view(op))
        return spell_pair(printer, operand(op, 0), source_pair(op, pair));
    if (narrows_f32(op))
        return spell(printer, "%s::pack(%s, %s)", dtype_name(dtype),
                     spell_element(printer, operand(op, 0), pair.low),
                     spell_element(printer, operand(op, 0), pair.high));
    if (opcode_has(op->code, OP_CONVERTS))
        return spell_pair_of_codes(printer, op, pair);
    Text text = {.arena = printer->arena};
    text_printf(&text, "%s_%sx2", opcode_name(op->code), dtype_name(dtype));
    for (int i = 0; i < op->operands.count; i++)
        text_printf(&text, "%s%s", i ? ", " : "(", spell_pair(printer, operand(op, i), pair));
    text_append(&text, ")");
    return text_string(&text);
}

bool can_print_in_pairs(Printer *printer, const Op *op, int bits) {
    return bits > 0 && works_on_pairs(printer, op);
}

const char *spell_as_pair(Printer *printer, const Op *op, Place place) {
    uint32_t neighbour = place.elements.columns[0];
    place.elements.columns[0] = 0;
    place.zero_bits = 1;
    Pair pair = {place, place};
    pair.high.constant ^= neighbour;
    return spell_pair_operation(printer, op, pair);
}

void print_in_pairs(Printer *printer, const Op *op, Place place, const char *array, const char *index,
                    int bits) {
    const char *expression = spell_as_pair(printer, op, place);
    if (bits == 1) {
        print_line(printer, "set_pair(%s, %s);", array, expression);
        return;
    }
    print_line(printer, "#pragma unroll");
    print_line(printer, "for (int %s = 0; %s < %d; %s += 2) set_pair(&%s[%s], %s);", index, index, 1 << bits,
               index, array, index, expression);
}
