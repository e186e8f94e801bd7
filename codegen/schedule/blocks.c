// Needs: copies and warp specialization chosen. Leaves: no `bid`, but the code that finds a block's place in
// the grid.
#include "codegen/machine/build_ir.h"
#include "codegen/schedule/passes.h"
#include "codegen/schedule/raster.h"

// A block's place is its three indices and then, where a loop is split, its `ShareField`s.
enum { PLACE_COUNT = AXES + SHARE_FIELD_COUNT };

static Value *named(Value *value, const char *name) {
    if (!value->name && !is_defined_by(value, OP_CONSTANT))
        value->name = name;
    return value;
}

// A count of blocks, which is safe to divide by.
static Value *named_count(Value *value, const char *name) {
    if (!is_defined_by(value, OP_CONSTANT)) {
        value->facts.bounded = true;
        value->facts.lowest = 1;
        value->facts.highest = INT32_MAX;
    }
    return named(value, name);
}

static Value *insert_block_count(Backend *backend, const Cursor *cursor, int axis) {
    if (has_one_block(backend, axis))
        return insert_number(cursor, DTYPE_U32, 1);
    Value *count = insert_value(cursor, OP_NUM_BLOCKS, scalar_type(DTYPE_I32), 0, NULL);
    count->op->axis = axis;
    return insert_cast(cursor, count, DTYPE_U32);
}

// The last group takes what is left, and at least two blocks, since one alone would share nothing. The others
// have a constant width, so that a single division delays a block's first load.
static void locate_in_groups(const Cursor *cursor, const Raster *raster, Value *const *counts, Value *work,
                             Value **place) {
    Value *across = counts[raster->fast], *along = counts[raster->slow];
    int width = raster->pair_axis == raster->fast ? raster->group / 2 : raster->group;
    Value *spare = insert_exact_number(cursor, OP_SUB, insert_exact_number(cursor, OP_MAXIMUM, across, 2), 2);
    Value *last =
        named(insert_exact_number(cursor, OP_MUL, insert_exact_number(cursor, OP_DIV, spare, width), width),
              "last_group");
    Value *before = named(insert_exact(cursor, OP_MUL, last, along), "before_last");
    Value *is_last = named(insert_binary(cursor, OP_LE, before, work), "in_last");
    Value *beyond = insert_exact(cursor, OP_SUB, insert_exact(cursor, OP_MAXIMUM, work, before), before);
    Value *number = named(
        insert_where(cursor, is_last, beyond, insert_exact_number(cursor, OP_DIV, work, width)), "number");
    Value *period = named_count(
        insert_where(cursor, is_last, insert_exact(cursor, OP_SUB, across, last), along), "period");
    Value *quotient = named(insert_exact(cursor, OP_DIV, number, period), "quotient");
    Value *rest = named(insert_exact(cursor, OP_MOD, number, period), "rest");
    Value *start = insert_exact_number(cursor, OP_MUL, quotient, width);
    Value *in_earlier = insert_exact(cursor, OP_ADD, start, insert_exact_number(cursor, OP_MOD, work, width));
    place[raster->fast] = insert_where(cursor, is_last, insert_exact(cursor, OP_ADD, last, rest), in_earlier);
    place[raster->slow] = insert_where(cursor, is_last, quotient, rest);
}

// Turns the number of a piece of work into a place in a grid of `counts`.
static void locate(const Cursor *cursor, const Raster *raster, Value *const *counts, Value *work,
                   Value **place) {
    Value *across = counts[raster->fast], *along = counts[raster->slow];
    Value *plane = insert_exact(cursor, OP_MUL, across, along);
    place[raster->outer] = insert_number(cursor, DTYPE_U32, 0);
    if (!is_number(counts[raster->outer], 1)) {
        place[raster->outer] = insert_exact(cursor, OP_DIV, work, named_count(plane, "plane"));
        work = named(insert_exact(cursor, OP_MOD, work, plane), "in_plane");
    }
    if (is_number(along, 1)) {
        place[raster->fast] = work;
        place[raster->slow] = insert_number(cursor, DTYPE_U32, 0);
        return;
    }
    if (raster->group) {
        locate_in_groups(cursor, raster, counts, work, place);
    } else {
        place[raster->fast] = insert_exact(cursor, OP_MOD, work, across);
        place[raster->slow] = insert_exact(cursor, OP_DIV, work, across);
    }
    if (raster->slow_descends)
        place[raster->slow] =
            insert_exact(cursor, OP_SUB, insert_exact_number(cursor, OP_SUB, along, 1), place[raster->slow]);
}

static Value *insert_in_clusters(const Backend *backend, const Cursor *cursor, MachineKind blocks) {
    Value *value = insert_query(cursor, blocks, NULL);
    return insert_exact_number(cursor, OP_DIV, value, backend->program->cluster);
}

// Moves all that follows `cursor` into the new `if` or loop of `inside`, and leaves `cursor` at its start.
static void enclose_rest(Cursor *cursor, Cursor inside) {
    const Op *owner = inside.region->owner;
    while (owner->next != cursor->region->last)
        place_op(&inside, owner->next);
    *cursor = cursor_at_start(cursor->kernel, inside.region);
}

static Value *loop_over_rest(Backend *backend, Cursor *cursor, Value *lo, Value *hi, Value *step) {
    enclose_rest(cursor, insert_for(cursor, lo, hi, step));
    backend->blocks.loop = cursor->region->owner;
    return cursor->region->arguments.items[0];
}

// The number of the piece of work that what follows `cursor` is for.
static Value *take_piece(Backend *backend, Cursor *cursor, const Raster *raster, Value *total) {
    Value *first = insert_in_clusters(backend, cursor, MACHINE_BLOCK_X);
    if (raster->is_persistent) {
        Value *step = insert_in_clusters(backend, cursor, MACHINE_GRID_X);
        return named(loop_over_rest(backend, cursor, first, total, step), "work");
    }
    if (backend->program->pack == 1)
        return first;
    Value *work =
        insert_exact(cursor, OP_ADD, insert_exact_number(cursor, OP_MUL, first, backend->program->pack),
                     insert_query(cursor, MACHINE_WARP, NULL));
    enclose_rest(cursor, insert_if(cursor, insert_binary(cursor, OP_LT, work, total)));
    return named(work, "work");
}

// The pieces that are whole come first. Then come the last parts of all the others, and so on down to their
// first, so that blocks which run together go through the same stretch of their loop, and share its operands.
// (Dealing the iterations out in equal stretches, as Stream-K does, was slower on an H100, whose L2 then has
// to send each block its own.)
static Value *take_split_work(Backend *backend, Cursor *cursor, const Raster *raster, Value *total,
                              Value **share) {
    Value *whole = insert_query(cursor, MACHINE_WHOLE_WORK, NULL),
          *parts = insert_query(cursor, MACHINE_PARTS, NULL);
    Value *shared = named(insert_exact(cursor, OP_SUB, total, whole), "shared_work");
    Value *pieces = named(insert_exact(cursor, OP_ADD, whole, insert_exact(cursor, OP_MUL, shared, parts)),
                          "piece_count");
    shared = named_count(insert_exact_number(cursor, OP_MAXIMUM, shared, 1), "divisor");
    Value *piece = take_piece(backend, cursor, raster, pieces);
    piece->name = "piece_number";
    Value *is_split = named(insert_binary(cursor, OP_LE, whole, piece), "is_split");
    Value *beyond =
        named(insert_exact(cursor, OP_SUB, insert_exact(cursor, OP_MAXIMUM, piece, whole), whole), "beyond");
    Value *number = insert_exact(cursor, OP_MOD, beyond, shared);
    share[SHARE_PARTS] =
        named_count(insert_where(cursor, is_split, parts, insert_number(cursor, DTYPE_U32, 1)), "parts");
    share[SHARE_PART] =
        named(insert_exact(cursor, OP_SUB, insert_exact_number(cursor, OP_SUB, share[SHARE_PARTS], 1),
                           insert_exact(cursor, OP_DIV, beyond, shared)),
              "part_number");
    share[SHARE_BLOCK] = number;
    if (raster->pair_axis >= 0)
        share[SHARE_BLOCK] = insert_exact(cursor, OP_ADD, insert_exact_number(cursor, OP_MUL, number, 2),
                                          insert_query(cursor, MACHINE_RANK, NULL));
    named(share[SHARE_BLOCK], "split_block");
    return named(insert_where(cursor, is_split, insert_exact(cursor, OP_ADD, whole, number), piece), "work");
}

static Value *take_work(Backend *backend, Cursor *cursor, const Raster *raster, Value *const *counts,
                        Value **place) {
    Value *plane =
        named_count(insert_exact(cursor, OP_MUL, counts[raster->fast], counts[raster->slow]), "plane");
    Value *total = named(insert_exact(cursor, OP_MUL, plane, counts[raster->outer]), "work_count");
    return backend->program->partial_bytes ? take_split_work(backend, cursor, raster, total, place + AXES)
                                           : take_piece(backend, cursor, raster, total);
}

// Visits the block `distance` from the end of an axis and then the one as far from its start, unless they are
// one.
static Value *unfold(Backend *backend, Cursor *cursor, Value *count, Value *distance) {
    named(distance, "near");
    Value *far =
        named(insert_exact(cursor, OP_SUB, insert_exact_number(cursor, OP_SUB, count, 1), distance), "far");
    Value *zero = insert_number(cursor, DTYPE_U32, 0), *one = insert_number(cursor, DTYPE_U32, 1);
    Value *ends = insert_where(cursor, insert_binary(cursor, OP_EQ, far, distance), one,
                               insert_number(cursor, DTYPE_U32, 2));
    Value *end = named(loop_over_rest(backend, cursor, zero, ends, one), "end");
    return insert_where(cursor, insert_binary(cursor, OP_EQ, end, zero), far, distance);
}

static void find_place(Backend *backend, const Raster *raster, Value **place) {
    Program *program = backend->program;
    Cursor cursor = cursor_at_start(backend->kernel, backend->kernel->body);
    if (program->grid_mode == GRID_NATIVE) {
        place[0] = insert_in_clusters(backend, &cursor, MACHINE_BLOCK_X);
        place[1] = insert_query(&cursor, MACHINE_BLOCK_Y, NULL);
        place[2] = insert_query(&cursor, MACHINE_BLOCK_Z, NULL);
        return;
    }
    Value *counts[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        Value *padded = insert_exact_number(&cursor, OP_ADD, insert_block_count(backend, &cursor, axis),
                                            program->group[axis] - 1);
        counts[axis] =
            named_count(insert_exact_number(&cursor, OP_DIV, padded, program->group[axis]), "count");
    }
    Value *work = take_work(backend, &cursor, raster, counts, place);
    locate(&cursor, raster, counts, work, place);
    if (raster->zigzags)
        place[raster->fast] =
            unfold(backend, &cursor, insert_block_count(backend, &cursor, raster->fast), place[raster->fast]);
    if (raster->pair_axis >= 0)
        place[raster->pair_axis] =
            insert_exact(&cursor, OP_ADD, insert_exact_number(&cursor, OP_MUL, place[raster->pair_axis], 2),
                         insert_query(&cursor, MACHINE_RANK, NULL));
}

static void replace_block_ids(Backend *backend, Value *const *place) {
    Kernel *kernel = backend->kernel;
    FOR_EACH_NESTED_OP (op, kernel->body) {
        if (op->code == OP_ASSERT) {
            const char *message = op->message;
            make_machine(kernel, op, MACHINE_ASSERT)->message = message;
            for (int axis = 0; axis < AXES; axis++)
                add_operand(kernel, op, place[axis]);
        } else if (op->code == OP_BID) {
            add_operand(kernel, op, place[op->axis]);
            op->code = OP_CAST;
        } else if (is_machine(op, MACHINE_SHARE)) {
            add_operand(kernel, op, place[AXES + machine_of(op)->counts[0]]);
            op->code = OP_CAST;
        }
    }
}

void schedule_blocks(Backend *backend) {
    Program *program = backend->program;
    Raster raster = choose_raster(backend);
    for (int axis = 0; axis < AXES; axis++)
        program->group[axis] = axis == raster.pair_axis || (raster.zigzags && axis == raster.fast) ? 2 : 1;
    backend->blocks.pair_axis = raster.pair_axis;
    program->cluster = raster.pair_axis >= 0 ? 2 : 1 << backend->team.block_bits;
    bool is_natural = raster.fast == 0 && !raster.group && raster.pair_axis < 0 &&
                      !backend->options->wide_grid && program->pack == 1 && !program->partial_bytes;
    program->grid_mode = raster.is_persistent ? GRID_PERSISTENT : is_natural ? GRID_NATIVE : GRID_FLAT;
    Value *place[PLACE_COUNT];
    find_place(backend, &raster, place);
    replace_block_ids(backend, place);
}
