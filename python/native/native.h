// What the files of the extension module tilec._native share.
#ifndef TILEC_PYTHON_NATIVE_H
#define TILEC_PYTHON_NATIVE_H

// PY_SSIZE_T_CLEAN is left undefined so that formats with '#' fail in every build. They would otherwise fail
// only when built with the headers of Python 3.13 and run on an older one.
#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include <tilec.h>

// What the capsule of a module holds.
typedef struct ModuleHandle {
    tilec_module *module;
    int warnings_raised;
} ModuleHandle;

// A quick test that arrays are like some which their library has admitted.
typedef struct Precedent {
    PyObject *matches; // takes the arrays; NULL in an unused one
    Py_ssize_t array_count;
} Precedent;

enum { MAX_PRECEDENTS = 4 };

// The base of tilec.Kernel.
typedef struct KernelObject {
    PyObject ob_base;
    PyObject *capsule; // which keeps `module`
    ModuleHandle *module;
    tilec_kernel *handle;
    tilec_options options;
    int count;           // of parameters
    int first_output;    // the position of the first output, or `count`
    PyObject *positions; // of the parameters, by name
    PyObject *libraries; // the Library of each type of array; see arrays.py
    PyObject *variants;  // the same kernel with the constants that calls have named
    Precedent precedents[MAX_PRECEDENTS];

    // The last result of `call_infer_outputs`, and what it was given. Inferring takes as long as a launch.
    PyObject *inferred;
    tilec_value *inferred_from;
    int inferred_on;
} KernelObject;

// The fields of a Library.
typedef enum LibraryField {
    DESCRIBE,
    ALLOCATE,
    CURRENT_STREAM,
    EXCHANGE,
    EXPORT,
    ADMIT,
    PRECEDENT,
    GAUGES,
    MARK_WRITTEN
} LibraryField;

// NULL for one that is None, and for no library.
static inline PyObject *library_field(PyObject *library, LibraryField field) {
    PyObject *item = library ? PyTuple_GetItem(library, field) : NULL;
    return item == Py_None ? NULL : item;
}

enum { CPU_DEVICE = -1 };

typedef struct Argument {
    const tilec_parameter *parameter;
    PyObject *object;  // NULL if it was left out
    PyObject *library; // of an array, also one that stands for a scalar; borrowed from `libraries`
    bool is_watched;   // its library is the watcher
    PyObject *loan;    // the DLPack capsule that keeps its memory, if that is how it was read
    bool is_new;       // this call allocated it
} Argument;

// The arguments of one Python call, as tilec.h wants them.
typedef struct Call {
    KernelObject *kernel;       // once it is described: with the constants that the call named
    tilec_value *values;        // for each parameter
    Argument *arguments;        // likewise
    PyObject *constants;        // a list, or NULL
    PyObject *watcher;          // the library, if any, that wants to admit calls and hear of writes: PyTorch
    const Argument *first_read; // the array that settled `device`
    int device;
    tilec_stream stream;
    bool has_loans, pushed_context;
} Call;

bool should_stop(void *unused);

// Lets other threads run, and Ctrl-C through, during a call that may compile or wait.
#define WITHOUT_GIL(status, expression)                                                                      \
    do {                                                                                                     \
        PyThreadState *thread = PyEval_SaveThread();                                                         \
        tilec_set_interrupt(should_stop, NULL);                                                              \
        (status) = (expression);                                                                             \
        tilec_set_interrupt(NULL, NULL);                                                                     \
        PyEval_RestoreThread(thread);                                                                        \
    } while (0)

// Each function that returns false or NULL has raised an exception.

// errors.c

// Raises the exception for `status` unless it is TILEC_OK. One that a callback has raised comes first.
bool succeeded(tilec_status status);
// The same, and then raises the warnings that the module has gained.
bool succeeded_in(ModuleHandle *module, tilec_status status);
bool raise_argument_error(const char *format, ...);
// Turns the pending exception into an ArgumentError that starts with `name`.
bool blame_argument(const char *name);

// values.c

bool read_scalar(PyObject *object, const char *name, tilec_value *value);
// Reads what a Library's `describe` returns.
bool read_array(PyObject *description, const char *name, tilec_value *value, int *device, bool *writable);
PyObject *shape_of(const tilec_value *array);

// dlpack.c

// The quick way, given a Library's `exchange`. It raises nothing: if it fails, `describe` says why.
bool exchange_array(PyObject *table, PyObject *array, tilec_value *value, int *device);
// Reads what `__dlpack__` returns. The array lasts as long as the capsule.
bool read_capsule(PyObject *capsule, tilec_value *value, int *device, bool *writable);

// call.c

// Matches arguments to parameters. `call` must be zeroed, and ended whether or not this succeeds.
bool call_match(Call *call, KernelObject *kernel, PyObject *args, PyObject *named);
// Applies the constants, reads the arguments and finds the stream.
bool call_describe(Call *call);
// After that: makes the arrays' device current, and allocates the outputs that were left out.
bool call_complete(Call *call);
bool describe_array(Call *call, int position);
bool find_library(Call *call, Argument *array);
// A tuple of the watcher's arrays, each once: all, or those that the caller passed and the kernel writes.
PyObject *watched_arrays(const Call *call, bool only_written);
void call_end(Call *call);

// outputs.c

// A list of (element type, shape), with one for each output.
PyObject *call_infer_outputs(const Call *call);
bool allocate_outputs(Call *call);
// None, the only output, or a tuple of them.
PyObject *call_result(const Call *call);

// launch.c

PyObject *launch_method(KernelObject *self, PyObject *args, PyObject *named);
PyObject *launch_plainly_method(KernelObject *self, PyObject *named);
// Tells the watcher that its arrays have changed, and waits for the kernel if it uses a loan.
bool finish_work(const Call *call, tilec_status status);

// kernel.c, module.c

PyObject *create_kernel_type(void);
ModuleHandle *unwrap_module(PyObject *capsule);

static inline PyObject *none_if(bool ok) {
    return ok ? Py_NewRef(Py_None) : NULL;
}

#endif
