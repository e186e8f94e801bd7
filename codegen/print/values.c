// Values as variables and expressions. A tile is an array of one thread's elements. Views, indices and
// unnamed intermediate results get no array, and are written out where they are used.
#include <string.h>

#include "codegen/mma/plan.h"
#include "codegen/print/printer.h"
#include "codegen/print/scalar.h"
#include "codegen/print/words.h"

enum {
    MAX_INLINE_DEPTH = 6,
    MAX_RENAMINGS = 32, // in a row, before one gets a variable; spelling them is recursive
};

Spelling *spelling_of(Printer *printer, const Value *value) {
    return &printer->values[value->id];
}

typedef struct Use {
    const Op *user;
    int waits_before;   // how many mma waits precede it
    int depth;          // of the expression that it is written into
    bool is_rearranged; // on its way there
    int renamings;      // in a row, that lead to the value
} Use;

static bool is_parameter(const Value *value) {
    return !value->op && !value->region;
}

static bool is_narrowed_parameter(const Printer *printer, const Op *op) {
    return op->code == OP_CAST && result(op, 0)->type.dtype == DTYPE_I32 && is_parameter(operand(op, 0)) &&
           printer->backend->interface.parameters[operand(op, 0)->index].dtype == DTYPE_I32;
}

// Whether `op` only gives new numbers to some of its operand's registers.
static bool renames(const Op *op) {
    return is_view(op) || op->code == OP_EXTRACT;
}

// Whether an element of the result can have another number than those that it is made from.
static bool rearranges(const Op *op) {
    return (renames(op) && op->code != OP_RESHAPE) || op->code == OP_CAT;
}

static bool is_always_inline(const Printer *printer, const Op *op) {
    bool is_block_count = op->code == OP_CAST && is_defined_by(operand(op, 0), OP_NUM_BLOCKS);
    return is_block_count || is_narrowed_parameter(printer, op) || op->code == OP_CONSTANT ||
           op->code == OP_ARANGE || op->code == OP_NUM_BLOCKS || op->code == OP_SM_COUNT ||
           machine_has(op, IS_PURE);
}

// A product adds to it in place, so it needs an array in any case.
static bool is_accumulator(const Value *value, const Op *user) {
    return is_machine(user, MACHINE_MMA) && operand(user, MMA_ACC) == value;
}

static bool can_join_user(Printer *printer, const Op *op, const Use *use, int waits) {
    const Value *value = result(op, 0);
    if (!(opcode_has(op->code, OP_ELEMENTWISE) || op->code == OP_CAT) || shares_work(printer, op) ||
        is_accumulator(value, use->user) || use->user->parent != op->parent || use->depth >= MAX_INLINE_DEPTH)
        return false;
    // Work that was put before a wait is there to overlap the products, so it must not sink past it.
    bool stays_put = use->waits_before != waits && !opcode_has(op->code, OP_CONVERTS);
    return (!value->name && !stays_put) || masks_nibble(op);
}

static void choose_in_region(Printer *printer, const Region *region, Use *uses, int *waits) {
    for (const Op *op = region->last; op; op = op->previous) {
        for (int r = COUNT_OF(op->regions) - 1; r >= 0; r--)
            if (op->regions[r])
                choose_in_region(printer, op->regions[r], uses, waits);
        Use own = {op, *waits, .depth = 0};
        int repeats = 1;
        if (op->results.count == 1) {
            Value *value = result(op, 0);
            Spelling *spelling = spelling_of(printer, value);
            const Use *use = &uses[value->id];
            spelling->is_inline = is_always_inline(printer, op) || use->renamings % MAX_RENAMINGS ||
                                  (spelling->uses == 1 && can_join_user(printer, op, use, *waits));
            if (spelling->is_inline && spelling->uses) {
                own = (Use){use->user, use->waits_before, .depth = use->depth + !renames(op)};
                repeats = op->code == OP_BROADCAST ? 2 : spelling->uses;
            }
            own.is_rearranged = rearranges(op);
            own.is_rearranged |= spelling->is_inline && use->is_rearranged;
            if (reads_tile(op) && spelling->uses == 1 && !use->is_rearranged && use->user->parent == region)
                spelling->only_user = use->user;
            if (is_view(op) && !operand(op, 0)->name && op->code != OP_BROADCAST)
                operand(op, 0)->name = value->name;
        }
        *waits += is_machine(op, MACHINE_MMA_WAIT);
        for (int i = 0; i < op->operands.count && !is_machine(op, MACHINE_MMA_WAIT); i++) {
            if (!operand(op, i))
                continue;
            Spelling *spelling = spelling_of(printer, operand(op, i));
            // A scalar is named once, not repeated for each element of a tile.
            bool in_each_element = !operand(op, i)->type.rank && (is_memory_op(op) || op->code == OP_MACHINE);
            bool is_tried_often = is_machine(op, MACHINE_TAKE) && i == 0;
            spelling->uses = min_int(2, spelling->uses + repeats + in_each_element + is_tried_often);
            own.renamings = uses[operand(op, i)->id].renamings;
            uses[operand(op, i)->id] = own;
        }
    }
}

void choose_spellings(Printer *printer) {
    const Kernel *kernel = printer->backend->kernel;
    printer->values = ARENA_ARRAY(printer->arena, Spelling, kernel->value_count);
    int waits = 0;
    Use *uses = ARENA_ARRAY(printer->arena, Use, kernel->value_count);
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (renames(op))
            uses[result(op, 0)->id].renamings = uses[operand(op, 0)->id].renamings + 1;
    choose_in_region(printer, kernel->body, uses, &waits);
}

const char *subscript(Printer *printer, const char *variable, int bits, const char *index) {
    return bits ? spell(printer, "%s[%s]", variable, or_zero(index)) : variable;
}

Place whole_place(Printer *printer, const Value *value) {
    return (Place){"r", layout_of(printer->backend, value)->registers, .constant = 0};
}

Place run_start(LinearMap order, int width_bits) {
    for (int i = 0; i < width_bits; i++)
        order.columns[i] = 0;
    return (Place){"r", order, .zero_bits = width_bits};
}

Place run_element(LinearMap order, int width_bits) {
    return (Place){"r", order, .zero_bits = width_bits, .inner = "e", .inner_bits = width_bits};
}

Place relabel_place(Place place, LinearMap elements) {
    place.elements = linear_compose(elements, place.elements);
    place.constant = linear_apply(&elements, place.constant);
    return place;
}

const char *spell_place(Printer *printer, Place place) {
    const char *inner = NULL;
    if (place.inner) {
        inner = spell_bits(printer, place.inner, linear_range(place.elements, 0, place.inner_bits));
        place.elements = linear_join((LinearMap){.count = place.zero_bits},
                                     linear_range(place.elements, place.inner_bits, place.elements.count));
    }
    // Bits of the variable that are always zero may go anywhere, so they continue the field above them.
    uint32_t next = linear_column(&place.elements, place.zero_bits);
    for (int i = 0; i < place.zero_bits && is_power_of_two(next) && next >> place.zero_bits; i++)
        if (!(linear_reach(place.elements) & next >> (place.zero_bits - i)))
            place.elements.columns[i] = next >> (place.zero_bits - i);
    const char *varying = spell_sum(printer, spell_bits(printer, place.variable, place.elements), inner);
    return spell_sum(printer, varying, place.constant ? spell(printer, "%u", place.constant) : NULL);
}

const char *spell_position(Printer *printer, const Layout *layout, Place place, LinearMap axis,
                           const char *lane_name) {
    LinearMap position = linear_invert(axis);
    return spell_sum(printer, spell_lane_part(printer, linear_compose(position, layout->threads), lane_name),
                     spell_place(printer, relabel_place(place, position)));
}

static const char *spell_argument(Printer *printer, const Op *op) {
    Backend *backend = printer->backend;
    const char **name =
        op->code == OP_SM_COUNT ? &printer->sm_count_name : &printer->block_count_names[op->axis];
    const char *type = dtype_name(result(op, 0)->type.dtype);
    if (op->code == OP_NUM_BLOCKS && backend->program->grid_mode == GRID_NATIVE) {
        bool is_spread = op->axis == 0 && backend->program->cluster > 1;
        return spell(printer, "%s(gridDim.%c%s)", type, "xyz"[op->axis],
                     is_spread ? spell(printer, " / %d", backend->program->cluster) : "");
    }
    if (!*name)
        *name = claim_name(&backend->names,
                           op->code == OP_SM_COUNT ? "sm_count" : spell(printer, "blocks%d", op->axis));
    return result(op, 0)->type.dtype == DTYPE_I32 ? *name : spell(printer, "%s(%s)", type, *name);
}

// Elements that are known to be equal are all computed as the first of them, so that the compiler shares the
// work.
static Place first_of_equals(const Value *value, Place place) {
    uint32_t equal = 0;
    for (int axis = 0; axis < value->type.rank; axis++)
        equal |=
            linear_reach(linear_range(axis_bits(value->type, axis), 0, value->facts.log2_constant[axis]));
    for (int i = 0; i < place.elements.count; i++)
        place.elements.columns[i] &= ~equal;
    place.constant &= ~equal;
    return place;
}

// Where the bit that joins the halves is a register's, the compiler knows which half each element is in.
static const char *spell_cat(Printer *printer, const Op *op, Place place) {
    LinearMap source = view_source(op);
    const char *is_second = spell_position(printer, layout_of(printer->backend, result(op, 0)), place,
                                           linear_of_mask(linear_unused_inputs(source)), NULL);
    place = relabel_place(place, source);
    if (!is_second)
        return spell_element(printer, operand(op, 0), place);
    return spell(printer, "%s ? %s : %s", as_primary(printer, is_second),
                 spell_operand(printer, operand(op, 1), place),
                 spell_operand(printer, operand(op, 0), place));
}

static const char *spell_operation(Printer *printer, const Op *op, Place place) {
    if (op->code == OP_CAT)
        return spell_cat(printer, op, place);
    if (renames(op)) {
        place = relabel_place(place, view_source(op));
        place.constant |= op->code == OP_EXTRACT ? first_extracted(op) : 0;
        return spell_element(printer, operand(op, 0), place);
    }
    place = first_of_equals(result(op, 0), place);
    const char *operands[3];
    for (int i = 0; i < op->operands.count; i++)
        operands[i] = spell_operand(printer, operand(op, i), place);
    return spell_elementwise(printer->arena, op, operands, printer->backend->kernel->fast_math);
}

static const char *spell_parameter(Printer *printer, const Value *value, DType dtype) {
    const PassedScalar *passed = &printer->backend->interface.parameters[value->index];
    printer->uses_parameter[value->index] = true;
    return passed->dtype == dtype ? passed->name : spell(printer, "%s(%s)", dtype_name(dtype), passed->name);
}

const char *spell_bound(Printer *printer, const Value *value) {
    if (is_parameter(value))
        return spell_parameter(printer, value, printer->backend->interface.parameters[value->index].dtype);
    if (is_defined_by(value, OP_CONSTANT) && value->op->bits <= INT32_MAX)
        return spell(printer, "%d", (int)value->op->bits);
    return spell_scalar(printer, value);
}

const char *spell_element(Printer *printer, const Value *value, Place place) {
    const Op *op = value->op;
    const Layout *layout = layout_of(printer->backend, value);
    if (is_parameter(value))
        return spell_parameter(printer, value, value->type.dtype);
    if (op && is_narrowed_parameter(printer, op))
        return spell_parameter(printer, operand(op, 0), DTYPE_I32);
    if (op && op->code == OP_CONSTANT)
        return spell_constant(printer->arena, value->type.dtype, op->bits);
    if (!op || !spelling_of(printer, value)->is_inline) {
        const char *index = spell_place(printer, relabel_place(place, linear_invert(layout->registers)));
        return subscript(printer, spelling_of(printer, value)->variable, layout->registers.count, index);
    }
    if (op->code == OP_ARANGE) {
        const char *position =
            or_zero(spell_position(printer, layout, place, axis_bits(value->type, 0), "lane_position"));
        return value->type.dtype == DTYPE_I32
                   ? position
                   : spell(printer, "%s(%s)", dtype_name(value->type.dtype), position);
    }
    if (op->code == OP_MACHINE)
        return spell_machine(printer, op);
    return op->operands.count ? spell_operation(printer, op, place) : spell_argument(printer, op);
}

const char *spell_operand(Printer *printer, const Value *value, Place place) {
    return as_primary(printer, spell_element(printer, value, place));
}

const char *spell_scalar(Printer *printer, const Value *value) {
    return spell_operand(printer, value, (Place){0});
}

bool reads_variable(Printer *printer, const Value *value, const char *variable, bool *shuffled) {
    const Spelling *spelling = spelling_of(printer, value);
    if (!spelling->is_inline)
        return spelling->variable == variable;
    bool reads = false;
    for (int i = 0; i < value->op->operands.count; i++)
        reads |= reads_variable(printer, operand(value->op, i), variable, shuffled);
    *shuffled |=
        reads && (rearranges(value->op) || first_of_equals(value, (Place){.constant = ~0u}).constant != ~0u);
    return reads;
}

void print_assignment(Printer *printer, const Value *target, const Value *source) {
    Place place = whole_place(printer, target);
    const char *to = spell_element(printer, target, place), *from = spell_element(printer, source, place);
    if (strcmp(to, from) != 0)
        print_unrolled(printer, "r", place.elements.count, "%s = %s;", to, from);
}

void print_elementwise(Printer *printer, const Op *op) {
    const Value *value = result(op, 0);
    if (shares_work(printer, op)) {
        print_shared_work(printer, op);
        return;
    }
    Place place = whole_place(printer, value);
    const char *word = spell_as_word(printer, op, place, place.elements.count);
    if (word) {
        print_in_words(printer, word, declare(printer, value), "r", place.elements.count);
        return;
    }
    if (can_print_in_pairs(printer, op, place.elements.count)) {
        print_in_pairs(printer, op, place, declare(printer, value), "r", place.elements.count);
        return;
    }
    const char *expression =
        op->code == OP_MACHINE ? spell_machine(printer, op) : spell_operation(printer, op, place);
    if (place.elements.count)
        print_unrolled(printer, "r", place.elements.count, "%s[r] = %s;", declare(printer, value),
                       expression);
    else
        declare_constant(printer, value, expression);
}

// Whether the elements `run` of `value` are neighbouring registers of a variable.
static bool is_stored_together(Printer *printer, const Value *value, LinearMap run) {
    while (is_view(value->op) && spelling_of(printer, value)->is_inline) {
        run = linear_compose(view_source(value->op), run);
        value = operand(value->op, 0);
    }
    LinearMap registers = linear_compose(linear_invert(layout_of(printer->backend, value)->registers), run);
    return spelling_of(printer, value)->variable && linear_contiguous(registers, 1) == run.count;
}

static const char *spell_run(Printer *printer, const Value *value, LinearMap order, int width_bits,
                             uint32_t constant) {
    Place start = run_start(order, width_bits);
    start.constant = constant;
    bool in_place = is_stored_together(printer, value, linear_range(order, 0, width_bits));
    return in_place ? spell(printer, "&%s", spell_element(printer, value, start)) : NULL;
}

const char *print_run_target(Printer *printer, const Value *value, LinearMap order, int width_bits,
                             uint32_t constant) {
    const char *in_place = spell_run(printer, value, order, width_bits, constant);
    if (!in_place)
        print_line(printer, "%s part[%d];", dtype_name(value->type.dtype), 1 << width_bits);
    return in_place ? in_place : "part";
}

static const char *spell_run_element(Printer *printer, const Value *value, LinearMap order, int width_bits,
                                     uint32_t constant) {
    Place place = run_element(order, width_bits);
    place.constant = constant;
    return spell_element(printer, value, place);
}

const char *print_run_source(Printer *printer, const Value *value, LinearMap order, int width_bits,
                             uint32_t constant) {
    const char *run = print_run_target(printer, value, order, width_bits, constant);
    if (run[0] == '&')
        return run;
    Place place = run_element(order, width_bits);
    place.constant = constant;
    // A store to a row of an array sees its value through a reshape.
    while (is_defined_by(value, OP_RESHAPE) && spelling_of(printer, value)->is_inline)
        value = operand(value->op, 0);
    bool is_inline = spelling_of(printer, value)->is_inline;
    // These two step over several elements at once, and take one variable for all.
    bool is_one_word = dtype_bytes(value->type.dtype) << width_bits == 4;
    Place whole = {is_one_word                ? "r"
                   : order.count > width_bits ? "(r + e)"
                                              : "e",
                   order, .constant = constant};
    const char *word = is_inline ? spell_as_word(printer, value->op, whole, width_bits) : NULL;
    if (word)
        print_in_words(printer, word, "part", "e", width_bits);
    else if (is_inline && can_print_in_pairs(printer, value->op, width_bits))
        print_in_pairs(printer, value->op, whole, "part", "e", width_bits);
    else
        print_unrolled(printer, "e", width_bits, "part[%s] = %s;", width_bits ? "e" : "0",
                       spell_element(printer, value, place));
    return run;
}

const char *print_word_source(Printer *printer, const Value *value, LinearMap order, int width_bits) {
    bool is_inline = spelling_of(printer, value)->is_inline;
    Place place = {"r", order, .constant = 0};
    const char *word = is_inline ? spell_as_word(printer, value->op, place, width_bits) : NULL;
    if (word)
        return word;
    if (is_inline && can_print_in_pairs(printer, value->op, width_bits))
        return spell_as_pair(printer, value->op, place);
    return spell(printer, "pack_word(%s)", print_run_source(printer, value, order, width_bits, 0));
}

void finish_run(Printer *printer, const Value *value, LinearMap order, int width_bits, uint32_t constant) {
    if (!spell_run(printer, value, order, width_bits, constant))
        print_unrolled(printer, "e", width_bits, "%s = part[e];",
                       spell_run_element(printer, value, order, width_bits, constant));
}
