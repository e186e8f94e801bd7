// Turns the arguments of a Python call into those of a launch. This runs for every launch, hence C.
#include "python/native/native.h"

static bool place_argument(Call *call, int position, PyObject *object) {
    Argument *argument = &call->arguments[position];
    if (argument->object)
        return raise_argument_error("%s is given twice", argument->parameter->name);
    if (object != Py_None)
        argument->object = Py_NewRef(object);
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

static bool place_named(Call *call, PyObject *named) {
    PyObject *name, *object;
    bool ok = true;
    for (Py_ssize_t cursor = 0; ok && PyDict_Next(named, &cursor, &name, &object);) {
        PyObject *position = PyDict_GetItem(call->kernel->positions, name);
        ok = position ? place_argument(call, (int)PyLong_AsLong(position), object)
                      : append_constant(&call->constants, name, object);
    }
    return ok;
}

bool find_library(Call *call, Argument *array) {
    PyObject *libraries = call->kernel->libraries, *type = (PyObject *)Py_TYPE(array->object);
    array->library = PyDict_GetItem(libraries, type);
    if (!array->library && array->parameter->role != TILEC_ROLE_SCALAR) {
        if (!(array->library = PyObject_GetItem(libraries, type)))
            return blame_argument(array->parameter->name);
        Py_DECREF(array->library);
    }
    array->is_watched = library_field(array->library, ADMIT);
    if (array->is_watched && array->parameter->role != TILEC_ROLE_SCALAR)
        call->watcher = array->library;
    return true;
}

bool call_match(Call *call, KernelObject *kernel, PyObject *args, PyObject *named) {
    call->values = PyMem_Calloc((size_t)kernel->count, sizeof(tilec_value) + sizeof(Argument));
    if (!call->values)
        return PyErr_NoMemory();
    call->arguments = (Argument *)(call->values + kernel->count);
    call->kernel = (KernelObject *)Py_NewRef((PyObject *)kernel);
    call->device = CPU_DEVICE;
    call->stream = TILEC_CPU;
    for (int position = 0; position < kernel->count; position++)
        call->arguments[position].parameter = tilec_kernel_parameter(kernel->handle, position);

    Py_ssize_t given = args ? PyTuple_Size(args) : 0;
    if (given > kernel->count)
        return raise_argument_error("%s takes %d arguments, but %zd were given",
                                    tilec_kernel_name(kernel->handle), kernel->count, given);
    for (int position = 0; position < given; position++)
        place_argument(call, position, PyTuple_GetItem(args, position));
    if (named && !place_named(call, named))
        return false;
    for (int position = 0; position < kernel->count; position++)
        if (call->arguments[position].object && !find_library(call, &call->arguments[position]))
            return false;
    return true;
}

static bool is_written(const Argument *argument) {
    tilec_role role = argument->parameter->role;
    return (role == TILEC_ROLE_MUTABLE || role == TILEC_ROLE_OUTPUT) && !argument->is_new;
}

static bool is_wanted(const Argument *argument, bool only_written) {
    return argument->is_watched && (!only_written || is_written(argument));
}

static bool is_first_wanted(const Call *call, int position, bool only_written) {
    const Argument *argument = &call->arguments[position];
    bool is_first = is_wanted(argument, only_written);
    for (const Argument *earlier = call->arguments; is_first && earlier < argument; earlier++)
        is_first = earlier->object != argument->object || !is_wanted(earlier, only_written);
    return is_first;
}

PyObject *watched_arrays(const Call *call, bool only_written) {
    int count = 0;
    for (int position = 0; position < call->kernel->count; position++)
        count += is_first_wanted(call, position, only_written);
    PyObject *arrays = PyTuple_New(count);
    for (int position = 0, next = 0; arrays && next < count; position++)
        if (is_first_wanted(call, position, only_written))
            PyTuple_SetItem(arrays, next++, Py_NewRef(call->arguments[position].object));
    return arrays;
}

static bool choose_variant(Call *call) {
    PyObject *key = PyList_AsTuple(call->constants);
    if (!key)
        return false;
    PyObject *variant = Py_XNewRef(PyDict_GetItem(call->kernel->variants, key));
    if (!variant)
        variant = PyObject_CallMethod((PyObject *)call->kernel, "_add_variant", "(O)", key);
    Py_DECREF(key);
    if (!variant)
        return false;
    // The arguments' parameters stay valid, since the caller holds the first kernel.
    Py_DECREF(call->kernel);
    call->kernel = (KernelObject *)variant;
    return true;
}

static bool report_other_device(const Call *call, const char *name, int device) {
    const char *first = call->first_read->parameter->name;
    if (device == CPU_DEVICE)
        return raise_argument_error("%s is on the CPU, but %s is on GPU %d", name, first, call->device);
    if (call->device == CPU_DEVICE)
        return raise_argument_error("%s is on GPU %d, but %s is on the CPU", name, device, first);
    return raise_argument_error("%s is on GPU %d, but %s is on GPU %d", name, device, first, call->device);
}

// `export` makes the call's stream wait for the array.
static bool borrow(Call *call, Argument *array, tilec_value *value, int *device, bool *writable) {
    PyObject *loan =
        PyObject_CallFunction(library_field(array->library, EXPORT), "ON", array->object,
                              PyLong_FromVoidPtr(call->stream == TILEC_CPU ? NULL : call->stream));
    if (!loan)
        return blame_argument(array->parameter->name);
    array->loan = Py_NewRef(PyTuple_GetItem(loan, 0));
    *writable = PyTuple_GetItem(loan, 1) == Py_True;
    call->has_loans = true;
    Py_DECREF(loan);
    return read_capsule(array->loan, value, device, writable) || blame_argument(array->parameter->name);
}

static bool read_in_any_way(Call *call, Argument *array, tilec_value *value, int *device, bool *writable) {
    PyObject *table = library_field(array->library, EXCHANGE);
    if (table && exchange_array(table, array->object, value, device))
        return true;
    PyObject *describe = library_field(array->library, DESCRIBE);
    if (!describe)
        return borrow(call, array, value, device, writable);
    PyObject *description = PyObject_CallFunctionObjArgs(describe, array->object, NULL);
    if (!description)
        return blame_argument(array->parameter->name);
    bool ok = read_array(description, array->parameter->name, value, device, writable);
    Py_DECREF(description);
    return ok;
}

static bool take_device(Call *call, const Argument *array, int device) {
    call->first_read = array;
    call->device = device;
    if (device == CPU_DEVICE)
        return true;
    PyObject *ordinal = PyLong_FromLong(device);
    PyObject *stream =
        ordinal ? PyObject_CallFunctionObjArgs(library_field(array->library, CURRENT_STREAM), ordinal, NULL)
                : NULL;
    if (stream)
        call->stream = PyLong_AsVoidPtr(stream);
    Py_XDECREF(ordinal);
    Py_XDECREF(stream);
    return stream;
}

bool describe_array(Call *call, int position) {
    Argument *array = &call->arguments[position];
    const char *name = array->parameter->name;
    int device = CPU_DEVICE;
    bool writable = true;
    if (!read_in_any_way(call, array, &call->values[position], &device, &writable))
        return false;
    if (!writable && is_written(array))
        return raise_argument_error("%s: the kernel writes this array, but it is read-only", name);
    if (!call->first_read)
        return take_device(call, array, device);
    return device == call->device || report_other_device(call, name, device);
}

bool call_describe(Call *call) {
    if (call->constants && !choose_variant(call))
        return false;
    bool needs_loans = false;
    for (int position = 0; position < call->kernel->count; position++) {
        const Argument *argument = &call->arguments[position];
        if (!argument->object)
            continue;
        if (argument->parameter->role == TILEC_ROLE_SCALAR) {
            if (!read_scalar(argument->object, argument->parameter->name, &call->values[position]))
                return false;
        } else if (!library_field(argument->library, DESCRIBE)) {
            needs_loans = true;
        } else if (!describe_array(call, position)) {
            return false;
        }
    }
    // These come last, since they must be told the stream, and only the others have a current one.
    for (int position = 0; needs_loans && position < call->kernel->count; position++)
        if (call->arguments[position].object && call->values[position].kind == TILEC_NONE &&
            !describe_array(call, position))
            return false;
    return true;
}

static bool require_inputs(const Call *call) {
    for (const Argument *input = call->arguments; input < call->arguments + call->kernel->first_output;
         input++)
        if (!input->object && !input->parameter->has_default)
            return raise_argument_error("%s: the argument %s is missing",
                                        tilec_kernel_name(call->kernel->handle), input->parameter->name);
    return true;
}

static bool enter_device(Call *call) {
    if (call->device == CPU_DEVICE || call->device == tilec_gpu_current())
        return true;
    call->pushed_context = succeeded(tilec_gpu_push(call->device));
    return call->pushed_context;
}

bool call_complete(Call *call) {
    return require_inputs(call) && enter_device(call) && allocate_outputs(call);
}

void call_end(Call *call) {
    if (!call->kernel)
        return;
    if (call->pushed_context)
        tilec_gpu_pop();
    for (int position = 0; position < call->kernel->count; position++) {
        Py_XDECREF(call->arguments[position].loan);
        Py_XDECREF(call->arguments[position].object);
    }
    Py_XDECREF(call->constants);
    Py_DECREF(call->kernel);
    PyMem_Free(call->values);
}
