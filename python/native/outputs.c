// Infers, allocates and returns the outputs of a call.
#include "python/native/native.h"

PyObject *call_infer_outputs(const Call *call) {
    const KernelObject *kernel = call->kernel;
    tilec_value *expected = PyMem_Calloc((size_t)kernel->count, sizeof *expected);
    if (!expected)
        return PyErr_NoMemory();
    tilec_set_interrupt(should_stop, NULL);
    bool inferred =
        succeeded(tilec_infer(kernel->handle, call->values, kernel->count, call->stream, expected));
    tilec_set_interrupt(NULL, NULL);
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

// In the library of the first array that has one which can allocate, or else in NumPy.
static PyObject *new_array(const Call *call, const char *name, PyObject *dtype, PyObject *shape) {
    for (const Argument *like = call->arguments; like < call->arguments + call->kernel->count; like++) {
        PyObject *allocate = library_field(like->library, ALLOCATE);
        if (allocate && like->parameter->role != TILEC_ROLE_SCALAR)
            return PyObject_CallFunctionObjArgs(allocate, like->object, dtype, shape, NULL);
    }
    if (call->device == CPU_DEVICE)
        return PyObject_CallMethod((PyObject *)call->kernel, "_new_numpy_array", "OO", dtype, shape);
    raise_argument_error(
        "pass the output %s: the type of %s has no __array_namespace__ in which to allocate it", name,
        call->first_read->parameter->name);
    return NULL;
}

static bool allocate_output(Call *call, int position, PyObject *inferred) {
    Argument *output = &call->arguments[position];
    output->is_new = true;
    output->object =
        new_array(call, output->parameter->name, PyTuple_GetItem(inferred, 0), PyTuple_GetItem(inferred, 1));
    return output->object && find_library(call, output) && describe_array(call, position);
}

bool allocate_outputs(Call *call) {
    const KernelObject *kernel = call->kernel;
    PyObject *outputs = NULL;
    bool ok = true;
    for (int position = kernel->first_output; ok && position < kernel->count; position++) {
        if (call->arguments[position].object)
            continue;
        if (!outputs && !(outputs = recall_or_infer_outputs(call)))
            return false;
        ok = allocate_output(call, position, PyList_GetItem(outputs, position - kernel->first_output));
    }
    Py_XDECREF(outputs);
    return ok;
}

PyObject *call_result(const Call *call) {
    const Argument *outputs = call->arguments + call->kernel->first_output;
    int count = call->kernel->count - call->kernel->first_output;
    if (count <= 1)
        return Py_NewRef(count ? outputs[0].object : Py_None);
    PyObject *result = PyTuple_New(count);
    for (int i = 0; result && i < count; i++)
        PyTuple_SetItem(result, i, Py_NewRef(outputs[i].object));
    return result;
}
