// Writes a kernel as a C file and a header that need only the CUDA driver.
#include <ctype.h>

#include "runtime/emit/emit.h"
#include "runtime/emit/host_code.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/tensor_map.h"

static const char SUPPORT[] =
#include "runtime/emit/launcher_support.in.inc"
    ;

enum { CUBIN_BYTES_A_LINE = 24 };

typedef struct Launcher {
    Text *text;
    Arena *arena;
    const Call *call;
    const Kernel *kernel;
    const Program *program;
    const CodegenOptions *options;
    const char *header, *prefix;
} Launcher;

#define PUT(launcher, ...) text_printf((launcher)->text, __VA_ARGS__)

// Public names come from the header's, so that one program can hold several variants of a kernel.
static Launcher start_launcher(Text *text, const Call *call, const Generated *generated) {
    const char *header = call->target->options.header_name;
    if (!header)
        header = arena_printf(text->arena, "%s.h", generated->kernel->name);
    if (strpbrk(header, "\"\\\n\r"))
        report_fatal(generated->kernel->compilation, (SourcePos){0}, "C cannot include a header called '%s'",
                     header);
    const char *name = strrchr(header, '/') ? strrchr(header, '/') + 1 : header;
    char *prefix = arena_printf(text->arena, "%s%.*s", isalpha((unsigned char)*name) ? "" : "kernel_",
                                (int)strcspn(name, "."), name);
    for (char *c = prefix; *c; c++)
        if (!is_word_character(*c))
            *c = '_';
    return (Launcher){text,   text->arena, call, generated->kernel, generated->program, &generated->options,
                      header, prefix};
}

static const char *value_of(const Launcher *launcher, const Value *value) {
    return host_value(launcher->arena, launcher->kernel, value);
}

static void write_array_parameters(Launcher *launcher, const Array *array) {
    bool c_has_type = dtype_is(array->dtype, KIND_BOOL | KIND_INTEGER) || dtype_bytes(array->dtype) >= 4;
    const char *type =
        !c_has_type ? "void" : host_type(array->dtype == DTYPE_TF32 ? DTYPE_F32 : array->dtype);
    PUT(launcher, ",\n    %s%s *%s_data", array->role == ARRAY_INPUT ? "const " : "", type, array->name);
    for (int axis = 0; axis < array->rank; axis++)
        if (axis != array->facts.unit_axis)
            PUT(launcher, ", int64_t %s_stride%d", array->name, axis);
}

static void write_launch_prototype(Launcher *launcher) {
    const Instance *instance = launcher->call->instance;
    const SymbolList *symbols = &instance->binding->signature->parameters;
    PUT(launcher, "const char *%s_launch(\n    const %s_kernel *kernel, CUstream stream", launcher->prefix,
        launcher->prefix);
    for (int i = 0; i < symbols->count; i++) {
        const Symbol *symbol = symbols->items[i];
        if (symbol->kind == SYMBOL_ARRAY)
            write_array_parameters(launcher, launcher->kernel->arrays.items[symbol->array_index]);
        else
            PUT(launcher, ",\n    %s %s_value", host_type(instance->binding->symbols[symbol->index].dtype),
                symbol->name);
    }
    for (int i = 0; i < instance->named_count && launcher->kernel->parameters.items[i].is_extent; i++)
        PUT(launcher, ",%sint64_t %s_extent", i ? " " : "\n    ", launcher->kernel->parameters.items[i].name);
    PUT(launcher, ")");
}

static bool is_filled(const Launcher *launcher, const Array *array) {
    return launcher->call->instance->filled >> array->index & 1;
}

// Only an array that a tensor map describes must be fit for one.
static bool is_mapped(const Launcher *launcher, const Array *array) {
    for (int i = 0; i < launcher->program->tensor_maps.count; i++)
        if (launcher->program->tensor_maps.items[i].array == array->index)
            return true;
    return false;
}

static const char *assumptions(const Launcher *launcher, const Array *array) {
    const Symbol *symbol = launcher->call->instance->binding->signature->arrays.items[array->index];
    Text text = {.arena = launcher->arena};
    text_printf(&text, "%s: %s[", array->name, dtype_name(array->dtype));
    for (int axis = 0; axis < array->rank; axis++)
        text_printf(&text, "%s%s", axis ? ", " : "", symbol->extent_texts[axis]);
    for (char *c = text.bytes; *c; c++)
        *c = *c == '\n' || *c == '\r' ? ' ' : *c;
    text_append(&text, "] needs ");
    write_assumptions(&text, array);
    text_append(&text, is_mapped(launcher, array) ? ", positive strides, at least one element" : "");
    text_append(&text, is_filled(launcher, array) ? ", no gaps" : "");
    text_append(&text, array->role != ARRAY_INPUT ? ", no overlap with itself" : "");
    return text_string(&text);
}

void write_launcher_header(Text *text, const Call *call, const Generated *generated) {
    Launcher launcher = start_launcher(text, call, generated);
    const char *prefix = launcher.prefix;
    text_printf(text,
                "// The kernel '%s' for %s, written by tilec " TILEC_VERSION ". Link with -lcuda -lm.\n"
                "// Each function returns NULL, or a message that says what went wrong.\n"
                "#ifndef TILEC_LAUNCHER_%s_H\n#define TILEC_LAUNCHER_%s_H\n\n"
                "#include <cuda.h>\n#include <stdbool.h>\n#include <stdint.h>\n\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
                "typedef struct %s_kernel {\n    CUmodule module;\n    CUfunction function;\n"
                "    int sm_count, resident_clusters;\n    void *failure;\n} %s_kernel;\n\n"
                "// Loads the code into the current CUDA context.\n"
                "const char *%s_load(%s_kernel *kernel);\n"
                "const char *%s_unload(%s_kernel *kernel);\n\n"
                "// Strides count elements. The launcher checks what the code assumes:\n",
                launcher.kernel->name, arch_name(launcher.options->arch).text, prefix, prefix, prefix, prefix,
                prefix, prefix, prefix, prefix);
    for (int i = 0; i < launcher.kernel->arrays.count; i++)
        if (launcher.kernel->arrays.items[i]->role != ARRAY_SCRATCH)
            text_printf(text, "//   %s\n", assumptions(&launcher, launcher.kernel->arrays.items[i]));
    write_launch_prototype(&launcher);
    text_append(text, ";\n\n");
    if (launcher.program->assertions.count)
        text_printf(text,
                    "// After a synchronization: the first `assert` that has failed since the last call.\n"
                    "const char *%s_failed_assertion(const %s_kernel *kernel);\n\n",
                    prefix, prefix);
    text_append(text, "#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

static void write_cubin(Launcher *launcher, Bytes cubin) {
    PUT(launcher,
        "static const union {\n    unsigned char bytes[%zu];\n    uint64_t alignment;\n} CUBIN = {{",
        cubin.size + 1);
    for (size_t i = 0; i < cubin.size; i++)
        PUT(launcher, "%s%d,", i % CUBIN_BYTES_A_LINE ? "" : "\n    ", (unsigned char)cubin.data[i]);
    PUT(launcher, "\n}};\n\n");
}

static void write_config(Launcher *launcher, const char *grid) {
    PUT(launcher,
        "    CUlaunchConfig config = {.gridDimX = %s,\n"
        "        .blockDimX = %d, .blockDimY = 1, .blockDimZ = 1, .sharedMemBytes = %d};\n",
        grid, launcher->program->threads, launcher->program->shared_bytes);
}

static void write_attribute(Launcher *launcher, const char *id, const char *value) {
    PUT(launcher,
        "    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_%s,\n        .value.%s};\n"
        "    config.attrs = &attribute;\n    config.numAttrs = 1;\n",
        id, value);
}

static void write_residency(Launcher *launcher) {
    const Program *program = launcher->program;
    if (program->cluster > 1) {
        write_config(launcher,
                     arena_printf(launcher->arena, "%d, .gridDimY = 1, .gridDimZ = 1", program->cluster));
        write_attribute(launcher, "CLUSTER_DIMENSION",
                        arena_printf(launcher->arena, "clusterDim = {%d, 1, 1}", program->cluster));
        PUT(launcher, "    TRY(cuOccupancyMaxActiveClusters(&kernel->resident_clusters, kernel->function, "
                      "&config));\n");
        return;
    }
    PUT(launcher,
        "    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&kernel->resident_clusters, kernel->function, "
        "%d, %d));\n"
        "    kernel->resident_clusters *= kernel->sm_count;\n",
        program->threads, program->shared_bytes);
}

static void write_load(Launcher *launcher) {
    const Program *program = launcher->program;
    const char *prefix = launcher->prefix;
    PUT(launcher,
        "const char *%s_load(%s_kernel *kernel) {\n    CUdevice device;\n    memset(kernel, 0, sizeof "
        "*kernel);\n"
        "    TRY(cuCtxGetDevice(&device));\n"
        "    TRY(cuDeviceGetAttribute(&kernel->sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, "
        "device));\n"
        "    TRY(cuModuleLoadData(&kernel->module, CUBIN.bytes));\n"
        "    TRY(cuModuleGetFunction(&kernel->function, kernel->module, \"%s\"));\n"
        "    TRY(cuFuncSetAttribute(kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "
        "%d));\n",
        prefix, prefix, program->entry, program->shared_bytes);
    if (program->cluster > MAX_PORTABLE_CLUSTER)
        PUT(launcher, "    TRY(cuFuncSetAttribute(kernel->function, "
                      "CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));\n");
    if (program->grid_mode == GRID_PERSISTENT)
        write_residency(launcher);
    if (program->assertions.count)
        PUT(launcher,
            "    TRY(cuMemHostAlloc(&kernel->failure, %zu, CU_MEMHOSTALLOC_DEVICEMAP));\n"
            "    memset(kernel->failure, 0, %zu);\n",
            sizeof(FailureRecord), sizeof(FailureRecord));
    PUT(launcher,
        "    return NULL;\n}\n\nconst char *%s_unload(%s_kernel *kernel) {\n"
        "    if (kernel->module)\n        TRY(cuModuleUnload(kernel->module));\n"
        "    if (kernel->failure)\n        TRY(cuMemFreeHost(kernel->failure));\n"
        "    memset(kernel, 0, sizeof *kernel);\n    return NULL;\n}\n\n",
        prefix, prefix);
}

static void write_failed_assertion(Launcher *launcher) {
    const Program *program = launcher->program;
    PUT(launcher,
        "\nconst char *%s_failed_assertion(const %s_kernel *kernel) {\n    static const char *const "
        "messages[] = {\n",
        launcher->prefix, launcher->prefix);
    for (int i = 0; i < program->assertions.count; i++) {
        const Assertion *assertion = &program->assertions.items[i];
        PUT(launcher, "        ");
        write_quoted(launcher->text,
                     arena_printf(launcher->arena, "%s:%d: assertion failed: %s",
                                  launcher->kernel->compilation->source->name, assertion->pos.line,
                                  assertion->message),
                     false);
        PUT(launcher, ",\n");
    }
    PUT(launcher,
        "    };\n    volatile uint32_t *record = kernel->failure;\n    if (record[0] != 1)\n        return "
        "NULL;\n"
        "    const char *message = messages[record[1]];\n    record[0] = 0;\n    return message;\n}\n");
}

// A scratch array is dense and row-major. Until it is allocated, any aligned address stands for it.
static void write_strides(Launcher *launcher, const Array *array) {
    for (int axis = 0; axis < array->rank; axis++) {
        PUT(launcher, axis ? ", " : ".strides = {");
        if (array->role != ARRAY_SCRATCH && axis != array->facts.unit_axis) {
            PUT(launcher, "%s_stride%d", array->name, axis);
            continue;
        }
        PUT(launcher, "(int64_t)(1");
        for (int inner = axis + 1; array->role == ARRAY_SCRATCH && inner < array->rank; inner++)
            PUT(launcher, " * (uint64_t)%s", value_of(launcher, array->extents[inner]));
        PUT(launcher, ")");
    }
    PUT(launcher, "}");
}

static void write_array(Launcher *launcher, const Array *array) {
    const ArrayFacts *facts = &array->facts;
    if (array->role == ARRAY_SCRATCH)
        PUT(launcher, "        {.data = (void *)%d, ", SCRATCH_ALIGNMENT);
    else
        PUT(launcher, "        {.data = %s_data, ", array->name);
    for (int axis = 0; axis < array->rank; axis++)
        PUT(launcher, "%s%s", axis ? ", " : ".shape = {", value_of(launcher, array->extents[axis]));
    PUT(launcher, "}, ");
    write_strides(launcher, array);
    PUT(launcher,
        ",\n         .rank = %d, .element_bytes = %d, .unit_axis = %d, .alignment = %d, .extent_alignment = "
        "%d,\n"
        "         .short_axes = %d, .small = %d, .mappable = %d, .writable = %d, .filled = %d, .may_overlap "
        "= %#llx,\n         "
        ".complaint = ",
        array->rank, dtype_bytes(array->dtype), facts->unit_axis, facts->alignment, facts->extent_alignment,
        facts->small || facts->mappable, facts->small, is_mapped(launcher, array), array->role != ARRAY_INPUT,
        is_filled(launcher, array),
        array->role == ARRAY_SCRATCH ? ~0ULL : (unsigned long long)facts->overlaps);
    write_quoted(launcher->text, assumptions(launcher, array), false);
    PUT(launcher, "},\n");
}

static void write_checks(Launcher *launcher) {
    const Kernel *kernel = launcher->kernel;
    const Op *yield = kernel->launch->last;
    int named = launcher->call->instance->named_count;
    write_host_code(launcher->text, kernel);
    for (int i = named; i < kernel->parameters.count; i++)
        PUT(launcher, "    int64_t %s = %s;\n", value_of(launcher, kernel->parameters.items[i].value),
            value_of(launcher, operand(yield, 3 + i - named)));
    PUT(launcher,
        "    int64_t grid[] = {%s, %s, %s};\n    bool runs = grid[0] > 0 && grid[1] > 0 && grid[2] > 0;\n"
        "    if (runs && (double)grid[0] * (double)grid[1] * (double)grid[2] * %d > INT32_MAX)\n"
        "        return \"the grid has more than 2^31 - 1 blocks\";\n",
        value_of(launcher, operand(yield, 0)), value_of(launcher, operand(yield, 1)),
        value_of(launcher, operand(yield, 2)), launcher->program->cluster);
    if (launcher->program->grid_mode == GRID_NATIVE)
        PUT(launcher,
            "    if (runs && (grid[1] > %d || grid[2] > %d))\n"
            "        return \"the code assumes at most %d blocks along the second and third axes\";\n",
            MAX_GRID_YZ, MAX_GRID_YZ, MAX_GRID_YZ);
    for (int axis = 0; axis < 3; axis++)
        if (launcher->options->even_blocks[axis] && launcher->program->cluster > 1)
            PUT(launcher,
                "    if (runs && grid[%d] %% 2)\n"
                "        return \"the code pairs blocks, so it needs an even number along axis %d\";\n",
                axis, axis);
    if (kernel->arrays.count == 0)
        return;
    PUT(launcher, "    Array arrays[] = {\n");
    for (int i = 0; i < kernel->arrays.count; i++)
        write_array(launcher, kernel->arrays.items[i]);
    PUT(launcher,
        "    };\n    for (int count = 1; count <= %d; count++) {\n"
        "        const char *complaint = check_array(arrays, count, runs);\n"
        "        if (complaint)\n            return complaint;\n    }\n",
        kernel->arrays.count);
}

static void write_tensor_map(Launcher *launcher, int index) {
    const TensorMapPlan *plan = &launcher->program->tensor_maps.items[index];
    const Array *array = launcher->kernel->arrays.items[plan->array];
    PUT(launcher, "    STEP(encode_map(&maps[%d], &arrays[%d], (int[])", index, plan->array);
    for (int i = 0; i < array->rank; i++)
        PUT(launcher, "%s%d", i ? ", " : "{", plan->axes[i]);
    PUT(launcher, "}, (cuuint32_t[])");
    for (int i = 0; i < array->rank; i++)
        PUT(launcher, "%s%d", i ? ", " : "{", plan->box[i]);
    PUT(launcher, "}, %d, %d, %d));\n", map_data_type(dtype_bytes(array->dtype)),
        map_swizzle(plan->swizzle_bytes), MAP_L2_PROMOTION);
}

static const char *argument_place(const Launcher *launcher, const Argument *argument) {
    Arena *arena = launcher->arena;
    switch (argument->kind) {
    case ARGUMENT_POINTER: return arena_printf(arena, "arrays[%d].data", argument->index);
    case ARGUMENT_STRIDE:
        return arena_printf(arena, "arrays[%d].strides[%d]", argument->index, argument->axis);
    case ARGUMENT_PARAMETER:
        return value_of(launcher, launcher->kernel->parameters.items[argument->index].value);
    case ARGUMENT_BLOCK_COUNT: return arena_printf(arena, "grid[%d]", argument->axis);
    case ARGUMENT_SM_COUNT: return "(int64_t){kernel->sm_count}";
    case ARGUMENT_TENSOR_MAP: return arena_printf(arena, "maps[%d]", argument->index);
    case ARGUMENT_FAILURE_RECORD: return "(void *){kernel->failure}";
    default: return NULL;
    }
}

static void write_grid(Launcher *launcher) {
    const Program *program = launcher->program;
    if (program->grid_mode == GRID_NATIVE) {
        write_config(
            launcher,
            arena_printf(
                launcher->arena,
                "(unsigned)grid[0] * %d, .gridDimY = (unsigned)grid[1], .gridDimZ = (unsigned)grid[2]",
                program->cluster));
        return;
    }
    PUT(launcher, "    int64_t clusters = 1;\n");
    for (int axis = 0; axis < 3; axis++)
        PUT(launcher, "    clusters *= (grid[%d] - 1) / %d + 1;\n", axis, program->group[axis]);
    if (program->pack > 1)
        PUT(launcher, "    clusters = (clusters - 1) / %d + 1;\n", program->pack);
    if (program->grid_mode == GRID_PERSISTENT)
        PUT(launcher,
            "    if (clusters > kernel->resident_clusters)\n        clusters = kernel->resident_clusters;\n");
    write_config(launcher,
                 arena_printf(launcher->arena, "(unsigned)clusters * %d, .gridDimY = 1, .gridDimZ = 1",
                              program->cluster));
}

static void write_enqueue(Launcher *launcher) {
    const Kernel *kernel = launcher->kernel;
    const Program *program = launcher->program;
    PUT(launcher, "    CUdeviceptr scratch[MAX_ARRAYS] = {0};\n");
    int next_yield = 3 + kernel->parameters.count - launcher->call->instance->named_count;
    for (int i = 0; i < kernel->arrays.count; i++)
        if (kernel->arrays.items[i]->role == ARRAY_SCRATCH)
            PUT(launcher, "    STEP(allocate(&arrays[%d], &scratch[%d], stream));\n", i, i);
    for (int i = 0; i < kernel->arrays.count; i++)
        if (is_filled(launcher, kernel->arrays.items[i]))
            PUT(launcher, "    STEP(fill(&arrays[%d], &(%s){%s}, stream));\n", i,
                host_type(kernel->arrays.items[i]->dtype),
                value_of(launcher, operand(kernel->launch->last, next_yield++)));
    PUT(launcher, "    if (!runs)\n        return finish(CUDA_SUCCESS, scratch, stream);\n");
    if (program->tensor_maps.count)
        PUT(launcher, "    _Alignas(128) CUtensorMap maps[%d];\n", program->tensor_maps.count);
    for (int i = 0; i < program->tensor_maps.count; i++)
        write_tensor_map(launcher, i);
    PUT(launcher, "    void *arguments[] = {\n");
    for (int i = 0; i < program->arguments.count; i++)
        PUT(launcher, "        &%s,\n", argument_place(launcher, &program->arguments.items[i]));
    PUT(launcher, "        NULL,\n    };\n");
    write_grid(launcher);
    if (launcher->options->dependent_launch)
        write_attribute(launcher, "PROGRAMMATIC_STREAM_SERIALIZATION",
                        "programmaticStreamSerializationAllowed = 1");
    PUT(launcher, "    config.hStream = stream;\n    return finish(cuLaunchKernelEx(&config, "
                  "kernel->function, arguments, NULL), scratch, stream);\n}\n");
}

void write_launcher(Text *text, const Call *call, const Generated *generated, Bytes cubin) {
    Text body = {.arena = text->arena};
    Launcher launcher = start_launcher(&body, call, generated);
    write_launch_prototype(&launcher);
    text_append(&body, " {\n");
    write_checks(&launcher);
    write_enqueue(&launcher);
    if (launcher.program->assertions.count)
        write_failed_assertion(&launcher);

    launcher.text = text;
    text_printf(text, "// Written by tilec " TILEC_VERSION "; see the header.\n#include \"%s\"\n\n%s\n",
                launcher.header, SUPPORT);
    write_host_helpers(text, text_string(&body));
    write_cubin(&launcher, cubin);
    write_load(&launcher);
    text_append(text, text_string(&body));
}
