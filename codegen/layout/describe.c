#include "codegen/layout/describe.h"

static void describe_columns(Text *text, const char *label, LinearMap columns) {
    for (int i = 0; i < columns.count; i++)
        text_printf(text, "%s%u", i ? "," : label, columns.columns[i]);
}

void describe_layout(Text *text, const Value *value, void *backend) {
    const Layout *layout = info_of(backend, value)->layout;
    if (!layout || !value->type.rank)
        return;
    describe_columns(text, " registers=", layout->registers);
    describe_columns(text, " lanes=", linear_range(layout->threads, 0, LANE_BITS));
    describe_columns(text, " warps=", linear_range(layout->threads, LANE_BITS, layout->threads.count));
}
