// Element types and tile types.
#ifndef TILEC_IR_TYPE_H
#define TILEC_IR_TYPE_H

#include <stdbool.h>
#include <stdint.h>

#include "support/arena.h"

enum {
    MAX_RANK = 8,
    MAX_TILE_BITS = 20, // a tile has at most 2^20 elements
};

typedef enum DTypeKind {
    KIND_BOOL = 1,
    KIND_SIGNED = 2,
    KIND_UNSIGNED = 4,
    KIND_FLOAT = 8,
    KIND_STORAGE = 16, // floats that are only moved, cast and multiplied by `mma`
    KIND_INTEGER = KIND_SIGNED | KIND_UNSIGNED,
    KIND_NUMBER = KIND_INTEGER | KIND_FLOAT,
    KIND_ANY = KIND_BOOL | KIND_NUMBER | KIND_STORAGE,
} DTypeKind;

// X(ID, name, bytes, kind)
#define DTYPES(X)                                                                                            \
    X(BOOL, "bool", 1, KIND_BOOL)                                                                            \
    X(I8, "i8", 1, KIND_SIGNED)                                                                              \
    X(I16, "i16", 2, KIND_SIGNED)                                                                            \
    X(I32, "i32", 4, KIND_SIGNED)                                                                            \
    X(I64, "i64", 8, KIND_SIGNED)                                                                            \
    X(U8, "u8", 1, KIND_UNSIGNED)                                                                            \
    X(U16, "u16", 2, KIND_UNSIGNED)                                                                          \
    X(U32, "u32", 4, KIND_UNSIGNED)                                                                          \
    X(U64, "u64", 8, KIND_UNSIGNED)                                                                          \
    X(F16, "f16", 2, KIND_FLOAT)                                                                             \
    X(BF16, "bf16", 2, KIND_FLOAT)                                                                           \
    X(F32, "f32", 4, KIND_FLOAT)                                                                             \
    X(F64, "f64", 8, KIND_FLOAT)                                                                             \
    X(TF32, "tf32", 4, KIND_STORAGE)                                                                         \
    X(F8E4M3, "f8e4m3", 1, KIND_STORAGE)                                                                     \
    X(F8E5M2, "f8e5m2", 1, KIND_STORAGE)                                                                     \
    X(F8E8M0, "f8e8m0", 1, KIND_STORAGE)

typedef enum DType {
#define X(id, name, bytes, kind) DTYPE_##id,
    DTYPES(X)
#undef X
        DTYPE_COUNT
} DType;

const char *dtype_name(DType dtype);
int dtype_bytes(DType dtype);
bool dtype_is(DType dtype, DTypeKind kinds);
DType word_dtype(int bytes);

// Whether `mma` takes factors of these types: one type, or two 8-bit types of a kind.
bool are_factor_dtypes(DType a, DType b);

// A scalar is a tile of rank 0. Every extent is a power of two.
typedef struct Type {
    DType dtype;
    int rank;
    int shape[MAX_RANK];
} Type;

Type scalar_type(DType dtype);
Type type_with_dtype(Type type, DType dtype);
int type_size(Type type); // in elements
int type_bytes(Type type);
bool same_shape(Type a, Type b);
bool same_type(Type a, Type b);

// "f32[128, 64]", or "f32" for a scalar.
const char *type_name(Arena *arena, Type type);

#endif
