// Captures the work of a stream, and replays it.
#include <stdlib.h>

#include "runtime/cuda/driver.h"
#include "runtime/queue/cpu_queue.h"

struct tilec_graph {
    const Driver *driver; // NULL on the CPU
    CUgraphExec executable;
    CpuCommand *commands;
};

tilec_status tilec_capture_begin(tilec_stream stream) {
    if (stream == TILEC_CPU)
        return cpu_capture_begin();
    if (!stream || stream == CU_STREAM_LEGACY)
        return FAIL(TILEC_ERROR_ARGUMENT, "the default stream cannot be captured; use tilec_stream_create");
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    return DRIVER_CALL(gpu->driver, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static tilec_status end_gpu_capture(tilec_stream stream, tilec_graph *graph) {
    Gpu *gpu;
    CUgraph captured;
    TRY(current_gpu(stream, &gpu));
    graph->driver = gpu->driver;
    TRY(DRIVER_CALL(gpu->driver, cuStreamEndCapture, stream, &captured));
    // The flag lets a graph that allocates, and does not free, be launched again.
    tilec_status status = DRIVER_CALL(gpu->driver, cuGraphInstantiateWithFlags, &graph->executable, captured,
                                      CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    gpu->driver->cuGraphDestroy(captured);
    return status;
}

static void release(const tilec_graph *graph) {
    if (graph->driver)
        graph->driver->cuGraphExecDestroy(graph->executable);
    cpu_commands_free(graph->commands);
}

tilec_status tilec_capture_end(tilec_stream stream, tilec_graph **graph) {
    REQUIRE_POINTER(graph);
    tilec_graph ended = {0};
    *graph = NULL;
    TRY(stream == TILEC_CPU ? cpu_capture_end(&ended.commands) : end_gpu_capture(stream, &ended));
    if (!(*graph = malloc(sizeof **graph))) {
        release(&ended);
        return FAIL_OUT_OF_MEMORY();
    }
    **graph = ended;
    return TILEC_OK;
}

tilec_status tilec_graph_launch(tilec_graph *graph, tilec_stream stream) {
    REQUIRE_POINTER(graph);
    if ((stream == TILEC_CPU) != !graph->driver)
        return FAIL(TILEC_ERROR_ARGUMENT, "the graph was captured on %s, and runs only there",
                    graph->driver ? "a GPU" : "the CPU");
    if (stream == TILEC_CPU)
        return cpu_replay(graph->commands);
    Gpu *gpu;
    TRY(current_gpu(stream, &gpu));
    gpu->several_kernels = true;
    return DRIVER_CALL(gpu->driver, cuGraphLaunch, graph->executable, stream);
}

void tilec_graph_destroy(tilec_graph *graph) {
    if (graph)
        release(graph);
    free(graph);
}
