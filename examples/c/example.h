// What the examples share. Run each from the root of the repository.
#ifndef EXAMPLES_C_EXAMPLE_H
#define EXAMPLES_C_EXAMPLE_H

#include <stdio.h>
#include <stdlib.h>
#include <tilec.h>
#include <time.h>

static inline void check(tilec_status status) {
    if (status != TILEC_OK) {
        fprintf(stderr, "%s\n", tilec_error_message());
        exit(EXIT_FAILURE);
    }
}

// The only kernel of a file.
static inline tilec_kernel *load_kernel(const char *path) {
    tilec_module *module;
    tilec_kernel *kernel;
    check(tilec_module_load(path, &module));
    check(tilec_kernel_create(module, NULL, &kernel));
    tilec_module_destroy(module);
    return kernel;
}

// A new stream on the GPU, or the interpreter if there is no GPU.
static inline tilec_stream open_stream(void) {
    tilec_stream stream = TILEC_CPU;
    if (tilec_gpu_count() > 0)
        check(tilec_stream_create(0, &stream));
    return stream;
}

// A row-major array on the stream's device, with every element set to `value`.
static inline tilec_value new_array(tilec_stream stream, tilec_dtype dtype, int rank, const int64_t *shape,
                                    double value) {
    tilec_value array = tilec_array(NULL, dtype, rank, shape, NULL);
    check(
        tilec_alloc(stream, (size_t)(shape[0] * array.strides[0]) * tilec_dtype_size(dtype), &array.as.data));
    check(tilec_fill(stream, array, tilec_float(value)));
    return array;
}

// Waits for the stream, and ends the program unless every element of a row-major array is `value`.
static inline void expect_all(tilec_stream stream, tilec_value array, float value) {
    int64_t count = array.shape[0] * array.strides[0];
    size_t bytes = (size_t)count * tilec_dtype_size(array.dtype);
    tilec_value raw = tilec_vector(malloc(bytes), array.dtype, count);
    tilec_value floats = tilec_vector(calloc((size_t)count, sizeof(float)), TILEC_F32, count);
    check(tilec_copy(stream, raw.as.data, array.as.data, bytes));
    check(tilec_synchronize(stream));
    check(tilec_convert(&floats, &raw));
    for (int64_t i = 0; i < count; i++)
        if (((float *)floats.as.data)[i] != value) {
            fprintf(stderr, "element %lld is %g, not %g\n", (long long)i, ((float *)floats.as.data)[i],
                    value);
            exit(EXIT_FAILURE);
        }
    free(raw.as.data);
    free(floats.as.data);
}

static inline double milliseconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

#endif
