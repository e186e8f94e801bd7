// Writes NAME_launch of an ahead-of-time launcher, which picks a variant by the GPU and the arguments.
#include <inttypes.h>

#include "runtime/emit/launcher.h"

enum { ENTRIES_A_LINE = 6 };

static bool has_every_value(const ShippedRange *range) {
    return (uint64_t)range->points[range->point_count - 1] - (uint64_t)range->points[0] ==
           (uint64_t)range->point_count - 1;
}

static void write_tables(Launcher *launcher) {
    const Shipment *shipment = launcher->shipment;
    for (int i = 0; i < shipment->range_count; i++) {
        const ShippedRange *range = &shipment->ranges[i];
        if (has_every_value(range))
            continue;
        PUT(launcher, "static const int64_t POINTS_%d[] = {", i);
        for (int j = 0; j < range->point_count; j++)
            PUT(launcher, "%s%" PRId64 ",", j % ENTRIES_A_LINE ? " " : "\n    ", range->points[j]);
        PUT(launcher, "\n};\n\n");
    }
    for (const ShippedArch *arch = shipment->archs; arch < shipment->archs + shipment->arch_count; arch++) {
        PUT(launcher, "static const Pick PICKS_%d[] = {\n    {0, -1, {1, 0}},", arch->arch);
        for (int i = 0; i < arch->pick_count; i++) {
            const Pick *pick = &arch->picks[i];
            PUT(launcher, "%s{%" PRId64 ", %d, {%d, %d}},", i % ENTRIES_A_LINE ? " " : "\n    ", pick->end,
                pick->variant, pick->split.parts, pick->split.blocks);
        }
        PUT(launcher, "\n};\n\n");
    }
    PUT(launcher,
        "static const struct {\n    int arch;\n    const char *(*run)(Stage *, Split, const %s_kernel *, "
        "CUstream",
        launcher->prefix);
    write_launch_parameters(launcher, true);
    PUT(launcher, ");\n} VARIANTS[] = {");
    for (int i = 0; i < shipment->variant_count; i++)
        PUT(launcher, "%s{%d, variant_%d},", i % ENTRIES_A_LINE ? " " : "\n    ",
            shipment->variants[i]->generated.options.arch, i);
    PUT(launcher, "\n};\n\n");
}

static void write_range(Launcher *launcher, int index) {
    const ShippedRange *range = &launcher->shipment->ranges[index];
    const Symbol *symbol = range->symbol;
    int64_t first = range->points[0], last = range->points[range->point_count - 1];
    if (symbol->kind == SYMBOL_ARRAY) {
        PUT(launcher, "    shape = shape * 2 + (%s_data != NULL);\n", symbol->name);
        return;
    }
    const char *value =
        arena_printf(launcher->arena, symbol->kind == SYMBOL_EXTENT ? "%s_extent" : "%s_value", symbol->name);
    PUT(launcher,
        "    value = (int64_t)%s;\n    if (value < %" PRId64 " || value > %" PRId64 ")\n"
        "        return \"%s must be from %" PRId64 " to %" PRId64 ", the range that was compiled\";\n"
        "    shape = shape * %d + ",
        value, first, last, symbol->name, first, last, range->point_count);
    if (has_every_value(range))
        PUT(launcher, "(value - %" PRId64 ");\n", first);
    else
        PUT(launcher, "find_point(POINTS_%d, %d, value);\n", index, range->point_count);
}

static void write_call(Launcher *launcher, const char *function, const char *split) {
    PUT(launcher, "%s(&stage, %s, kernel, stream", function, split);
    write_launch_parameters(launcher, false);
    PUT(launcher, ");\n");
}

// The picks are for contiguous arrays. A variant that was made for another shape may yet accept others.
static void write_choice(Launcher *launcher) {
    const Shipment *shipment = launcher->shipment;
    PUT(launcher, "    int64_t shape = 0, value;\n    (void)value;\n");
    for (int i = 0; i < shipment->range_count; i++)
        write_range(launcher, i);
    PUT(launcher, "    const Pick *pick =\n");
    for (const ShippedArch *arch = shipment->archs; arch < shipment->archs + shipment->arch_count; arch++)
        PUT(launcher, "        kernel->arch == %d ? find_pick(PICKS_%d, %d, shape) :\n", arch->arch,
            arch->arch, arch->pick_count + 1);
    PUT(launcher, "        NULL;\n    if (!pick)\n        return \"the kernel is not loaded\";\n"
                  "    const char *result = pick->variant < 0 ? NULL :\n        ");
    write_call(launcher, "VARIANTS[pick->variant].run", "pick->split");
    PUT(launcher,
        "    Stage furthest = pick->variant < 0 ? UNTRIED : stage;\n"
        "    for (int i = 0; i < %d && furthest != ACCEPTED; i++) {\n"
        "        if (VARIANTS[i].arch != kernel->arch)\n            continue;\n"
        "        stage = STARTED;\n        const char *message = ",
        shipment->variant_count);
    write_call(launcher, "VARIANTS[i].run", "(Split){1, 0}");
    PUT(launcher,
        "        if (stage > furthest) {\n            furthest = stage;\n            result = message;\n"
        "        }\n    }\n    return result;\n");
}

void write_dispatch(Launcher *launcher) {
    const Shipment *shipment = launcher->shipment;
    bool chooses = has_choice(shipment);
    if (chooses)
        write_tables(launcher);
    write_launch_prototype(launcher);
    PUT(launcher, " {\n    Stage stage = STARTED;\n");
    if (chooses) {
        write_choice(launcher);
    } else {
        Split split = shipment->archs[0].picks[0].split;
        PUT(launcher, "    return ");
        write_call(launcher, "variant_0",
                   arena_printf(launcher->arena, "(Split){%d, %d}", split.parts, split.blocks));
    }
    PUT(launcher, "}\n");
}
