// Makes, reads and converts the values of tilec.h.
#include "runtime/base/value.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "ir/scalar.h"

enum { MAX_NUMBER_BYTES = 512 };

#define X(id, name, bytes, kind) _Static_assert((int)TILEC_##id == (int)DTYPE_##id, "the two lists agree");
DTYPES(X)
#undef X
_Static_assert(TILEC_MAX_RANK == MAX_RANK, "the two limits agree");

const char *tilec_version(void) {
    return TILEC_VERSION;
}

const char *tilec_dtype_name(tilec_dtype dtype) {
    return is_dtype(dtype) ? dtype_name((DType)dtype) : NULL;
}

size_t tilec_dtype_size(tilec_dtype dtype) {
    return is_dtype(dtype) ? (size_t)dtype_bytes((DType)dtype) : 0;
}

// A bad rank or shape is kept as it is, for the call that uses the array to report.
static void set_array(tilec_value *array, const void *data, tilec_dtype dtype, int rank, const int64_t *shape,
                      const int64_t *strides) {
    *array = (tilec_value){.kind = TILEC_ARRAY, .dtype = dtype, .as.data = (void *)data, .rank = rank};
    uint64_t row_major = 1;
    for (int axis = rank - 1; axis >= 0 && rank <= MAX_RANK; axis--) {
        array->shape[axis] = shape ? shape[axis] : -1;
        array->strides[axis] = strides ? strides[axis] : (int64_t)row_major;
        row_major *= (uint64_t)array->shape[axis];
    }
}

tilec_value tilec_array(const void *data, tilec_dtype dtype, int rank, const int64_t *shape,
                        const int64_t *strides) {
    tilec_value array;
    set_array(&array, data, dtype, rank, shape, strides);
    return array;
}

tilec_value tilec_vector(const void *data, tilec_dtype dtype, int64_t length) {
    return tilec_array(data, dtype, 1, &length, NULL);
}

tilec_value tilec_matrix(const void *data, tilec_dtype dtype, int64_t rows, int64_t columns) {
    return tilec_array(data, dtype, 2, (int64_t[]){rows, columns}, NULL);
}

tilec_value tilec_int(int64_t value) {
    return (tilec_value){.kind = TILEC_SCALAR, .dtype = TILEC_I64, .as.i = value};
}

tilec_value tilec_uint(uint64_t value) {
    return (tilec_value){.kind = TILEC_SCALAR, .dtype = TILEC_U64, .as.u = value};
}

tilec_value tilec_float(double value) {
    return (tilec_value){.kind = TILEC_SCALAR, .dtype = TILEC_F64, .as.f = value};
}

tilec_value tilec_bool(bool value) {
    return (tilec_value){.kind = TILEC_SCALAR, .dtype = TILEC_BOOL, .as.i = value};
}

tilec_value tilec_type(tilec_dtype dtype) {
    return (tilec_value){.kind = TILEC_TYPE, .dtype = dtype};
}

bool is_scalar(const tilec_value *value) {
    tilec_dtype dtype = value->dtype;
    return value->kind == TILEC_SCALAR &&
           (dtype == TILEC_BOOL || dtype == TILEC_I64 || dtype == TILEC_U64 || dtype == TILEC_F64);
}

uint64_t scalar_bits(const tilec_value *scalar, DType dtype) {
    uint64_t bits = scalar->dtype == TILEC_BOOL ? scalar->as.u != 0 : scalar->as.u;
    return scalar_cast(dtype, (DType)scalar->dtype, bits);
}

// Reads what `text` holds once its digit separators are gone, whatever the process's locale.
static bool parse_number(const char *text, tilec_value *value) {
    char plain[MAX_NUMBER_BYTES], *end;
    size_t length = 0;
    for (const char *c = text; *c; c++) {
        if (length + 1 == sizeof plain || isspace((unsigned char)*c))
            return false;
        if (*c != '_' || c == text)
            plain[length++] = *c;
    }
    plain[length] = '\0';
    int base = strpbrk(plain, "xX") ? 16 : 10;
    errno = 0;
    *value =
        plain[0] == '-' ? tilec_int(strtoll(plain, &end, base)) : tilec_uint(strtoull(plain, &end, base));
    if (length > 0 && !*end) {
        if (value->as.i >= 0)
            value->dtype = TILEC_I64;
        return errno == 0;
    }
    locale_t neutral = newlocale(LC_ALL_MASK, "C", (locale_t)0), previous = uselocale(neutral);
    *value = tilec_float(strtod(plain, &end));
    uselocale(previous);
    if (neutral)
        freelocale(neutral);
    return length > 0 && !*end;
}

tilec_status tilec_parse_value(const char *text, tilec_value *value) {
    REQUIRE_POINTER(text);
    REQUIRE_POINTER(value);
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (strcmp(text, dtype_name(dtype)) == 0) {
            *value = tilec_type((tilec_dtype)dtype);
            return TILEC_OK;
        }
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        *value = tilec_bool(text[0] == 't');
    else if (!parse_number(text, value))
        return FAIL(TILEC_ERROR_ARGUMENT, "'%s' is not a 64-bit number, true, false or an element type",
                    text);
    return TILEC_OK;
}

// DLPack's DLTensor, whose layout is the same in every version.
typedef struct DlTensor {
    char *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
} DlTensor;

enum {
    DL_INT = 0,
    DL_UINT = 1,
    DL_FLOAT = 2,
    DL_BFLOAT = 4,
    DL_BOOL = 6,
    DL_E4M3FN = 10,
    DL_E5M2 = 12,
    DL_E8M0 = 14,
    DL_E2M1 = 17
};

// Gives -1 if there is none. It is a table since Python comes here for each array of each launch.
static int dlpack_dtype(const DlTensor *tensor) {
#define T(id) (TILEC_##id + 1)
    static const uint8_t BY_CODE_AND_BYTES[][sizeof(uint64_t) + 1] = {
        [DL_INT] = {[1] = T(I8), [2] = T(I16), [4] = T(I32), [8] = T(I64)},
        [DL_UINT] = {[1] = T(U8), [2] = T(U16), [4] = T(U32), [8] = T(U64)},
        [DL_FLOAT] = {[2] = T(F16), [4] = T(F32), [8] = T(F64)},
        [DL_BFLOAT] = {[2] = T(BF16)},
        [DL_BOOL] = {[1] = T(BOOL)},
        [DL_E4M3FN] = {[1] = T(F8E4M3)},
        [DL_E5M2] = {[1] = T(F8E5M2)},
        [DL_E8M0] = {[1] = T(F8E8M0)},
    };
#undef T
    // A pair of 4-bit floats is a byte to `unpack`.
    if (tensor->code == DL_E2M1 && tensor->bits == 4 && tensor->lanes == 2)
        return TILEC_U8;
    bool is_listed = tensor->lanes == 1 && tensor->code < COUNT_OF(BY_CODE_AND_BYTES) &&
                     tensor->bits % 8 == 0 && tensor->bits <= 64;
    return is_listed ? BY_CODE_AND_BYTES[tensor->code][tensor->bits / 8] - 1 : -1;
}

tilec_status tilec_from_dlpack(const void *dl_tensor, tilec_value *array) {
    REQUIRE_POINTER(dl_tensor);
    REQUIRE_POINTER(array);
    DlTensor tensor;
    memcpy(&tensor, dl_tensor, sizeof tensor);
    if (tensor.rank < 0 || tensor.rank > MAX_RANK)
        return FAIL(TILEC_ERROR_ARGUMENT, "the DLPack tensor has rank %d, but the limit is %d", tensor.rank,
                    MAX_RANK);
    int dtype = dlpack_dtype(&tensor);
    if (dtype < 0)
        return FAIL(TILEC_ERROR_ARGUMENT,
                    "no element type matches DLPack's code %d with %d bits and %d lanes", tensor.code,
                    tensor.bits, tensor.lanes);
    const char *data = tensor.data ? tensor.data + tensor.byte_offset : NULL;
    set_array(array, data, (tilec_dtype)dtype, tensor.rank, tensor.shape, tensor.strides);
    return TILEC_OK;
}

static void convert_axis(const tilec_value *to, const tilec_value *from, int axis, char *target,
                         const char *source) {
    int64_t to_bytes = dtype_bytes((DType)to->dtype), from_bytes = dtype_bytes((DType)from->dtype);
    for (int64_t i = 0; i < to->shape[axis]; i++) {
        char *place = target + i * to->strides[axis] * to_bytes;
        const char *element = source + i * from->strides[axis] * from_bytes;
        if (axis + 1 < to->rank) {
            convert_axis(to, from, axis + 1, place, element);
            continue;
        }
        uint64_t bits = 0;
        memcpy(&bits, element, (size_t)from_bytes);
        if (to->dtype != from->dtype)
            bits = scalar_cast((DType)to->dtype, (DType)from->dtype, bits);
        memcpy(place, &bits, (size_t)to_bytes);
    }
}

tilec_status tilec_convert(const tilec_value *to, const tilec_value *from) {
    REQUIRE_POINTER(to);
    REQUIRE_POINTER(from);
    if (array_defect(to))
        return FAIL(TILEC_ERROR_ARGUMENT, "tilec_convert: the destination %s", array_defect(to));
    if (array_defect(from))
        return FAIL(TILEC_ERROR_ARGUMENT, "tilec_convert: the source %s", array_defect(from));
    if (to->rank != from->rank || memcmp(to->shape, from->shape, (size_t)to->rank * sizeof *to->shape) != 0)
        return FAIL(TILEC_ERROR_ARGUMENT, "tilec_convert: the shapes differ");
    if (to->rank == 0) {
        tilec_value target = tilec_vector(to->as.data, to->dtype, 1),
                    source = tilec_vector(from->as.data, from->dtype, 1);
        convert_axis(&target, &source, 0, to->as.data, from->as.data);
    } else if (!array_is_empty(to))
        convert_axis(to, from, 0, to->as.data, from->as.data);
    return TILEC_OK;
}
