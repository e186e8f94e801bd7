// Each stream has its workspace, and so has each stream of each capture, since graphs may run at any time.
#include "runtime/launch/workspace.h"

#include <stdlib.h>

enum {
    SMALLEST_BYTES = 1 << 20,
    // Nothing tells when a stream is gone, so what streams keep has a limit.
    STREAMS_KEEP_BYTES = 256 << 20,
};

typedef struct Owner {
    cuuint64_t capture;
    unsigned long long stream;
} Owner;

// One that is outgrown stays, as a launch may be about to use it. Sizes double, so that at most doubles them.
typedef struct Workspace {
    struct Workspace *next;
    Owner owner;
    void *memory;
    size_t partial_bytes;
    atomic_bool is_abandoned; // its graph, and all made from that, are gone
} Workspace;

static tilec_status allocate(const Gpu *gpu, tilec_stream stream, size_t partial_bytes, void **memory) {
    TRY(tilec_alloc(stream, COUNTER_BYTES + partial_bytes, memory));
    tilec_status status =
        DRIVER_CALL(gpu->driver, cuMemsetD8Async, device_address(*memory), 0, COUNTER_BYTES, stream);
    if (status)
        gpu->driver->cuMemFreeAsync(device_address(*memory), stream);
    return status;
}

// The driver calls this in a thread that may not use it.
static void CUDA_CB abandon(void *workspace) {
    ((Workspace *)workspace)->is_abandoned = true;
}

static void free_abandoned(Gpu *gpu, tilec_stream stream) {
    pthread_mutex_lock(&gpu->lock);
    for (Workspace **link = &gpu->graph_workspaces, *workspace; (workspace = *link);) {
        if (!workspace->is_abandoned) {
            link = &workspace->next;
            continue;
        }
        *link = workspace->next;
        gpu->driver->cuMemFreeAsync(device_address(workspace->memory), stream);
        free(workspace);
    }
    pthread_mutex_unlock(&gpu->lock);
}

// It is made beside the capture: a graph with allocation nodes is slower, and can be instantiated only once.
static tilec_status allocate_for_graph(Gpu *gpu, Workspace *workspace) {
    tilec_stream aside;
    TRY(tilec_stream_create(0, &aside));
    free_abandoned(gpu, aside);
    tilec_status status = allocate(gpu, aside, workspace->partial_bytes, &workspace->memory);
    if (!status)
        status = DRIVER_CALL(gpu->driver, cuStreamSynchronize, aside);
    tilec_stream_destroy(aside);
    return status;
}

static tilec_status hand_to_graph(const Driver *driver, Workspace *workspace, CUgraph graph) {
    CUuserObject object;
    TRY(DRIVER_CALL(driver, cuUserObjectCreate, &object, workspace, abandon, 1,
                    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    return DRIVER_CALL(driver, cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
}

static tilec_status add_workspace(Gpu *gpu, tilec_stream stream, CUgraph graph, Workspace **list, Owner owner,
                                  size_t partial_bytes, void **memory) {
    Workspace *workspace = calloc(1, sizeof *workspace);
    if (!workspace)
        return FAIL_OUT_OF_MEMORY();
    workspace->owner = owner;
    for (workspace->partial_bytes = SMALLEST_BYTES; workspace->partial_bytes < partial_bytes;)
        workspace->partial_bytes *= 2;
    tilec_status status = graph ? allocate_for_graph(gpu, workspace)
                                : allocate(gpu, stream, workspace->partial_bytes, &workspace->memory);
    if (!status && graph)
        status = hand_to_graph(gpu->driver, workspace, graph);
    if (status) {
        free(workspace);
        return status;
    }
    *memory = workspace->memory;
    pthread_mutex_lock(&gpu->lock);
    workspace->next = *list;
    *list = workspace;
    pthread_mutex_unlock(&gpu->lock);
    return TILEC_OK;
}

// `*graph` is NULL unless the stream is being captured.
static tilec_status identify(const Driver *driver, tilec_stream stream, Owner *owner, CUgraph *graph) {
    CUstreamCaptureStatus status;
    TRY(DRIVER_CALL(driver, capture_info, stream, &status, &owner->capture, graph, NULL, NULL));
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return driver_failure(driver, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "cuLaunchKernelEx");
    if (status == CU_STREAM_CAPTURE_STATUS_NONE) {
        *graph = NULL;
        owner->capture = 0;
        return DRIVER_CALL(driver, cuStreamGetId, stream, &owner->stream); // a handle may be used again
    }
    owner->stream = stream == CU_STREAM_PER_THREAD ? (uintptr_t)pthread_self() : (uintptr_t)stream;
    return TILEC_OK;
}

tilec_status find_workspace(Gpu *gpu, tilec_stream stream, size_t partial_bytes, void **memory,
                            bool *is_temporary) {
    Owner owner;
    CUgraph graph;
    TRY(identify(gpu->driver, stream, &owner, &graph));
    Workspace **list = graph ? &gpu->graph_workspaces : &gpu->stream_workspaces;
    size_t kept = 0;
    *memory = NULL;
    pthread_mutex_lock(&gpu->lock);
    for (const Workspace *workspace = *list; workspace && !*memory; workspace = workspace->next) {
        kept += workspace->partial_bytes;
        if (workspace->owner.capture == owner.capture && workspace->owner.stream == owner.stream &&
            workspace->partial_bytes >= partial_bytes)
            *memory = workspace->memory;
    }
    pthread_mutex_unlock(&gpu->lock);
    *is_temporary = !*memory && !graph && kept + partial_bytes > STREAMS_KEEP_BYTES;
    if (*memory)
        return TILEC_OK;
    CUstreamCaptureMode mode = relax_capture_mode(gpu->driver);
    tilec_status status = *is_temporary
                              ? allocate(gpu, stream, partial_bytes, memory)
                              : add_workspace(gpu, stream, graph, list, owner, partial_bytes, memory);
    restore_capture_mode(gpu->driver, mode);
    return status;
}
