// Sets all elements of an array to one value: by memset where that can, else by a kernel.

#include "runtime/base/value.h"
#include "runtime/launch/launch.h"
#include "runtime/queue/cpu_queue.h"

// Any array is one of rank 8, and any element is an unsigned integer.
static const char FILL_SOURCE[] =
    "kernel fill(x: mut T[A, B, C, D, E, F, G, H], value: T)\n"
    "    grid cdiv(A * B * C * D * E * F * G * H, 512)\n"
    "{\n"
    "    let h = bid(0) * 512 + arange(512);\n"
    "    let g = h / H; let f = g / G; let e = f / F; let d = e / E;\n"
    "    let c = d / D; let b = c / C; let a = b / B;\n"
    "    scatter(x, [a, b % B, c % C, d % D, e % E, f % F, g % G, h % H], value);\n"
    "}\n";

static tilec_dtype unsigned_dtype(size_t bytes) {
    return bytes == 1 ? TILEC_U8 : bytes == 2 ? TILEC_U16 : bytes == 4 ? TILEC_U32 : TILEC_U64;
}

static tilec_status create_fill_kernel(tilec_kernel **kernel) {
    tilec_module *module;
    TRY(tilec_module_parse("<fill>", FILL_SOURCE, sizeof FILL_SOURCE - 1, &module));
    tilec_status status = tilec_kernel_create(module, NULL, kernel);
    tilec_module_destroy(module);
    return status;
}

static tilec_status fill_by_kernel(Gpu *gpu, tilec_stream stream, const tilec_value *array, uint64_t bits) {
    pthread_mutex_lock(&gpu->lock);
    tilec_status status = gpu->fill_kernel ? TILEC_OK : create_fill_kernel(&gpu->fill_kernel);
    pthread_mutex_unlock(&gpu->lock);
    TRY(status);
    int64_t shape[MAX_RANK], strides[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++) {
        int64_t own = axis - (MAX_RANK - array->rank);
        shape[axis] = own < 0 ? 1 : array->shape[own];
        strides[axis] = own < 0 ? 0 : array->strides[own];
    }
    tilec_dtype dtype = unsigned_dtype(tilec_dtype_size(array->dtype));
    tilec_value args[] = {tilec_array(array->as.data, dtype, MAX_RANK, shape, strides), tilec_uint(bits)};
    return tilec_launch(gpu->fill_kernel, args, COUNT_OF(args), stream, NULL);
}

static tilec_status fill_on_gpu(tilec_stream stream, const tilec_value *array, uint64_t bits) {
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    size_t bytes = tilec_dtype_size(array->dtype);
    if (!array_is_dense(array) || (bytes == 8 && bits >> 32 != (uint32_t)bits))
        return fill_by_kernel(gpu, stream, array, bits);
    Span span = array_span(array);
    CUdeviceptr start = device_address(span.start);
    if (bytes == 1)
        return DRIVER_CALL(gpu->driver, cuMemsetD8Async, start, (uint8_t)bits, span.bytes, stream);
    if (bytes == 2)
        return DRIVER_CALL(gpu->driver, cuMemsetD16Async, start, (uint16_t)bits, span.bytes / 2, stream);
    return DRIVER_CALL(gpu->driver, cuMemsetD32Async, start, (uint32_t)bits, span.bytes / 4, stream);
}

typedef struct HostFill {
    tilec_value array;
    uint64_t bits;
} HostFill;

static tilec_status fill_on_host(void *data) {
    HostFill *fill = data;
    const tilec_value *array = &fill->array;
    tilec_value repeated =
        tilec_array(&fill->bits, array->dtype, (int)array->rank, array->shape, (int64_t[MAX_RANK]){0});
    return tilec_convert(array, &repeated);
}

tilec_status fill_array(tilec_stream stream, const tilec_value *array, uint64_t bits) {
    if (array_is_empty(array))
        return TILEC_OK;
    if (stream == TILEC_CPU)
        return cpu_submit((CpuWork){fill_on_host, NULL, &(HostFill){*array, bits}, sizeof(HostFill)});
    return fill_on_gpu(stream, array, bits);
}

tilec_status tilec_fill(tilec_stream stream, tilec_value array, tilec_value scalar) {
    if (array_defect(&array))
        return FAIL(TILEC_ERROR_ARGUMENT, "tilec_fill: the first value %s", array_defect(&array));
    if (array_overlaps_itself(&array))
        return FAIL(TILEC_ERROR_ARGUMENT, "tilec_fill: the array overlaps itself");
    if (!is_scalar(&scalar))
        return FAIL(TILEC_ERROR_ARGUMENT, "tilec_fill: the second value is not a scalar");
    return fill_array(stream, &array, scalar_bits(&scalar, (DType)array.dtype));
}
