// Matrix products.
#include "ir/check/builtins/builtin.h"
#include "ir/check/terms/convert.h"

static Type batch_shape(Type matrix) {
    matrix.rank = matrix.rank == 3;
    return matrix;
}

static Type matrix_shape(Type batch, int rows, int columns) {
    batch.shape[batch.rank++] = rows;
    batch.shape[batch.rank++] = columns;
    return batch;
}

static void check_factors(Builder *builder, Type a, Type b) {
    const char *problem = NULL;
    if (a.rank < 2 || a.rank > 3 || b.rank < 2 || b.rank > 3)
        problem = "each must have rank 2, or rank 3 with a batch axis";
    else if (!dtypes_may_match(a.dtype, b.dtype) && !are_factor_dtypes(a.dtype, b.dtype))
        problem =
            "they must have one element type, or be i8 and u8, or f8e4m3 and f8e5m2; convert one with 'as'";
    else if (!extents_may_match(a.shape[a.rank - 1], b.shape[b.rank - 2]))
        problem = arena_printf(builder->arena, "the first has %d columns but the second has %d rows",
                               a.shape[a.rank - 1], b.shape[b.rank - 2]);
    if (problem)
        reject(builder, "cannot multiply %s by %s: %s", type_text(builder->arena, a),
               type_text(builder->arena, b), problem);
}

static Value *factor_operand(Builder *builder, Term factor, Type batch) {
    Type type = term_type(factor),
         shape = matrix_shape(batch, type.shape[type.rank - 2], type.shape[type.rank - 1]);
    check_tile_size(builder, shape);
    DType dtype = type.dtype == DTYPE_BOOL ? DTYPE_I8 : type.dtype == DTYPE_F8E8M0 ? DTYPE_F32 : type.dtype;
    return broadcast_term(builder, cast_term(builder, factor, dtype), shape, "a factor");
}

Term multiply_matrices(Builder *builder, Term a, Term b, Term acc) {
    Type left = term_type(expect_tile(builder, a, "a factor")),
         right = term_type(expect_tile(builder, b, "a factor"));
    check_factors(builder, left, right);
    acc = acc.kind == TERM_ABSENT ? integer_term(0) : expect_tile(builder, acc, "the accumulator");
    Type batch = broadcast_shapes(builder, batch_shape(left), batch_shape(right));
    batch = broadcast_shapes(builder, batch, batch_shape(term_type(acc)));
    Type type = matrix_shape(batch, left.shape[left.rank - 2], right.shape[right.rank - 1]);
    type.dtype = accumulator_dtype(left.dtype == DTYPE_UNKNOWN ? right.dtype : left.dtype);
    check_tile_size(builder, type);
    if ((acc.kind != TERM_LITERAL && !dtypes_may_match(acc.dtype, type.dtype)) ||
        !broadcasts_to(term_type(acc), type))
        reject(builder, "the product of %s and %s is %s, but the accumulator is %s",
               type_text(builder->arena, left), type_text(builder->arena, right),
               type_text(builder->arena, type), describe_term(builder->arena, acc));
    Value *operands[3];
    operands[0] = factor_operand(builder, a, batch);
    operands[1] = factor_operand(builder, b, batch);
    operands[2] = broadcast_term(builder, convert_term(builder, acc, type.dtype, "the accumulator"), type,
                                 "the accumulator");
    return value_term(insert_value(&builder->cursor, OP_MMA, type, COUNT_OF(operands), operands));
}
