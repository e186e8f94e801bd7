// Besides passing values, operations are tied by two things. Whatever the threads do to memory stays in the
// order of the program. So do the waits for the producer, which fills its rings in that order.
#include "codegen/schedule/dependences.h"

#include "codegen/mma/plan.h"

typedef enum Effect {
    TOUCHES_MEMORY = 1, // that the consumers write, or orders accesses to it
    AWAITS = 2,
    RELEASES = 4,
} Effect;

static bool reads_only_producers_rings(const Machine *machine) {
    for (int i = 0; i < machine->reads.count; i++) {
        const Ring *ring = machine->reads.items[i]->ring;
        if (!ring || !ring->by_producer)
            return false;
    }
    return !machine->writes.count;
}

static unsigned own_effects(Backend *backend, const Op *op) {
    if (reads_tile(op))
        return is_written(backend, op->memory.array) || backend->survey.acquires ||
                       backend->options->dependent_launch
                   ? TOUCHES_MEMORY
                   : 0;
    if (op->code != OP_MACHINE)
        return opcode_has(op->code, OP_READS | OP_WRITES | OP_OBSERVED) ? TOUCHES_MEMORY : 0;
    const Machine *machine = machine_of(op);
    if (machine->kind == MACHINE_AWAIT && machine->ring->by_producer)
        return AWAITS;
    if (machine->kind == MACHINE_RELEASE)
        return RELEASES;
    if (machine->kind == MACHINE_MMA || machine->kind == MACHINE_READ)
        return reads_only_producers_rings(machine) ? 0 : TOUCHES_MEMORY;
    return machine->kind == MACHINE_PACK || machine_has(op, IS_PURE | IN_REGISTERS_ONLY) ? 0 : TOUCHES_MEMORY;
}

static bool uses_results_of(const Op *op, const Op *earlier) {
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i) && operand(op, i)->op == earlier)
            return true;
    return false;
}

// Whether `op`, which may lie inside a later operation, has to follow `earlier` for a reason of its own.
static bool follows(const Op *op, const Op *earlier) {
    if (uses_results_of(op, earlier))
        return true;
    const Ring *ring = op->code == OP_MACHINE ? machine_of(op)->ring : NULL;
    return ring && earlier->code == OP_MACHINE && machine_of(earlier)->ring == ring &&
           !(machine_of(op)->may_hold_two && is_machine(earlier, MACHINE_RELEASE));
}

// Whether `earlier` writes a pad into a slot that `op` uses.
static bool pads_slot_of(const Op *op, const Op *earlier) {
    for (int i = 0; i < op->operands.count && is_machine(earlier, MACHINE_WRITE); i++)
        if (operand(op, i) && operand(op, i) == operand(earlier, 1))
            return true;
    for (int r = 0; earlier->code == OP_IF && r < COUNT_OF(earlier->regions); r++)
        FOR_EACH_OP (inner, earlier->regions[r])
            if (pads_slot_of(op, inner))
                return true;
    return false;
}

static bool uses_slot(const Op *op, const Value *slot) {
    for (int i = 0; i < op->operands.count; i++)
        if (operand(op, i) == slot)
            return true;
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
        FOR_EACH_OP (inner, op->regions[r])
            if (uses_slot(inner, slot))
                return true;
    return false;
}

static void add_edge(Graph *graph, int from, int to) {
    Node *node = &graph->nodes[to];
    graph->nodes[from].has_successor = true;
    add_node(&node->ancestors, from);
    for (int i = 0; i < NODE_WORDS; i++)
        node->ancestors.words[i] |= graph->nodes[from].ancestors.words[i];
}

// Adds what `op`, which is node `index` or lies inside it, depends on, and gives its effects.
static unsigned add_edges(Backend *backend, Graph *graph, int index, const Op *op) {
    unsigned effects = own_effects(backend, op);
    for (int earlier = 0; earlier < index; earlier++) {
        const Op *other = graph->nodes[earlier].op;
        // A product under a branch starts only when all that came before it have finished.
        bool awaits = is_async_mma(other) && (must_wait_for(backend, op, other) ||
                                              (is_async_mma(op) && op->parent != other->parent));
        if (awaits)
            add_node(&graph->nodes[index].awaited, earlier);
        if (awaits || follows(op, other))
            add_edge(graph, earlier, index);
        // The pad is ready after the barrier that follows it, so its readers keep their place in memory's
        // order.
        if (op->code == OP_MACHINE && pads_slot_of(op, other))
            effects |= TOUCHES_MEMORY;
    }
    for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
        FOR_EACH_OP (inner, op->regions[r])
            effects |= add_edges(backend, graph, index, inner);
    return effects;
}

static bool conflict(unsigned earlier, unsigned later, bool either_is_nested) {
    return earlier & later & (TOUCHES_MEMORY | AWAITS) ||
           (either_is_nested && earlier & (AWAITS | RELEASES) && later & (AWAITS | RELEASES));
}

bool build_graph(Backend *backend, const Region *region, Graph *graph) {
    int count = 0;
    for (const Op *op = region->first; op != region->last; op = op->next)
        if (++count > MAX_NODES)
            return false;
    *graph = (Graph){ARENA_ARRAY(backend->arena, Node, count), count};
    unsigned effects[MAX_NODES];
    Op *op = region->first;
    for (int i = 0; i < count; i++, op = op->next) {
        graph->nodes[i].op = op;
        effects[i] = add_edges(backend, graph, i, op);
        for (int earlier = 0; earlier < i; earlier++) {
            const Op *other = graph->nodes[earlier].op;
            if (conflict(effects[earlier], effects[i], op->regions[0] || other->regions[0]) ||
                (is_machine(op, MACHINE_RELEASE) && uses_slot(other, operand(op, 0))))
                add_edge(graph, earlier, i);
        }
    }
    return true;
}
