// Applies elementwise operations, with one loop for each operation and working type.
#include "ir/arithmetic/arithmetic.h"
#include "ir/arithmetic/integer.h"
#include "ir/arithmetic/lanes.h"
#include "ir/arithmetic/real.h"
#include "ir/arithmetic/rounding.h"

// Single elements are passed as the first bytes of a uint64_t.
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "like every host of a CUDA device");

int elementwise_arity(Opcode code) {
    static const uint8_t ARITIES[OP_COUNT] = {
#define OP(id, name, flags)
#define ELEMENTWISE(id, name, arity, kinds, flags) [OP_##id] = (arity),
#include "ir/ops.def"
    };
    return ARITIES[code];
}

Operation operation_of(const Op *op) {
    Operation operation = {op->code, op->operands.count, result(op, 0)->type.dtype, {0}};
    for (int i = 0; i < operation.arity; i++)
        operation.operands[i] = operand(op, i)->type.dtype;
    return operation;
}

// Operand `index` of the current lane, where the operation has that many.
#define LANE(member, index, arity) ((index) < (arity) ? in[index].member[i] : 0)
#define LANES(member, arity) LANE(member, 0, arity), LANE(member, 1, arity), LANE(member, 2, arity)

// One case of a switch over the operations; empty for one that does not take `kind`.
#define LOOP_CASE(id, kinds, kind, statement)                                                                \
    case OP_##id:                                                                                            \
        for (int i = 0; ((kinds) & (kind)) && i < count; i++)                                                \
            (statement);                                                                                     \
        break;

static void apply_to_integers(Opcode code, DType dtype, Lanes *restrict out, const Lanes *in, int count) {
    IntegerFormat format = integer_format(dtype);
    switch (code) {
#define OP(id, name, flags)
#define ELEMENTWISE(id, name, arity, kinds, flags)                                                           \
    LOOP_CASE(id, kinds, KIND_INTEGER, out->u64[i] = apply_integer(OP_##id, format, LANES(u64, arity)))
#include "ir/ops.def"
    default: break;
    }
}

static void apply_to_floats(Opcode code, DType dtype, Lanes *restrict out, const Lanes *in, int count) {
    switch (code) {
#define OP(id, name, flags)
#define ELEMENTWISE(id, name, arity, kinds, flags)                                                           \
    LOOP_CASE(id, kinds, KIND_FLOAT, out->f32[i] = (float)apply_real(OP_##id, dtype, LANES(f32, arity)))
#include "ir/ops.def"
    default: break;
    }
}

static void apply_to_doubles(Opcode code, Lanes *restrict out, const Lanes *in, int count) {
    switch (code) {
#define OP(id, name, flags)
#define ELEMENTWISE(id, name, arity, kinds, flags)                                                           \
    LOOP_CASE(id, kinds, KIND_FLOAT, out->f64[i] = apply_real(OP_##id, DTYPE_F64, LANES(f64, arity)))
#include "ir/ops.def"
    default: break;
    }
}

static void compute_elements(const Operation *operation, char *out, const void *const *inputs, int count) {
    DType dtype = operation->operands[0], working = working_type(dtype);
    for (int first = 0; first < count; first += LANE_COUNT) {
        Lanes operands[MAX_ARITY], results;
        int lane_count = min_int(LANE_COUNT, count - first);
        for (int i = 0; i < operation->arity; i++) {
            ptrdiff_t offset = (ptrdiff_t)first * dtype_bytes(operation->operands[i]);
            load_lanes(&operands[i], operation->operands[i], (const char *)inputs[i] + offset, lane_count);
        }
        if (working == DTYPE_F32)
            apply_to_floats(operation->code, dtype, &results, operands, lane_count);
        else if (working == DTYPE_F64)
            apply_to_doubles(operation->code, &results, operands, lane_count);
        else
            apply_to_integers(operation->code, dtype, &results, operands, lane_count);
        char *destination = out + (ptrdiff_t)first * dtype_bytes(operation->result);
        store_lanes(operation->result, destination, working, &results, lane_count);
    }
}

#define SELECT_EACH(T)                                                                                       \
    for (size_t i = 0; i < (size_t)count; i++) {                                                             \
        T chosen, other;                                                                                     \
        memcpy(&chosen, if_true + i * sizeof(T), sizeof(T));                                                 \
        memcpy(&other, if_false + i * sizeof(T), sizeof(T));                                                 \
        chosen = conditions[i] ? chosen : other;                                                             \
        memcpy(out + i * sizeof(T), &chosen, sizeof(T));                                                     \
    }

static void select_elements(int bytes, char *restrict out, const void *const *inputs, int count) {
    const char *conditions = inputs[0], *if_true = inputs[1], *if_false = inputs[2];
    switch (bytes) {
    case 1: SELECT_EACH(uint8_t) break;
    case 2: SELECT_EACH(uint16_t) break;
    case 4: SELECT_EACH(uint32_t) break;
    default: SELECT_EACH(uint64_t)
    }
}

void apply_to_elements(const Operation *operation, void *out, const void *const *inputs, int count) {
    DType dtype = operation->result;
    switch (operation->code) {
    case OP_WHERE: select_elements(dtype_bytes(dtype), out, inputs, count); break;
    case OP_CAST: cast_elements(dtype, out, operation->operands[0], inputs[0], count); break;
    case OP_BITCAST: cast_elements(dtype, out, dtype, inputs[0], count); break;
    case OP_FROM_E2M1: decode_e2m1_elements(dtype, out, inputs[0], count); break;
    case OP_TO_E2M1: encode_e2m1_elements(out, operation->operands[0], inputs[0], count); break;
    default:
        if (without_rounding(operation->code) != operation->code)
            apply_rounded(operation, out, inputs, count);
        else
            compute_elements(operation, out, inputs, count);
    }
}

static bool is_integer_arithmetic(const Operation *operation) {
    return operation->code != OP_WHERE && operation->code != OP_BITCAST &&
           !opcode_has(operation->code, OP_CONVERTS) &&
           dtype_is(operation->operands[0], KIND_INTEGER | KIND_BOOL);
}

uint64_t apply_to_bits(const Operation *operation, const uint64_t *operands) {
    // Every launch works out its grid here, so integers skip the lanes.
    if (is_integer_arithmetic(operation)) {
        uint64_t in[MAX_ARITY] = {0};
        for (int i = 0; i < operation->arity; i++)
            in[i] = extend_bits(integer_format(operation->operands[i]), operands[i]);
        IntegerFormat format = integer_format(operation->operands[0]);
        uint64_t value = apply_integer(operation->code, format, in[0], in[1], in[2]);
        return low_bits(integer_format(operation->result), value);
    }
    uint64_t in[MAX_ARITY] = {0}, bits = 0;
    memcpy(in, operands, (size_t)operation->arity * sizeof *operands);
    apply_to_elements(operation, &bits, (const void *[]){&in[0], &in[1], &in[2]}, 1);
    return bits;
}
