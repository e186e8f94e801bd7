// Writes the function of an ahead-of-time launcher that checks the arguments against one variant and runs it.
#include "runtime/emit/host_code.h"
#include "runtime/emit/launcher.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/tensor_map.h"

typedef struct Writer {
    Text *text;
    Arena *arena;
    const Launcher *launcher;
    const ShippedVariant *variant;
    const Kernel *kernel;
    const Program *program;
    int code;
} Writer;

static const char *value_of(const Writer *writer, const Value *value) {
    return host_value(writer->arena, writer->kernel, value);
}

static bool is_filled(const ShippedVariant *variant, int array) {
    return variant->call.instance->filled >> array & 1;
}

// Only an array that a tensor map describes must be fit for one.
static bool is_mapped(const ShippedVariant *variant, int array) {
    const Program *program = variant->generated.program;
    for (int i = 0; i < program->tensor_maps.count; i++)
        if (program->tensor_maps.items[i].array == array)
            return true;
    return false;
}

static bool is_absent(const ShippedVariant *variant, int array) {
    return variant->call.instance->absent >> array & 1;
}

const char *describe_demands(const Launcher *launcher, const ShippedVariant *variant, int index) {
    const Symbol *symbol = variant->call.instance->binding->signature->arrays.items[index];
    const Array *array = variant->generated.kernel->arrays.items[index];
    Text text = {.arena = launcher->arena};
    text_printf(&text, "%s: %s[", array->name, dtype_name(array->dtype));
    for (int axis = 0; axis < symbol->rank; axis++)
        text_printf(&text, "%s%s", axis ? ", " : "", symbol->extent_texts[axis]);
    for (char *c = text.bytes; *c; c++)
        *c = *c == '\n' || *c == '\r' ? ' ' : *c;
    text_append(&text, "] needs ");
    if (symbol->rank == 0) {
        text_printf(&text, "an address that is a multiple of %d", array->facts.alignment);
        return text_string(&text);
    }
    write_assumptions(&text, array);
    text_append(&text, is_mapped(variant, index) ? ", positive strides, at least one element" : "");
    text_append(&text, is_filled(variant, index) ? ", no gaps" : "");
    text_append(&text, array->role != ARRAY_INPUT ? ", no overlap with itself" : "");
    return text_string(&text);
}

// A scratch array is dense and row-major.
static void write_strides(Writer *writer, const Array *array) {
    for (int axis = 0; axis < array->rank; axis++) {
        PUT(writer, axis ? ", " : ".strides = {");
        if (array->role != ARRAY_SCRATCH && axis != array->facts.unit_axis) {
            PUT(writer, "%s_stride%d", array->name, axis);
            continue;
        }
        PUT(writer, "(int64_t)(1");
        for (int inner = axis + 1; array->role == ARRAY_SCRATCH && inner < array->rank; inner++)
            PUT(writer, " * (uint64_t)%s", value_of(writer, array->extents[inner]));
        PUT(writer, ")");
    }
    PUT(writer, "}");
}

// Until a scratch array is allocated, any aligned address stands for it.
static void write_array(Writer *writer, const Array *array) {
    const ArrayFacts *facts = &array->facts;
    const ShippedVariant *variant = writer->variant;
    if (is_absent(variant, array->index)) {
        PUT(writer, "        {.rank = 1},\n");
        return;
    }
    if (array->role == ARRAY_SCRATCH)
        PUT(writer, "        {.data = (void *)%d, ", SCRATCH_ALIGNMENT);
    else
        PUT(writer, "        {.data = %s_data, ", array->name);
    for (int axis = 0; axis < array->rank; axis++)
        PUT(writer, "%s%s", axis ? ", " : ".shape = {", value_of(writer, array->extents[axis]));
    PUT(writer, "}, ");
    write_strides(writer, array);
    PUT(writer, ",\n         .rank = %d, .element_bytes = %d, .unit_axis = %d, ", array->rank,
        dtype_bytes(array->dtype), facts->unit_axis);
    PUT(writer, ".alignment = %d, .extent_alignment = %d, .unit_extent_bound = %d,\n", facts->alignment,
        facts->extent_alignment, facts->unit_extent_bound);
    PUT(writer, "         .short_axes = %d, .small = %d, .mappable = %d, .writable = %d, .filled = %d, ",
        facts->small || facts->mappable, facts->small, is_mapped(variant, array->index),
        array->role != ARRAY_INPUT, is_filled(variant, array->index));
    PUT(writer, ".may_overlap = %#llx,\n         .complaint = ",
        array->role == ARRAY_SCRATCH ? ~0ULL : (unsigned long long)facts->overlaps);
    write_quoted(writer->text, describe_demands(writer->launcher, variant, array->index), false);
    PUT(writer, "},\n");
}

static void write_grid_checks(Writer *writer) {
    const Kernel *kernel = writer->kernel;
    const Op *yield = kernel->launch->last;
    int named = writer->variant->call.instance->named_count;
    write_host_code(writer->text, kernel, "*stage = HAS_ITS_CONSTANTS;");
    for (int i = named; i < kernel->parameters.count; i++)
        PUT(writer, "    int64_t %s = %s;\n", value_of(writer, kernel->parameters.items[i].value),
            value_of(writer, operand(yield, 3 + i - named)));
    PUT(writer,
        "    int64_t grid[] = {%s, %s, %s};\n"
        "    bool runs = grid[0] > 0 && grid[1] > 0 && grid[2] > 0;\n"
        "    const char *complaint = check_grid(code, resident_clusters, grid, runs);\n",
        value_of(writer, operand(yield, 0)), value_of(writer, operand(yield, 1)),
        value_of(writer, operand(yield, 2)));
    for (int axis = 0; axis < 3; axis++)
        if (writer->variant->generated.options.even_blocks[axis] && writer->program->cluster > 1)
            PUT(writer,
                "    if (runs && grid[%d] %% 2)\n"
                "        return \"the code pairs blocks, so it needs an even number along axis %d\";\n",
                axis, axis);
}

static void write_checks(Writer *writer) {
    const Kernel *kernel = writer->kernel;
    for (int i = 0; i < kernel->arrays.count; i++)
        if (is_absent(writer->variant, i) && passed_array(writer->launcher, i))
            PUT(writer, "    if (%s_data)\n        return \"the code takes %s to be absent\";\n",
                kernel->arrays.items[i]->name, kernel->arrays.items[i]->name);
    write_grid_checks(writer);
    if (kernel->arrays.count > 0) {
        PUT(writer, "    Array arrays[] = {\n");
        for (int i = 0; i < kernel->arrays.count; i++)
            write_array(writer, kernel->arrays.items[i]);
        PUT(writer,
            "    };\n    for (int count = 1; count <= %d && !complaint; count++)\n"
            "        complaint = check_array(arrays, count, runs);\n",
            kernel->arrays.count);
    }
    PUT(writer, "    if (complaint)\n        return complaint;\n    *stage = ACCEPTED;\n");
}

static void write_tensor_map(Writer *writer, int index) {
    const TensorMapPlan *plan = &writer->program->tensor_maps.items[index];
    const Array *array = writer->kernel->arrays.items[plan->array];
    PUT(writer, "    STEP(encode_map(&maps[%d], &arrays[%d], (int[])", index, plan->array);
    for (int i = 0; i < array->rank; i++)
        PUT(writer, "%s%d", i ? ", " : "{", plan->axes[i]);
    PUT(writer, "}, (cuuint32_t[])");
    for (int i = 0; i < array->rank; i++)
        PUT(writer, "%s%d", i ? ", " : "{", plan->box[i]);
    PUT(writer, "}, %d, %d, %d, %d));\n", map_data_type(plan, array->dtype), map_swizzle(plan->swizzle_bytes),
        MAP_L2_PROMOTION, needs_map_repair(writer->variant->generated.options.arch));
}

static const char *argument_place(const Writer *writer, const Argument *argument) {
    Arena *arena = writer->arena;
    switch (argument->kind) {
    case ARGUMENT_POINTER: return arena_printf(arena, "arrays[%d].data", argument->index);
    case ARGUMENT_STRIDE:
        return arena_printf(arena, "arrays[%d].strides[%d]", argument->index, argument->axis);
    case ARGUMENT_PARAMETER: return value_of(writer, writer->kernel->parameters.items[argument->index].value);
    case ARGUMENT_BLOCK_COUNT: return arena_printf(arena, "grid[%d]", argument->axis);
    case ARGUMENT_SM_COUNT: return "(int64_t){kernel->sm_count}";
    case ARGUMENT_TENSOR_MAP: return arena_printf(arena, "maps[%d]", argument->index);
    case ARGUMENT_FAILURE_RECORD:
        return arena_printf(arena, "(void *){(uint32_t *)kernel->failure + %d * FAILURE_WORDS}",
                            writer->code);
    case ARGUMENT_SPLIT: return "pieces";
    }
    return NULL;
}

static void write_enqueue(Writer *writer) {
    const Kernel *kernel = writer->kernel;
    const Program *program = writer->program;
    PUT(writer, "    CUdeviceptr scratch[MAX_ARRAYS + 1] = {0};\n");
    int next_yield = 3 + kernel->parameters.count - writer->variant->call.instance->named_count;
    for (int i = 0; i < kernel->arrays.count; i++)
        if (kernel->arrays.items[i]->role == ARRAY_SCRATCH)
            PUT(writer, "    STEP(allocate(&arrays[%d], &scratch[%d], stream));\n", i, i);
    for (int i = 0; i < kernel->arrays.count; i++)
        if (is_filled(writer->variant, i))
            PUT(writer, "    STEP(fill(&arrays[%d], &(%s){%s}, stream));\n", i,
                host_type(kernel->arrays.items[i]->dtype),
                value_of(writer, operand(kernel->launch->last, next_yield++)));
    PUT(writer, "    if (!runs)\n        return finish(CUDA_SUCCESS, scratch, stream);\n");
    if (program->tensor_maps.count)
        PUT(writer, "    _Alignas(128) CUtensorMap maps[%d];\n", program->tensor_maps.count);
    for (int i = 0; i < program->tensor_maps.count; i++)
        write_tensor_map(writer, i);
    PUT(writer, "    int64_t clusters = count_clusters(code, grid);\n");
    if (program->partial_bytes)
        PUT(writer, "    SplitArgument pieces;\n    STEP(prepare_split(code, split, &clusters, &pieces, "
                    "kernel->pool, &scratch[MAX_ARRAYS], stream));\n");
    PUT(writer, "    void *arguments[] = {\n");
    for (int i = 0; i < program->arguments.count; i++)
        PUT(writer, "        &%s,\n", argument_place(writer, &program->arguments.items[i]));
    PUT(writer,
        "        NULL,\n    };\n"
        "    return finish(start_blocks(code, (%s)[%d], resident_clusters, grid, clusters, arguments, "
        "stream),\n"
        "                  scratch, stream);\n}\n\n",
        member(writer->launcher, "function"), writer->code);
}

void write_variant(Launcher *launcher, int index) {
    const ShippedVariant *variant = launcher->shipment->variants[index];
    Writer writer = {launcher->text,
                     launcher->arena,
                     launcher,
                     variant,
                     variant->generated.kernel,
                     variant->generated.program,
                     launcher->codes[index]};
    const Binding *binding = variant->call.instance->binding;
    PUT(launcher, "// For %s", arch_name(variant->generated.options.arch).text);
    for (int i = 0; i < binding->signature->symbols.count; i++)
        if (is_compile_time(binding->signature->symbols.items[i]) && binding->symbols[i].known)
            PUT(launcher, ", %s = %s", binding->signature->symbols.items[i]->name,
                constant_text(launcher->arena, binding->symbols[i].value));
    PUT(launcher,
        "\nstatic const char *variant_%d(\n    Stage *stage, Split split, const %s_kernel *kernel, "
        "CUstream stream",
        index, launcher->prefix);
    write_launch_parameters(launcher, true);
    PUT(launcher, ") {\n    const Code *code = &CODES[%d];\n    int resident_clusters = (%s)[%d];\n",
        writer.code, member(launcher, "resident_clusters"), writer.code);
    write_checks(&writer);
    write_enqueue(&writer);
}
