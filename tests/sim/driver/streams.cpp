// The simulated driver's streams, events and graphs. Work is done as it is issued, or kept by a capture.
#include <algorithm>
#include <chrono>
#include <utility>

#include "tests/sim/driver/driver.h"

using Instant = std::chrono::steady_clock::time_point;

struct CUevent_st {
    CUcontext context;
    bool is_timed;
    Instant recorded_at = {};
    std::weak_ptr<sim::Capture> capture = {};
};

struct CUgraph_st {
    std::vector<sim::Work> work;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUuserObject_st {
    std::shared_ptr<void> owner;
};

namespace sim {

static std::vector<std::shared_ptr<Capture>> captures;
static thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static bool is_default(CUstream stream) {
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

static std::shared_ptr<Capture> capture_of(CUstream stream) {
    return is_default(stream) ? nullptr : stream->capture;
}

static CUresult break_capture(Capture &capture, const char *call) {
    capture.is_broken = true;
    return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  format("%s is not permitted during a capture", call));
}

static void end_capture(const std::shared_ptr<Capture> &capture) {
    for (CUstream stream : capture->streams)
        stream->capture = nullptr;
    captures.erase(std::find(captures.begin(), captures.end(), capture));
}

CUresult check_no_capture_forbids(const char *call) {
    Lock lock;
    if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    for (const std::shared_ptr<Capture> &capture : captures) {
        bool is_global = capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture_mode == capture->mode;
        bool is_own = capture->thread == std::this_thread::get_id();
        if (is_global || (is_own && capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED))
            return break_capture(*capture, call);
    }
    return CUDA_SUCCESS;
}

CUcontext context_of(CUstream stream) {
    return is_default(stream) ? current_context() : stream->context;
}

CUresult enqueue(CUstream stream, Work work) {
    Lock lock;
    if (!context_of(stream))
        return CUDA_ERROR_INVALID_CONTEXT;
    std::shared_ptr<Capture> capture = capture_of(stream);
    if (!capture)
        work();
    else if (capture->is_broken)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    else
        capture->work.push_back(std::move(work));
    return CUDA_SUCCESS;
}

// Unlike a real fault, this one leaves the context usable, so that one test's failure spares the next.
CUresult synchronize(CUstream stream) {
    Lock lock;
    if (std::shared_ptr<Capture> capture = capture_of(stream))
        return break_capture(*capture, "synchronizing");
    CUcontext context = context_of(stream);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->fault.empty() ? CUDA_SUCCESS
                                  : refuse(CUDA_ERROR_LAUNCH_FAILED, std::exchange(context->fault, ""));
}

} // namespace sim

using namespace sim;

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned, int) {
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    *stream = new CUstream_st{current_context(), nullptr};
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult cuStreamDestroy(CUstream stream) {
    Lock lock;
    if (is_default(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    if (std::shared_ptr<Capture> capture = stream->capture) {
        capture->streams.erase(std::find(capture->streams.begin(), capture->streams.end(), stream));
        if (capture->origin == stream)
            end_capture(capture);
    }
    delete stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    *context = context_of(stream);
    return *context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
    static thread_local unsigned long long own_id = new_id();
    *id = stream == CU_STREAM_PER_THREAD ? own_id : is_default(stream) ? 0 : stream->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    return synchronize(stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
    return synchronize(stream);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    return enqueue(stream, [=] { function(data); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    Lock lock;
    if (is_default(stream))
        return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
    if (stream->capture)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    stream->capture =
        std::make_shared<Capture>(Capture{stream, mode, std::this_thread::get_id(), false, {stream}, {}});
    captures.push_back(stream->capture);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    Lock lock;
    *graph = nullptr;
    std::shared_ptr<Capture> capture = capture_of(stream);
    if (!capture || capture->origin != stream)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "no capture began on this stream");
    end_capture(capture);
    if (capture->is_broken)
        return refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error broke the capture");
    *graph = new CUgraph_st{std::move(capture->work)};
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    Lock lock;
    std::shared_ptr<Capture> capture = capture_of(stream);
    *status = !capture             ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->is_broken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

// Until a capture ends, it stands for its graph.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                              CUgraph *graph, const CUgraphNode **, size_t *) {
    Lock lock;
    if (std::shared_ptr<Capture> capture = capture_of(stream)) {
        *id = capture->id;
        *graph = reinterpret_cast<CUgraph>(capture.get());
    }
    return cuStreamIsCapturing(stream, status);
}

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned, unsigned) {
    *object = new CUuserObject_st{std::shared_ptr<void>(data, destroy)};
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
    Lock lock;
    for (const std::shared_ptr<Capture> &capture : captures) {
        if (reinterpret_cast<CUgraph>(capture.get()) == graph && count == 1 &&
            flags == CU_GRAPH_USER_OBJECT_MOVE) {
            capture->work.push_back([owner = object->owner] {});
            delete object;
            return CUDA_SUCCESS;
        }
    }
    return refuse(CUDA_ERROR_NOT_SUPPORTED, "only moving an object into a capture is simulated");
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    std::swap(*mode, capture_mode);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    *event = new CUevent_st{current_context(), !(flags & CU_EVENT_DISABLE_TIMING)};
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    delete event;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    Lock lock;
    if (event->context != context_of(stream))
        return refuse(CUDA_ERROR_INVALID_HANDLE, "the event and the stream belong to different contexts");
    event->capture = capture_of(stream);
    event->recorded_at = capture_of(stream) ? Instant() : std::chrono::steady_clock::now();
    return CUDA_SUCCESS;
}

// Waiting for a captured event draws the stream into that capture.
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
    Lock lock;
    std::shared_ptr<Capture> capture = event->capture.lock();
    if (!capture || capture == capture_of(stream))
        return CUDA_SUCCESS;
    if (is_default(stream) || stream->capture)
        return break_capture(*capture, "joining the default stream or another capture");
    stream->capture = capture;
    capture->streams.push_back(stream);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    Lock lock;
    CUstream_st stream = {event->context, event->capture.lock()};
    return synchronize(&stream);
}

CUresult cuEventQuery(CUevent event) {
    return cuEventSynchronize(event);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    Lock lock;
    for (CUevent event : {start, end})
        if (!event->is_timed || event->recorded_at == Instant())
            return refuse(CUDA_ERROR_INVALID_HANDLE, "an event is untimed, or has not been recorded");
    *milliseconds = std::chrono::duration<float, std::milli>(end->recorded_at - start->recorded_at).count();
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long) {
    *executable = new CUgraphExec_st{*graph};
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    Lock lock;
    if (std::shared_ptr<Capture> capture = capture_of(stream))
        return break_capture(*capture, "launching a graph");
    return enqueue(stream, [executable] {
        for (const Work &work : executable->work)
            work();
    });
}

CUresult cuGraphDestroy(CUgraph graph) {
    delete graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    delete executable;
    return CUDA_SUCCESS;
}
