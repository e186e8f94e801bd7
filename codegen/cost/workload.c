// Needs: counted loops. Leaves: the workload, which is what a kernel does however it is planned: how often
// each loop goes round, as a formula of the launch's sizes, and the bytes that it moves.
#include "codegen/cost/passes.h"
#include "ir/scalar.h"

enum {
    // Stand-ins for what only the data can tell.
    UNKNOWN_SCALAR = 1024,
    UNKNOWN_TRIPS = 8,
};

typedef struct Writer {
    Workload *workload;
    Postfix formula;
    int steps;
} Writer;

static void push(Writer *writer, TermKind kind, double number) {
    if (writer->formula.count++ < MAX_TERMS)
        writer->formula.terms[writer->formula.count - 1] = (Term){kind, (float)number};
}

static void write_value(Writer *writer, const Value *value);

static void write_pair(Writer *writer, const Op *op, TermKind kind) {
    write_value(writer, operand(op, 0));
    write_value(writer, operand(op, 1));
    push(writer, kind, 0);
}

static void write_shift(Writer *writer, const Op *op) {
    int64_t count = 0;
    constant_integer(operand(op, 1), &count);
    write_value(writer, operand(op, 0));
    push(writer, TERM_NUMBER, (double)(UINT64_C(1) << (count & 63)));
    push(writer, op->code == OP_SHL ? TERM_MUL : TERM_DIV, 0);
}

// cdiv(a, b) is (a - 1) / b + 1.
static void write_cdiv(Writer *writer, const Op *op) {
    write_value(writer, operand(op, 0));
    push(writer, TERM_NUMBER, 1);
    push(writer, TERM_SUB, 0);
    write_value(writer, operand(op, 1));
    push(writer, TERM_DIV, 0);
    push(writer, TERM_NUMBER, 1);
    push(writer, TERM_ADD, 0);
}

static void write_value(Writer *writer, const Value *value) {
    const Op *op = value->op;
    if (++writer->steps > 4 * MAX_TERMS) {
        writer->formula.count = MAX_TERMS + 1;
        return;
    }
    if (!op && !value->region && dtype_is(value->type.dtype, KIND_INTEGER)) {
        push(writer, TERM_PARAMETER, value->index);
        return;
    }
    switch (op ? op->code : OP_COUNT) {
    case OP_CONSTANT: push(writer, TERM_NUMBER, scalar_to_double(value->type.dtype, op->bits)); break;
    case OP_BID:
        push(writer, TERM_MEAN_BLOCK, op->axis);
        writer->workload->is_uneven = true;
        break;
    case OP_NUM_BLOCKS: push(writer, TERM_BLOCKS, op->axis); break;
    case OP_SM_COUNT: push(writer, TERM_SM_COUNT, 0); break;
    case OP_CAST: write_value(writer, operand(op, 0)); break;
    case OP_WHERE: write_value(writer, operand(op, 1)); break;
    case OP_ADD: write_pair(writer, op, TERM_ADD); break;
    case OP_SUB: write_pair(writer, op, TERM_SUB); break;
    case OP_MUL: write_pair(writer, op, TERM_MUL); break;
    case OP_DIV: write_pair(writer, op, TERM_DIV); break;
    case OP_MINIMUM: write_pair(writer, op, TERM_MIN); break;
    case OP_MAXIMUM: write_pair(writer, op, TERM_MAX); break;
    case OP_SHL:
    case OP_SHR: write_shift(writer, op); break;
    case OP_CDIV: write_cdiv(writer, op); break;
    default: writer->formula.count = MAX_TERMS + 1;
    }
}

static Postfix trips_of(Workload *workload, const Op *loop) {
    Writer writer = {workload, .steps = 0};
    if (loop->code == OP_FOR)
        write_value(&writer, operand(loop, 1));
    if (writer.formula.count && writer.formula.count <= MAX_TERMS)
        return writer.formula;
    workload->is_uneven = true;
    // A loop of products is as long as it takes to go over an unknown length, a tile at a time.
    FOR_EACH_NESTED_OP (op, loop->regions[0])
        if (op->code == OP_MMA) {
            Type right = operand(op, 1)->type;
            int step = min_int(right.shape[right.rank - 1], right.shape[right.rank - 2]);
            return (Postfix){1, {{TERM_NUMBER, (float)max_int(1, UNKNOWN_SCALAR / step)}}};
        }
    return (Postfix){1, {{TERM_NUMBER, UNKNOWN_TRIPS}}};
}

int find_stream(const Workload *workload, int section, const Array *array) {
    for (int i = 0; i < workload->stream_count; i++)
        if (workload->streams[i].array == array->index && workload->streams[i].section == section)
            return i;
    return -1;
}

// The streams of one array stand together.
static Stream *add_stream(Backend *backend, int section, const Op *op) {
    Workload *workload = &backend->program->cost.workload;
    const Op *loop = enclosing_loop(backend, op);
    const Array *array = op->memory.array;
    int at = workload->stream_count++;
    for (; at > 0 && workload->streams[at - 1].array > array->index; at--)
        workload->streams[at] = workload->streams[at - 1];
    Stream *stream = &workload->streams[at];
    *stream = (Stream){section, array->index, dtype_bytes(array->dtype), array->rank,
                       .is_atomic = op->code == OP_ATOMIC};
    for (int axis = 0; axis < array->rank; axis++) {
        Writer writer = {workload, .steps = 0};
        write_value(&writer, array->extents[axis]);
        stream->extents[axis] = writer.formula.terms[0];
        stream->box[axis] = op->code == OP_LOAD || op->code == OP_STORE ? accessed_type(op).shape[axis] : 0;
        const Value *corner = axis_operand(op, axis, AXIS_INDEX);
        if (loop && stream->box[axis] > 1 && !is_defined_by(corner, OP_CONSTANT) &&
            !region_contains(loop->regions[0], defining_region(corner)))
            stream->block_axes |= 1u << axis;
    }
    return stream;
}

static void describe_region(Backend *backend, const Region *region, int section) {
    Workload *workload = &backend->program->cost.workload;
    FOR_EACH_OP (op, region) {
        int inner = section;
        if (is_loop(op) && op->regions[0]->arguments.count && workload->section_count < MAX_SECTIONS) {
            inner = info_of(backend, op->regions[0]->arguments.items[0])->section = workload->section_count++;
            workload->sections[inner] = (Section){section, trips_of(workload, op)};
        }
        for (int r = 0; r < COUNT_OF(op->regions) && op->regions[r]; r++)
            describe_region(backend, op->regions[r], inner);
        if (!is_memory_op(op) || type_size(accessed_type(op)) == 1)
            continue;
        int known = find_stream(workload, section, op->memory.array);
        if (known >= 0 || workload->stream_count < MAX_STREAMS)
            (known >= 0 ? &workload->streams[known] : add_stream(backend, section, op))->bytes +=
                (float)type_bytes(accessed_type(op));
    }
}

void describe_workload(Backend *backend) {
    backend->program->cost.workload.section_count = 1;
    backend->program->cost.workload.split_hint = backend->kernel->hints.split;
    describe_region(backend, backend->kernel->body, 0);
}
