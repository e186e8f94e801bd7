// Checks the target-independent passes on one kernel, with the interpreter as the judge: after each pass, the
// kernel must leave the same memory, and each fact must hold for every value that it is claimed for.
// Prints the final IR.
//
// Usage: check_passes FILE SEED [NAME=VALUE | ARRAY@ARRAY]...
// Values are integers or `true`. Arrays are filled at random, and `x@y` gives x the memory
// of y.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/check/build.h"
#include "ir/edit.h"
#include "ir/interp/state.h"
#include "ir/passes/facts/range.h"
#include "ir/passes/passes.h"
#include "ir/print.h"
#include "ir/scalar.h"
#include "ir/verify.h"

enum { SM_COUNT = 3, MAX_PROBED_ELEMENTS = 128, PALETTE_SIZE = 128 };

typedef struct Trial {
    int word_count;
    char **words; // the arguments after the seed
    uint64_t seed;
    Kernel *kernel;
    const Binding *binding;
    uint64_t *parameters;
    const char *pass; // the last that ran
    ValueList probed; // a probe prints the place of its value here
    Interpreter interp;
} Trial;

typedef struct Memory {
    HostArray arrays[MAX_ARRAYS];
    int64_t sizes[MAX_ARRAYS];
} Memory;

static const char *kernel_text(const Kernel *kernel) {
    Text text = {.arena = kernel_arena(kernel)};
    print_kernel(&text, kernel);
    return text_string(&text);
}

static _Noreturn void fail(const Trial *trial, SourcePos pos, const char *fault) {
    report_fatal(trial->kernel->compilation, pos, "after %s: %s\n%s", trial->pass, fault,
                 kernel_text(trial->kernel));
}

static uint64_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 32;
}

// Small numbers, and among integers a few from the ends of the type.
static void fill_palette(uint64_t *palette, DType dtype) {
    for (int i = 0; i < PALETTE_SIZE; i++)
        palette[i] = scalar_from_int(dtype, dtype == DTYPE_BOOL ? i % 2 : i % 7 - 3);
    if (dtype_is(dtype, KIND_INTEGER)) {
        palette[0] = scalar_lowest(dtype);
        palette[1] = scalar_highest(dtype);
    }
}

static const BoundSymbol *bound_array(const Trial *trial, const Array *array) {
    return &trial->binding->symbols[trial->binding->signature->arrays.items[array->index]->index];
}

// The array whose memory `array` uses.
static const Array *owner_of(const Trial *trial, const Array *array) {
    size_t length = strlen(array->name);
    for (int i = 0; i < trial->word_count; i++)
        if (!strncmp(trial->words[i], array->name, length) && trial->words[i][length] == '@') {
            const Symbol *owner = find_symbol(trial->binding->signature, trial->words[i] + length + 1);
            return trial->kernel->arrays.items[owner->array_index];
        }
    return array;
}

static Memory *fresh_memory(const Trial *trial) {
    const Kernel *kernel = trial->kernel;
    Memory *memory = ARENA_NEW(kernel_arena(kernel), Memory);
    uint64_t state = trial->seed;
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        size_t bytes = (size_t)dtype_bytes(array->dtype);
        memory->sizes[i] = 1;
        for (int axis = array->rank - 1; axis >= 0; axis--) {
            memory->arrays[i].strides[axis] = memory->sizes[i];
            memory->sizes[i] *= bound_array(trial, array)->shape[axis];
        }
        char *data = memory->arrays[i].data =
            arena_alloc(kernel_arena(kernel), (size_t)memory->sizes[i], bytes);
        uint64_t palette[PALETTE_SIZE];
        fill_palette(palette, array->dtype);
        for (int64_t at = 0; at < memory->sizes[i]; at++)
            memcpy(data + (size_t)at * bytes, &palette[next_random(&state) % PALETTE_SIZE], bytes);
    }
    for (int i = 0; i < kernel->arrays.count; i++)
        memory->arrays[i].data = memory->arrays[owner_of(trial, kernel->arrays.items[i])->index].data;
    return memory;
}

// Every third seed withholds `small`, so that 64-bit indices are tried too.
static void describe_arrays(Trial *trial) {
    Kernel *kernel = trial->kernel;
    for (int i = 0; i < kernel->arrays.count; i++) {
        Array *array = kernel->arrays.items[i];
        int64_t row_bytes = bound_array(trial, array)->shape[array->rank - 1] * dtype_bytes(array->dtype);
        int alignment = 1 << __builtin_ctzll((uint64_t)row_bytes | MAX_ALIGNMENT);
        array->facts = (ArrayFacts){.unit_axis = array->rank - 1,
                                    .alignment = alignment,
                                    .extent_alignment = alignment,
                                    .small = trial->seed % 3 != 0};
        for (int other = 0; other < kernel->arrays.count; other++)
            if (other != i && owner_of(trial, array) == owner_of(trial, kernel->arrays.items[other]))
                array->facts.overlaps |= UINT64_C(1) << other;
    }
}

static void bind_parameters(Trial *trial) {
    const Kernel *kernel = trial->kernel;
    trial->parameters = ARENA_ARRAY(kernel_arena(kernel), uint64_t, kernel->parameters.count);
    for (int i = 0; i < kernel->parameters.count; i++) {
        const Parameter *parameter = &kernel->parameters.items[i];
        if (!parameter->is_extent)
            trial->parameters[i] =
                trial->binding->symbols[find_symbol(trial->binding->signature, parameter->name)->index].bits;
    }
    for (int i = 0; i < kernel->arrays.count; i++) {
        const Array *array = kernel->arrays.items[i];
        for (int axis = 0; axis < array->rank; axis++)
            if (!array->extents[axis]->op)
                trial->parameters[array->extents[axis]->index] =
                    (uint64_t)bound_array(trial, array)->shape[axis];
    }
}

static Wide element_of(const Trial *trial, const Value *value, int index) {
    uint64_t bits = read_bits(&trial->interp, value, index);
    return value->type.dtype == DTYPE_U64 ? (Wide)bits : scalar_to_int(value->type.dtype, bits);
}

static const char *broken_group_fact(const Trial *trial, const Value *value, int index, Wide element) {
    for (int axis = value->type.rank - 1, stride = 1; axis >= 0; stride *= value->type.shape[axis--]) {
        int constant = 1 << value->facts.log2_constant[axis], run = 1 << value->facts.log2_contiguous[axis];
        if (constant > value->type.shape[axis] || run > value->type.shape[axis])
            return "shape";
        if (index & (constant - 1) * stride && element != element_of(trial, value, index - stride))
            return "constancy";
        if (index & (run - 1) * stride ? element != element_of(trial, value, index - stride) + 1
                                       : element & (run - 1))
            return "contiguity";
    }
    return NULL;
}

static bool has_wrapped(const Trial *trial, const Op *op, int index, Wide element) {
    if (op->code == OP_CAST)
        return result(op, 0)->type.dtype != DTYPE_BOOL && element != element_of(trial, operand(op, 0), index);
    if (op->code != OP_ADD && op->code != OP_SUB && op->code != OP_MUL)
        return false;
    Wide a = element_of(trial, operand(op, 0), index), b = element_of(trial, operand(op, 1), index);
    return element != (op->code == OP_ADD ? a + b : op->code == OP_SUB ? a - b : a * b);
}

static const char *broken_fact(const Trial *trial, const Value *value, int index) {
    const IntegerFacts *facts = &value->facts;
    Wide element = element_of(trial, value, index);
    if (facts->bounded && (element < facts->lowest || element > facts->highest))
        return "range";
    if (element & ((1 << facts->log2_divisor) - 1))
        return "divisor";
    if (facts->never_wraps && value->op && has_wrapped(trial, value->op, index, element))
        return "freedom from wrapping";
    return broken_group_fact(trial, value, index, element);
}

static void check_probe(void *context, const char *line) {
    const Trial *trial = context;
    if (line[0] != '\1')
        return;
    const Value *value = trial->probed.items[strtol(line + 1, NULL, 10)];
    // Of a large tile, elements at an odd spacing are enough: they come to every place in a group.
    int size = type_size(value->type), spacing = size / MAX_PROBED_ELEMENTS | 1;
    for (int index = size - 1; index >= 0; index -= index > spacing ? spacing : 1) {
        const char *fact = broken_fact(trial, value, index);
        if (fact)
            fail(trial, (value->op ? value->op : value->region->owner)->pos,
                 arena_printf(kernel_arena(trial->kernel),
                              "element %d of %s, which is %" PRId64 ", belies its %s", index,
                              value->op ? opcode_name(value->op->code) : "an argument",
                              (int64_t)element_of(trial, value, index), fact));
    }
}

static void add_probes(Trial *trial, Cursor cursor, ValueList values) {
    Arena *arena = kernel_arena(trial->kernel);
    for (int i = 0; i < values.count; i++) {
        if (!has_integer_facts(values.items[i]))
            continue;
        Op *probe = insert_op(&cursor, OP_PRINT, 0, NULL);
        probe->print.texts = ARENA_NEW(arena, const char *);
        probe->print.texts[0] = arena_printf(arena, "\1%d", trial->probed.count);
        VEC_PUSH(arena, &trial->probed, values.items[i]);
    }
}

// The region of a fold runs on many scalars at once, so only its results are probed.
static void probe_region(Trial *trial, Region *region) {
    Op *first = region->first;
    add_probes(trial, cursor_before(trial->kernel, first), region->arguments);
    for (Op *op = first, *next; op != region->last; op = next) {
        next = op->next;
        for (int r = 0; r < 2 && op->regions[r] && op->code != OP_REDUCE && op->code != OP_SCAN; r++)
            probe_region(trial, op->regions[r]);
        add_probes(trial, cursor_after(trial->kernel, op), op->results);
    }
}

static void remove_probes(Region *region) {
    for (Op *op = region->first, *next; op; op = next) {
        next = next_nested_op(op, region);
        if (op->code == OP_PRINT && op->print.texts[0][0] == '\1')
            remove_op(op);
    }
}

// Drives the interpreter from here, so that a probe can read its buffers.
static const Memory *run(Trial *trial) {
    const Kernel *kernel = trial->kernel;
    const int64_t *grid = trial->binding->grid;
    const Memory *memory = fresh_memory(trial);
    HostLaunch launch = {.grid = {grid[0], grid[1], grid[2]},
                         .arrays = memory->arrays,
                         .parameters = trial->parameters,
                         .sm_count = SM_COUNT,
                         .print = check_probe,
                         .print_context = trial};
    Interpreter *interp = &trial->interp;
    *interp = (Interpreter){.kernel = kernel, .launch = &launch, .width = 1, .line.arena = &interp->arena};
    interp->arena.escape = kernel_arena(kernel)->escape;
    assign_buffers(interp, kernel->body);
    for (int64_t block = 0; block < grid[0] * grid[1] * grid[2]; block++) {
        interp->block[0] = block % grid[0];
        interp->block[1] = block / grid[0] % grid[1];
        interp->block[2] = block / grid[0] / grid[1];
        run_region(interp, kernel->body);
    }
    arena_free(&interp->arena);
    interp->launch = NULL;
    return memory;
}

static bool same_element(DType dtype, const char *a, const char *b) {
    uint64_t bits[2] = {0};
    memcpy(&bits[0], a, (size_t)dtype_bytes(dtype));
    memcpy(&bits[1], b, (size_t)dtype_bytes(dtype));
    double x = scalar_to_double(dtype, bits[0]), y = scalar_to_double(dtype, bits[1]);
    return bits[0] == bits[1] || (x != x && y != y);
}

static void compare_memory(const Trial *trial, const Memory *expected, const Memory *actual) {
    for (int i = 0; i < trial->kernel->arrays.count; i++) {
        const Array *array = trial->kernel->arrays.items[i];
        char *want = expected->arrays[i].data, *got = actual->arrays[i].data;
        if (!memcmp(want, got, (size_t)(expected->sizes[i] * dtype_bytes(array->dtype))))
            continue;
        for (int64_t at = 0; at < expected->sizes[i]; at++)
            if (!same_element(array->dtype, element_at(want, array->dtype, at),
                              element_at(got, array->dtype, at)))
                fail(trial, array->pos,
                     arena_printf(kernel_arena(trial->kernel), "element %" PRId64 " has changed", at));
    }
}

static Constant constant_of(const char *text) {
    if (!strcmp(text, "true"))
        return (Constant){.kind = CONSTANT_BOOL, .truth = true};
    return (Constant){.kind = CONSTANT_INTEGER, .integer = strtoll(text, NULL, 10)};
}

static const Binding *bind_words(Compilation *compilation, const Trial *trial) {
    Setting *settings = ARENA_ARRAY(&compilation->arena, Setting, trial->word_count);
    BindRequest request = {.settings = settings,
                           .sm_count = SM_COUNT,
                           .architecture = 90,
                           .for_launch = true,
                           .from_command_line = true};
    for (int i = 0; i < trial->word_count; i++) {
        const char *word = trial->words[i], *equals = strchr(word, '=');
        if (equals)
            settings[request.setting_count++] =
                (Setting){arena_copy_string(&compilation->arena, word, (size_t)(equals - word)),
                          constant_of(equals + 1), NULL};
    }
    return bind_signature(compilation, load_module(compilation)->kernels.items[0], &request);
}

static void check(Compilation *compilation, void *data) {
    Trial *trial = data;
    trial->binding = bind_words(compilation, trial);
    Kernel *kernel = trial->kernel = build_kernel(compilation, trial->binding);
    describe_arrays(trial);
    bind_parameters(trial);
    verify_kernel(kernel, "building");
    const Memory *expected = run(trial);
    for (const Pass *pass = OPTIMIZATION_PASSES; pass->name; pass++) {
        trial->pass = pass->name;
        pass->run(kernel);
        verify_kernel(kernel, pass->name);
        if (pass->run == infer_integer_facts || pass->run == narrow_integers)
            probe_region(trial, kernel->body);
        const Memory *actual = run(trial);
        remove_probes(kernel->body);
        compare_memory(trial, expected, actual);
    }
    puts(kernel_text(kernel));
}

int main(int argc, char **argv) {
    static char text[MAX_SOURCE_BYTES];
    FILE *file = argc >= 3 ? fopen(argv[1], "rb") : NULL;
    if (!file) {
        fputs("usage: check_passes FILE SEED [NAME=VALUE | ARRAY@ARRAY]...\n", stderr);
        return 2;
    }
    Source source = {argv[1], text, fread(text, 1, sizeof text - 1, file)};
    fclose(file);
    Compilation compilation = {.source = &source};
    Trial trial = {.word_count = argc - 3, .words = argv + 3, .seed = strtoull(argv[2], NULL, 10)};
    Outcome outcome = compilation_run(&compilation, check, &trial);
    fputs(text_string(&compilation.diagnostics), stderr);
    arena_free(&trial.interp.arena);
    compilation_free(&compilation);
    return outcome != OUTCOME_OK;
}
