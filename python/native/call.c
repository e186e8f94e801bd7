// Turns the arguments of a Python call into those of a launch. This runs for every launch, hence C.
#include "python/native/native.h"

// The fields of a Library.
enum { DESCRIBE, ALLOCATE, CURRENT_STREAM, CURRENT_DEVICE, EXCHANGE };

static const tilec_parameter *parameter_at(const Call *call, int position) {
    return tilec_kernel_parameter(call->kernel->handle, position);
}

static bool place_argument(Call *call, int position, PyObject *object) {
    if (call->objects[position])
        return raise_argument_error("%s is given twice", parameter_at(call, position)->name);
    if (object != Py_None)
        call->objects[position] = Py_NewRef(object);
    return true;
}

// Python takes 1, 1.0 and True for one key, and so 0.0 and -0.0, so a third item tells them apart.
static bool append_constant(PyObject **constants, PyObject *name, PyObject *value) {
    if (!*constants && !(*constants = PyList_New(0)))
        return false;
    bool is_negative = PyFloat_Check(value) && signbit(PyFloat_AsDouble(value));
    return PyList_Append(*constants, name) == 0 && PyList_Append(*constants, value) == 0 &&
           PyList_Append(*constants, is_negative ? Py_None : (PyObject *)Py_TYPE(value)) == 0;
}

static bool choose_variant(Call *call, PyObject *constants) {
    PyObject *key = PyList_AsTuple(constants);
    if (!key)
        return false;
    PyObject *variant = Py_XNewRef(PyDict_GetItem(call->kernel->variants, key));
    if (!variant)
        variant = PyObject_CallMethod((PyObject *)call->kernel, "_add_variant", "(O)", key);
    Py_DECREF(key);
    if (!variant)
        return false;
    Py_DECREF(call->kernel);
    call->kernel = (KernelObject *)variant;
    return true;
}

static bool place_named(Call *call, PyObject *named) {
    PyObject *name, *object, *constants = NULL;
    bool ok = true;
    for (Py_ssize_t cursor = 0; ok && PyDict_Next(named, &cursor, &name, &object);) {
        PyObject *position = PyDict_GetItem(call->kernel->positions, name);
        ok = position ? place_argument(call, (int)PyLong_AsLong(position), object)
                      : append_constant(&constants, name, object);
    }
    ok = ok && (!constants || choose_variant(call, constants));
    Py_XDECREF(constants);
    return ok;
}

static bool report_other_device(const Call *call, const char *name, int device) {
    const char *first = parameter_at(call, call->first_array)->name;
    if (device == CPU_DEVICE)
        return raise_argument_error("%s is on the CPU, but %s is on GPU %d", name, first, call->device);
    if (call->device == CPU_DEVICE)
        return raise_argument_error("%s is on GPU %d, but %s is on the CPU", name, device, first);
    return raise_argument_error("%s is on GPU %d, but %s is on GPU %d", name, device, first, call->device);
}

static bool read_with(PyObject *library, PyObject *array, const tilec_parameter *parameter,
                      tilec_value *value, int *device) {
    if (exchange_array(PyTuple_GetItem(library, EXCHANGE), array, value, device))
        return true;
    PyObject *description = PyObject_CallFunctionObjArgs(PyTuple_GetItem(library, DESCRIBE), array, NULL);
    if (!description)
        return blame_argument(parameter->name);
    bool ok = read_array(description, parameter->name, parameter->role != TILEC_ROLE_INPUT, value, device);
    Py_DECREF(description);
    return ok;
}

static bool describe_array(Call *call, int position, const tilec_parameter *parameter) {
    PyObject *array = call->objects[position];
    PyObject *library = PyObject_GetItem(call->kernel->libraries, (PyObject *)Py_TYPE(array));
    if (!library)
        return blame_argument(parameter->name);
    int device = CPU_DEVICE;
    bool ok = read_with(library, array, parameter, &call->values[position], &device);
    if (ok && !call->library) {
        call->library = Py_NewRef(library);
        call->first_array = position;
        call->device = call->previous_device = device;
    }
    Py_DECREF(library);
    return ok && (device == call->device || report_other_device(call, parameter->name, device));
}

static bool describe_argument(Call *call, int position) {
    const tilec_parameter *parameter = parameter_at(call, position);
    if (parameter->role == TILEC_ROLE_SCALAR)
        return read_scalar(call->objects[position], parameter->name, &call->values[position]);
    return describe_array(call, position, parameter);
}

bool call_bind(Call *call, KernelObject *kernel, PyObject *args, PyObject *named) {
    call->values = PyMem_Calloc((size_t)kernel->count, sizeof(tilec_value) + sizeof(PyObject *));
    if (!call->values)
        return PyErr_NoMemory();
    call->objects = (PyObject **)(call->values + kernel->count);
    call->kernel = (KernelObject *)Py_NewRef((PyObject *)kernel);
    call->device = call->previous_device = CPU_DEVICE;
    call->stream = TILEC_CPU;

    Py_ssize_t given = PyTuple_Size(args);
    if (given > kernel->count)
        return raise_argument_error("%s takes %d arguments, but %zd were given",
                                    tilec_kernel_name(kernel->handle), kernel->count, given);
    for (int position = 0; position < given; position++)
        place_argument(call, position, PyTuple_GetItem(args, position));
    if (named && !place_named(call, named))
        return false;
    for (int position = 0; position < kernel->count; position++)
        if (call->objects[position] && !describe_argument(call, position))
            return false;
    return true;
}

PyObject *call_infer_outputs(const Call *call) {
    const KernelObject *kernel = call->kernel;
    tilec_value *expected = PyMem_Calloc((size_t)kernel->count, sizeof *expected);
    if (!expected)
        return PyErr_NoMemory();
    bool inferred =
        succeeded(tilec_infer(kernel->handle, call->values, kernel->count, call->stream, expected));
    PyObject *outputs = inferred ? PyList_New(kernel->count - kernel->first_output) : NULL;
    for (int position = kernel->first_output; outputs && position < kernel->count; position++) {
        PyObject *output = Py_BuildValue("iN", expected[position].dtype, shape_of(&expected[position]));
        if (!output || PyList_SetItem(outputs, position - kernel->first_output, output) < 0)
            Py_CLEAR(outputs);
    }
    PyMem_Free(expected);
    return outputs;
}

static bool infers_alike(const tilec_value *a, const tilec_value *b) {
    return a->kind == b->kind && a->dtype == b->dtype && a->rank == b->rank &&
           (a->kind != TILEC_SCALAR || a->as.u == b->as.u) &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

static PyObject *recall_or_infer_outputs(const Call *call) {
    KernelObject *kernel = call->kernel;
    bool is_known = kernel->inferred && kernel->inferred_on == call->device;
    for (int position = 0; is_known && position < kernel->count; position++)
        is_known = infers_alike(&call->values[position], &kernel->inferred_from[position]);
    if (is_known)
        return Py_NewRef(kernel->inferred);
    PyObject *outputs = call_infer_outputs(call);
    if (outputs) {
        Py_XDECREF(kernel->inferred);
        kernel->inferred = Py_NewRef(outputs);
        kernel->inferred_on = call->device;
        memcpy(kernel->inferred_from, call->values, (size_t)kernel->count * sizeof *call->values);
    }
    return outputs;
}

static bool allocate_output(Call *call, int position, PyObject *output) {
    PyObject *library = call->library
                            ? Py_NewRef(call->library)
                            : PyObject_CallMethod((PyObject *)call->kernel, "_default_library", NULL);
    if (!library)
        return false;
    PyObject *like = call->library ? call->objects[call->first_array] : Py_None;
    call->objects[position] =
        PyObject_CallFunctionObjArgs(PyTuple_GetItem(library, ALLOCATE), like, PyTuple_GetItem(output, 0),
                                     PyTuple_GetItem(output, 1), NULL);
    Py_DECREF(library);
    return call->objects[position] && describe_argument(call, position);
}

static bool allocate_outputs(Call *call) {
    const KernelObject *kernel = call->kernel;
    PyObject *outputs = NULL;
    bool ok = true;
    for (int position = kernel->first_output; ok && position < kernel->count; position++) {
        if (call->objects[position])
            continue;
        if (!outputs && !(outputs = recall_or_infer_outputs(call)))
            return false;
        ok = allocate_output(call, position, PyList_GetItem(outputs, position - kernel->first_output));
    }
    Py_XDECREF(outputs);
    return ok;
}

static bool require_inputs(const Call *call) {
    for (int position = 0; position < call->kernel->first_output; position++)
        if (!call->objects[position] && !parameter_at(call, position)->has_default)
            return raise_argument_error("%s: the argument %s is missing",
                                        tilec_kernel_name(call->kernel->handle),
                                        parameter_at(call, position)->name);
    return true;
}

static bool enter_gpu(Call *call) {
    PyObject *stream =
        PyObject_CallFunction(PyTuple_GetItem(call->library, CURRENT_STREAM), "i", call->device);
    PyObject *device = stream ? PyObject_CallNoArgs(PyTuple_GetItem(call->library, CURRENT_DEVICE)) : NULL;
    if (device) {
        call->stream = PyLong_AsVoidPtr(stream);
        call->previous_device = (int)PyLong_AsLong(device);
    }
    Py_XDECREF(stream);
    Py_XDECREF(device);
    return device && (call->previous_device == call->device || succeeded(tilec_gpu_select(call->device)));
}

bool call_begin(Call *call, KernelObject *kernel, PyObject *args, PyObject *named) {
    return call_bind(call, kernel, args, named) && require_inputs(call) &&
           (call->device == CPU_DEVICE || enter_gpu(call)) && allocate_outputs(call);
}

PyObject *call_result(const Call *call) {
    PyObject **outputs = call->objects + call->kernel->first_output;
    int count = call->kernel->count - call->kernel->first_output;
    if (count <= 1)
        return Py_NewRef(count ? outputs[0] : Py_None);
    PyObject *result = PyTuple_New(count);
    for (int i = 0; result && i < count; i++)
        PyTuple_SetItem(result, i, Py_NewRef(outputs[i]));
    return result;
}

void call_end(Call *call) {
    if (!call->kernel)
        return;
    if (call->previous_device != call->device)
        tilec_gpu_select(call->previous_device);
    for (int position = 0; position < call->kernel->count; position++)
        Py_XDECREF(call->objects[position]);
    Py_XDECREF(call->library);
    Py_DECREF(call->kernel);
    PyMem_Free(call->values);
}
