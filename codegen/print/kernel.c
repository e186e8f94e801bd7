// The CUDA file: what it assumes, the primitives that it uses, and the kernel's signature and prologue.
#include <string.h>

#include "codegen/device/primitives.h"
#include "codegen/print/passes.h"
#include "codegen/print/printer.h"

static bool mentions(const char *code, const char *word) {
    for (const char *at = strstr(code, word); at; at = strstr(at + 1, word))
        if ((at == code || !is_word_character(at[-1])) && !is_word_character(at[strlen(word)]))
            return true;
    return false;
}

static void print_shared_map(Printer *printer) {
    const Backend *backend = printer->backend;
    int pack = backend->program->pack;
    if (backend->buffers.count)
        print_line(printer, "// Shared memory, by byte offset.");
    for (int i = 0; i < backend->buffers.count; i++) {
        const Buffer *buffer = backend->buffers.items[i];
        int slots = buffer->ring ? buffer->ring->stages : 1;
        const char *own = pack > 1 ? spell(printer, "warp * %d", backend->program->shared_bytes / pack)
                          : buffer->copies > 1 ? spell(printer, "team * %d", slots * buffer->slot_bytes)
                                               : NULL;
        print_line(printer, "%s u32 %s = %s; // %s%d bytes", own ? "const" : "constexpr", buffer->name,
                   spell_sum(printer, spell(printer, "%d", buffer->offset), own),
                   slots > 1 ? spell(printer, "%d slots of ", slots) : "", buffer->slot_bytes);
    }
    for (int i = 0; i < backend->rings.count; i++) {
        const Ring *ring = backend->rings.items[i];
        if (ring->full_arrivals)
            print_line(printer, "Ring<%d, %d> %s;", ring->stages, ring->barrier_offset, ring->name);
        else if (ring->stages > 1)
            print_line(printer, "Ring<%d> %s;", ring->stages, ring->name);
    }
}

static void print_barrier_setup(Printer *printer) {
    const Backend *backend = printer->backend;
    bool has_barriers = false;
    for (int i = 0; i < backend->rings.count; i++) {
        const Ring *ring = backend->rings.items[i];
        if (!ring->full_arrivals)
            continue;
        if (!has_barriers)
            open_block(printer, "if (threadIdx.x == 0)");
        for (int map = 0;
             !has_barriers && backend->producer.exists && map < backend->program->tensor_maps.count; map++)
            print_line(printer, "tma_prefetch_map(&%s);", printer->map_names[map]);
        has_barriers = true;
        print_line(printer, "init_ring(%s, %d, %d);", ring->name, ring->full_arrivals, ring->empty_arrivals);
    }
    if (has_barriers) {
        print_line(printer, "mbarrier_fence_init();");
        close_block(printer);
    }
    if (backend->awaits_cluster_start)
        print_line(printer, "arrive_cluster();");
    else if (has_barriers && backend->program->cluster > 1)
        print_line(printer, "arrive_cluster(), wait_cluster(); // the mbarriers of both blocks are set up");
    else if (has_barriers)
        print_line(printer, "sync_block(); // the mbarriers are set up");
}

static void print_prologue(Printer *printer, const char *body) {
    const Backend *backend = printer->backend;
    if (mentions(body, "thread") && backend->team.block_bits)
        print_line(printer, "const int thread = threadIdx.x + %d * cluster_rank();",
                   team_threads(backend->team));
    else if (mentions(body, "thread") && backend->plan.teams == 1)
        print_line(printer, "const int thread = threadIdx.x%s;", backend->program->pack > 1 ? " % 32" : "");
    if (mentions(body, "warp"))
        print_line(printer, "const int warp = warp_index();");
    if (backend->plan.teams > 1)
        print_line(printer, "const int team = warp / %d;", WARPGROUP_WARPS);
    if (mentions(body, "rank") && backend->program->cluster > 1)
        print_line(printer, "const u32 rank = cluster_rank();");
    print_shared_map(printer);
    print_barrier_setup(printer);
}

static void add_argument_as(Printer *printer, Text *list, Argument argument, const char *type,
                            const char *name) {
    Program *program = printer->backend->program;
    text_printf(list, "%s\n    %s%s%s", program->arguments.count ? "," : "", type,
                type[strlen(type) - 1] == '*' ? "" : " ", name);
    VEC_PUSH(printer->arena, &program->arguments, argument);
}

static void add_array_arguments(Printer *printer, Text *list, const Array *array) {
    const Backend *backend = printer->backend;
    // `__restrict__` lets loads take the read-only path and pass barriers, so nobody at all may write the
    // array.
    bool is_constant = !is_written(backend, array);
    bool is_restricted = is_constant && !backend->survey.acquires && !backend->options->dependent_launch;
    const char *type = spell(printer, "%s%s *%s", is_constant ? "const " : "", dtype_name(array->dtype),
                             is_restricted ? "__restrict__" : "");
    if (printer->uses_array[array->index])
        add_argument_as(printer, list, (Argument){ARGUMENT_POINTER, array->index, 0, 8}, type,
                        backend->interface.array_names[array->index]);
    for (int axis = 0; axis < array->rank; axis++)
        if (printer->stride_names[array->index][axis])
            add_argument_as(printer, list,
                            (Argument){ARGUMENT_STRIDE, array->index, axis, array->facts.small ? 4 : 8},
                            array->facts.small ? "i32" : "i64", printer->stride_names[array->index][axis]);
}

static const char *spell_arguments(Printer *printer) {
    const Backend *backend = printer->backend;
    const Program *program = backend->program;
    Text list = {.arena = printer->arena};
    for (int i = 0; i < program->tensor_maps.count; i++)
        add_argument_as(printer, &list, (Argument){ARGUMENT_TENSOR_MAP, i, 0, 128},
                        "const __grid_constant__ TensorMap", printer->map_names[i]);
    for (int i = 0; i < backend->kernel->arrays.count; i++)
        add_array_arguments(printer, &list, backend->kernel->arrays.items[i]);
    for (int i = 0; i < backend->kernel->parameters.count; i++) {
        const PassedScalar *parameter = &backend->interface.parameters[i];
        if (printer->uses_parameter[i])
            add_argument_as(printer, &list,
                            (Argument){ARGUMENT_PARAMETER, i, 0, dtype_bytes(parameter->dtype)},
                            dtype_name(parameter->dtype), parameter->name);
    }
    for (int axis = 0; axis < 3; axis++)
        if (printer->block_count_names[axis])
            add_argument_as(printer, &list, (Argument){ARGUMENT_BLOCK_COUNT, 0, axis, 4}, "i32",
                            printer->block_count_names[axis]);
    if (printer->sm_count_name)
        add_argument_as(printer, &list, (Argument){ARGUMENT_SM_COUNT, 0, 0, 4}, "i32",
                        printer->sm_count_name);
    if (program->partial_bytes)
        add_argument_as(printer, &list, (Argument){ARGUMENT_SPLIT, 0, 0, sizeof(SplitArgument)}, "Split",
                        "split");
    if (program->assertions.count)
        add_argument_as(printer, &list, (Argument){ARGUMENT_FAILURE_RECORD, 0, 0, 8}, "FailureRecord *",
                        "failures");
    return text_string(&list);
}

static int count_lines(const char *text) {
    int count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

void print_cuda(Backend *backend) {
    Program *program = backend->program;
    Printer *printer = ARENA_NEW(backend->arena, Printer);
    *printer =
        (Printer){backend,
                  backend->arena,
                  {.arena = backend->arena},
                  .depth = 1,
                  .uses_parameter = ARENA_ARRAY(backend->arena, bool, backend->kernel->parameters.count),
                  .map_names = ARENA_ARRAY(backend->arena, const char *, program->tensor_maps.count)};
    program->entry = claim_name(&backend->names, spell(printer, "%s_kernel", backend->kernel->name));
    for (int i = 0; i < program->tensor_maps.count; i++)
        printer->map_names[i] = claim_name(
            &backend->names, spell(printer, "%s_map",
                                   backend->kernel->arrays.items[program->tensor_maps.items[i].array]->name));
    fold_late_constants(backend->kernel);
    choose_spellings(printer);
    choose_names(printer);
    find_lifetimes(printer);
    print_region(printer, backend->kernel->body);
    const char *body = text_string(&printer->out);

    printer->out = (Text){.arena = backend->arena};
    printer->pos = (SourcePos){0};
    text_printf(&printer->out, "extern \"C\" __global__ void %s__launch_bounds__(%d%s) %s(%s) {\n",
                program->cluster > 1 ? spell(printer, "__cluster_dims__(%d, 1, 1) ", program->cluster) : "",
                program->threads,
                backend->registers.guaranteed_blocks
                    ? spell(printer, ", %d", backend->registers.guaranteed_blocks)
                    : "",
                program->entry, spell_arguments(printer));
    print_prologue(printer, body);
    text_printf(&printer->out, "%s}\n", body);

    Text file = {.arena = backend->arena};
    Text primitives = {.arena = backend->arena};
    describe_kernel(printer, &file);
    print_primitives_used(&primitives, text_string(&printer->out));
    int line = count_lines(text_string(&file)) + count_lines(text_string(&primitives)) + 3;
    text_printf(&file, "// The kernel starts at line %d, after the primitives that it uses.\n\n%s", line,
                text_string(&primitives));
    text_append(&file, text_string(&printer->out));
    program->cuda = text_string(&file);
}
