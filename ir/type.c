#include "ir/type.h"

#include "support/text.h"

static const struct {
    const char *name;
    int bytes;
    DTypeKind kind;
} DTYPE_TABLE[DTYPE_COUNT] = {
#define X(id, name, bytes, kind) {name, bytes, kind},
    DTYPES(X)
#undef X
};

const char *dtype_name(DType dtype) {
    return DTYPE_TABLE[dtype].name;
}

int dtype_bytes(DType dtype) {
    return DTYPE_TABLE[dtype].bytes;
}

bool dtype_is(DType dtype, DTypeKind kinds) {
    return DTYPE_TABLE[dtype].kind & kinds;
}

DType word_dtype(int bytes) {
    return bytes == 1 ? DTYPE_U8 : bytes == 2 ? DTYPE_U16 : bytes == 4 ? DTYPE_U32 : DTYPE_U64;
}

static bool are_pair(DType a, DType b, DType one, DType other) {
    return (a == one && b == other) || (a == other && b == one);
}

bool are_factor_dtypes(DType a, DType b) {
    return a == b || are_pair(a, b, DTYPE_I8, DTYPE_U8) || are_pair(a, b, DTYPE_F8E4M3, DTYPE_F8E5M2);
}

Type scalar_type(DType dtype) {
    return (Type){.dtype = dtype};
}

Type type_with_dtype(Type type, DType dtype) {
    type.dtype = dtype;
    return type;
}

int type_size(Type type) {
    int size = 1;
    for (int axis = 0; axis < type.rank; axis++)
        size *= type.shape[axis];
    return size;
}

int type_bytes(Type type) {
    return type_size(type) * dtype_bytes(type.dtype);
}

bool same_shape(Type a, Type b) {
    if (a.rank != b.rank)
        return false;
    for (int axis = 0; axis < a.rank; axis++)
        if (a.shape[axis] != b.shape[axis])
            return false;
    return true;
}

bool same_type(Type a, Type b) {
    return a.dtype == b.dtype && same_shape(a, b);
}

const char *type_name(Arena *arena, Type type) {
    Text text = {.arena = arena};
    text_append(&text, dtype_name(type.dtype));
    for (int axis = 0; axis < type.rank; axis++)
        text_printf(&text, "%s%d", axis ? ", " : "[", type.shape[axis]);
    if (type.rank)
        text_append(&text, "]");
    return text_string(&text);
}
