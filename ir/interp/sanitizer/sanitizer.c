// Blocks run one after another, but two accesses count as ordered only if one block made both, or if a chain
// of releases and acquires leads from one to the other. Each cell of shadow memory points to the history of
// its element: the accesses that a later one might still race with. Histories are immutable, so the elements
// of a tile mostly share one, which is checked once.
#include "ir/interp/sanitizer/sanitizer.h"

#include <string.h>

#include "ir/interp/sanitizer/epochs.h"
#include "ir/interp/sanitizer/shadow.h"

// To other blocks, an atomic with `scope = block` is a plain access.
typedef enum AccessKind { PLAIN_WRITE, PLAIN_READ, ATOMIC_WRITE, ATOMIC_READ, ACCESS_KINDS } AccessKind;

static const bool CONFLICTS[ACCESS_KINDS][ACCESS_KINDS] = {
    [PLAIN_WRITE] = {[PLAIN_WRITE] = true, [PLAIN_READ] = true, [ATOMIC_WRITE] = true, [ATOMIC_READ] = true},
    [PLAIN_READ] = {[PLAIN_WRITE] = true, [ATOMIC_WRITE] = true},
    [ATOMIC_WRITE] = {[PLAIN_WRITE] = true, [PLAIN_READ] = true},
    [ATOMIC_READ] = {[PLAIN_WRITE] = true},
};

// The part of a block's run between two of its releases.
typedef struct Epoch {
    uint64_t number;
    int64_t block[3];
    bool released;
} Epoch;

typedef struct Access {
    const Op *op;
    const Epoch *epoch;
    const struct Access *earlier; // of the same kind, and not ordered before this one
} Access;

typedef struct History {
    const Access *latest[ACCESS_KINDS];
    const EpochSet *released; // what an acquire learns from the element
    bool written;
} History;

static const History UNTOUCHED = {0}, GIVEN_BY_CALLER = {.written = true};

// The memory operation at hand.
typedef struct Operation {
    const Op *op;
    const ShadowArray *array;
    bool is_atomic, acquires, releases;
    bool needs_value; // it reads an array that starts with none
    const EpochSet *acquired, *released;
    Finding *finding; // of the element at hand

    // The latest change to a cell, which the next cell is likely to repeat.
    Cell before, after;
    bool wrote;
} Operation;

struct Sanitizer {
    Arena arena;
    const Kernel *kernel;
    Shadow shadow;
    uint64_t starts_unwritten; // a bit for each array
    Findings *findings;

    int64_t block[3];
    uint64_t epoch_count, first_epoch; // the first is the running block's
    Epoch *epoch;                      // NULL until it has something to record
    const EpochSet *known;             // those that are ordered before the running block's next access
    Operation operation;
};

// ---- The order of accesses

static Epoch *current_epoch(Sanitizer *sanitizer) {
    if (!sanitizer->epoch) {
        sanitizer->epoch = ARENA_NEW(&sanitizer->arena, Epoch);
        sanitizer->epoch->number = sanitizer->epoch_count++;
        memcpy(sanitizer->epoch->block, sanitizer->block, sizeof sanitizer->block);
    }
    return sanitizer->epoch;
}

static void enter_block(Sanitizer *sanitizer, const int64_t *block) {
    memcpy(sanitizer->block, block, sizeof sanitizer->block);
    sanitizer->first_epoch = sanitizer->epoch_count;
    sanitizer->epoch = NULL;
    sanitizer->known = NULL;
}

static bool is_ordered(const Sanitizer *sanitizer, const Access *access) {
    uint64_t epoch = access->epoch->number;
    return epoch >= sanitizer->first_epoch || has_epoch(sanitizer->known, epoch);
}

// An update hands on what it found, so a counter collects from all the blocks that add to it.
static const EpochSet *released_by_write(Sanitizer *sanitizer, const History *history) {
    Operation *operation = &sanitizer->operation;
    if (operation->releases && !operation->released)
        operation->released =
            with_epoch(&sanitizer->arena, sanitizer->known, current_epoch(sanitizer)->number);
    bool updates = operation->is_atomic && operation->op->memory.atomic != ATOMIC_STORE;
    return unite_epochs(&sanitizer->arena, updates ? history->released : NULL, operation->released);
}

// ---- Checking and recording

static bool kind_writes(AccessKind kind) {
    return kind == PLAIN_WRITE || kind == ATOMIC_WRITE;
}

static Culprit culprit(const Op *op, const int64_t *block, AccessKind kind) {
    return (Culprit){op, {block[0], block[1], block[2]}, kind_writes(kind)};
}

static void find(Sanitizer *sanitizer, AccessKind kind, Finding finding) {
    Operation *operation = &sanitizer->operation;
    finding.array = operation->op->memory.array;
    finding.access = culprit(operation->op, sanitizer->block, kind);
    if (!operation->finding)
        operation->finding = add_finding(sanitizer->findings, finding);
}

static void check_races(Sanitizer *sanitizer, const History *history, AccessKind kind) {
    for (AccessKind other = 0; other < ACCESS_KINDS; other++) {
        const Access *access = CONFLICTS[kind][other] ? history->latest[other] : NULL;
        while (access && is_ordered(sanitizer, access))
            access = access->earlier;
        if (access)
            find(sanitizer, kind,
                 (Finding){FINDING_RACE, .earlier = culprit(access->op, access->epoch->block, other)});
    }
}

// Whether all that would race with an access here and now also races with `latest`: it is of this epoch, or
// of one that ended with its block and so is ordered before nothing. This keeps the lists of a kernel that
// never releases to one entry.
static bool stands_in(const Access *latest) {
    return latest && !latest->epoch->released;
}

static void record(Sanitizer *sanitizer, History *history, AccessKind kind) {
    const Access *earlier = history->latest[kind];
    while (earlier && is_ordered(sanitizer, earlier))
        earlier = earlier->earlier;
    Access *access = ARENA_NEW(&sanitizer->arena, Access);
    *access = (Access){sanitizer->operation.op, current_epoch(sanitizer), earlier};
    // It has been checked against them all, and conflicts with all that they conflict with.
    if (kind == PLAIN_WRITE)
        memset((void *)history->latest, 0, sizeof history->latest);
    history->latest[kind] = access;
}

static const History *next_history(Sanitizer *sanitizer, const History *history, bool writes) {
    Operation *operation = &sanitizer->operation;
    AccessKind kind =
        operation->is_atomic ? (writes ? ATOMIC_WRITE : ATOMIC_READ) : (writes ? PLAIN_WRITE : PLAIN_READ);
    check_races(sanitizer, history, kind);
    if (operation->needs_value && !history->written)
        find(sanitizer, kind, (Finding){.kind = FINDING_UNWRITTEN_READ});
    if (operation->acquires)
        operation->acquired = unite_epochs(&sanitizer->arena, operation->acquired, history->released);

    const EpochSet *released = writes ? released_by_write(sanitizer, history) : history->released;
    bool is_recorded = stands_in(history->latest[kind]);
    if (is_recorded && released == history->released)
        return history;
    History *next = ARENA_NEW(&sanitizer->arena, History);
    *next = *history;
    next->released = released;
    next->written |= writes;
    if (!is_recorded)
        record(sanitizer, next, kind);
    return next;
}

// ---- What the interpreter calls

static bool is_used(const Kernel *kernel, const Value *value) {
    FOR_EACH_NESTED_OP (op, kernel->body)
        for (int i = 0; i < op->operands.count; i++)
            if (operand(op, i) == value)
                return true;
    return false;
}

static bool reads_value(const Kernel *kernel, const Op *op) {
    if (op->code != OP_ATOMIC)
        return opcode_has(op->code, OP_READS);
    return op->memory.atomic == ATOMIC_XCHG ? is_used(kernel, result(op, 0))
                                            : op->memory.atomic != ATOMIC_STORE;
}

bool begin_operation(Sanitizer *sanitizer, const Op *op, const int64_t *block, jmp_buf *escape) {
    const MemoryAccess *memory = &op->memory;
    const ShadowArray *array = &sanitizer->shadow.arrays[memory->array->index];
    if (!array->origin)
        return false;
    sanitizer->arena.escape = escape;
    if (memcmp(block, sanitizer->block, sizeof sanitizer->block) != 0)
        enter_block(sanitizer, block);
    bool is_atomic = op->code == OP_ATOMIC && memory->scope != SCOPE_BLOCK;
    sanitizer->operation = (Operation){
        .op = op,
        .array = array,
        .is_atomic = is_atomic,
        .acquires = is_atomic && (memory->order == ORDER_ACQUIRE || memory->order == ORDER_ACQ_REL),
        .releases = is_atomic && (memory->order == ORDER_RELEASE || memory->order == ORDER_ACQ_REL),
        .needs_value =
            sanitizer->starts_unwritten >> memory->array->index & 1 && reads_value(sanitizer->kernel, op),
    };
    return true;
}

Finding *watch_element(Sanitizer *sanitizer, int64_t offset, bool writes) {
    Operation *operation = &sanitizer->operation;
    Cell *cells = cells_at(operation->array, offset);
    operation->finding = NULL;
    for (int i = 0; i < operation->array->cells_per_element; i++) {
        const History *history = cells[i] ? cells[i] : &UNTOUCHED;
        if (history != operation->before || writes != operation->wrote) {
            operation->before = history;
            operation->wrote = writes;
            operation->after = next_history(sanitizer, history, writes);
        }
        cells[i] = operation->after;
    }
    return operation->finding;
}

// An acquire orders only what follows it. In another order of the blocks, the atomic itself could have met
// the plain write that set up its element.
void end_operation(Sanitizer *sanitizer) {
    const Operation *operation = &sanitizer->operation;
    if (operation->released) {
        sanitizer->known = operation->released;
        sanitizer->epoch->released = true;
        sanitizer->epoch = NULL;
    }
    sanitizer->known = unite_epochs(&sanitizer->arena, operation->acquired, sanitizer->known);
}

// ---- Before and after the run

// Where an output lies over an input, as in a call in place, it starts with that input's values.
static void mark_given(const ShadowArray *array) {
    ElementWalk walk = {0};
    do
        for (int i = 0; i < array->cells_per_element; i++)
            cells_at(array, walk.offset)[i] = &GIVEN_BY_CALLER;
    while (next_element(array, &walk));
}

static void set_initial_state(Sanitizer *sanitizer, uint64_t filled) {
    for (int i = 0; i < sanitizer->kernel->arrays.count; i++) {
        ArrayRole role = sanitizer->kernel->arrays.items[i]->role;
        if (role == ARRAY_OUTPUT || role == ARRAY_SCRATCH)
            sanitizer->starts_unwritten |= ~filled & (uint64_t)1 << i;
        else if (sanitizer->shadow.arrays[i].overlaps_output)
            mark_given(&sanitizer->shadow.arrays[i]);
    }
}

static bool is_written(const ShadowArray *array, int64_t offset) {
    const Cell *cells = cells_at(array, offset);
    for (int i = 0; i < array->cells_per_element; i++)
        if (!cells[i] || !cells[i]->written)
            return false;
    return true;
}

static void check_output(Sanitizer *sanitizer, const Array *output) {
    const ShadowArray *array = &sanitizer->shadow.arrays[output->index];
    Finding finding = {.kind = FINDING_UNWRITTEN_OUTPUT, .array = output};
    ElementWalk walk = {0};
    do {
        finding.size++;
        if (!is_written(array, walk.offset) && !finding.unwritten++)
            memcpy(finding.element, walk.index, sizeof finding.element);
    } while (next_element(array, &walk));
    if (finding.unwritten)
        add_finding(sanitizer->findings, finding);
}

static RunResult run_watched(Sanitizer *sanitizer, HostLaunch launch, uint64_t filled) {
    const Kernel *kernel = sanitizer->kernel;
    set_initial_state(sanitizer, filled);
    launch.sanitizer = sanitizer;
    RunResult result = interpret_kernel(kernel, &launch);
    if (result.status != RUN_OK && result.status != RUN_ASSERTION_FAILED)
        return result;
    for (int i = 0; i < kernel->arrays.count; i++)
        if (kernel->arrays.items[i]->role == ARRAY_OUTPUT && sanitizer->starts_unwritten >> i & 1 &&
            sanitizer->shadow.arrays[i].origin)
            check_output(sanitizer, kernel->arrays.items[i]);
    return result;
}

RunResult sanitize_kernel(const Kernel *kernel, const HostLaunch *launch, uint64_t filled,
                          Findings *findings) {
    Sanitizer sanitizer = {.kernel = kernel, .findings = findings};
    RunResult result = {.status = RUN_OUT_OF_MEMORY};
    if (make_shadow(&sanitizer.shadow, kernel, launch))
        result = run_watched(&sanitizer, *launch, filled);
    free_shadow(&sanitizer.shadow);
    arena_free(&sanitizer.arena);
    return result;
}
