// libtilec: compiles .tile kernels and launches them, on a CUDA GPU or on the CPU interpreter.
//
//     tilec_module *module;
//     tilec_kernel *add;
//     tilec_module_load("add.tile", &module);
//     tilec_kernel_create(module, "add", &add);
//     tilec_value args[] = {tilec_vector(a, TILEC_F32, n), tilec_vector(b, TILEC_F32, n),
//                           tilec_vector(c, TILEC_F32, n)};
//     tilec_launch(add, args, 3, stream, NULL);
//
// Every function may be called from any thread. None exits or aborts, and only a kernel's own `print` prints.
// The CUDA driver and NVRTC are opened when they are first needed.
#ifndef TILEC_H
#define TILEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

#define TILEC_VERSION "0.1.0"

// The TILEC_VERSION of the library that is loaded.
const char *tilec_version(void);

// ---- Errors ----

typedef enum tilec_status {
    TILEC_OK,
    TILEC_ERROR_PROGRAM,     // the source is wrong, or wrong for these constants or this GPU
    TILEC_ERROR_ARGUMENT,    // the arguments do not suit the kernel or the call
    TILEC_ERROR_ASSERTION,   // an `assert` in a kernel failed
    TILEC_ERROR_FILE,        // a file could not be read or written
    TILEC_ERROR_MEMORY,      // host or GPU memory ran out
    TILEC_ERROR_UNAVAILABLE, // there is no driver, no NVRTC or no suitable GPU
    TILEC_ERROR_CUDA,        // the driver or NVRTC failed
    TILEC_ERROR_CANCELLED,   // a callback asked to stop
    TILEC_ERROR_SANITIZER,   // `tilec_options.sanitize` found a fault
} tilec_status;

// Describes the calling thread's last failure, until its next call that gives a status. One that has a place
// in the source reads "FILE:LINE:COL: error: ..." and goes on for several lines. There is no final newline.
const char *tilec_error_message(void);

// Lets this thread's later calls be stopped. While one compiles or runs on TILEC_CPU, it asks `stop` about
// every 50 ms, in this thread, and fails with TILEC_ERROR_CANCELLED if that returns true. A kernel that is
// stopped leaves its arrays partly written. NULL, which each thread starts with, never stops anything.
void tilec_set_interrupt(bool (*stop)(void *user), void *user);

// ---- Values ----

typedef enum tilec_dtype {
    TILEC_BOOL,
    TILEC_I8,
    TILEC_I16,
    TILEC_I32,
    TILEC_I64,
    TILEC_U8,
    TILEC_U16,
    TILEC_U32,
    TILEC_U64,
    TILEC_F16,
    TILEC_BF16,
    TILEC_F32,
    TILEC_F64,
    TILEC_TF32,
    TILEC_F8E4M3,
    TILEC_F8E5M2,
    TILEC_F8E8M0,
} tilec_dtype;

// The language's name for an element type, or NULL if `dtype` is not one.
const char *tilec_dtype_name(tilec_dtype dtype);
// The bytes in one element, or 0 if `dtype` is not an element type.
size_t tilec_dtype_size(tilec_dtype dtype);

typedef enum tilec_kind {
    TILEC_NONE,   // left out: a scalar takes its default, and an optional array is absent
    TILEC_ARRAY,  // as.data, dtype, rank, shape and strides
    TILEC_SCALAR, // by dtype: as.i for TILEC_BOOL and TILEC_I64, as.u for TILEC_U64, as.f for TILEC_F64
    TILEC_TYPE,   // dtype
} tilec_kind;

#define TILEC_MAX_RANK 8

// An argument or a constant. The functions below make one in a line; a zeroed one is TILEC_NONE.
typedef struct tilec_value {
    tilec_kind kind;
    tilec_dtype dtype;
    union {
        void *data; // the element whose indices are all 0
        int64_t i;
        uint64_t u;
        double f;
    } as;
    const char *origin; // optional: where it came from, such as "a.npy", for error messages
    int64_t rank;
    int64_t shape[TILEC_MAX_RANK];
    int64_t strides[TILEC_MAX_RANK]; // in elements; may be zero or negative
} tilec_value;

// An array of any rank. It is row-major if `strides` is NULL.
tilec_value tilec_array(const void *data, tilec_dtype dtype, int rank, const int64_t *shape,
                        const int64_t *strides);
// A contiguous array of rank 1.
tilec_value tilec_vector(const void *data, tilec_dtype dtype, int64_t length);
// A row-major array of rank 2.
tilec_value tilec_matrix(const void *data, tilec_dtype dtype, int64_t rows, int64_t columns);
// A signed integer, for a parameter of any integer type that holds it, or of a float type.
tilec_value tilec_int(int64_t value);
// An unsigned integer, likewise.
tilec_value tilec_uint(uint64_t value);
// A float, which is rounded to the parameter's type.
tilec_value tilec_float(double value);
// A truth value.
tilec_value tilec_bool(bool value);
// An element type, for a constant or a type variable.
tilec_value tilec_type(tilec_dtype dtype);

// The array that a DLPack `DLTensor` describes. Nothing is copied or owned.
tilec_status tilec_from_dlpack(const void *dl_tensor, tilec_value *array);
// Reads an integer, a float, `true`, `false` or the name of an element type.
tilec_status tilec_parse_value(const char *text, tilec_value *value);
// Converts each element of `from`, as the language's `as` does, into `to`: host arrays of one shape.
tilec_status tilec_convert(const tilec_value *to, const tilec_value *from);

// ---- Streams and devices ----

// Where work runs, in order: any CUstream or cudaStream_t (NULL is CUDA's default stream), or TILEC_CPU.
// GPU work uses the thread's current CUDA context. If it has none, the stream's is made current, or else the
// primary context of the first GPU.
typedef struct CUstream_st *tilec_stream;

// The interpreter. Its memory is the host's, and its work is finished when a call returns.
#define TILEC_CPU ((tilec_stream)UINTPTR_MAX)

typedef struct tilec_gpu_info {
    size_t size; // set it to sizeof(tilec_gpu_info)
    char name[128];
    int ordinal;
    int arch; // 90 for sm_90
    int sm_count;
    uint64_t memory_bytes;
} tilec_gpu_info;

// The number of GPUs. If it is 0, tilec_error_message() says why.
int tilec_gpu_count(void);
// Makes the primary context of a GPU current in this thread, as cudaSetDevice does.
tilec_status tilec_gpu_select(int ordinal);
// The same until tilec_gpu_pop. Pairs may nest.
tilec_status tilec_gpu_push(int ordinal);
// Goes back to the context that the thread had before the matching tilec_gpu_push, or to none.
tilec_status tilec_gpu_pop(void);
// The GPU of this thread's current context, or -1 if it has none. It makes no context, and is cheap enough to
// ask at each launch.
int tilec_gpu_current(void);
// Describes the GPU that this thread would use. Fails if tilec cannot run on it.
tilec_status tilec_gpu_describe(tilec_gpu_info *info);

// Makes a GPU stream that does not wait for the default one. Lower priorities run first; 0 is the default.
tilec_status tilec_stream_create(int priority, tilec_stream *stream);
// Frees a stream once its work is done. NULL and TILEC_CPU are ignored.
void tilec_stream_destroy(tilec_stream stream);
// Waits for a stream, and reports a fault or a failed `assert` in any kernel that has run on its device.
tilec_status tilec_synchronize(tilec_stream stream);
// Like tilec_synchronize, but only asks whether the work is done.
tilec_status tilec_poll(tilec_stream stream, bool *done);
// Calls `function` when the stream gets there, perhaps in another thread. It must not use CUDA or tilec.
tilec_status tilec_callback(tilec_stream stream, void (*function)(void *user), void *user);

// ---- Modules and kernels ----

typedef struct tilec_module tilec_module; // a parsed source file
typedef struct tilec_kernel tilec_kernel; // one of its kernels, with the constants and hints set on it

// Reads and parses a file, and those that it imports.
tilec_status tilec_module_load(const char *path, tilec_module **module);
// Parses `length` bytes of source text. Diagnostics call it `name`.
tilec_status tilec_module_parse(const char *name, const char *text, size_t length, tilec_module **module);
// Like those two, with folders in which to look for an import that is not beside the file that names it. Text
// has no folder of its own.
tilec_status tilec_module_load_importing(const char *path, const char *const *folders, int folder_count,
                                         tilec_module **module);
tilec_status tilec_module_parse_importing(const char *name, const char *text, size_t length,
                                          const char *const *folders, int folder_count,
                                          tilec_module **module);

typedef struct tilec_source {
    const char *name, *text;
    size_t length;
    const int *imports; // for each `import` in the text, the index of the source that it led to
    int import_count;
} tilec_source;

// The module's own source, then each that it imports, directly or not, then NULL.
const tilec_source *tilec_module_source(const tilec_module *module, int index);
// Parses a module again from copies of all its sources, and reads no file.
tilec_status tilec_module_restore(const tilec_source *sources, int count, tilec_module **module);

// Releases a module; its kernels stay usable. NULL is ignored.
void tilec_module_destroy(tilec_module *module);
// The name of each kernel in turn, then NULL.
const char *tilec_module_kernel_name(const tilec_module *module, int index);
// Reports every error in the module that can be found without arguments.
tilec_status tilec_module_check(const tilec_module *module);
// Each warning that calls on the module and on its kernels have given so far, in order, then NULL. It has an
// error's form, is listed only once, and lasts as long as the module does.
const char *tilec_module_warning(const tilec_module *module, int index);

// Looks up a kernel. `name` may be NULL if the module has only one. Each call gives an independent handle.
tilec_status tilec_kernel_create(tilec_module *module, const char *name, tilec_kernel **kernel);
// Releases a kernel; launches in flight and graphs stay valid. NULL is ignored.
void tilec_kernel_destroy(tilec_kernel *kernel);
// The kernel's name in the source.
const char *tilec_kernel_name(const tilec_kernel *kernel);
// The module that it came from, which lasts at least as long as the kernel.
const tilec_module *tilec_kernel_module(const tilec_kernel *kernel);
// Sets a constant, a type variable, an extent, a scalar's default or whether an optional array is present,
// for later calls. TILEC_NONE unsets it.
tilec_status tilec_kernel_set(tilec_kernel *kernel, const char *name, tilec_value value);
// Overrides "warps", "stages", "cluster", "occupancy" or "split" with a number, or "copy" with a path such as
// "tma". A NULL value removes the override.
tilec_status tilec_kernel_set_hint(tilec_kernel *kernel, const char *name, const char *value);
// For command-line tools: makes this kernel's errors advise flags, such as "-D N=...".
void tilec_kernel_advise_flags(tilec_kernel *kernel);
// Reports every error that can be found in the kernel with what has been set, without arguments.
tilec_status tilec_kernel_check(tilec_kernel *kernel);

typedef enum tilec_role {
    TILEC_ROLE_INPUT,   // a read-only array
    TILEC_ROLE_MUTABLE, // a `mut` array
    TILEC_ROLE_OUTPUT,
    TILEC_ROLE_SCALAR,
} tilec_role;

typedef struct tilec_parameter {
    const char *name;
    tilec_role role;
    int rank;
    const char *type; // as written: an element type or a type variable
    bool has_default; // a scalar's default, an output's fill, or an optional array's `none`
} tilec_parameter;

// Each parameter in the order of a launch's arguments (inputs and scalars, then outputs), then NULL.
const tilec_parameter *tilec_kernel_parameter(const tilec_kernel *kernel, int index);

// Works out what the kernel needs, given some of its arguments. Any of `args` may be TILEC_NONE. `expected`
// receives one value for each parameter: an array gets the element type and shape that a launch would
// demand, row-major strides and no data; a scalar is passed through, and an optional array that is left out
// stays so, unless it is set to be present. Element types in `args` bind type variables but are not checked,
// so that the caller can convert. The stream only gives `sm_count()`.
tilec_status tilec_infer(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                         tilec_value *expected);
// Like tilec_infer, for a tracer whose sizes are symbols: describes the arrays' shapes as formulas of the
// named extents and scalars, in JSON. Of `args`, it reads only which are given, and the arrays' element
// types. Release the text with free().
tilec_status tilec_infer_formulas(tilec_kernel *kernel, const tilec_value *args, int count,
                                  tilec_stream stream, char **json);

// ---- Launching ----

// Every value of an extent or an integer scalar from `first` to `last`, both included.
typedef struct tilec_range {
    const char *name;
    int64_t first, last;
} tilec_range;

// Start one as `tilec_options options = {.size = sizeof options};`. Zero is each field's default, and NULL
// may stand for the whole.
typedef struct tilec_options {
    size_t size;
    // Generate code for this architecture, such as 80; one older than the GPU runs through its PTX. The
    // default is the GPU's, or 90 where there is none.
    int arch;
    // Let this kernel start while the previous one in the stream finishes. The compiler makes it wait before
    // it touches memory, so results never change.
    bool dependent_launch;
    // Put #line directives in the CUDA C and line tables in the binary, for profilers.
    bool line_info;
    // Use the kernel's defaults even where tilec_tune has recorded something better.
    bool ignore_tuning;
    // The share of the L1 cache to prefer as shared memory, from 1 to 100 percent.
    int carveout_percent;
    // For tilec_emit without arguments: the bytes that divide each base and row pitch. By default, arrays are
    // contiguous as far as their extents are set, and otherwise aligned to 16.
    int alignment;
    // For TILEC_EMIT_IR: the pass after which to show the IR, or "all". The default is the IR as built.
    const char *dump_after;
    // For TILEC_EMIT_C: the name by which it includes its header. The default is the kernel's, plus ".h".
    const char *header_name;
    // Receives each line that a kernel prints on TILEC_CPU. The default is standard output, as on a GPU.
    void (*print)(const char *line, void *user);
    void *print_user;
    // On TILEC_CPU: report races between blocks, reads of memory that nothing wrote, and outputs that are
    // left unwritten.
    bool sanitize;
    // For tilec_prepare_cache, and for TILEC_EMIT_C and its header without arguments: the shapes to serve,
    // and the architectures in place of `arch`.
    const tilec_range *ranges;
    int range_count;
    const int *archs;
    int arch_count;
} tilec_options;

// Checks the arguments against the signature, compiles a variant for them if none is cached, and queues it.
// Scalars with defaults and optional arrays may be TILEC_NONE or, at the end, left off.
tilec_status tilec_launch(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                          const tilec_options *options);

// Makes a handle on which every constant, scalar's default and hint is set as this launch would have it:
// after the choices, and after what tilec_tune has recorded. It then computes the same on any device.
tilec_status tilec_kernel_specialize(tilec_kernel *kernel, const tilec_value *args, int count,
                                     tilec_stream stream, const tilec_options *options,
                                     tilec_kernel **specialized);

typedef struct tilec_call {
    tilec_kernel *kernel;
    const tilec_value *args;
    int count;
    const tilec_options *options;
} tilec_call;

// Compiles and loads, in parallel, all that these launches would need, and runs nothing. An array's data
// may be NULL here and in tilec_emit, which stands for memory of its own from tilec_alloc.
tilec_status tilec_prepare(const tilec_call *calls, int count, tilec_stream stream);

// Fills the disk cache with every variant that contiguous arrays can need whose extents are set on the kernel
// or lie in `options->ranges`. It needs NVRTC but no GPU. `listing`, which may be NULL, receives a line for
// each variant; release it with free().
tilec_status tilec_prepare_cache(tilec_kernel *kernel, const tilec_options *options, char **listing);

// ---- Looking at the compiler's work ----

typedef enum tilec_format {
    TILEC_EMIT_CUDA,
    TILEC_EMIT_IR,
    TILEC_EMIT_EXPLAIN, // what was chosen and why; with NVRTC, also registers and spills
    TILEC_EMIT_EXPLAIN_JSON,
    TILEC_EMIT_C_HEADER, // declares the launcher that TILEC_EMIT_C defines
    // These need NVRTC:
    TILEC_EMIT_C, // the cubin and a typed launcher, which need only the CUDA driver
    TILEC_EMIT_PTX,
    TILEC_EMIT_CUBIN,
    TILEC_EMIT_PTXAS_LOG, // registers, spills and performance warnings
} tilec_format;

// Compiles the variant that a launch with these arguments would use; no GPU is needed and no array is read.
// If `args` is NULL, arrays are taken to be row-major, apart, and aligned as `options` says. The output is
// followed by a zero byte that `size`, which may be NULL, does not count. Release it with free().
tilec_status tilec_emit(tilec_kernel *kernel, const tilec_value *args, int count, tilec_format format,
                        const tilec_options *options, char **output, size_t *size);

// ---- Measuring and tuning, on a GPU ----

typedef struct tilec_timing {
    size_t size;    // set it to sizeof(tilec_timing)
    double seconds; // the median of `runs` launches, each with a flushed L2 cache
    int runs;
    double bytes; // the size of the arguments; a `mut` array counts twice
    double flops; // in every mma that runs, padding included; 0 if that depends on data
} tilec_timing;

// Times a launch. The kernel runs many times on these arguments.
tilec_status tilec_bench(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                         const tilec_options *options, tilec_timing *timing);

typedef struct tilec_trial {
    int done, total;      // `total` grows as the search goes on
    const char *settings; // "TM=128 TN=256 stages=4"
    double seconds;       // 0 if it was skipped
    const char *skipped;  // why, or NULL
    bool winner;          // set in the last report, which repeats the best trial
} tilec_trial;

// Hears of each trial, in the thread that called tilec_tune. Returns whether to go on.
typedef bool tilec_progress(const tilec_trial *trial, void *user);

// Searches the kernel's @tune space and the hints, except for what is set on `kernel`, and records the
// winner. Later launches of similar shapes on this kind of GPU use it, in any process. The arguments keep
// their contents. `progress` may be NULL.
tilec_status tilec_tune(tilec_kernel *kernel, const tilec_value *args, int count, tilec_stream stream,
                        const tilec_options *options, tilec_progress *progress, void *user);

// ---- Memory ----

// Allocates on the stream's device, in stream order. Zero bytes give NULL.
tilec_status tilec_alloc(tilec_stream stream, size_t bytes, void **memory);
// Frees what tilec_alloc gave, in stream order. NULL is ignored.
tilec_status tilec_free(tilec_stream stream, void *memory);
// Allocates page-locked host memory, which the stream's device can copy while it computes.
tilec_status tilec_alloc_pinned(tilec_stream stream, size_t bytes, void **memory);
// Frees, at once, what tilec_alloc_pinned gave. NULL is ignored.
tilec_status tilec_free_pinned(tilec_stream stream, void *memory);
// Queues a copy between any two of host and device memory.
tilec_status tilec_copy(tilec_stream stream, void *to, const void *from, size_t bytes);
// Queues the setting of each element of an array to a scalar, converted as by `as`.
tilec_status tilec_fill(tilec_stream stream, tilec_value array, tilec_value scalar);

typedef enum tilec_access_order {
    TILEC_READ_IN_STREAM_ORDER,
    TILEC_READ_DURING_CALL, // the source may be reused as soon as the call returns
    TILEC_READ_ANY_TIME,    // nothing earlier in the stream touches the source
} tilec_access_order;

typedef enum tilec_location {
    TILEC_LOCATION_UNKNOWN,
    TILEC_LOCATION_HOST,
    TILEC_LOCATION_GPU
} tilec_location;

typedef struct tilec_transfer {
    void *to;
    const void *from;
    size_t bytes;
    tilec_access_order order;
    tilec_location to_location, from_location; // hints, for managed and pageable memory
} tilec_transfer;

// Queues copies that are independent of each other, as one batch where the driver can.
tilec_status tilec_copy_batch(tilec_stream stream, const tilec_transfer *transfers, int count);

// ---- Events ----

typedef struct tilec_event tilec_event;

// Makes an event. An untimed one is cheaper to record and to wait for.
tilec_status tilec_event_create(bool timed, tilec_event **event);
// Frees an event. NULL is ignored.
void tilec_event_destroy(tilec_event *event);
// Marks the point that the stream's queue has reached.
tilec_status tilec_event_record(tilec_event *event, tilec_stream stream);
// Makes later work in `stream` wait for the event. With TILEC_CPU, this thread waits.
tilec_status tilec_event_wait(tilec_event *event, tilec_stream stream);
// Asks whether the work before the event is done.
tilec_status tilec_event_poll(tilec_event *event, bool *done);
// Waits for two timed events, and gives the time between them.
tilec_status tilec_event_elapsed(tilec_event *start, tilec_event *end, double *seconds);

// ---- Graphs ----

typedef struct tilec_graph tilec_graph;

// From here on, this thread's work on `stream` is recorded instead of run. CUDA's default stream cannot be
// captured.
tilec_status tilec_capture_begin(tilec_stream stream);
// Ends the recording, even if it fails, and makes a graph of it.
tilec_status tilec_capture_end(tilec_stream stream, tilec_graph **graph);
// Queues all the recorded work, with the pointers and scalars that it had then.
tilec_status tilec_graph_launch(tilec_graph *graph, tilec_stream stream);
// Frees a graph. NULL is ignored.
void tilec_graph_destroy(tilec_graph *graph);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
