// The type tilec._native.Kernel: a tilec_kernel and the calls of tilec.h that take one.
#include "python/native/native.h"

static bool index_parameters(KernelObject *self) {
    const tilec_parameter *parameter;
    while ((parameter = tilec_kernel_parameter(self->handle, self->count))) {
        PyObject *position = PyLong_FromLong(self->count++);
        bool stored = position && PyDict_SetItemString(self->positions, parameter->name, position) == 0;
        Py_XDECREF(position);
        if (!stored)
            return false;
        if (parameter->role != TILEC_ROLE_OUTPUT)
            self->first_output = self->count;
    }
    self->inferred_from = PyMem_Calloc((size_t)self->count, sizeof *self->inferred_from);
    return self->inferred_from || PyErr_NoMemory();
}

// Kernel(module, name, libraries, variants, (arch, dependent_launch, line_info, ignore_tuning, carveout,
// sanitize))
static int initialize(KernelObject *self, PyObject *args, PyObject *Py_UNUSED(named)) {
    PyObject *capsule, *libraries, *variants;
    const char *name;
    int dependent_launch, line_info, ignore_tuning, sanitize;
    tilec_options *options = &self->options;
    if (!PyArg_ParseTuple(args, "OsOO!(ipppip)", &capsule, &name, &libraries, &PyDict_Type, &variants,
                          &options->arch, &dependent_launch, &line_info, &ignore_tuning,
                          &options->carveout_percent, &sanitize))
        return -1;
    options->size = sizeof *options;
    options->dependent_launch = dependent_launch;
    options->line_info = line_info;
    options->ignore_tuning = ignore_tuning;
    options->sanitize = sanitize;
    self->capsule = Py_NewRef(capsule);
    self->libraries = Py_NewRef(libraries);
    self->variants = Py_NewRef(variants);
    self->positions = PyDict_New();
    self->module = self->positions ? unwrap_module(capsule) : NULL;
    bool ok = self->module && succeeded(tilec_kernel_create(self->module->module, name, &self->handle)) &&
              index_parameters(self);
    return ok ? 0 : -1;
}

static void deallocate(KernelObject *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    tilec_kernel_destroy(self->handle);
    Py_XDECREF(self->capsule);
    Py_XDECREF(self->positions);
    Py_XDECREF(self->libraries);
    Py_XDECREF(self->variants);
    Py_XDECREF(self->inferred);
    for (int i = 0; i < MAX_PRECEDENTS; i++)
        Py_XDECREF(self->precedents[i].matches);
    PyMem_Free(self->inferred_from);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *parameter(KernelObject *self, PyObject *args) {
    int position;
    if (!PyArg_ParseTuple(args, "i", &position))
        return NULL;
    const tilec_parameter *found = tilec_kernel_parameter(self->handle, position);
    if (!found)
        return Py_NewRef(Py_None);
    return Py_BuildValue("siisN", found->name, found->role, found->rank, found->type,
                         PyBool_FromLong(found->has_default));
}

static PyObject *set_number(KernelObject *self, PyObject *args) {
    const char *name;
    PyObject *number;
    tilec_value value;
    return none_if(PyArg_ParseTuple(args, "sO", &name, &number) && read_scalar(number, name, &value) &&
                   succeeded(tilec_kernel_set(self->handle, name, value)));
}

static PyObject *set_type(KernelObject *self, PyObject *args) {
    const char *name;
    int dtype;
    return none_if(PyArg_ParseTuple(args, "si", &name, &dtype) &&
                   succeeded(tilec_kernel_set(self->handle, name, tilec_type((tilec_dtype)dtype))));
}

static PyObject *set_hint(KernelObject *self, PyObject *args) {
    const char *name, *value;
    return none_if(PyArg_ParseTuple(args, "ss", &name, &value) &&
                   succeeded(tilec_kernel_set_hint(self->handle, name, value)));
}

static bool call_begin(Call *call, KernelObject *kernel, PyObject *args, PyObject *named) {
    return call_match(call, kernel, args, named) && call_describe(call) && call_complete(call);
}

static PyObject *prepare(const Call *call) {
    const KernelObject *kernel = call->kernel;
    tilec_call future = {kernel->handle, call->values, kernel->count, &kernel->options};
    tilec_status status;
    WITHOUT_GIL(status, tilec_prepare(&future, 1, call->stream));
    return none_if(succeeded_in(kernel->module, status));
}

static PyObject *bench(const Call *call) {
    const KernelObject *kernel = call->kernel;
    tilec_timing timing = {.size = sizeof timing};
    tilec_status status;
    WITHOUT_GIL(status, tilec_bench(kernel->handle, call->values, kernel->count, call->stream,
                                    &kernel->options, &timing));
    if (!finish_work(call, status))
        return NULL;
    return Py_BuildValue("didd", timing.seconds, timing.runs, timing.bytes, timing.flops);
}

static PyObject *with_call(KernelObject *self, PyObject *args, PyObject *named,
                           PyObject *(*action)(const Call *)) {
    Call call = {0};
    PyObject *result = call_begin(&call, self, args, named) ? action(&call) : NULL;
    call_end(&call);
    return result;
}

static PyObject *prepare_method(KernelObject *self, PyObject *args, PyObject *named) {
    return with_call(self, args, named, prepare);
}

static PyObject *bench_method(KernelObject *self, PyObject *args, PyObject *named) {
    return with_call(self, args, named, bench);
}

// _prepare_cache(ranges, archs), with a tuple of (name, first, last) and one of numbers.
static PyObject *prepare_cache_method(KernelObject *self, PyObject *args) {
    PyObject *range_items, *arch_items;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &range_items, &PyTuple_Type, &arch_items))
        return NULL;
    tilec_options options = self->options;
    options.range_count = (int)PyTuple_Size(range_items);
    options.arch_count = (int)PyTuple_Size(arch_items);
    tilec_range *ranges = PyMem_Calloc((size_t)options.range_count, sizeof *ranges);
    int *archs = PyMem_Calloc((size_t)options.arch_count, sizeof *archs);
    options.ranges = ranges;
    options.archs = archs;
    bool ok = (ranges && archs) || PyErr_NoMemory();
    for (int i = 0; ok && i < options.range_count; i++)
        ok = PyArg_ParseTuple(PyTuple_GetItem(range_items, i), "sLL", &ranges[i].name, &ranges[i].first,
                              &ranges[i].last);
    for (int i = 0; ok && i < options.arch_count; i++)
        ok = PyArg_Parse(PyTuple_GetItem(arch_items, i), "i", &archs[i]);
    char *listing = NULL;
    tilec_status status = TILEC_ERROR_ARGUMENT;
    if (ok)
        WITHOUT_GIL(status, tilec_prepare_cache(self->handle, &options, &listing));
    PyObject *text = succeeded_in(self->module, status) ? PyUnicode_FromString(listing) : NULL;
    free(listing);
    PyMem_Free(ranges);
    PyMem_Free(archs);
    return text;
}

static bool report_trial(const tilec_trial *trial, void *report) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer =
        PyErr_Occurred() ? NULL
                         : PyObject_CallFunction(report, "iisdzi", trial->done, trial->total, trial->settings,
                                                 trial->seconds, trial->skipped, trial->winner);
    bool go_on = answer == Py_True;
    Py_XDECREF(answer);
    PyGILState_Release(state);
    return go_on;
}

// _tune(report, args, named). `report` gets the fields of each tilec_trial, and says whether to go on.
static PyObject *tune_method(KernelObject *self, PyObject *method_args) {
    PyObject *report, *args, *named;
    if (!PyArg_ParseTuple(method_args, "OO!O!", &report, &PyTuple_Type, &args, &PyDict_Type, &named))
        return NULL;
    Call call = {0};
    bool ok = call_begin(&call, self, args, named);
    if (ok) {
        tilec_status status;
        WITHOUT_GIL(status, tilec_tune(call.kernel->handle, call.values, self->count, call.stream,
                                       &call.kernel->options, report_trial, report));
        ok = succeeded_in(self->module, status == TILEC_ERROR_CANCELLED ? TILEC_OK : status);
    }
    call_end(&call);
    return none_if(ok);
}

// _infer(on_gpu, args, named). The arrays only lend their types and shapes, so they may be anywhere.
static PyObject *infer_method(KernelObject *self, PyObject *method_args) {
    int on_gpu;
    PyObject *args, *named, *outputs = NULL;
    if (!PyArg_ParseTuple(method_args, "pO!O!", &on_gpu, &PyTuple_Type, &args, &PyDict_Type, &named))
        return NULL;
    Call call = {0};
    if (call_match(&call, self, args, named) && call_describe(&call)) {
        call.stream = on_gpu ? NULL : TILEC_CPU;
        outputs = call_infer_outputs(&call);
    }
    call_end(&call);
    return outputs;
}

// _formulas(on_gpu, types), where `types` is a tuple with a tilec_dtype for each parameter, or None if it is
// left out.
static PyObject *formulas_method(KernelObject *self, PyObject *args) {
    int on_gpu;
    PyObject *types;
    if (!PyArg_ParseTuple(args, "pO!", &on_gpu, &PyTuple_Type, &types))
        return NULL;
    int count = (int)PyTuple_Size(types);
    tilec_value *values = PyMem_Calloc((size_t)count, sizeof *values);
    if (!values)
        return PyErr_NoMemory();
    for (int i = 0; i < count; i++)
        if (PyTuple_GetItem(types, i) != Py_None)
            values[i] = tilec_vector(NULL, (tilec_dtype)PyLong_AsLong(PyTuple_GetItem(types, i)), 0);
    char *json = NULL;
    tilec_status status;
    WITHOUT_GIL(status, tilec_infer_formulas(self->handle, values, count, on_gpu ? NULL : TILEC_CPU, &json));
    PyObject *text = succeeded(status) ? PyUnicode_FromString(json) : NULL;
    free(json);
    PyMem_Free(values);
    return text;
}

static PyObject *emit(const KernelObject *kernel, const tilec_value *values, tilec_format format) {
    char *output = NULL;
    size_t size = 0;
    tilec_status status;
    WITHOUT_GIL(status, tilec_emit(kernel->handle, values, values ? kernel->count : 0, format,
                                   &kernel->options, &output, &size));
    PyObject *bytes =
        succeeded_in(kernel->module, status) ? PyBytes_FromStringAndSize(output, (Py_ssize_t)size) : NULL;
    free(output);
    return bytes;
}

// _emit(format, args, named). Without arrays, tilec_emit makes its own assumptions about them.
static PyObject *emit_method(KernelObject *self, PyObject *method_args) {
    int format;
    PyObject *args, *named, *output = NULL;
    if (!PyArg_ParseTuple(method_args, "iO!O!", &format, &PyTuple_Type, &args, &PyDict_Type, &named))
        return NULL;
    Call call = {0};
    if (call_match(&call, self, args, named) && call_describe(&call) &&
        (!call.first_read || call_complete(&call)))
        output = emit(call.kernel, call.first_read ? call.values : NULL, (tilec_format)format);
    call_end(&call);
    return output;
}

#define METHOD(name, function, flags)                                                                        \
    { name, (PyCFunction)(void (*)(void))(function), (flags), NULL }

PyObject *create_kernel_type(void) {
    static PyMethodDef methods[] = {
        METHOD("_launch", launch_method, METH_VARARGS | METH_KEYWORDS),
        METHOD("_launch_plainly", launch_plainly_method, METH_O),
        METHOD("_formulas", formulas_method, METH_VARARGS),
        METHOD("_parameter", parameter, METH_VARARGS),
        METHOD("_set_number", set_number, METH_VARARGS),
        METHOD("_set_type", set_type, METH_VARARGS),
        METHOD("_set_hint", set_hint, METH_VARARGS),
        METHOD("_emit", emit_method, METH_VARARGS),
        METHOD("_infer", infer_method, METH_VARARGS),
        METHOD("_prepare", prepare_method, METH_VARARGS | METH_KEYWORDS),
        METHOD("_prepare_cache", prepare_cache_method, METH_VARARGS),
        METHOD("_bench", bench_method, METH_VARARGS | METH_KEYWORDS),
        METHOD("_tune", tune_method, METH_VARARGS),
        {0},
    };
    PyType_Slot slots[] = {
        {Py_tp_init, initialize},
        {Py_tp_dealloc, deallocate},
        {Py_tp_call, launch_method},
        {Py_tp_methods, methods},
        {0},
    };
    PyType_Spec spec = {"tilec._native.Kernel", sizeof(KernelObject), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return PyType_FromSpec(&spec);
}
