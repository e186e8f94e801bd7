// Raises the exceptions of tilec.errors.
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
    case TILEC_ERROR_MEMORY: return "OutOfMemoryError";
    case TILEC_ERROR_UNAVAILABLE: return "UnavailableError";
    case TILEC_ERROR_CUDA: return "CudaError";
    default: return "Error";
    }
}

bool succeeded(tilec_status status) {
    if (status == TILEC_OK)
        return true;
    const char *message = tilec_error_message();
    return raise_error(class_name_for(status),
                       PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace"));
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
