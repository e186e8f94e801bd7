// Writes the variants of a kernel as a C file and a header that need only the CUDA driver.
#include "runtime/emit/launcher.h"

#include <ctype.h>
#include <inttypes.h>

#include "runtime/emit/host_code.h"
#include "runtime/launch/tensor_map.h"

static const char SUPPORT[] =
#include "runtime/emit/launcher_support.in.inc"
    ;

enum { CUBIN_BYTES_A_LINE = 24 };

// Variants with the same CUDA C have one binary, which takes its number from the first.
static int cubin_number(const Shipment *shipment, int variant) {
    int first = 0;
    while (shipment->variants[first] != shipment->variants[variant]->twin)
        first++;
    return first;
}

static const char *assertion_messages(Arena *arena, const Generated *generated) {
    Text text = {.arena = arena};
    for (int i = 0; i < generated->program->assertions.count; i++) {
        const Assertion *assertion = &generated->program->assertions.items[i];
        text_append(&text, i ? ",\n        " : ",\n     .assertions = (const char *const[]){\n        ");
        write_quoted(&text,
                     arena_printf(arena, "%s:%d: assertion failed: %s",
                                  source_of(generated->kernel->compilation, assertion->pos)->name,
                                  assertion->pos.line, assertion->message),
                     false);
    }
    text_append(&text, text.length ? "}" : "");
    return text_string(&text);
}

static const char *code_row(Arena *arena, const Shipment *shipment, int variant) {
    static const char *const MODES[] = {
        [GRID_NATIVE] = "GRID_NATIVE", [GRID_FLAT] = "GRID_FLAT", [GRID_PERSISTENT] = "GRID_PERSISTENT"};
    const Generated *generated = &shipment->variants[variant]->generated;
    const Program *program = generated->program;
    return arena_printf(
        arena,
        "    {CUBIN_%d.bytes, \"%s\", .arch = %d, .threads = %d, .shared_bytes = %d, .cluster = %d,\n"
        "     .pack = %d, .group = {%d, %d, %d}, .partial_bytes = %d, .grid_mode = %s, "
        ".is_dependent = %d%s},\n",
        cubin_number(shipment, variant), program->entry, generated->options.arch, program->threads,
        program->shared_bytes, program->cluster, program->pack, program->group[0], program->group[1],
        program->group[2], program->partial_bytes, MODES[program->grid_mode],
        generated->options.dependent_launch, assertion_messages(arena, generated));
}

static void number_codes(Launcher *launcher) {
    const Shipment *shipment = launcher->shipment;
    Text table = {.arena = launcher->arena};
    NameTable rows = {0};
    launcher->codes = ARENA_ARRAY(launcher->arena, int, shipment->variant_count);
    for (int i = 0; i < shipment->variant_count; i++) {
        const char *row = code_row(launcher->arena, shipment, i);
        const int *earlier = name_table_get(&rows, row);
        launcher->codes[i] = earlier ? *earlier : launcher->code_count++;
        if (!earlier) {
            name_table_set(launcher->arena, &rows, row, &launcher->codes[i]);
            text_append(&table, row);
        }
        launcher->asserts |= shipment->variants[i]->generated.program->assertions.count > 0;
        launcher->splits |= shipment->variants[i]->generated.program->partial_bytes > 0;
    }
    launcher->code_table = text_string(&table);
}

// Public names come from the header's, so that one program can hold several launchers of a kernel.
static Launcher start_launcher(Text *text, const Shipment *shipment) {
    const Kernel *kernel = shipment->variants[0]->generated.kernel;
    const char *header = shipment->variants[0]->call.target->options.header_name;
    if (!header)
        header = arena_printf(text->arena, "%s.h", kernel->name);
    if (strpbrk(header, "\"\\\n\r"))
        report_fatal(kernel->compilation, (SourcePos){0}, "C cannot include a header called '%s'", header);
    const char *name = strrchr(header, '/') ? strrchr(header, '/') + 1 : header;
    char *prefix = arena_printf(text->arena, "%s%.*s", isalpha((unsigned char)*name) ? "" : "kernel_",
                                (int)strcspn(name, "."), name);
    for (char *c = prefix; *c; c++)
        if (!is_word_character(*c))
            *c = '_';
    Launcher launcher = {text, text->arena, shipment, header, prefix, .codes = NULL};
    number_codes(&launcher);
    return launcher;
}

const Array *passed_array(const Launcher *launcher, int index) {
    const Shipment *shipment = launcher->shipment;
    for (int i = 0; i < shipment->variant_count; i++)
        if (!(shipment->variants[i]->call.instance->absent >> index & 1))
            return shipment->variants[i]->generated.kernel->arrays.items[index];
    return NULL;
}

static void write_array_parameters(Launcher *launcher, const Array *array, bool declares) {
    bool c_has_type = dtype_is(array->dtype, KIND_BOOL | KIND_INTEGER) || dtype_bytes(array->dtype) >= 4;
    const char *type =
        !c_has_type ? "void" : host_type(array->dtype == DTYPE_TF32 ? DTYPE_F32 : array->dtype);
    if (declares)
        PUT(launcher, ",\n    %s%s *%s_data", array->role == ARRAY_INPUT ? "const " : "", type, array->name);
    else
        PUT(launcher, ", %s_data", array->name);
    for (int axis = 0; axis < array->rank; axis++)
        if (axis != array->facts.unit_axis)
            PUT(launcher, ", %s%s_stride%d", declares ? "int64_t " : "", array->name, axis);
}

void write_launch_parameters(Launcher *launcher, bool declares) {
    const Instance *instance = launcher->shipment->variants[0]->call.instance;
    const SymbolList *symbols = &instance->binding->signature->parameters;
    for (int i = 0; i < symbols->count; i++) {
        const Symbol *symbol = symbols->items[i];
        if (symbol->kind == SYMBOL_ARRAY && passed_array(launcher, symbol->array_index))
            write_array_parameters(launcher, passed_array(launcher, symbol->array_index), declares);
        else if (symbol->kind != SYMBOL_ARRAY && declares)
            PUT(launcher, ",\n    %s %s_value", host_type(instance->binding->symbols[symbol->index].dtype),
                symbol->name);
        else if (symbol->kind != SYMBOL_ARRAY)
            PUT(launcher, ", %s_value", symbol->name);
    }
    const Parameter *parameters = instance->kernel->parameters.items;
    for (int i = 0; i < instance->named_count && parameters[i].is_extent; i++)
        PUT(launcher, ",%s%s_extent",
            !declares ? " "
            : i       ? " int64_t "
                      : "\n    int64_t ",
            parameters[i].name);
}

void write_launch_prototype(Launcher *launcher) {
    PUT(launcher, "const char *%s_launch(\n    const %s_kernel *kernel, CUstream stream", launcher->prefix,
        launcher->prefix);
    write_launch_parameters(launcher, true);
    PUT(launcher, ")");
}

static const char *arch_list(const Launcher *launcher) {
    Text text = {.arena = launcher->arena};
    for (int i = 0; i < launcher->shipment->arch_count; i++)
        text_printf(&text, "%s%s", i ? ", " : "", arch_name(launcher->shipment->archs[i].arch).text);
    return text_string(&text);
}

static void write_assumption_comments(Launcher *launcher) {
    const Shipment *shipment = launcher->shipment;
    const ShippedVariant *first = shipment->variants[0];
    if (!has_choice(shipment)) {
        PUT(launcher, "// Strides count elements. The launcher checks what the code assumes:\n");
        for (int i = 0; i < first->generated.kernel->arrays.count; i++)
            if (passed_array(launcher, i) && passed_array(launcher, i)->role != ARRAY_SCRATCH)
                PUT(launcher, "//   %s\n", describe_demands(launcher, first, i));
        return;
    }
    PUT(launcher,
        "// Strides count elements. The launcher picks among %d variants, which were made for row-major "
        "arrays\n"
        "// that lie apart. It returns a message if none suits the arguments.\n",
        shipment->variant_count);
    for (const ShippedRange *range = shipment->ranges; range < shipment->ranges + shipment->range_count;
         range++)
        if (range->symbol->kind == SYMBOL_ARRAY)
            PUT(launcher, "//   %s may be NULL\n", range->symbol->name);
        else
            PUT(launcher, "//   %s is from %" PRId64 " to %" PRId64 "\n", range->symbol->name,
                range->points[0], range->points[range->point_count - 1]);
}

void write_shipment_header(Text *text, const Shipment *shipment) {
    Launcher launcher = start_launcher(text, shipment);
    const char *prefix = launcher.prefix;
    const char *each = launcher.code_count > 1 ? arena_printf(text->arena, "[%d]", launcher.code_count) : "";
    text_printf(text,
                "// The kernel '%s' for %s, written by tilec " TILEC_VERSION ". Link with -lcuda -lm.\n"
                "// Each function returns NULL, or a message that says what went wrong.\n"
                "#ifndef TILEC_LAUNCHER_%s_H\n#define TILEC_LAUNCHER_%s_H\n\n"
                "#include <cuda.h>\n#include <stdbool.h>\n#include <stdint.h>\n\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
                shipment->variants[0]->generated.kernel->name, arch_list(&launcher), prefix, prefix);
    text_printf(
        text,
        "typedef struct %s_kernel {\n    CUmodule module%s;\n    CUfunction function%s;\n"
        "    int sm_count, resident_clusters%s;\n    void *failure;\n    int arch;\n%s} %s_kernel;\n\n",
        prefix, each, each, each, launcher.splits ? "    CUmemoryPool pool;\n" : "", prefix);
    text_printf(text,
                "// Loads the code into the current CUDA context. Unload it even if that fails.\n"
                "const char *%s_load(%s_kernel *kernel);\nconst char *%s_unload(%s_kernel *kernel);\n\n",
                prefix, prefix, prefix, prefix);
    write_assumption_comments(&launcher);
    write_launch_prototype(&launcher);
    text_append(text, ";\n\n");
    if (launcher.asserts)
        text_printf(text,
                    "// After a synchronization: an `assert` that has failed since the last call.\n"
                    "const char *%s_failed_assertion(const %s_kernel *kernel);\n\n",
                    prefix, prefix);
    text_append(text, "#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

static void write_cubin(Launcher *launcher, int number, Bytes cubin) {
    PUT(launcher,
        "static const union {\n    unsigned char bytes[%zu];\n    uint64_t alignment;\n} CUBIN_%d = {{",
        cubin.size + 1, number);
    for (size_t i = 0; i < cubin.size; i++)
        PUT(launcher, "%s%d,", i % CUBIN_BYTES_A_LINE ? "" : "\n    ", (unsigned char)cubin.data[i]);
    PUT(launcher, "\n}};\n\n");
}

static void write_load(Launcher *launcher) {
    const char *prefix = launcher->prefix;
    PUT(launcher,
        "const char *%s_load(%s_kernel *kernel) {\n"
        "    const char *no_code = \"this GPU cannot run code for %s; compile for its architecture too\";\n"
        "    memset(kernel, 0, sizeof *kernel);\n"
        "    TRY(inspect_gpu(CODES, CODE_COUNT, &kernel->arch, &kernel->sm_count));\n"
        "    for (int i = 0; i < CODE_COUNT; i++) {\n"
        "        if (CODES[i].arch != kernel->arch)\n            continue;\n"
        "        CUresult loaded = load_code(&CODES[i], kernel->sm_count, %s + i, %s + i,\n"
        "                                    %s + i);\n"
        "        if (loaded == CUDA_ERROR_NO_BINARY_FOR_GPU)\n            return no_code;\n"
        "        TRY(loaded);\n    }\n",
        prefix, prefix, arch_list(launcher), member(launcher, "module"), member(launcher, "function"),
        member(launcher, "resident_clusters"));
    if (launcher->splits)
        PUT(launcher, "    TRY(create_pool(&kernel->pool));\n");
    if (launcher->asserts)
        PUT(launcher, "    size_t bytes = CODE_COUNT * FAILURE_WORDS * sizeof(uint32_t);\n"
                      "    TRY(cuMemHostAlloc(&kernel->failure, bytes, CU_MEMHOSTALLOC_DEVICEMAP));\n"
                      "    memset(kernel->failure, 0, bytes);\n");
    PUT(launcher, "    return kernel->arch ? NULL : no_code;\n}\n\n");
}

static void write_unload(Launcher *launcher) {
    const char *prefix = launcher->prefix, *modules = member(launcher, "module");
    PUT(launcher,
        "const char *%s_unload(%s_kernel *kernel) {\n    for (int i = 0; i < CODE_COUNT; i++)\n"
        "        if ((%s)[i])\n            TRY(cuModuleUnload((%s)[i]));\n"
        "    if (kernel->failure)\n        TRY(cuMemFreeHost(kernel->failure));\n%s"
        "    memset(kernel, 0, sizeof *kernel);\n    return NULL;\n}\n\n",
        prefix, prefix, modules, modules,
        launcher->splits ? "    if (kernel->pool)\n        TRY(cuMemPoolDestroy(kernel->pool));\n" : "");
    if (launcher->asserts)
        PUT(launcher,
            "const char *%s_failed_assertion(const %s_kernel *kernel) {\n"
            "    return take_failure(CODES, CODE_COUNT, kernel->failure);\n}\n\n",
            prefix, prefix);
}

void write_shipment(Text *text, const Shipment *shipment) {
    Text body = {.arena = text->arena};
    Launcher launcher = start_launcher(&body, shipment);
    for (int i = 0; i < shipment->variant_count; i++)
        write_variant(&launcher, i);
    write_dispatch(&launcher);

    launcher.text = text;
    text_printf(text,
                "// Written by tilec " TILEC_VERSION "; see the header.\n#include \"%s\"\n\n"
                "enum { CODE_COUNT = %d, MAX_ARRAYS = %d, FAILURE_WORDS = %zu, SMALL_MAP_BYTES = %d, "
                "SMALL_MAP_BIT = %d };\n\n%s\n",
                launcher.header, launcher.code_count, MAX_ARRAYS, sizeof(FailureRecord) / sizeof(uint32_t),
                SMALL_MAP_BYTES, SMALL_MAP_BIT, SUPPORT);
    write_host_helpers(text, text_string(&body));
    for (int i = 0; i < shipment->variant_count; i++)
        if (cubin_number(shipment, i) == i)
            write_cubin(&launcher, i, shipment->variants[i]->cubin);
    text_printf(text, "static const Code CODES[] = {\n%s};\n\n", launcher.code_table);
    write_load(&launcher);
    write_unload(&launcher);
    text_append(text, text_string(&body));
}
