// Converts between Python objects and tilec_value.
#include "python/native/native.h"

// The fields of what a Library's `describe` returns.
enum { ADDRESS, ELEMENT_TYPE, SHAPE, STRIDES, DEVICE, WRITABLE };

static bool read_integer(PyObject *object, const char *name, tilec_value *value) {
    int overflow;
    *value = tilec_int(PyLong_AsLongLongAndOverflow(object, &overflow));
    if (!overflow)
        return true;
    *value = tilec_uint(PyLong_AsUnsignedLongLong(object));
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    return raise_argument_error("%s: %S does not fit in 64 bits", name, object);
}

static bool is_number(PyObject *object) {
    return PyLong_Check(object) || PyFloat_Check(object);
}

static bool read_number(PyObject *object, const char *name, tilec_value *value) {
    if (PyBool_Check(object))
        *value = tilec_bool(object == Py_True);
    else if (PyLong_Check(object))
        return read_integer(object, name, value);
    else
        *value = tilec_float(PyFloat_AsDouble(object));
    return true;
}

bool read_scalar(PyObject *object, const char *name, tilec_value *value) {
    if (is_number(object))
        return read_number(object, name, value);
    // The scalars of NumPy, ml_dtypes and PyTorch all have this method.
    PyObject *item = PyObject_CallMethod(object, "item", NULL);
    if (!item && !PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear();
    bool ok = item && is_number(item)
                  ? read_number(item, name, value)
                  : raise_argument_error("%s: expected a number, got %S", name, (PyObject *)Py_TYPE(object));
    Py_XDECREF(item);
    return ok;
}

bool read_array(PyObject *description, const char *name, tilec_value *value, int *device, bool *writable) {
    PyObject *shape = PyTuple_GetItem(description, SHAPE), *strides = PyTuple_GetItem(description, STRIDES);
    Py_ssize_t rank = PyTuple_Size(shape);
    if (rank > TILEC_MAX_RANK)
        return raise_argument_error("%s: the array has rank %zd, and the limit is %d", name, rank,
                                    TILEC_MAX_RANK);
    *writable = PyTuple_GetItem(description, WRITABLE) == Py_True;
    value->kind = TILEC_ARRAY;
    value->dtype = (tilec_dtype)PyLong_AsLong(PyTuple_GetItem(description, ELEMENT_TYPE));
    value->as.data = PyLong_AsVoidPtr(PyTuple_GetItem(description, ADDRESS));
    value->rank = rank;
    for (Py_ssize_t axis = 0; axis < rank; axis++) {
        value->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        value->strides[axis] = PyLong_AsLongLong(PyTuple_GetItem(strides, axis));
    }
    *device = (int)PyLong_AsLong(PyTuple_GetItem(description, DEVICE));
    return !PyErr_Occurred() || blame_argument(name);
}

PyObject *shape_of(const tilec_value *array) {
    PyObject *shape = PyTuple_New(array->rank);
    for (int axis = 0; shape && axis < array->rank; axis++) {
        PyObject *extent = PyLong_FromLongLong(array->shape[axis]);
        if (!extent || PyTuple_SetItem(shape, axis, extent) < 0)
            Py_CLEAR(shape);
    }
    return shape;
}
