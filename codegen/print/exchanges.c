// Shuffles, takes and sorting networks.
#include "codegen/layout/operations.h"
#include "codegen/print/layout_operations.h"

static const char *spell_xor(Printer *printer, const char *left, const char *right) {
    if (!left || !right)
        return left ? left : right;
    return spell(printer, "%s ^ %s", as_primary(printer, left), as_primary(printer, right));
}

static const char *declare_array(Printer *printer, const char *name, const char *type, int bits) {
    name = claim_local_name(&printer->backend->names, name);
    print_line(printer, "%s %s[%d];", type, name, 1 << bits);
    return name;
}

static void print_swaps(Printer *printer, const char *words, LinearMap swaps) {
    for (int i = 0; i < swaps.count; i++)
        if (swaps.columns[i])
            print_line(printer, "swap_words<%d>(%s, thread & %u);", 1 << i, words, swaps.columns[i]);
}

static const char *spell_word_number(Printer *printer, LinearMap order, int word_bits) {
    return order.count == word_bits ? "0" : word_bits ? spell(printer, "r / %d", 1 << word_bits) : "r";
}

static const char *spell_sending_lane(Printer *printer, const Shuffle *shuffle) {
    return or_zero(spell_xor(printer, spell_thread_bits(printer, shuffle->lanes),
                             spell_bits(printer, "r", shuffle->word_lanes)));
}

static const char *print_sent_words(Printer *printer, const Value *value, const Shuffle *shuffle,
                                    const char *type) {
    int bits = shuffle->word_bits;
    const char *words = declare_array(printer, "sent", type, shuffle->sent.count - bits);
    const char *word = spell(printer, "%s[%s]", words, spell_word_number(printer, shuffle->sent, bits));
    if (bits) {
        open_unrolled(printer, "r", shuffle->sent.count, bits);
        const char *packed = dtype_bytes(value->type.dtype) << bits == 4
                                 ? print_word_source(printer, value, shuffle->sent, bits)
                                 : spell(printer, "pack_registers<%s>(%s)", type,
                                         print_run_source(printer, value, shuffle->sent, bits, 0));
        print_line(printer, "%s = %s;", word, packed);
        close_block(printer);
    } else {
        print_unrolled(printer, "r", shuffle->sent.count, "%s = %s;", word,
                       spell_element(printer, value, run_start(shuffle->sent, 0)));
    }
    print_swaps(printer, words, shuffle->swaps_before);
    return words;
}

static void print_received_words(Printer *printer, const Value *value, const Shuffle *shuffle,
                                 const char *words) {
    int bits = shuffle->word_bits;
    const char *word = spell(printer, "%s[%s]", words, spell_word_number(printer, shuffle->received, bits));
    LinearMap swaps = shuffle->swaps_after;
    for (int i = 0; i < shuffle->transposes.count; i++) {
        uint32_t bytes = shuffle->transposes.columns[i], swap = linear_column(&swaps, i);
        if (!bytes)
            continue;
        print_line(printer, "transpose_words<%d, %u>(%s%s);", 1 << i, bytes, words,
                   swap ? spell(printer, ", thread & %u", swap) : "");
        swaps.columns[i] = 0;
    }
    print_swaps(printer, words, swaps);
    if (bits) {
        open_unrolled(printer, "r", shuffle->received.count, bits);
        print_line(printer, "unpack_registers(%s, %s);",
                   print_run_target(printer, value, shuffle->received, bits, 0), word);
        finish_run(printer, value, shuffle->received, bits, 0);
        close_block(printer);
    } else {
        print_unrolled(printer, "r", shuffle->received.count, "%s = %s;",
                       spell_element(printer, value, run_start(shuffle->received, 0)), word);
    }
}

void print_shuffle(Printer *printer, const Op *op) {
    const Shuffle *shuffle = machine_of(op)->shuffle;
    const Value *source = operand(op, 0), *target = result(op, 0);
    declare(printer, target);
    int bits = shuffle->word_lanes.count;
    if (!shuffle->word_bits && !linear_reach(shuffle->swaps_before)) {
        Place sent = run_start(shuffle->sent, 0);
        sent.elements.count = bits;
        print_unrolled(printer, "r", bits, "%s = shuffle(%s, %s);",
                       spell_element(printer, target, run_start(shuffle->received, 0)),
                       spell_element(printer, source, sent), spell_sending_lane(printer, shuffle));
        return;
    }
    DType dtype = source->type.dtype;
    const char *type = shuffle->word_bits
                           ? spell(printer, "u%d", 8 * dtype_bytes(dtype) << shuffle->word_bits)
                           : dtype_name(dtype);
    const char *words = print_sent_words(printer, source, shuffle, type);
    if (shuffle->crosses_lanes) {
        LinearMap sent = linear_run(1, shuffle->common_bits);
        sent.count = bits;
        const char *received = declare_array(printer, "received", type, bits);
        const char *word = spell(printer, "%s[%s]", words, or_zero(spell_bits(printer, "r", sent)));
        const char *moved = spell(printer, "shuffle(%s, %s)", word, spell_sending_lane(printer, shuffle));
        // If lanes only trade, some of their words are already in place.
        uint32_t trades = ((1u << bits) - 1) & ~linear_unused_inputs(shuffle->word_lanes);
        if (linear_equal(shuffle->lanes, linear_run(1, LANE_BITS)))
            moved = spell(printer, "r & %u ? %s : %s", trades, moved, word);
        print_unrolled(printer, "r", bits, "%s[%s] = %s;", received, bits ? "r" : "0", moved);
        words = received;
    }
    print_received_words(printer, target, shuffle, words);
}

// Opens the loop over the result's registers, with the index in `taken_at`.
static void open_take(Printer *printer, const Op *op) {
    const Take *take = machine_of(op)->take;
    int width_bits = machine_of(op)->plan.width_bits;
    Place place = run_start(whole_place(printer, result(op, 0)).elements, width_bits);
    open_unrolled(printer, "r", place.elements.count, width_bits);
    if (operand(op, 1))
        print_line(printer, "[[maybe_unused]] const int taken_at = %s & %d;",
                   spell_operand(printer, operand(op, 1), place), (1 << take->positions.count) - 1);
}

// `map` of the source's element that the result's register `r` takes. It leaves out the index unless
// `indexed`.
static const char *spell_taken(Printer *printer, const Op *op, LinearMap map, bool indexed) {
    const Take *take = machine_of(op)->take;
    const Layout *layout = layout_of(printer->backend, result(op, 0));
    LinearMap elements = linear_compose(map, take->elements);
    LinearMap starts =
        linear_masked(linear_run(1, layout->registers.count), ~0u << machine_of(op)->plan.width_bits);
    uint32_t constant = linear_apply(&map, take->constant);
    const char *text = spell_xor(
        printer, spell_thread_bits(printer, linear_compose(elements, layout->threads)),
        spell_bits(printer, "r", linear_compose(elements, linear_compose(layout->registers, starts))));
    text = spell_xor(printer, text,
                     indexed ? spell_bits(printer, "taken_at", linear_compose(map, take->positions)) : NULL);
    return spell_xor(printer, text, constant ? spell(printer, "%u", constant) : NULL);
}

// `count` numbers, as an array that the compiler can read once the loops are unrolled.
static const char *print_table(Printer *printer, const char *name, const int *numbers, int count) {
    Text text = {.arena = printer->arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%d", i ? ", " : "", numbers[i]);
    name = claim_local_name(&printer->backend->names, name);
    print_line(printer, "constexpr int %s[] = {%s};", name, text_string(&text));
    return name;
}

// The condition under which register `r` comes from another lane: "true", or NULL for never.
static const char *print_crossings(Printer *printer, const Take *take, int count) {
    int *crosses = ARENA_ARRAY(printer->arena, int, count), total = 0;
    for (int r = 0; r < count; r++)
        total += crosses[r] = take->crosses_lanes[r];
    if (total == 0 || total == count)
        return total ? "true" : NULL;
    return spell(printer, "%s[r]", print_table(printer, "crosses", crosses, count));
}

void print_take(Printer *printer, const Op *op) {
    const Take *take = machine_of(op)->take;
    const Layout *source = layout_of(printer->backend, operand(op, 0));
    Place place = whole_place(printer, result(op, 0));
    int count = 1 << place.elements.count, choice_bits = log2_of((uint64_t)take->candidates);
    LinearMap register_of = linear_invert(source->registers);
    declare(printer, result(op, 0));
    const char *crosses = print_crossings(printer, take, count), *choice = take->candidates > 1 ? "e" : NULL,
               *tried;
    if (take->sources) {
        const char *row = count > 1 ? choice ? spell(printer, "r * %d", take->candidates) : "r" : NULL;
        tried =
            spell(printer, "%s[%s]", print_table(printer, "sources", take->sources, count * take->candidates),
                  or_zero(spell_sum(printer, row, choice)));
    } else {
        LinearMap choices = linear_without(linear_compose(register_of, take->positions), 0);
        choices.count = choice_bits;
        tried = or_zero(spell_xor(printer, spell_taken(printer, op, register_of, false),
                                  spell_bits(printer, "e", choices)));
    }
    open_take(printer, op);
    if (choice) {
        print_line(printer, "#pragma unroll");
        open_block(printer, "for (int e = 0; e < %d; ++e)", take->candidates);
    }
    print_line(printer, "[[maybe_unused]] const int tried = %s;", tried);
    if (choice && take->sources)
        print_line(printer, "if (tried < 0) continue;");
    const char *element =
        spell_element(printer, operand(op, 0), (Place){"tried", source->registers, .constant = 0});
    if (crosses) {
        const char *lane = or_zero(spell_taken(printer, op, linear_invert(lane_columns(source)), true));
        const char *shuffled = spell(printer, "shuffle(%s, %s)", element, lane);
        element = crosses[0] == 't'
                      ? shuffled
                      : spell(printer, "%s ? %s : %s", crosses, shuffled, as_primary(printer, element));
    }
    const char *target = spell_element(printer, result(op, 0), place);
    if (choice) {
        print_line(printer, "const %s piece = %s;", dtype_name(result(op, 0)->type.dtype), element);
        print_line(printer, "if (e == 0 || tried == (%s)) %s = piece;",
                   spell_taken(printer, op, register_of, true), target);
        close_block(printer);
    } else {
        print_line(printer, "%s = %s;", target, element);
    }
    close_block(printer);
}

void print_read_at(Printer *printer, const Op *op) {
    const Machine *machine = machine_of(op);
    const Buffer *buffer = machine->tile.buffer;
    const Value *value = result(op, 0);
    if (operand(op, 0))
        spelling_of(printer, value)->variable = spelling_of(printer, operand(op, 0))->variable;
    else
        declare(printer, value);
    open_take(printer, op);
    const char *base = buffer->name, *offset = spell_taken(printer, op, machine->tile.offsets, true);
    LinearMap warps =
        linear_run((uint32_t)buffer->warp_bytes, team_of(printer->backend, op->parent).warp_bits);
    warps = linear_join((LinearMap){.count = LANE_BITS}, warps);
    base = spell_sum(printer, base, spell_thread_bits(printer, warps));
    // The first round reads something for every element, and the later ones put right those that they hold.
    const char *round =
        operand(op, 0)
            ? spell_taken(printer, op, linear_masked(linear_run(1, MAX_TILE_BITS), machine->part.mask), true)
            : NULL;
    const char *condition =
        operand(op, 0) ? spell(printer, "if ((%s) == %u) ", or_zero(round), machine->part.element) : "";
    print_line(printer, "%sload_shared<%d>(&%s, %s);", condition, 1 << machine->plan.width_bits,
               spell_element(printer, value,
                             run_start(whole_place(printer, value).elements, machine->plan.width_bits)),
               spell_sum(printer, base, offset ? as_primary(printer, offset) : NULL));
    close_block(printer);
}

void print_network(Printer *printer, const Op *op) {
    const Network *network = machine_of(op)->network;
    int bits = network->inputs.count, count = 1 << bits;
    if (network->halved || !continue_in_place(printer, result(op, 0), operand(op, 0), network->inputs)) {
        Place place = run_start(network->inputs, 0);
        const char *first = spell_element(printer, operand(op, 0), place);
        place.constant = network->halved;
        if (network->halved)
            first = spell(printer, "min(%s, %s)", first, spell_element(printer, operand(op, 0), place));
        print_unrolled(printer, "r", bits, "%s = %s;",
                       subscript(printer, declare(printer, result(op, 0)), bits, "r"), first);
    }
    const char *keys = spelling_of(printer, result(op, 0))->variable;
    keys = bits ? keys : spell(printer, "&%s", keys);
    for (int i = 0; i < network->steps.count; i++) {
        NetworkStep step = network->steps.items[i];
        if (step.kind == STEP_REGISTERS)
            print_line(printer, "order_registers<%u, %d>(%s);", step.registers, count, keys);
        else if (step.kind == STEP_LANES)
            print_line(printer, "order_lanes<%u, %u, %d>(%s, thread);", 1u << log2_of(step.threads),
                       step.threads & -step.threads, count, keys);
        else
            print_line(printer, "complement_keys<%u, %d>(%s, %s);", step.registers, count, keys,
                       step.threads ? spell(printer, "thread & %u", step.threads) : "0");
    }
}
