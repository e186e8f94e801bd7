// Prints an array in two walks: one finds the width of the columns, and one writes.
#include "cli/arrays/print.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arrays/host_array.h"

// NumPy's defaults.
enum { MAX_UNSHORTENED = 1000, EDGE_ITEMS = 3, LINE_WIDTH = 75 };

static bool reads_back(const char *text, tilec_dtype dtype, double value) {
    double parsed = strtod(text, NULL), element;
    tilec_value wide = tilec_vector(&parsed, TILEC_F64, 1), narrow = tilec_vector(&element, dtype, 1);
    read_elements(&wide, 0, 1, dtype, &element);
    return read_element(&narrow, 0).as.f == value;
}

static void write_float(double value, tilec_dtype dtype, char *text) {
    if (!isfinite(value)) {
        sprintf(text, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    if (dtype == TILEC_F8E8M0)
        dtype = TILEC_F32; // or 16 would be written as 20, which rounds to it
    int decimals = 0;
    do
        snprintf(text, ELEMENT_TEXT_SIZE, "%.*e", decimals, value);
    while (!reads_back(text, dtype, value) && ++decimals < DBL_DECIMAL_DIG);
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        snprintf(text, ELEMENT_TEXT_SIZE, "%#.*f", decimals > exponent ? decimals - exponent : 0, value);
}

const char *element_text(const tilec_value *array, int64_t offset, char text[ELEMENT_TEXT_SIZE]) {
    tilec_value element = read_element(array, offset);
    switch (element.dtype) {
    case TILEC_BOOL: sprintf(text, "%s", element.as.i ? "true" : "false"); break;
    case TILEC_I64: sprintf(text, "%" PRId64, element.as.i); break;
    case TILEC_U64: sprintf(text, "%" PRIu64, element.as.u); break;
    default: write_float(element.as.f, array->dtype, text);
    }
    return text;
}

typedef struct Printer {
    const tilec_value *array;
    bool shortened;
    int before_point, from_point; // the widest of each part of an element
    int column;
} Printer;

static bool is_left_out(const Printer *printer, int axis, int64_t index) {
    return printer->shortened && index == EDGE_ITEMS && printer->array->shape[axis] > 2 * EDGE_ITEMS;
}

static int64_t next_index(const Printer *printer, int axis, int64_t index) {
    return is_left_out(printer, axis, index) ? printer->array->shape[axis] - EDGE_ITEMS : index + 1;
}

static void measure(Printer *printer, int axis, int64_t offset) {
    const tilec_value *array = printer->array;
    if (axis < array->rank) {
        for (int64_t i = 0; i < array->shape[axis]; i = next_index(printer, axis, i))
            if (!is_left_out(printer, axis, i))
                measure(printer, axis + 1, offset + i * array->strides[axis]);
        return;
    }
    char text[ELEMENT_TEXT_SIZE];
    int before = (int)strcspn(element_text(array, offset, text), "."), rest = (int)strlen(text) - before;
    printer->before_point = before > printer->before_point ? before : printer->before_point;
    printer->from_point = rest > printer->from_point ? rest : printer->from_point;
}

static void separate(Printer *printer, int axis) {
    int inner_axes = (int)printer->array->rank - 1 - axis;
    int next_end = printer->column + 1 + printer->before_point + printer->from_point;
    if (!inner_axes && next_end + printer->array->rank <= LINE_WIDTH) {
        printer->column += printf(" ");
        return;
    }
    for (int i = 0; i == 0 || i < inner_axes; i++)
        putchar('\n');
    printer->column = printf("%*s", axis + 1, "");
}

static void print_axis(Printer *printer, int axis, int64_t offset) {
    const tilec_value *array = printer->array;
    if (axis == array->rank) {
        char text[ELEMENT_TEXT_SIZE];
        int before = (int)strcspn(element_text(array, offset, text), ".");
        printer->column +=
            printf("%*s%-*s", printer->before_point - before, "", before + printer->from_point, text);
        return;
    }
    printer->column += printf("[");
    for (int64_t i = 0; i < array->shape[axis]; i = next_index(printer, axis, i)) {
        if (i)
            separate(printer, axis);
        if (is_left_out(printer, axis, i))
            printer->column += printf("...");
        else
            print_axis(printer, axis + 1, offset + i * array->strides[axis]);
    }
    printer->column += printf("]");
}

void print_array(const char *name, const tilec_value *array) {
    char type[TYPE_TEXT_SIZE];
    printf("%s: %s =\n", name, type_text(array, type));
    if (!element_count(array)) {
        puts("[]");
        return;
    }
    Printer printer = {.array = array, .shortened = element_count(array) > MAX_UNSHORTENED};
    measure(&printer, 0, 0);
    print_axis(&printer, 0, 0);
    putchar('\n');
}
