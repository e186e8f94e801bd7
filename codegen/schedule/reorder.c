// List scheduling towards a sequence of goals, which are the products and the packing of their operands. Only
// what the next goal needs is done, which keeps live ranges short, unless the warp would otherwise stand
// waiting for a product. A local search looks for the sequence whose timeline is shortest.
#include "codegen/schedule/reorder.h"

#include <string.h>

#include "codegen/cost/timeline.h"
#include "codegen/cost/work.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/dependences.h"

enum { MAX_GOALS = 12, MAX_ROUNDS = 3 }; // a round tries every move of one goal
enum { LONG_PRODUCT_CYCLES = 512 };

typedef struct Sequence {
    int goals[MAX_GOALS], count;
    bool fills_waits; // with whatever is ready
} Sequence;

typedef struct Lister {
    const Graph *graph;
    NodeSet done, finished; // the second: products that have been waited for
    int order[MAX_NODES], count;
    bool awaits_early; // so that the fillers can follow the product
    int unfinished;    // the place in `order` of the first product that may still be running
} Lister;

static bool is_ready(const Lister *lister, int node) {
    return !has_node(&lister->done, node) && is_subset(&lister->graph->nodes[node].ancestors, &lister->done);
}

static bool would_wait(const Lister *lister, int node) {
    return !is_subset(&lister->graph->nodes[node].awaited, &lister->finished);
}

// Products finish in the order in which they were issued.
static void finish_next_product(Lister *lister) {
    while (!is_async_mma(lister->graph->nodes[lister->order[lister->unfinished]].op))
        lister->unfinished++;
    add_node(&lister->finished, lister->order[lister->unfinished++]);
}

// A slot goes back as soon as it can.
static void list(Lister *lister, int node) {
    add_node(&lister->done, node);
    lister->order[lister->count++] = node;
    for (int later = node + 1; later < lister->graph->count; later++)
        if (is_machine(lister->graph->nodes[later].op, MACHINE_RELEASE) && is_ready(lister, later))
            list(lister, later);
}

// Waiting for a slot early would leave the producer less time, so that is put off until all else is done.
static bool can_fill(const Lister *lister, int node) {
    const Node *filler = &lister->graph->nodes[node];
    return !is_async_mma(filler->op) && !is_machine(filler->op, MACHINE_AWAIT) &&
           !is_machine(filler->op, MACHINE_SYNC);
}

// Lists those of `wanted` that need no wait, and gives whether any are left.
static bool list_ready(Lister *lister, const NodeSet *wanted, bool awaits_too) {
    bool any_left = false;
    for (int node = 0; node < lister->graph->count; node++) {
        if (!has_node(wanted, node) || has_node(&lister->done, node))
            continue;
        if (is_ready(lister, node) && !would_wait(lister, node) &&
            (awaits_too || !is_machine(lister->graph->nodes[node].op, MACHINE_AWAIT)))
            list(lister, node);
        else
            any_left = true;
    }
    return any_left;
}

static int running_products(const Lister *lister) {
    int count = 0;
    for (int i = lister->unfinished; i < lister->count; i++)
        count += is_async_mma(lister->graph->nodes[lister->order[i]].op);
    return count;
}

static bool is_any_waiting(const Lister *lister, const NodeSet *wanted) {
    for (int node = 0; node < lister->graph->count; node++)
        if (has_node(wanted, node) && is_ready(lister, node) && would_wait(lister, node))
            return true;
    return false;
}

// An await that only the next iteration needs goes before the last wait, where it costs nothing.
static bool is_await_due(const Lister *lister, const NodeSet *wanted, int node) {
    const Node *await = &lister->graph->nodes[node];
    if (!is_machine(await->op, MACHINE_AWAIT) || !is_ready(lister, node))
        return false;
    return is_any_waiting(lister, wanted) ? !await->has_successor && running_products(lister) == 1
                                          : has_node(wanted, node);
}

static void fill_wait(Lister *lister) {
    for (int node = 0; node < lister->graph->count; node++)
        if (can_fill(lister, node) && is_ready(lister, node) && !would_wait(lister, node))
            list(lister, node);
}

// An await is a loop, across which ptxas interleaves nothing, so the fillers stay on the near side of it.
static void list_all(Lister *lister, const NodeSet *wanted, bool fills_waits) {
    while (list_ready(lister, wanted, false)) {
        int before = lister->count;
        if (fills_waits && is_any_waiting(lister, wanted))
            fill_wait(lister);
        for (int node = 0; node < lister->graph->count && lister->count == before; node++)
            if (is_await_due(lister, wanted, node))
                list(lister, node);
        if (fills_waits && (running_products(lister) || !lister->awaits_early))
            fill_wait(lister);
        if (lister->count == before)
            finish_next_product(lister);
    }
}

typedef struct Search {
    Backend *backend;
    Meter *meter;
    Region *region;
    int registers;
    Graph graph;
    bool awaits_early; // awaits are goals too
    int best_order[MAX_NODES];
    double best_cycles;
} Search;

static void apply_order(const Search *search, const int *order) {
    Cursor end = cursor_before(search->backend->kernel, search->region->last);
    for (int i = 0; i < search->graph.count; i++)
        place_op(&end, search->graph.nodes[order[i]].op);
}

double time_with_spills(Backend *backend, Meter *meter, const Region *region, int registers) {
    return with_spills(time_region(backend, region).cycles, peak_registers(meter, region) - registers);
}

static double measure(const Search *search) {
    return time_with_spills(search->backend, search->meter, search->region, search->registers);
}

static bool try_sequence(Search *search, const Sequence *sequence) {
    const Graph *graph = &search->graph;
    Lister lister = {graph, .awaits_early = search->awaits_early};
    for (int i = 0; i < sequence->count; i++) {
        NodeSet wanted = graph->nodes[sequence->goals[i]].ancestors;
        add_node(&wanted, sequence->goals[i]);
        list_all(&lister, &wanted, sequence->fills_waits);
    }
    NodeSet rest;
    memset(&rest, 0xff, sizeof rest);
    list_all(&lister, &rest, false);
    size_t bytes = (size_t)graph->count * sizeof *lister.order;
    if (memcmp(lister.order, search->best_order, bytes) == 0)
        return true;
    apply_order(search, lister.order);
    double cycles = measure(search);
    if (cycles > 0.995 * search->best_cycles)
        return false;
    search->best_cycles = cycles;
    memcpy(search->best_order, lister.order, bytes);
    return true;
}

static Sequence moved(Sequence sequence, int from, int to) {
    int goal = sequence.goals[from];
    for (int step = to > from ? 1 : -1; from != to; from += step)
        sequence.goals[from] = sequence.goals[from + step];
    sequence.goals[to] = goal;
    return sequence;
}

static void improve(Search *search, Sequence sequence) {
    try_sequence(search, &sequence);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        double before = search->best_cycles;
        for (int from = 0; from < sequence.count; from++) {
            for (int to = -1; to < from; to++) {
                Sequence next = to < 0 ? sequence : moved(sequence, from, to);
                next.fills_waits ^= to < 0;
                double to_beat = search->best_cycles;
                if (try_sequence(search, &next) && search->best_cycles < to_beat)
                    sequence = next;
            }
        }
        if (search->best_cycles == before)
            break;
    }
}

// A lone product that reads registers overlaps only what lies between it and the next await. A short one is
// soon issued, and was measured to lose by waiting for the await.
static bool may_await_early(Backend *backend, const Graph *graph) {
    int products = 0, long_ones = 0;
    for (int i = 0; i < graph->count; i++) {
        const Op *op = graph->nodes[i].op;
        products += is_async_mma(op);
        long_ones += is_async_mma(op) && machine_of(op)->mma->operands[0].in_registers &&
                     work_of(backend, op).busy[PIPE_TENSOR] >= LONG_PRODUCT_CYCLES;
    }
    return products == 1 && long_ones;
}

// In the best order so far.
static Sequence find_goals(const Search *search, bool with_reductions) {
    Sequence sequence = {.fills_waits = !with_reductions};
    for (int i = 0; i < search->graph.count && sequence.count < MAX_GOALS; i++) {
        const Node *node = &search->graph.nodes[search->best_order[i]];
        const Op *op = node->op;
        bool reduces = is_machine(op, MACHINE_FOLD) && !is_machine(operand(op, 0)->op, MACHINE_FOLD);
        if (is_async_mma(op) || is_machine(op, MACHINE_PACK) || (with_reductions && reduces) ||
            (search->awaits_early && is_machine(op, MACHINE_AWAIT) && node->has_successor))
            sequence.goals[sequence.count++] = search->best_order[i];
    }
    return sequence;
}

// A reduction that is done early may be the last use of a large tile. NVVM would put it off again.
static void hasten_reductions(Search *search) {
    double before = search->best_cycles;
    Sequence sequence = find_goals(search, true);
    improve(search, sequence);
    apply_order(search, search->best_order);
    for (int i = 0; i < sequence.count && search->best_cycles < before; i++) {
        Op *op = search->graph.nodes[sequence.goals[i]].op;
        Cursor after = cursor_after(search->backend->kernel, op);
        if (is_machine(op, MACHINE_FOLD) && result(op, 0)->type.dtype == DTYPE_F32 &&
            result(op, 0)->type.rank)
            insert_machine(&after, MACHINE_PIN, 1, op->results.items);
    }
}

double reorder_region(Backend *backend, Meter *meter, Region *region, int registers) {
    Search search = {backend, meter, region, registers, .best_cycles = 0};
    search.best_cycles = measure(&search);
    if (!build_graph(backend, region, &search.graph))
        return search.best_cycles;
    for (int i = 0; i < search.graph.count; i++)
        search.best_order[i] = i;
    search.awaits_early = may_await_early(backend, &search.graph);
    improve(&search, find_goals(&search, false));
    apply_order(&search, search.best_order);
    if (peak_registers(meter, region) > registers + FEW_REGISTERS)
        hasten_reductions(&search);
    return search.best_cycles;
}
