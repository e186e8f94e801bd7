// What the files of the extension module tilec._native share.
#ifndef TILEC_PYTHON_NATIVE_H
#define TILEC_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <tilec.h>

// The base of tilec.Kernel.
typedef struct KernelObject {
    PyObject ob_base;
    tilec_kernel *handle;
    tilec_options options;
    int count;           // of parameters
    int first_output;    // the position of the first output, or `count`
    PyObject *positions; // of the parameters, by name
    PyObject *libraries; // the Library of each type of array; see arrays.py
    PyObject *variants;  // the same kernel with the constants that calls have named

    // The last result of `call_infer_outputs`, and what it was given. Inferring takes as long as a launch.
    PyObject *inferred;
    tilec_value *inferred_from;
    int inferred_on;
} KernelObject;

enum { CPU_DEVICE = -1 };

// The arguments of one Python call, as tilec.h wants them.
typedef struct Call {
    KernelObject *kernel; // with the constants that the call named
    tilec_value *values;  // for each parameter
    PyObject **objects;   // likewise; NULL where left out
    PyObject *library;    // of the first array; NULL if there is none
    int first_array;
    int device, previous_device;
    tilec_stream stream;
} Call;

// Lets other threads run during a call that may compile or wait.
#define WITHOUT_GIL(status, expression)                                                                      \
    do {                                                                                                     \
        PyThreadState *thread = PyEval_SaveThread();                                                         \
        (status) = (expression);                                                                             \
        PyEval_RestoreThread(thread);                                                                        \
    } while (0)

// Each function that returns false or NULL has raised an exception.

// Raises the exception for `status` unless it is TILEC_OK.
bool succeeded(tilec_status status);
bool raise_argument_error(const char *format, ...);
// Turns the pending exception into an ArgumentError that starts with `name`.
bool blame_argument(const char *name);

bool read_scalar(PyObject *object, const char *name, tilec_value *value);
// Reads what a Library's `describe` returns.
bool read_array(PyObject *description, const char *name, bool written, tilec_value *value, int *device);
// The quick way, given a Library's `exchange`. It raises nothing: if it fails, `describe` says why.
bool exchange_array(PyObject *capsule, PyObject *array, tilec_value *value, int *device);
PyObject *shape_of(const tilec_value *array);

// Matches arguments to parameters. `call` must be zeroed, and ended whether or not this succeeds.
bool call_bind(Call *call, KernelObject *kernel, PyObject *args, PyObject *named);
// Also allocates the outputs that were left out, and makes the arrays' device current.
bool call_begin(Call *call, KernelObject *kernel, PyObject *args, PyObject *named);
// A list of (element type, shape), with one for each output.
PyObject *call_infer_outputs(const Call *call);
// None, the only output, or a tuple of them.
PyObject *call_result(const Call *call);
void call_end(Call *call);

PyObject *create_kernel_type(void);
tilec_module *unwrap_module(PyObject *capsule);

#endif
