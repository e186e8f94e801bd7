// Raises the exceptions and warnings of tilec.errors.
#include "python/native/native.h"

static bool raise_error(const char *class_name, PyObject *message) {
    PyObject *errors = message ? PyImport_ImportModule("tilec.errors") : NULL;
    PyObject *error_class = errors ? PyObject_GetAttrString(errors, class_name) : NULL;
    if (error_class)
        PyErr_SetObject(error_class, message);
    Py_XDECREF(error_class);
    Py_XDECREF(errors);
    Py_XDECREF(message);
    return false;
}

static const char *class_name_for(tilec_status status) {
    switch (status) {
    case TILEC_ERROR_PROGRAM: return "CompileError";
    case TILEC_ERROR_ARGUMENT: return "ArgumentError";
    case TILEC_ERROR_ASSERTION: return "KernelAssertionError";
    case TILEC_ERROR_SANITIZER: return "SanitizerError";
    case TILEC_ERROR_MEMORY: return "OutOfMemoryError";
    case TILEC_ERROR_UNAVAILABLE: return "UnavailableError";
    case TILEC_ERROR_CUDA: return "CudaError";
    default: return "Error";
    }
}

static PyObject *decode(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

bool should_stop(void *Py_UNUSED(unused)) {
    PyGILState_STATE state = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return raised;
}

bool succeeded(tilec_status status) {
    return !PyErr_Occurred() &&
           (status == TILEC_OK || raise_error(class_name_for(status), decode(tilec_error_message())));
}

static bool raise_warning(const char *text) {
    PyObject *errors = PyImport_ImportModule("tilec.errors");
    PyObject *result = errors ? PyObject_CallMethod(errors, "warn_of_source", "N", decode(text)) : NULL;
    Py_XDECREF(errors);
    Py_XDECREF(result);
    return result;
}

bool succeeded_in(ModuleHandle *module, tilec_status status) {
    bool ok = succeeded(status);
    for (const char *text; ok && (text = tilec_module_warning(module->module, module->warnings_raised));) {
        module->warnings_raised++;
        ok = raise_warning(text);
    }
    return ok;
}

bool raise_argument_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    return raise_error("ArgumentError", message);
}

bool blame_argument(const char *name) {
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    raise_argument_error("%s: %S", name, error ? error : type);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return false;
}
