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

static bool answers_true(PyObject *function, PyObject *arrays) {
    PyObject *answer = PyObject_CallObject(function, arrays);
    Py_XDECREF(answer);
    return answer == Py_True;
}

static bool is_at_rest(PyObject *gauges) {
    bool at_rest = true;
    for (Py_ssize_t i = 0, count = PyTuple_Size(gauges); at_rest && i < count; i++) {
        PyObject *gauge = PyTuple_GetItem(gauges, i),
                 *reading = PyObject_CallNoArgs(PyTuple_GetItem(gauge, 0));
        at_rest = reading && PyObject_RichCompareBool(reading, PyTuple_GetItem(gauge, 1), Py_EQ) == 1;
        Py_XDECREF(reading);
    }
    return at_rest;
}

static bool has_precedent(const KernelObject *kernel, PyObject *arrays) {
    for (int i = 0; i < MAX_PRECEDENTS && kernel->precedents[i].matches && !PyErr_Occurred(); i++) {
        const Precedent *precedent = &kernel->precedents[i];
        if (precedent->array_count == PyTuple_Size(arrays) && answers_true(precedent->matches, arrays))
            return true;
    }
    return false;
}

// None is ever replaced, since making one takes longer than doing without.
static bool add_precedent(KernelObject *kernel, PyObject *library, PyObject *arrays) {
    if (kernel->precedents[MAX_PRECEDENTS - 1].matches || !library_field(library, PRECEDENT))
        return true;
    PyObject *matches = PyObject_CallObject(library_field(library, PRECEDENT), arrays);
    for (int i = 0; matches && i < MAX_PRECEDENTS; i++)
        if (!kernel->precedents[i].matches) {
            kernel->precedents[i] = (Precedent){matches, PyTuple_Size(arrays)};
            return true;
        }
    Py_XDECREF(matches);
    return matches;
}

// Gives false both when the watcher objects and when something raises.
static bool begin_if_admitted(Call *call) {
    KernelObject *kernel = call->kernel;
    PyObject *library = call->watcher, *arrays = watched_arrays(call, false);
    if (!arrays || !is_at_rest(library_field(library, GAUGES))) {
        Py_XDECREF(arrays);
        return false;
    }
    bool is_known = has_precedent(kernel, arrays);
    bool ready = (is_known || (!PyErr_Occurred() && answers_true(library_field(library, ADMIT), arrays))) &&
                 call_describe(call) && call_complete(call) &&
                 (is_known || add_precedent(kernel, library, arrays));
    Py_XDECREF(arrays);
    return ready;
}

// What PyTorch does not admit goes the slow way, and so does a tensor that cannot be read: that is how a
// wrapper shows itself. A plain mistake is raised again from there.
PyObject *launch_method(KernelObject *self, PyObject *args, PyObject *named) {
    Call call = {0};
    bool matched = call_match(&call, self, args, named);
    bool ready =
        matched && (call.watcher ? begin_if_admitted(&call) : call_describe(&call) && call_complete(&call));
    PyObject *result = ready ? launch(&call) : NULL;
    call_end(&call);
    if (ready || !matched || !call.watcher || (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)))
        return result;
    PyErr_Clear();
    return PyObject_CallMethod((PyObject *)self, "_call_through_torch", "ON", args,
                               named ? Py_NewRef(named) : PyDict_New());
}

// _launch_plainly(named) takes each array for the memory that it points to.
PyObject *launch_plainly_method(KernelObject *self, PyObject *named) {
    Call call = {0};
    bool ready = call_match(&call, self, NULL, named) && call_describe(&call) && call_complete(&call);
    PyObject *result = ready ? launch(&call) : NULL;
    call_end(&call);
    return result;
}
