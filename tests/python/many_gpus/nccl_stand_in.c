// What examples/nccl needs of NCCL, for the simulator's GPUs. Its all-reduce waits for each rank's stream,
// and adds on the host. It declares the functions itself, since NCCL's header is not everywhere.
#include <assert.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

enum { MAX_RANKS = 16, NCCL_SUM = 0, NCCL_BFLOAT16 = 9 };

static struct {
    int ranks, arrived;
    size_t count;
    const void *terms[MAX_RANKS];
    void *sums[MAX_RANKS], *streams[MAX_RANKS];
} group;

static int drive(const char *name, uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth) {
    int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    *(void **)&function = dlsym(dlopen(getenv("TILEC_CUDA_DRIVER"), RTLD_NOW), name);
    return function(first, second, third, fourth);
}

static int copy(void *to, const void *from, int rank) {
    uintptr_t stream = (uintptr_t)group.streams[rank];
    return drive("cuMemcpyAsync", (uintptr_t)to, (uintptr_t)from, group.count * sizeof(uint16_t), stream) ||
           drive("cuStreamSynchronize", stream, 0, 0, 0);
}

static uint16_t add_bf16(uint16_t a, uint16_t b) {
    union {
        uint32_t bits;
        float value;
    } left = {(uint32_t)a << 16}, right = {(uint32_t)b << 16};
    left.value += right.value;
    return (uint16_t)((left.bits + 0x8000) >> 16);
}

const char *ncclGetErrorString(int result) {
    return result ? "the stand-in failed" : "no error";
}

int ncclCommInitAll(intptr_t *communicators, int ranks, const int *devices) {
    assert(!devices && ranks <= MAX_RANKS);
    for (group.ranks = 0; group.ranks < ranks; group.ranks++)
        communicators[group.ranks] = group.ranks;
    return 0;
}

int ncclCommDestroy(intptr_t rank) {
    return rank >= group.ranks;
}

int ncclMemAlloc(void **memory, size_t bytes) {
    return drive("cuMemAlloc_v2", (uintptr_t)memory, bytes, 0, 0);
}

int ncclMemFree(void *memory) {
    return drive("cuMemFree_v2", (uintptr_t)memory, 0, 0, 0);
}

int ncclGroupStart(void) {
    group.arrived = 0;
    return 0;
}

int ncclAllReduce(const void *term, void *sum, size_t count, int type, int operation, intptr_t rank,
                  void *stream) {
    assert(type == NCCL_BFLOAT16 && operation == NCCL_SUM);
    group.arrived++;
    group.count = count;
    group.terms[rank] = term;
    group.sums[rank] = sum;
    group.streams[rank] = stream;
    return 0;
}

int ncclGroupEnd(void) {
    uint16_t *sum = calloc(2 * group.count, sizeof *sum);
    assert(sum && group.arrived == group.ranks);
    uint16_t *term = sum + group.count;
    int failed = 0;
    for (int rank = 0; rank < group.ranks; rank++) {
        failed |= copy(term, group.terms[rank], rank);
        for (size_t i = 0; i < group.count; i++)
            sum[i] = add_bf16(sum[i], term[i]);
    }
    for (int rank = 0; rank < group.ranks; rank++)
        failed |= copy(group.sums[rank], sum, rank);
    free(sum);
    return failed;
}
