#include "runtime/ship/ranges.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_DENSITY = 64 };

typedef struct Interval {
    const Symbol *symbol;
    int64_t first, last;
    int density; // of a sample, in each doubling; 0 for every value
} Interval;

typedef VEC(Interval) Intervals;
typedef VEC(int64_t) Points;

static Interval check_range(Compilation *compilation, const Signature *signature, const tilec_range *range) {
    const Symbol *symbol = range->name ? find_symbol(signature, range->name) : NULL;
    if (!symbol)
        report_fatal(compilation, signature->pos, "'%s' has no extent or scalar called '%s'", signature->name,
                     range->name ? range->name : "");
    if (symbol->kind != SYMBOL_EXTENT && symbol->kind != SYMBOL_SCALAR)
        report_fatal(compilation, symbol->pos,
                     "only an extent or a scalar can have a range, and '%s' is neither", symbol->name);
    if (range->first < 0 || range->first > range->last || range->last >> MAX_EXTENT_BITS)
        report_fatal(compilation, symbol->pos,
                     "the range of %s is %" PRId64 "..%" PRId64 ", but must rise, and lie from 0 to 2^60 - 1",
                     symbol->name, range->first, range->last);
    return (Interval){symbol, range->first, range->last, 0};
}

// Of two ranges for one name, the later wins.
static Intervals list_intervals(Compilation *compilation, const Configuration *configuration,
                                const tilec_options *options) {
    const Signature *signature = configuration->kernel->signature;
    Intervals intervals = {0};
    for (int i = 0; i < options->range_count; i++) {
        Interval interval = check_range(compilation, signature, &options->ranges[i]);
        int place = 0;
        while (place < intervals.count && intervals.items[place].symbol != interval.symbol)
            place++;
        if (place == intervals.count)
            VEC_PUSH(&compilation->arena, &intervals, interval);
        intervals.items[place] = interval;
    }
    for (int i = 0; i < signature->arrays.count; i++) {
        const Symbol *array = signature->arrays.items[i];
        if (array->is_optional && !find_setting(configuration, array->name))
            VEC_PUSH(&compilation->arena, &intervals, (Interval){array, 0, 1, 0});
    }
    return intervals;
}

// On both sides of a multiple of the tile, whose block counts are odd and even, in each class of alignment.
static void add_neighbours(Arena *arena, Points *points, const Interval *interval, int64_t centre) {
    static const int OFFSETS[] = {-16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16};
    for (int i = 0; i < COUNT_OF(OFFSETS); i++)
        if (centre + OFFSETS[i] >= interval->first && centre + OFFSETS[i] <= interval->last)
            VEC_PUSH(arena, points, centre + OFFSETS[i]);
}

static int by_value(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static Points sample(Arena *arena, const Interval *interval) {
    Points points = {0};
    VEC_PUSH(arena, &points, interval->first);
    VEC_PUSH(arena, &points, interval->last);
    add_neighbours(arena, &points, interval, (interval->first | (MAX_ALIGNMENT - 1)) + 1);
    add_neighbours(arena, &points, interval, interval->last & -(int64_t)MAX_ALIGNMENT);
    for (int64_t power = 1; power <= interval->last; power *= 2)
        for (int64_t step = 0; step < interval->density; step++)
            add_neighbours(arena, &points, interval, power + power / interval->density * step);
    qsort(points.items, (size_t)points.count, sizeof *points.items, by_value);
    int kept = 1;
    for (int i = 1; i < points.count; i++)
        if (points.items[i] != points.items[kept - 1])
            points.items[kept++] = points.items[i];
    points.count = kept;
    return points;
}

static double count_points(Arena *arena, const Interval *interval) {
    return interval->density ? sample(arena, interval).count : (double)(interval->last - interval->first + 1);
}

// Thins the range that has most points, until they are few enough.
static void thin_out(Compilation *compilation, Intervals intervals, int max_shapes) {
    for (;;) {
        double shapes = 1, most = 0;
        Interval *longest = NULL;
        for (Interval *interval = intervals.items;
             intervals.count && interval < intervals.items + intervals.count; interval++) {
            double count = count_points(&compilation->arena, interval);
            shapes *= count;
            if (interval->density != 1 && count > most) {
                most = count;
                longest = interval;
            }
        }
        if (shapes <= max_shapes)
            return;
        if (!longest)
            report_fatal(compilation, (SourcePos){0},
                         "even a sample of these ranges has more than %d shapes; give fewer or shorter ones",
                         max_shapes);
        longest->density = longest->density ? longest->density / 4 : MAX_DENSITY;
    }
}

RangeList list_ranges(Compilation *compilation, const Configuration *configuration,
                      const tilec_options *options, int max_shapes) {
    Arena *arena = &compilation->arena;
    Intervals intervals = list_intervals(compilation, configuration, options);
    thin_out(compilation, intervals, max_shapes);
    RangeList list = {0};
    for (int i = 0; i < intervals.count; i++) {
        const Interval *interval = &intervals.items[i];
        Points points = interval->density ? sample(arena, interval) : (Points){0};
        for (int64_t value = interval->first; !interval->density && value <= interval->last; value++)
            VEC_PUSH(arena, &points, value);
        list.is_sampled |= points.count <= interval->last - interval->first;
        VEC_PUSH(arena, &list.ranges, (ShippedRange){interval->symbol, points.items, points.count});
    }
    return list;
}

Setting range_setting(const ShippedRange *range, int point) {
    Constant value = range->symbol->is_optional
                         ? (Constant){CONSTANT_BOOL, .truth = range->points[point]}
                         : (Constant){CONSTANT_INTEGER, .integer = range->points[point]};
    return (Setting){range->symbol->name, value, "its range"};
}
