// Calling a kernel.
#include "python/native/native.h"

// Through sys.stdout, so that notebooks and redirection see it. What that raises stops the kernel.
static void print_line(const char *line, void *Py_UNUSED(user)) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *out = PyErr_Occurred() ? NULL : PySys_GetObject("stdout");
    if (out && out != Py_None)
        Py_XDECREF(PyObject_CallMethod(out, "write", "N", PyUnicode_FromFormat("%s\n", line)));
    PyGILState_Release(state);
}

static tilec_status launch_on_cpu(const Call *call) {
    tilec_options options = call->kernel->options;
    options.print = print_line;
    tilec_status status =
        tilec_launch(call->kernel->handle, call->values, call->kernel->count, TILEC_CPU, &options);
    return status == TILEC_OK ? tilec_synchronize(TILEC_CPU) : status;
}

static bool mark_written(const Call *call) {
    PyObject *arrays = watched_arrays(call, true);
    PyObject *result =
        arrays && PyTuple_Size(arrays)
            ? PyObject_CallFunctionObjArgs(library_field(call->watcher, MARK_WRITTEN), arrays, NULL)
            : Py_XNewRef(arrays);
    Py_XDECREF(arrays);
    Py_XDECREF(result);
    return result;
}

// The lender of an array knows nothing of this stream, and may read or free it as soon as the call returns.
static tilec_status return_loans(const Call *call) {
    tilec_status status;
    WITHOUT_GIL(status, tilec_synchronize(call->stream));
    return status;
}

bool finish_work(const Call *call, tilec_status status) {
    if (call->has_loans && status == TILEC_OK)
        status = return_loans(call);
    bool ok = succeeded_in(call->kernel->module, status);
    if (!call->watcher || status == TILEC_ERROR_ARGUMENT || status == TILEC_ERROR_PROGRAM)
        return ok;
    if (ok)
        return mark_written(call);
    // A kernel that failed or was stopped has written too.
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    mark_written(call);
    PyErr_Restore(type, error, traceback);
    return false;
}

static PyObject *launch(const Call *call) {
    const KernelObject *kernel = call->kernel;
    tilec_status status;
    WITHOUT_GIL(status, call->stream == TILEC_CPU ? launch_on_cpu(call)
                                                  : tilec_launch(kernel->handle, call->values, kernel->count,
                                                                 call->stream, &kernel->options));
    return finish_work(call, status) ? call_result(call) : NULL;
}

// Gives false both when the watcher objects and when it raises.
static bool is_admitted(const Call *call) {
    PyObject *arrays = watched_arrays(call, false);
    PyObject *answer = arrays ? PyObject_CallObject(library_field(call->watcher, ADMIT), arrays) : NULL;
    bool admitted = answer == Py_True;
    Py_XDECREF(arrays);
    Py_XDECREF(answer);
    return admitted;
}

// _launch(args, named). What PyTorch does not admit goes the slow way, and so does a tensor that cannot be
// read: that is how a wrapper shows itself. A plain mistake is raised again from there.
PyObject *launch_method(KernelObject *self, PyObject *const *args, Py_ssize_t count) {
    if (count != 2 || !PyTuple_CheckExact(args[0]) || !PyDict_CheckExact(args[1])) {
        PyErr_BadArgument();
        return NULL;
    }
    Call call = {0};
    bool matched = call_match(&call, self, args[0], args[1]);
    bool ready =
        matched && (!call.watcher || is_admitted(&call)) && call_describe(&call) && call_complete(&call);
    PyObject *result = ready ? launch(&call) : NULL;
    call_end(&call);
    if (ready || !matched || !call.watcher || (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)))
        return result;
    PyErr_Clear();
    return PyObject_CallMethod((PyObject *)self, "_call_through_torch", "OO", args[0], args[1]);
}

// _launch_plainly(named) takes each array for the memory that it points to.
PyObject *launch_plainly_method(KernelObject *self, PyObject *named) {
    Call call = {0};
    bool ready = call_match(&call, self, NULL, named) && call_describe(&call) && call_complete(&call);
    PyObject *result = ready ? launch(&call) : NULL;
    call_end(&call);
    return result;
}
