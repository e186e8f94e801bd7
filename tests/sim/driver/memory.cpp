// The simulated driver's memory: host memory whose bounds it knows, poisoned when new.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tests/sim/driver/driver.h"

namespace sim {

constexpr size_t ALIGNMENT = 256, MOST_POISONED_BYTES = 64 << 20;
constexpr int POISON = 0xff;

// Never destroyed, since a graph may give its memory back while the process exits.
static Allocations &live = *new Allocations;

const Allocations &allocations() {
    return live;
}

static char *pointer(CUdeviceptr address) {
    return reinterpret_cast<char *>(address);
}

static void poison(void *start, size_t bytes) {
    memset(start, POISON, std::min(bytes, MOST_POISONED_BYTES));
}

static CUresult allocate(void **start, size_t bytes) {
    Lock lock;
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (bytes == 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    // The spare byte keeps the next allocation from starting where this one ends.
    if (bytes > DEVICE_BYTES || posix_memalign(start, ALIGNMENT, bytes + 1))
        return refuse(CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
    live[static_cast<char *>(*start)] = bytes;
    poison(*start, bytes);
    return CUDA_SUCCESS;
}

static CUresult release(void *start) {
    Lock lock;
    if (start && !live.erase(static_cast<char *>(start)))
        return refuse(CUDA_ERROR_INVALID_VALUE, format("%p is freed, but is not allocated", start));
    free(start);
    return CUDA_SUCCESS;
}

// A copy may also take ordinary host memory, but not run off the end of an allocation.
static CUresult check_range(const char *start, size_t bytes, bool may_be_pageable) {
    Lock lock;
    auto above = live.upper_bound(start);
    const char *end = above == live.begin() ? nullptr : std::prev(above)->first + std::prev(above)->second;
    if (bytes == 0 || (start < end ? start + bytes <= end : may_be_pageable && start))
        return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_VALUE,
                  format("%zu bytes at %p lie outside every allocation", bytes, start));
}

template <class T>
static CUresult fill(CUdeviceptr start, size_t pitch, T value, size_t width, size_t rows, CUstream stream) {
    if (start % sizeof(T) || pitch % sizeof(T) || (rows > 1 && pitch < width * sizeof(T)))
        return refuse(CUDA_ERROR_INVALID_VALUE, "a fill is misaligned, or its rows overlap");
    if (CUresult error =
            check_range(pointer(start), rows ? (rows - 1) * pitch + width * sizeof(T) : 0, false))
        return error;
    return enqueue(stream, [=] {
        for (size_t row = 0; row < rows; row++)
            std::fill_n(reinterpret_cast<T *>(start + row * pitch), width, value);
    });
}

} // namespace sim

using namespace sim;

CUresult cuMemHostAlloc(void **start, size_t bytes, unsigned) {
    CUresult error = check_no_capture_forbids("an allocation");
    return error ? error : allocate(start, bytes);
}

CUresult cuMemFreeHost(void *start) {
    CUresult error = check_no_capture_forbids("freeing memory");
    return error ? error : release(start);
}

CUresult cuMemAlloc(CUdeviceptr *start, size_t bytes) {
    return cuMemHostAlloc(reinterpret_cast<void **>(start), bytes, 0);
}

CUresult cuMemFree(CUdeviceptr start) {
    return cuMemFreeHost(pointer(start));
}

CUresult cuMemAllocAsync(CUdeviceptr *start, size_t bytes, CUstream stream) {
    *start = 0;
    if (bytes == 0)
        return CUDA_SUCCESS;
    CUresult error = allocate(reinterpret_cast<void **>(start), bytes);
    return error ? error : enqueue(stream, [start = pointer(*start), bytes] { poison(start, bytes); });
}

// A graph uses the memory again at each launch, so it keeps it for as long as it keeps the work.
CUresult cuMemFreeAsync(CUdeviceptr start, CUstream stream) {
    if (CUresult error = check_range(pointer(start), start != 0, false))
        return error;
    return enqueue(stream, [owner = std::shared_ptr<void>(pointer(start), release)] {});
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    *pool = reinterpret_cast<CUmemoryPool>(&live);
    bool is_valid = properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                    properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                    properties->location.id < setting("TILEC_SIM_GPUS", 1);
    return is_valid ? check_no_capture_forbids("cuMemPoolCreate") : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void *) {
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *start, size_t bytes, CUmemoryPool, CUstream stream) {
    return cuMemAllocAsync(start, bytes, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    for (CUdeviceptr start : {to, from})
        if (CUresult error = check_range(pointer(start), bytes, true))
            return error;
    return enqueue(stream, [=] { std::copy_n(pointer(from), bytes, pointer(to)); });
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    CUresult error = cuMemcpyAsync(to, from, bytes, nullptr);
    return error ? error : synchronize(nullptr);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    return cuMemcpy(to, reinterpret_cast<CUdeviceptr>(from), bytes);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    return cuMemcpy(reinterpret_cast<CUdeviceptr>(to), from, bytes);
}

// The copies of a batch have no order, so the last goes first.
CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *first_copies, size_t attribute_count,
                            CUstream stream) {
    if (!stream || stream == CU_STREAM_LEGACY)
        return refuse(CUDA_ERROR_INVALID_VALUE, "a batch of copies cannot use the legacy stream");
    if (count == 0 || attribute_count == 0 || attribute_count > count || first_copies[0] != 0)
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "a batch needs copies, and attributes from its first copy on");
    for (size_t i = 0; i < attribute_count; i++)
        if (attributes[i].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_INVALID)
            return refuse(CUDA_ERROR_INVALID_VALUE, "a batch of copies needs an access order");
    for (size_t i = count; i-- > 0;)
        if (CUresult error = cuMemcpyAsync(to[i], from[i], bytes[i], stream))
            return error;
    return CUDA_SUCCESS;
}

#define FILLS(BITS, Type)                                                                                    \
    CUresult cuMemsetD##BITS##Async(CUdeviceptr start, Type value, size_t count, CUstream stream) {          \
        return fill(start, 0, value, count, 1, stream);                                                      \
    }                                                                                                        \
    CUresult cuMemsetD2D##BITS##Async(CUdeviceptr start, size_t pitch, Type value, size_t width,             \
                                      size_t rows, CUstream stream) {                                        \
        return fill(start, pitch, value, width, rows, stream);                                               \
    }

FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)

CUresult cuMemPoolDestroy(CUmemoryPool) {
    return CUDA_SUCCESS;
}
