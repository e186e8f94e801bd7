// The comment that opens the CUDA file: how to launch the kernel, what it assumes, and how it works.
#include <stdlib.h>
#include <string.h>

#include "codegen/print/printer.h"

enum { MAX_LAYOUTS = 8, MAX_NAMES_BYTES = 60, MAX_BUFFERS = 32 }; // that are worth a reader's while

static void describe_array(Text *out, const Kernel *kernel, const Array *array) {
    const ArrayFacts *facts = &array->facts;
    text_printf(out, "//   %s: ", array->name);
    if (facts->unit_axis >= 0)
        text_printf(out, "stride 1 along axis %d, its length a multiple of %d bytes; ", facts->unit_axis,
                    facts->extent_alignment);
    text_printf(out, "base and pitches aligned to %d bytes", facts->alignment);
    if (facts->small)
        text_printf(out, "; extents below 2^%d", SMALL_EXTENT_BITS);
    for (int i = 0; i < kernel->arrays.count; i++)
        if (facts->overlaps >> i & 1)
            text_printf(out, "; may overlap %s", kernel->arrays.items[i]->name);
    text_append(out, "\n");
}

static void describe_launch(Text *out, const Backend *backend) {
    static const char *const GRIDS[] = {
        [GRID_NATIVE] = "the kernel's grid",
        [GRID_FLAT] = "the kernel's grid laid out along x",
        [GRID_PERSISTENT] = "as many blocks along x as can be resident",
    };
    const Program *program = backend->program;
    const Kernel *kernel = backend->kernel;
    text_printf(out, "// Kernel `%s`, compiled by tilec for sm_%d%s.\n//\n", kernel->name,
                backend->options->arch, backend->hardware.has_wgmma ? "a" : "");
    text_printf(out, "// Launch %s, with %d threads and %d bytes of dynamic shared memory.\n",
                GRIDS[program->grid_mode], program->threads, program->shared_bytes);
    if (backend->team.block_bits)
        text_printf(out, "// Each block of that grid is a cluster of %d along x.\n", program->cluster);
    if (program->pack > 1)
        text_printf(out, "// Each block of that grid is one warp, so launch one block for every %d.\n",
                    program->pack);
    if (backend->blocks.pair_axis >= 0)
        text_printf(out, "// The block count along axis %d must be even.\n", backend->blocks.pair_axis);
    text_append(out, "// It assumes that what it writes overlaps no other array unless said here, and:\n");
    for (int i = 0; i < kernel->arrays.count; i++)
        describe_array(out, kernel, kernel->arrays.items[i]);
}

static void describe_schedule(Text *out, const Backend *backend) {
    text_printf(out, "//\n// Schedule\n//   %d threads hold each tile together.\n",
                team_threads(backend->team) << backend->team.block_bits);
    for (int i = 0; i < backend->program->schedule.count; i++) {
        ScheduleReport choice = backend->program->schedule.items[i];
        // Estimates depend on the extents, and would keep equal code from sharing a cubin.
        if (choice.applied && strcmp(choice.name, "replanned") != 0)
            text_printf(out, "//   %s: %s.\n", choice.name, choice.reason);
    }
}

// Which element register `r` of a thread holds, leaving out axes of extent 1.
static const char *spell_layout(Printer *printer, const Value *value) {
    const Layout *layout = layout_of(printer->backend, value);
    const char *shape = NULL, *place = NULL;
    for (int axis = 0; axis < value->type.rank; axis++) {
        if (value->type.shape[axis] == 1)
            continue;
        const char *position = or_zero(
            spell_position(printer, layout, whole_place(printer, value), axis_bits(value->type, axis), NULL));
        shape = spell(printer, "%s%s%d", shape ? shape : "", shape ? ", " : "", value->type.shape[axis]);
        place = place ? spell(printer, "%s, %s", place, position) : position;
    }
    return spell(printer, "of shape [%s]:\n//       [%s]", shape, place);
}

static void describe_layouts(Text *out, Printer *printer) {
    const char *layouts[MAX_LAYOUTS], *names[MAX_LAYOUTS];
    int count = 0;
    NameTable seen = {0};
    for (int i = 0; i < printer->tiles.count; i++) {
        const char *name = printer->tiles.items[i]->name;
        if (name_table_get(&seen, name))
            continue;
        name_table_set(printer->arena, &seen, name, &seen);
        const char *layout = spell_layout(printer, printer->tiles.items[i]);
        int at = 0;
        while (at < count && strcmp(layouts[at], layout) != 0)
            at++;
        if (at == count && count < MAX_LAYOUTS) {
            layouts[count] = layout;
            names[count++] = name;
        } else if (at < count && strlen(names[at]) < MAX_NAMES_BYTES) {
            names[at] = spell(printer, "%s, %s", names[at], name);
        }
    }
    if (count)
        text_append(
            out,
            "//\n// Layouts. A tile is an array of one thread's elements, and entry r is this element:\n");
    for (int i = 0; i < count; i++)
        text_printf(out, "//   %s %s\n", names[i], layouts[i]);
}

static int compare_offsets(const void *left, const void *right) {
    const Buffer *a = *(const Buffer *const *)left, *b = *(const Buffer *const *)right;
    return a->offset != b->offset ? a->offset - b->offset : a->index - b->index;
}

static void describe_shared_memory(Text *out, const Backend *backend) {
    int count = min_int(backend->buffers.count, MAX_BUFFERS);
    if (!count)
        return;
    const Buffer *sorted[MAX_BUFFERS];
    memcpy((void *)sorted, (const void *)backend->buffers.items, (size_t)count * sizeof(Buffer *));
    qsort((void *)sorted, (size_t)count, sizeof(Buffer *), compare_offsets);
    text_printf(out, "//\n// Shared memory%s, in bytes. Buffers that overlap are never in use together.\n",
                backend->program->pack > 1 ? " of each warp" : "");
    for (int i = 0; i < count; i++) {
        const Buffer *buffer = sorted[i];
        int slots = buffer->ring ? buffer->ring->stages : 1;
        text_printf(out, "//   %6d..%-6d %s, for line %d", buffer->offset,
                    buffer->offset + max_int(1, buffer->copies) * slots * buffer->slot_bytes, buffer->name,
                    buffer->pos.line);
        if (slots > 1)
            text_printf(out, ": %d slots of %s", slots, buffer->ring->name);
        text_append(out, buffer->warp_bytes   ? ": a share for each warp\n"
                         : buffer->copies > 1 ? ", for each team\n"
                                              : "\n");
    }
    for (int i = 0; i < min_int(backend->rings.count, MAX_BUFFERS); i++) {
        const Ring *ring = backend->rings.items[i];
        int barriers = ring->stages * (1 + !!ring->empty_arrivals);
        if (ring->full_arrivals)
            text_printf(out, "//   %6d..%-6d the mbarriers of %s\n", ring->barrier_offset,
                        ring->barrier_offset + barriers * (int)sizeof(uint64_t), ring->name);
    }
}

void describe_kernel(Printer *printer, Text *out) {
    describe_launch(out, printer->backend);
    describe_schedule(out, printer->backend);
    describe_layouts(out, printer);
    describe_shared_memory(out, printer->backend);
    text_append(out, "//\n");
}
