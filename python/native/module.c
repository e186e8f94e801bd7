// The extension module tilec._native: the calls of tilec.h that take no kernel.
#include "python/native/native.h"

#define CAPSULE_NAME "tilec_module"

ModuleHandle *unwrap_module(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, CAPSULE_NAME);
}

static void free_module(ModuleHandle *handle) {
    if (handle)
        tilec_module_destroy(handle->module);
    PyMem_Free(handle);
}

static void destroy_capsule(PyObject *capsule) {
    free_module(unwrap_module(capsule));
}

static PyObject *wrap_module(tilec_status status, tilec_module *module) {
    ModuleHandle *handle = succeeded(status) ? PyMem_Calloc(1, sizeof *handle) : NULL;
    if (!handle) {
        tilec_module_destroy(module);
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    }
    handle->module = module;
    PyObject *capsule = PyCapsule_New(handle, CAPSULE_NAME, destroy_capsule);
    if (!capsule)
        free_module(handle);
    return capsule;
}

// parse(name, text, folders), all in bytes. If `text` is None, `name` is a file to read.
static PyObject *parse(PyObject *Py_UNUSED(self), PyObject *args) {
    const char *name;
    PyObject *text, *folders;
    if (!PyArg_ParseTuple(args, "yOO!", &name, &text, &PyTuple_Type, &folders))
        return NULL;
    int count = (int)PyTuple_Size(folders);
    const char **paths = PyMem_Calloc((size_t)count, sizeof *paths);
    if (!paths)
        return PyErr_NoMemory();
    char *bytes = NULL;
    Py_ssize_t length = 0;
    bool ok = text == Py_None || PyBytes_AsStringAndSize(text, &bytes, &length) == 0;
    for (int i = 0; ok && i < count; i++)
        ok = PyArg_Parse(PyTuple_GetItem(folders, i), "y", &paths[i]);
    tilec_module *module = NULL;
    tilec_status status = TILEC_ERROR_ARGUMENT;
    if (ok)
        WITHOUT_GIL(status,
                    bytes ? tilec_module_parse_importing(name, bytes, (size_t)length, paths, count, &module)
                          : tilec_module_load_importing(name, paths, count, &module));
    PyMem_Free(paths);
    return wrap_module(status, module);
}

// A list of (name, text, imports) in bytes; those of `imports` are C's ints.
static PyObject *sources(PyObject *Py_UNUSED(self), PyObject *capsule) {
    const ModuleHandle *handle = unwrap_module(capsule);
    PyObject *list = handle ? PyList_New(0) : NULL;
    const tilec_source *source;
    for (int i = 0; list && (source = tilec_module_source(handle->module, i)); i++) {
        PyObject *item = Py_BuildValue(
            "yNN", source->name, PyBytes_FromStringAndSize(source->text, (Py_ssize_t)source->length),
            PyBytes_FromStringAndSize((const char *)source->imports,
                                      source->import_count * (Py_ssize_t)sizeof(int)));
        if (!item || PyList_Append(list, item) < 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

static bool read_source(PyObject *item, tilec_source *source) {
    PyObject *text, *imports;
    if (!PyArg_ParseTuple(item, "ySS", &source->name, &text, &imports))
        return false;
    source->text = PyBytes_AsString(text);
    source->length = (size_t)PyBytes_Size(text);
    source->imports = (const int *)PyBytes_AsString(imports);
    source->import_count = (int)(PyBytes_Size(imports) / (Py_ssize_t)sizeof(int));
    return true;
}

// The reverse of `sources`, with each as an argument.
static PyObject *restore(PyObject *Py_UNUSED(self), PyObject *args) {
    int count = (int)PyTuple_Size(args);
    tilec_source *all = PyMem_Calloc((size_t)count, sizeof *all);
    if (!all)
        return PyErr_NoMemory();
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = read_source(PyTuple_GetItem(args, i), &all[i]);
    tilec_module *module = NULL;
    tilec_status status = ok ? tilec_module_restore(all, count, &module) : TILEC_ERROR_ARGUMENT;
    PyMem_Free(all);
    return wrap_module(status, module);
}

static PyObject *check(PyObject *Py_UNUSED(self), PyObject *capsule) {
    ModuleHandle *handle = unwrap_module(capsule);
    if (!handle)
        return NULL;
    tilec_status status;
    WITHOUT_GIL(status, tilec_module_check(handle->module));
    return none_if(succeeded_in(handle, status));
}

static PyObject *kernel_name(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *capsule;
    int index;
    const ModuleHandle *handle =
        PyArg_ParseTuple(args, "Oi", &capsule, &index) ? unwrap_module(capsule) : NULL;
    return handle ? Py_BuildValue("z", tilec_module_kernel_name(handle->module, index)) : NULL;
}

// It polls, as the driver's own wait does, because that one would not heed Ctrl-C.
static PyObject *synchronize(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *handle;
    int device;
    if (!PyArg_ParseTuple(args, "O!i", &PyLong_Type, &handle, &device))
        return NULL;
    tilec_stream stream = PyLong_AsVoidPtr(handle);
    bool is_current = device == tilec_gpu_current();
    if (!is_current && !succeeded(tilec_gpu_push(device)))
        return NULL;
    bool ok = true, done = false;
    while (ok && !done) {
        tilec_status status;
        WITHOUT_GIL(status, tilec_poll(stream, &done));
        ok = succeeded(status) && PyErr_CheckSignals() == 0;
    }
    if (!is_current)
        tilec_gpu_pop();
    return none_if(ok);
}

// show_call(type, function) makes `function` the type's `__call__` for those who look it up, as Dynamo does.
// Unlike setattr it leaves the type's slot, so that a call itself still runs no Python.
static PyObject *show_call(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *type, *function;
    if (!PyArg_ParseTuple(args, "O!O", &PyType_Type, &type, &function))
        return NULL;
    PyObject *attributes = PyObject_GenericGetDict(type, NULL);
    bool ok = attributes && PyDict_SetItemString(attributes, "__call__", function) == 0;
    Py_XDECREF(attributes);
    PyType_Modified((PyTypeObject *)type);
    return none_if(ok);
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef functions[] = {
        {"parse", parse, METH_VARARGS, NULL},
        {"sources", sources, METH_O, NULL},
        {"restore", restore, METH_VARARGS, NULL},
        {"check", check, METH_O, NULL},
        {"kernel_name", kernel_name, METH_VARARGS, NULL},
        {"show_call", show_call, METH_VARARGS, NULL},
        {"synchronize", synchronize, METH_VARARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilec._native",
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    PyObject *kernel_type = module ? create_kernel_type() : NULL;
    if (!kernel_type || PyModule_AddObjectRef(module, "Kernel", kernel_type) < 0 ||
        PyModule_AddStringConstant(module, "VERSION", tilec_version()) < 0)
        Py_CLEAR(module);
    Py_XDECREF(kernel_type);
    return module;
}
