// The steps of reductions and scans.
#include "codegen/print/layout_operations.h"
#include "codegen/print/scalar.h"

// One expression for each tile of a tuple.
typedef const char **Tuple;

typedef struct Combiner {
    Printer *printer;
    const Op *op;
    int count;
    const Op *only;       // the region's one operation, if it is that simple
    const char *function; // or else a lambda
} Combiner;

static Tuple new_tuple(const Combiner *combiner) {
    return ARENA_ARRAY(combiner->printer->arena, const char *, combiner->count);
}

static DType dtype_at(const Combiner *combiner, int index) {
    return operand(combiner->op, index)->type.dtype;
}

static void print_lambda(Combiner *combiner) {
    Printer *printer = combiner->printer;
    const Region *region = combiner->op->regions[0];
    Names *names = &printer->backend->names;
    Text parameters = {.arena = printer->arena};
    for (int i = 0; i < region->arguments.count; i++) {
        const Value *argument = region->arguments.items[i];
        const char *name = claim_local_name(names, argument->name        ? argument->name
                                                   : i < combiner->count ? "earlier"
                                                                         : "later");
        spelling_of(printer, argument)->variable = name;
        text_printf(&parameters, "%s%s %s", i ? ", " : "", dtype_name(argument->type.dtype), name);
    }
    Tuple outputs = new_tuple(combiner);
    for (int i = 0; i < combiner->count; i++) {
        outputs[i] = claim_local_name(names, "combined");
        text_printf(&parameters, ", %s &%s", dtype_name(dtype_at(combiner, i)), outputs[i]);
    }
    combiner->function = claim_local_name(names, "combine");
    open_block(printer, "const auto %s = [&](%s)", combiner->function, text_string(&parameters));
    print_region(printer, region);
    for (int i = 0; i < combiner->count; i++)
        print_line(printer, "%s = %s;", outputs[i],
                   spell_element(printer, operand(region->last, i), (Place){0}));
    leave_block(printer);
    print_line(printer, "};");
    printer->pos = combiner->op->pos;
}

static Combiner make_combiner(Printer *printer, const Op *op) {
    const Region *region = op->regions[0];
    Combiner combiner = {printer, op, region->last->operands.count, NULL, NULL};
    const Op *first = region->first;
    bool is_simple = combiner.count == 1 && first->next == region->last &&
                     opcode_has(first->code, OP_ELEMENTWISE) && operand(region->last, 0) == result(first, 0);
    for (int i = 0; i < first->operands.count && is_simple; i++)
        is_simple = operand(first, i)->region == region;
    if (is_simple)
        combiner.only = first;
    else
        print_lambda(&combiner);
    return combiner;
}

// A statement that sets `targets`, which may be among the inputs.
static const char *spell_combination(const Combiner *combiner, Tuple targets, Tuple earlier, Tuple later) {
    Printer *printer = combiner->printer;
    if (combiner->only) {
        const char *operands[3];
        for (int i = 0; i < combiner->only->operands.count; i++)
            operands[i] = as_primary(printer, operand(combiner->only, i)->index ? later[0] : earlier[0]);
        return spell(
            printer, "%s = %s;", targets[0],
            spell_elementwise(printer->arena, combiner->only, operands, printer->backend->kernel->fast_math));
    }
    Text call = {.arena = printer->arena};
    const Tuple parts[] = {earlier, later, targets};
    for (int i = 0; i < 3 * combiner->count; i++)
        text_printf(&call, "%s%s", i ? ", " : "", parts[i / combiner->count][i % combiner->count]);
    return spell(printer, "%s(%s);", combiner->function, text_string(&call));
}

static Tuple elements_of(const Combiner *combiner, Value *const *values, Place place) {
    Tuple tuple = new_tuple(combiner);
    for (int i = 0; i < combiner->count; i++)
        tuple[i] = spell_element(combiner->printer, values[i], place);
    return tuple;
}

static Tuple declare_arrays(const Combiner *combiner, const char *name, int length) {
    Tuple tuple = new_tuple(combiner);
    for (int i = 0; i < combiner->count; i++) {
        tuple[i] = claim_local_name(&combiner->printer->backend->names, name);
        print_line(combiner->printer, "%s %s[%d];", dtype_name(dtype_at(combiner, i)), tuple[i], length);
    }
    return tuple;
}

static Tuple at(const Combiner *combiner, Tuple arrays, const char *index) {
    Tuple tuple = new_tuple(combiner);
    for (int i = 0; i < combiner->count; i++)
        tuple[i] = spell(combiner->printer, "%s[%s]", arrays[i], or_zero(index));
    return tuple;
}

static void print_copies(const Combiner *combiner, const char *variable, int bits, Tuple targets,
                         Tuple sources) {
    for (int i = 0; i < combiner->count; i++)
        print_unrolled(combiner->printer, variable, bits, "%s = %s;", targets[i], sources[i]);
}

static Tuple choose(const Combiner *combiner, const char *condition, Tuple chosen, Tuple otherwise) {
    Tuple tuple = new_tuple(combiner);
    for (int i = 0; i < combiner->count; i++)
        tuple[i] = spell(combiner->printer, "%s ? %s : %s", condition, chosen[i], otherwise[i]);
    return tuple;
}

// A step's view of the tiles that it folds.
typedef struct Step {
    Value *const *inputs, *const *outputs;
    LinearMap folded; // the input's element bits, in order
    LinearMap lanes;  // the lane bit of each, if that is where they are
    Place output;     // over the outputs' registers
    Place input;      // the same in the inputs, with the folded bits 0
} Step;

static Step describe_step(Printer *printer, const Op *op, int first) {
    Step step = {op->operands.items + first, op->results.items + first,
                 .folded = linear_of_mask(machine_of(op)->fold.bits)};
    step.lanes = linear_without(
        linear_compose(linear_invert(layout_of(printer->backend, step.inputs[0])->threads), step.folded), 0);
    step.input = step.output = whole_place(printer, step.outputs[0]);
    LinearMap restore =
        linear_invert(drop_bits(element_bits(step.inputs[0]->type), machine_of(op)->fold.bits));
    step.input.elements = linear_compose(restore, step.output.elements);
    return step;
}

// Over the folded elements as `e` goes, for the output that `r` is at.
static Place folded_place(const Step *step, const char *position) {
    return (Place){"r", linear_join(step->folded, step->input.elements), .inner = position,
                   .inner_bits = step->folded.count};
}

// A balanced tree, whose nodes follow its leaves in one array.
static void print_register_fold(const Combiner *combiner, const Step *step) {
    Printer *printer = combiner->printer;
    int leaves = 1 << step->folded.count;
    if (leaves == 2) {
        Place later = step->input;
        later.constant = step->folded.columns[0];
        Tuple first = elements_of(combiner, step->inputs, step->input),
              second = elements_of(combiner, step->inputs, later);
        print_unrolled(
            printer, "r", step->output.elements.count, "%s",
            spell_combination(combiner, elements_of(combiner, step->outputs, step->output), first, second));
        return;
    }
    open_unrolled(printer, "r", step->output.elements.count, 0);
    Tuple tree = declare_arrays(combiner, "tree", 2 * leaves - 1);
    print_copies(combiner, "e", step->folded.count, at(combiner, tree, "e"),
                 elements_of(combiner, step->inputs, folded_place(step, "e")));
    print_line(printer, "#pragma unroll");
    print_line(printer, "for (int e = 0; e < %d; ++e) %s", leaves - 1,
               spell_combination(combiner, at(combiner, tree, spell(printer, "%d + e", leaves)),
                                 at(combiner, tree, "2 * e"), at(combiner, tree, "2 * e + 1")));
    print_copies(combiner, "r", 0, elements_of(combiner, step->outputs, step->output),
                 at(combiner, tree, spell(printer, "%d", 2 * leaves - 2)));
    close_block(printer);
}

// Opens a loop of `step` over the lane bits from `first` that follow one another, up or down, and gives how
// many they are.
static int open_lane_loop(Printer *printer, const Step *step, int first) {
    LinearMap rest = linear_range(step->lanes, first, step->lanes.count);
    uint32_t start = rest.columns[0];
    int up = linear_contiguous(rest, start), down = 1;
    while (down < rest.count && rest.columns[down] == start >> down)
        down++;
    if (up == 1 && down == 1) {
        open_block(printer, "%s", "");
        print_line(printer, "const int step = %u;", start);
        return 1;
    }
    print_line(printer, "#pragma unroll");
    if (up > 1)
        open_block(printer, "for (int step = %u; step <= %u; step *= 2)", start, rest.columns[up - 1]);
    else
        open_block(printer, "for (int step = %u; step >= %u; step /= 2)", start, rest.columns[down - 1]);
    return max_int(up, down);
}

static const char *spell_is_later(const Op *op) {
    return machine_of(op)->fold.reverse ? "!(thread & step)" : "thread & step";
}

// Combines each output with that of the lane `step` away, and gives what that lane held.
static Tuple print_butterfly(const Combiner *combiner, const Step *step) {
    Printer *printer = combiner->printer;
    int bits = step->output.elements.count;
    Tuple own = elements_of(combiner, step->outputs, step->output);
    // Only these are sure to mention each operand once, and always to evaluate it.
    if (combiner->only && is_machine(combiner->op, MACHINE_FOLD) && machine_of(combiner->op)->fold.commutes &&
        dtype_at(combiner, 0) == DTYPE_F32) {
        const char *other = spell(printer, "shuffle_xor(%s, step)", own[0]);
        print_unrolled(printer, "r", bits, "%s", spell_combination(combiner, own, own, &other));
        return NULL;
    }
    Tuple others = declare_arrays(combiner, "other", 1 << bits),
          other = at(combiner, others, bits ? "r" : "0");
    for (int i = 0; i < combiner->count; i++)
        print_unrolled(printer, "r", bits, "%s = shuffle_xor(%s, step);", other[i], own[i]);
    const char *is_later = spell_is_later(combiner->op);
    bool commutes = machine_of(combiner->op)->fold.commutes;
    print_unrolled(printer, "r", bits, "%s",
                   spell_combination(combiner, own, commutes ? own : choose(combiner, is_later, other, own),
                                     commutes ? other : choose(combiner, is_later, own, other)));
    return others;
}

static void declare_results(Printer *printer, const Op *op) {
    for (int i = 0; i < op->results.count; i++)
        declare(printer, result(op, i));
}

static void start_lane_step(const Combiner *combiner, const Step *step) {
    print_copies(combiner, "r", step->output.elements.count,
                 elements_of(combiner, step->outputs, step->output),
                 elements_of(combiner, step->inputs, step->input));
}

void print_fold(Printer *printer, const Op *op) {
    Combiner combiner = make_combiner(printer, op);
    Step step = describe_step(printer, op, 0);
    if (!step.lanes.count) {
        declare_results(printer, op);
        print_register_fold(&combiner, &step);
        return;
    }
    if (op->results.count > 1 ||
        !continue_in_place(printer, result(op, 0), operand(op, 0), step.input.elements)) {
        declare_results(printer, op);
        start_lane_step(&combiner, &step);
    }
    for (int done = 0; done < step.lanes.count; close_block(printer)) {
        done += open_lane_loop(printer, &step, done);
        print_butterfly(&combiner, &step);
    }
}

// The register of the step's outputs that belongs with the prefix at `r`.
static const char *spell_total_of_prefix(Printer *printer, const Op *op, const Step *step) {
    LinearMap to_totals =
        linear_compose(machine_of(op)->fold.totals, whole_place(printer, result(op, 0)).elements);
    return spell_bits(printer, "r", linear_compose(linear_invert(step->input.elements), to_totals));
}

static void print_lane_scan(const Combiner *combiner, const Step *step, Tuple prefixes, int prefix_bits) {
    Printer *printer = combiner->printer;
    start_lane_step(combiner, step);
    for (int done = 0; done < step->lanes.count; close_block(printer)) {
        done += open_lane_loop(printer, step, done);
        Tuple before =
            at(combiner, print_butterfly(combiner, step), spell_total_of_prefix(printer, combiner->op, step));
        print_unrolled(printer, "r", prefix_bits, "if (%s) %s", spell_is_later(combiner->op),
                       spell_combination(combiner, prefixes, before, prefixes));
    }
}

// Running totals of the runs, in the order of travel, for each output.
static Tuple print_running_totals(const Combiner *combiner, const Step *step) {
    Printer *printer = combiner->printer;
    int runs = 1 << step->folded.count, bits = step->output.elements.count;
    const char *row = bits ? spell(printer, "r * %d", runs) : NULL;
    const char *position =
        machine_of(combiner->op)->fold.reverse ? spell(printer, "(%d - e)", runs - 1) : "e";
    Tuple running = declare_arrays(combiner, "running", runs << bits),
          current = at(combiner, running, spell_sum(printer, row, "e"));
    open_unrolled(printer, "r", bits, 0);
    print_copies(combiner, "e", step->folded.count, current,
                 elements_of(combiner, step->inputs, folded_place(step, position)));
    print_line(printer, "#pragma unroll");
    print_line(printer, "for (int e = 1; e < %d; ++e) %s", runs,
               spell_combination(combiner, current, at(combiner, running, spell_sum(printer, row, "e - 1")),
                                 current));
    print_copies(combiner, "r", 0, elements_of(combiner, step->outputs, step->output),
                 at(combiner, running, spell_sum(printer, row, spell(printer, "%d", runs - 1))));
    close_block(printer);
    return running;
}

static void print_register_scan(const Combiner *combiner, const Step *step, Tuple prefixes, int prefix_bits) {
    Printer *printer = combiner->printer;
    const Op *op = combiner->op;
    int runs = 1 << step->folded.count;
    Tuple running = print_running_totals(combiner, step);
    LinearMap along = linear_compose(linear_invert(machine_of(op)->fold.totals), step->folded);
    const char *position = spell_position(printer, layout_of(printer->backend, result(op, 0)),
                                          whole_place(printer, result(op, 0)), along, "lane_run");
    const char *total = spell_total_of_prefix(printer, op, step);
    const char *row = total ? spell(printer, "%s * %d", as_primary(printer, total), runs) : NULL;
    open_unrolled(printer, "r", prefix_bits, 0);
    print_line(printer, "const int step = %s;",
               machine_of(op)->fold.reverse ? spell(printer, "%d - (%s)", runs - 1, position) : position);
    Tuple before = at(combiner, running, spell_sum(printer, row, "step - 1"));
    if (linear_within(layout_of(printer->backend, result(op, 0))->threads, linear_reach(along)).count) {
        // Registers cannot be indexed by a number that differs between threads, so each is tried in turn.
        before = at(combiner, declare_arrays(combiner, "before", 1), "0");
        print_copies(combiner, "e", step->folded.count, before,
                     choose(combiner, "e == 0 || e < step",
                            at(combiner, running, spell_sum(printer, row, "e")), before));
    }
    print_line(printer, "if (step > 0) %s", spell_combination(combiner, prefixes, before, prefixes));
    close_block(printer);
}

void print_scan(Printer *printer, const Op *op) {
    Combiner combiner = make_combiner(printer, op);
    Step step = describe_step(printer, op, combiner.count);
    Place place = whole_place(printer, result(op, 0));
    for (int i = 0; i < combiner.count; i++) {
        // A first step reads its operand twice, as prefixes and as totals, so only later ones work in place.
        if (!continue_in_place(printer, result(op, i), operand(op, i), place.elements)) {
            declare(printer, result(op, i));
            print_assignment(printer, result(op, i), operand(op, i));
        }
        declare(printer, step.outputs[i]);
    }
    Tuple prefixes = elements_of(&combiner, op->results.items, place);
    (step.lanes.count ? print_lane_scan : print_register_scan)(&combiner, &step, prefixes,
                                                               place.elements.count);
}
