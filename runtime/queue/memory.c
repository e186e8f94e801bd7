// Allocates, frees and copies memory in stream order.
#include <stdlib.h>

#include "runtime/cuda/driver.h"
#include "runtime/queue/cpu_queue.h"
#include "support/bits.h"

enum {
    HOST_ALIGNMENT = 256, // as on a GPU, so that both devices see the same alignments
    // The device's default pool gives all back at each synchronization, which makes scratch arrays slow.
    POOL_KEPT_BYTES = 64 << 20,
    BATCH_LENGTH = 128,
};

static tilec_status create_pool(Gpu *gpu) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->device}};
    CUstreamCaptureMode mode = relax_capture_mode(gpu->driver);
    tilec_status status = DRIVER_CALL(gpu->driver, cuMemPoolCreate, &gpu->pool, &properties);
    if (!status)
        status = DRIVER_CALL(gpu->driver, cuMemPoolSetAttribute, gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                             &(cuuint64_t){POOL_KEPT_BYTES});
    restore_capture_mode(gpu->driver, mode);
    return status;
}

static tilec_status alloc_on_host(size_t bytes, void **memory) {
    if (posix_memalign(memory, HOST_ALIGNMENT, bytes) != 0)
        return FAIL(TILEC_ERROR_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
    return TILEC_OK;
}

tilec_status tilec_alloc(tilec_stream stream, size_t bytes, void **memory) {
    REQUIRE_POINTER(memory);
    *memory = NULL;
    if (bytes == 0)
        return TILEC_OK;
    if (stream == TILEC_CPU)
        return alloc_on_host(bytes, memory);
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    pthread_mutex_lock(&gpu->lock);
    tilec_status status = gpu->pool ? TILEC_OK : create_pool(gpu);
    pthread_mutex_unlock(&gpu->lock);
    TRY(status);
    CUdeviceptr address;
    CUresult result = gpu->driver->cuMemAllocFromPoolAsync(&address, bytes, gpu->pool, stream);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return FAIL(TILEC_ERROR_MEMORY, "out of GPU memory: cannot allocate %zu bytes", bytes);
    TRY(driver_status(gpu->driver, result, "cuMemAllocFromPoolAsync"));
    memcpy(memory, &address, sizeof *memory);
    return TILEC_OK;
}

static void free_on_host(void *data) {
    free(*(void **)data);
}

tilec_status tilec_free(tilec_stream stream, void *memory) {
    if (!memory)
        return TILEC_OK;
    if (stream == TILEC_CPU)
        return cpu_submit((CpuWork){NULL, free_on_host, &memory, sizeof memory});
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    return DRIVER_CALL(gpu->driver, cuMemFreeAsync, device_address(memory), stream);
}

tilec_status tilec_alloc_pinned(tilec_stream stream, size_t bytes, void **memory) {
    REQUIRE_POINTER(memory);
    if (bytes == 0 || stream == TILEC_CPU)
        return tilec_alloc(TILEC_CPU, bytes, memory);
    Gpu *gpu;
    *memory = NULL;
    TRY(current_gpu(stream, &gpu));
    return DRIVER_CALL(gpu->driver, cuMemHostAlloc, memory, bytes,
                       CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
}

tilec_status tilec_free_pinned(tilec_stream stream, void *memory) {
    if (!memory || stream == TILEC_CPU) {
        free(memory);
        return TILEC_OK;
    }
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    return DRIVER_CALL(gpu->driver, cuMemFreeHost, memory);
}

static tilec_status copy_on_host(void *data) {
    const tilec_transfer *transfer = data;
    memmove(transfer->to, transfer->from, transfer->bytes);
    return TILEC_OK;
}

tilec_status tilec_copy(tilec_stream stream, void *to, const void *from, size_t bytes) {
    if (bytes == 0)
        return TILEC_OK;
    REQUIRE_POINTER(to);
    REQUIRE_POINTER(from);
    if (stream == TILEC_CPU) {
        tilec_transfer transfer = {.to = to, .from = from, .bytes = bytes};
        return cpu_submit((CpuWork){copy_on_host, NULL, &transfer, sizeof transfer});
    }
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    return DRIVER_CALL(gpu->driver, cuMemcpyAsync, device_address(to), device_address(from), bytes, stream);
}

static CUmemLocation location_hint(const Gpu *gpu, tilec_location location) {
    if (location == TILEC_LOCATION_GPU)
        return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->device};
    return (CUmemLocation){.type = location == TILEC_LOCATION_HOST ? CU_MEM_LOCATION_TYPE_HOST
                                                                   : CU_MEM_LOCATION_TYPE_INVALID};
}

static tilec_status submit_batch(const Gpu *gpu, tilec_stream stream, const tilec_transfer *transfers,
                                 int count) {
    static const CUmemcpySrcAccessOrder orders[] = {
        [TILEC_READ_IN_STREAM_ORDER] = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
        [TILEC_READ_DURING_CALL] = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL,
        [TILEC_READ_ANY_TIME] = CU_MEMCPY_SRC_ACCESS_ORDER_ANY,
    };
    CUdeviceptr to[BATCH_LENGTH], from[BATCH_LENGTH];
    size_t bytes[BATCH_LENGTH], firsts[BATCH_LENGTH], copies = 0, runs = 0;
    CUmemcpyAttributes attributes[BATCH_LENGTH];
    for (const tilec_transfer *transfer = transfers; transfer < transfers + count; transfer++) {
        if (transfer->bytes == 0)
            continue;
        attributes[runs] = (CUmemcpyAttributes){.srcAccessOrder = orders[transfer->order],
                                                .srcLocHint = location_hint(gpu, transfer->from_location),
                                                .dstLocHint = location_hint(gpu, transfer->to_location)};
        if (runs == 0 || memcmp(&attributes[runs], &attributes[runs - 1], sizeof *attributes) != 0)
            firsts[runs++] = copies;
        to[copies] = device_address(transfer->to);
        from[copies] = device_address(transfer->from);
        bytes[copies++] = transfer->bytes;
    }
    if (copies == 0)
        return TILEC_OK;
    const Driver *driver = gpu->driver;
#if CUDA_VERSION >= 13000
    if (driver->copy_batch_13)
        return driver_status(driver,
                             driver->copy_batch_13(to, from, bytes, copies, attributes, firsts, runs, stream),
                             "cuMemcpyBatchAsync");
#endif
    size_t failed;
    return driver_status(
        driver, driver->copy_batch_12(to, from, bytes, copies, attributes, firsts, runs, &failed, stream),
        "cuMemcpyBatchAsync");
}

static bool driver_batches(const Driver *driver) {
#if CUDA_VERSION >= 13000
    if (driver->copy_batch_13)
        return true;
#endif
    return driver->copy_batch_12;
}

static tilec_status check_transfers(const tilec_transfer *transfers, int count, bool *read_during_call) {
    for (int i = 0; i < count; i++) {
        const tilec_transfer *transfer = &transfers[i];
        if (transfer->bytes && (!transfer->to || !transfer->from))
            return FAIL(TILEC_ERROR_ARGUMENT, "transfer %d has a NULL pointer", i);
        if ((unsigned)transfer->order > TILEC_READ_ANY_TIME)
            return FAIL(TILEC_ERROR_ARGUMENT, "transfer %d has an unknown access order", i);
        *read_during_call |= transfer->order == TILEC_READ_DURING_CALL;
    }
    return TILEC_OK;
}

tilec_status tilec_copy_batch(tilec_stream stream, const tilec_transfer *transfers, int count) {
    if (count <= 0)
        return TILEC_OK;
    REQUIRE_POINTER(transfers);
    bool read_during_call = false, capturing = cpu_is_capturing();
    TRY(check_transfers(transfers, count, &read_during_call));
    Gpu *gpu = NULL;
    if (stream != TILEC_CPU) {
        TRY(current_gpu(stream, &gpu));
        TRY(is_capturing(gpu, stream, &capturing));
    }
    if (capturing && read_during_call)
        return FAIL(TILEC_ERROR_ARGUMENT, "a graph cannot hold a transfer with TILEC_READ_DURING_CALL");
    // The driver takes batches neither on the default stream nor into a graph.
    if (gpu && driver_batches(gpu->driver) && stream && stream != CU_STREAM_LEGACY && !capturing) {
        for (int done = 0; done < count; done += min_int(count - done, BATCH_LENGTH))
            TRY(submit_batch(gpu, stream, transfers + done, min_int(count - done, BATCH_LENGTH)));
        return TILEC_OK;
    }
    for (int i = 0; i < count; i++)
        TRY(tilec_copy(stream, transfers[i].to, transfers[i].from, transfers[i].bytes));
    return gpu && read_during_call ? DRIVER_CALL(gpu->driver, cuStreamSynchronize, stream) : TILEC_OK;
}
