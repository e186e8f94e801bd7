// Reads and writes .npy files: a magic string, a version, the length of a Python dictionary, that, then data.
#include "cli/arrays/npy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arrays/host_array.h"

#define MAGIC "\x93NUMPY"
#define MALFORMED "the .npy header is malformed"
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<')

enum { MAGIC_SIZE = sizeof MAGIC - 1, DATA_ALIGNMENT = 64 };

static const char *const TYPE_CODES[] = {
    [TILEC_BOOL] = "b1", [TILEC_I8] = "i1",  [TILEC_I16] = "i2", [TILEC_I32] = "i4",
    [TILEC_I64] = "i8",  [TILEC_U8] = "u1",  [TILEC_U16] = "u2", [TILEC_U32] = "u4",
    [TILEC_U64] = "u8",  [TILEC_F16] = "f2", [TILEC_F32] = "f4", [TILEC_F64] = "f8",
};
enum { TYPE_CODE_COUNT = sizeof TYPE_CODES / sizeof *TYPE_CODES };

typedef struct Header {
    tilec_value array;
    bool swapped, fortran_order;
} Header;

static bool accept(char **cursor, const char *token) {
    *cursor += strspn(*cursor, " \t\r\n");
    if (strncmp(*cursor, token, strlen(token)) != 0)
        return false;
    *cursor += strlen(token);
    return true;
}

// Ends the string in place, and returns it or NULL.
static const char *parse_string(char **cursor) {
    if (!accept(cursor, "'") && !accept(cursor, "\""))
        return NULL;
    char *start = *cursor, *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    *end = '\0';
    *cursor = end + 1;
    return start;
}

static const char *describe_unsupported(const char *code) {
    if (*code == 'V' || strcmp(code, "f1") == 0)
        return "the file does not say what its elements are, as with the types of ml_dtypes; save it as "
               "float32, which is converted";
    if (*code == 'c')
        return "the elements are complex numbers, which the language lacks";
    return "the elements are not bools, integers or floats of 16 to 64 bits";
}

static const char *parse_type(char **cursor, Header *header) {
    if (accept(cursor, "["))
        return "the elements are records; save each field as an array of its own";
    const char *code = parse_string(cursor);
    if (!code)
        return MALFORMED;
    header->swapped = (*code == '<' || *code == '>') && *code != NATIVE_ORDER;
    code += *code && strchr("<>|=", *code);
    for (int dtype = 0; dtype < TYPE_CODE_COUNT; dtype++)
        if (TYPE_CODES[dtype] && strcmp(code, TYPE_CODES[dtype]) == 0) {
            header->array.dtype = (tilec_dtype)dtype;
            return NULL;
        }
    return describe_unsupported(code);
}

static const char *parse_order(char **cursor, Header *header) {
    header->fortran_order = accept(cursor, "True");
    return header->fortran_order || accept(cursor, "False") ? NULL : MALFORMED;
}

static const char *parse_shape(char **cursor, Header *header) {
    tilec_value *array = &header->array;
    if (!accept(cursor, "("))
        return MALFORMED;
    for (bool separated = true; !accept(cursor, ")"); separated = accept(cursor, ",")) {
        if (!separated || !isdigit((unsigned char)**cursor))
            return MALFORMED;
        if (array->rank == TILEC_MAX_RANK)
            return "the array has more than 8 axes";
        array->shape[array->rank++] = strtoll(*cursor, cursor, 10); // saturates
        accept(cursor, "L");                                        // from Python 2
    }
    return has_sane_size(array) ? NULL : "the array's shape is impossibly large";
}

static const char *parse_header(char *cursor, Header *header) {
    struct {
        const char *key;
        const char *(*parse)(char **, Header *);
        bool seen;
    } fields[] = {
        {"descr", parse_type, false}, {"fortran_order", parse_order, false}, {"shape", parse_shape, false}};
    enum { FIELD_COUNT = sizeof fields / sizeof *fields };
    if (!accept(&cursor, "{"))
        return MALFORMED;
    for (int count = 0; count < FIELD_COUNT; count++) {
        const char *key = parse_string(&cursor);
        int i = 0;
        while (key && i < FIELD_COUNT && strcmp(key, fields[i].key) != 0)
            i++;
        if (!key || i == FIELD_COUNT || fields[i].seen || !accept(&cursor, ":"))
            return MALFORMED;
        fields[i].seen = true;
        const char *problem = fields[i].parse(&cursor, header);
        if (problem)
            return problem;
        accept(&cursor, ",");
    }
    return accept(&cursor, "}") ? NULL : MALFORMED;
}

static const char *describe_short_read(FILE *file) {
    return ferror(file) ? strerror(errno) : "the file is truncated";
}

// Adds a zero byte. Memory grows with what has arrived, so a header that lies about `size` costs nothing.
static const char *read_bytes(FILE *file, size_t size, char **bytes) {
    size_t done = 0;
    do {
        size_t step = done + 65536 < size - done ? done + 65536 : size - done;
        char *grown = realloc(*bytes, done + step + 1);
        if (!grown)
            return "there is not enough memory for the array";
        *bytes = grown;
        if (fread(grown + done, 1, step, file) != step)
            return describe_short_read(file);
        done += step;
        grown[done] = '\0';
    } while (done < size);
    return NULL;
}

static const char *read_header(FILE *file, Header *header) {
    unsigned char start[MAGIC_SIZE + 2] = {0}, length[4] = {0};
    bool complete = fread(start, sizeof start, 1, file) == 1;
    if (memcmp(start, "PK", 2) == 0)
        return "this is a .npz archive, not a .npy file; save the array with numpy.save";
    if (!ferror(file) && memcmp(start, MAGIC, MAGIC_SIZE) != 0)
        return "this is not a .npy file";
    int version = start[MAGIC_SIZE];
    if (complete && (version < 1 || version > 3))
        return "the .npy format version is not 1, 2 or 3";
    if (!complete || fread(length, version == 1 ? 2 : 4, 1, file) != 1)
        return describe_short_read(file);
    char *text = NULL;
    const char *problem =
        read_bytes(file, length[0] | length[1] << 8 | length[2] << 16 | (size_t)length[3] << 24, &text);
    if (!problem)
        problem = parse_header(text, header);
    free(text);
    return problem;
}

static void reverse_bytes(char *element, size_t size) {
    for (size_t i = 0; i < size / 2; i++) {
        char byte = element[i];
        element[i] = element[size - 1 - i];
        element[size - 1 - i] = byte;
    }
}

const char *read_npy(FILE *file, tilec_value *array) {
    Header header = {.array.kind = TILEC_ARRAY};
    char *data = NULL;
    const char *problem = read_header(file, &header);
    size_t bytes = problem ? 0 : byte_count(&header.array), size = tilec_dtype_size(header.array.dtype);
    if (problem || (problem = read_bytes(file, bytes, &data))) {
        free(data);
        return problem;
    }
    for (size_t i = 0; header.swapped && i < bytes; i += size)
        reverse_bytes(data + i, size);
    for (size_t i = 0; header.array.dtype == TILEC_BOOL && i < bytes; i++)
        data[i] = data[i] != 0;
    *array = header.array;
    array->as.data = data;
    int64_t stride = 1;
    for (int64_t i = 0; i < array->rank; i++) {
        int64_t axis = header.fortran_order ? i : array->rank - 1 - i;
        array->strides[axis] = stride;
        stride *= array->shape[axis];
    }
    return NULL;
}

static void write_header(FILE *file, const tilec_value *array, tilec_dtype dtype) {
    bool fortran_order = array->rank > 1 && element_count(array) && array->strides[array->rank - 1] != 1;
    char text[TYPE_TEXT_SIZE + 64];
    int length = sprintf(text, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (",
                         tilec_dtype_size(dtype) == 1 ? '|' : NATIVE_ORDER, TYPE_CODES[dtype],
                         fortran_order ? "True" : "False");
    for (int axis = 0; axis < array->rank; axis++)
        length += sprintf(text + length, "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    length += sprintf(text + length, "%s), }", array->rank == 1 ? "," : "");
    int padded = length + 1;
    while ((MAGIC_SIZE + 4 + padded) % DATA_ALIGNMENT)
        padded++;
    fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 255, padded >> 8, padded - 1, text);
}

void write_npy(FILE *file, const tilec_value *array) {
    bool numpy_has_type = (int)array->dtype < TYPE_CODE_COUNT && TYPE_CODES[array->dtype];
    write_header(file, array, numpy_has_type ? array->dtype : TILEC_F32);
    if (numpy_has_type) {
        fwrite(array->as.data, 1, byte_count(array), file);
        return;
    }
    enum { CHUNK = 4096 };
    float chunk[CHUNK];
    for (int64_t done = 0, total = element_count(array); done < total && !ferror(file); done += CHUNK) {
        int64_t count = total - done < CHUNK ? total - done : CHUNK;
        read_elements(array, done, count, TILEC_F32, chunk);
        fwrite(chunk, sizeof *chunk, (size_t)count, file);
    }
}
