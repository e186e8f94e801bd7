// Copies by the Tensor Memory Accelerator. Coordinates count elements, the innermost first.
// The formatter mistakes `::` in an asm statement for a scope.
// clang-format off

// An array and a box within it, as the host's cuTensorMapEncodeTiled describes them.
struct __align__(64) TensorMap {
    u64 encoding[16];
};

// Fetches a tensor map ahead of its first use.
__device__ __forceinline__ void tma_prefetch_map(const TensorMap *map) {
    asm volatile("prefetch.tensormap [%0];" :: "l"(map) : "memory");
}

// Orders ordinary writes to shared memory before later TMA and wgmma accesses.
__device__ __forceinline__ void fence_async_shared() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// How a load names its own block's shared memory. On sm_120 the older spelling becomes a slow call.
#if __CUDA_ARCH__ >= 1200
#define OWN_SHARED_SPACE ".shared::cta"
#else
#define OWN_SHARED_SPACE ".shared::cluster"
#endif

// Starts copying contiguous bytes to shared memory, and counts them on an mbarrier.
__device__ __forceinline__ void tma_load_bulk(u32 to, const void *from, int bytes, u32 barrier) {
    asm volatile("cp.async.bulk" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];"
                 :: "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(barrier)) : "memory");
}

// Closes a group of this thread's TMA stores.
__device__ __forceinline__ void tma_store_commit() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until all but the latest PENDING groups of this thread's TMA stores have read their shared memory.
template <int PENDING> __device__ __forceinline__ void tma_store_wait_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(PENDING) : "memory");
}

// Waits until all but the latest PENDING groups of this thread's TMA stores are complete.
template <int PENDING> __device__ __forceinline__ void tma_store_wait() {
    asm volatile("cp.async.bulk.wait_group %0;" :: "n"(PENDING) : "memory");
}

// Starts copying a box to shared memory, with zeros outside the array, and counts its bytes on an mbarrier.
__device__ __forceinline__ void tma_load_1d(u32 to, const TensorMap *map, u32 barrier, int c0) {
    asm volatile("cp.async.bulk.tensor.1d" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3}], [%2];"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)),
                    "r"(c0) : "memory");
}

// Starts copying a box to shared memory, with zeros outside the array, and counts its bytes on an mbarrier.
__device__ __forceinline__ void tma_load_2d(u32 to, const TensorMap *map, u32 barrier, int c0, int c1) {
    asm volatile("cp.async.bulk.tensor.2d" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %4}], [%2];"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)),
                    "r"(c0), "r"(c1) : "memory");
}

// Starts copying a box to shared memory, with zeros outside the array, and counts its bytes on an mbarrier.
__device__ __forceinline__ void tma_load_3d(u32 to, const TensorMap *map, u32 barrier,
                                            int c0, int c1, int c2) {
    asm volatile("cp.async.bulk.tensor.3d" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %4, %5}], [%2];"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)),
                    "r"(c0), "r"(c1), "r"(c2) : "memory");
}

// Starts copying a box to shared memory, with zeros outside the array, and counts its bytes on an mbarrier.
__device__ __forceinline__ void tma_load_4d(u32 to, const TensorMap *map, u32 barrier,
                                            int c0, int c1, int c2, int c3) {
    asm volatile("cp.async.bulk.tensor.4d" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %4, %5, %6}], [%2];"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3) : "memory");
}

// Starts copying a box to shared memory, with zeros outside the array, and counts its bytes on an mbarrier.
__device__ __forceinline__ void tma_load_5d(u32 to, const TensorMap *map, u32 barrier,
                                            int c0, int c1, int c2, int c3, int c4) {
    asm volatile("cp.async.bulk.tensor.5d" OWN_SHARED_SPACE ".global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%3, %4, %5, %6, %7}], [%2];"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3), "r"(c4) : "memory");
}

// Starts copying a box to the same place in each block of a mask, and counts it on the mbarrier of each.
__device__ __forceinline__ void tma_multicast_1d(u32 to, const TensorMap *map, u32 barrier, u16 blocks,
                                                 int c0) {
    asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%4}], [%2], %3;"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)), "h"(blocks),
                    "r"(c0) : "memory");
}

// Starts copying a box to the same place in each block of a mask, and counts it on the mbarrier of each.
__device__ __forceinline__ void tma_multicast_2d(u32 to, const TensorMap *map, u32 barrier, u16 blocks,
                                                 int c0, int c1) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%4, %5}], [%2], %3;"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)), "h"(blocks),
                    "r"(c0), "r"(c1) : "memory");
}

// Starts copying a box to the same place in each block of a mask, and counts it on the mbarrier of each.
__device__ __forceinline__ void tma_multicast_3d(u32 to, const TensorMap *map, u32 barrier, u16 blocks,
                                                 int c0, int c1, int c2) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%4, %5, %6}], [%2], %3;"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)), "h"(blocks),
                    "r"(c0), "r"(c1), "r"(c2) : "memory");
}

// Starts copying a box to the same place in each block of a mask, and counts it on the mbarrier of each.
__device__ __forceinline__ void tma_multicast_4d(u32 to, const TensorMap *map, u32 barrier, u16 blocks,
                                                 int c0, int c1, int c2, int c3) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%4, %5, %6, %7}], [%2], %3;"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)), "h"(blocks),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3) : "memory");
}

// Starts copying a box to the same place in each block of a mask, and counts it on the mbarrier of each.
__device__ __forceinline__ void tma_multicast_5d(u32 to, const TensorMap *map, u32 barrier, u16 blocks,
                                                 int c0, int c1, int c2, int c3, int c4) {
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%4, %5, %6, %7, %8}], [%2], %3;"
                 :: "r"(shared_address(to)), "l"(map), "r"(shared_address(barrier)), "h"(blocks),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3), "r"(c4) : "memory");
}

// Starts copying a box from shared memory, dropping what lies outside the array.
__device__ __forceinline__ void tma_store_1d(const TensorMap *map, u32 from, int c0) {
    asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%2}], [%1];"
                 :: "l"(map), "r"(shared_address(from)), "r"(c0) : "memory");
}

// Starts copying a box from shared memory, dropping what lies outside the array.
__device__ __forceinline__ void tma_store_2d(const TensorMap *map, u32 from, int c0, int c1) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];"
                 :: "l"(map), "r"(shared_address(from)), "r"(c0), "r"(c1) : "memory");
}

// Starts copying a box from shared memory, dropping what lies outside the array.
__device__ __forceinline__ void tma_store_3d(const TensorMap *map, u32 from, int c0, int c1, int c2) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];"
                 :: "l"(map), "r"(shared_address(from)), "r"(c0), "r"(c1), "r"(c2) : "memory");
}

// Starts copying a box from shared memory, dropping what lies outside the array.
__device__ __forceinline__ void tma_store_4d(const TensorMap *map, u32 from, int c0, int c1, int c2, int c3) {
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];"
                 :: "l"(map), "r"(shared_address(from)),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3) : "memory");
}

// Starts copying a box from shared memory, dropping what lies outside the array.
__device__ __forceinline__ void tma_store_5d(const TensorMap *map, u32 from,
                                             int c0, int c1, int c2, int c3, int c4) {
    asm volatile("cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5, %6}], [%1];"
                 :: "l"(map), "r"(shared_address(from)),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3), "r"(c4) : "memory");
}

// Starts adding a box from shared memory to the array, each element atomically.
__device__ __forceinline__ void tma_add_1d(const TensorMap *map, u32 from, int c0) {
    asm volatile("cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group"
                 " [%0, {%2}], [%1];"
                 :: "l"(map), "r"(shared_address(from)),
                    "r"(c0) : "memory");
}

// Starts adding a box from shared memory to the array, each element atomically.
__device__ __forceinline__ void tma_add_2d(const TensorMap *map, u32 from, int c0, int c1) {
    asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group"
                 " [%0, {%2, %3}], [%1];"
                 :: "l"(map), "r"(shared_address(from)),
                    "r"(c0), "r"(c1) : "memory");
}

// Starts adding a box from shared memory to the array, each element atomically.
__device__ __forceinline__ void tma_add_3d(const TensorMap *map, u32 from, int c0, int c1, int c2) {
    asm volatile("cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group"
                 " [%0, {%2, %3, %4}], [%1];"
                 :: "l"(map), "r"(shared_address(from)),
                    "r"(c0), "r"(c1), "r"(c2) : "memory");
}

// Starts adding a box from shared memory to the array, each element atomically.
__device__ __forceinline__ void tma_add_4d(const TensorMap *map, u32 from,
                                           int c0, int c1, int c2, int c3) {
    asm volatile("cp.reduce.async.bulk.tensor.4d.global.shared::cta.add.bulk_group"
                 " [%0, {%2, %3, %4, %5}], [%1];"
                 :: "l"(map), "r"(shared_address(from)),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3) : "memory");
}

// Starts adding a box from shared memory to the array, each element atomically.
__device__ __forceinline__ void tma_add_5d(const TensorMap *map, u32 from,
                                           int c0, int c1, int c2, int c3, int c4) {
    asm volatile("cp.reduce.async.bulk.tensor.5d.global.shared::cta.add.bulk_group"
                 " [%0, {%2, %3, %4, %5, %6}], [%1];"
                 :: "l"(map), "r"(shared_address(from)),
                    "r"(c0), "r"(c1), "r"(c2), "r"(c3), "r"(c4) : "memory");
}

// Starts bringing a multiple of 16 bytes into L2.
__device__ __forceinline__ void prefetch_to_l2(const void *from, int bytes) {
    if (bytes > 0)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" :: "l"(from), "r"(bytes));
}

// The same for at most one line, which is not worth a turn of the TMA unit.
__device__ __forceinline__ void prefetch_line_to_l2(const void *from, int bytes) {
    if (bytes > 0)
        asm volatile("prefetch.global.L2 [%0];" :: "l"(from));
}
