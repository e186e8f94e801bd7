// The extension module tilec._native: the calls of tilec.h that take no kernel.
#include "python/native/native.h"

#define CAPSULE_NAME "tilec_module"

tilec_module *unwrap_module(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, CAPSULE_NAME);
}

static void destroy_module(PyObject *capsule) {
    tilec_module_destroy(unwrap_module(capsule));
}

static PyObject *parse(PyObject *Py_UNUSED(self), PyObject *args) {
    const char *name, *text;
    Py_ssize_t length;
    int check;
    tilec_module *module = NULL;
    if (!PyArg_ParseTuple(args, "yy#p", &name, &text, &length, &check))
        return NULL;
    bool ok = succeeded(tilec_module_parse(name, text, (size_t)length, &module)) &&
              (!check || succeeded(tilec_module_check(module)));
    PyObject *capsule = ok ? PyCapsule_New(module, CAPSULE_NAME, destroy_module) : NULL;
    if (!capsule)
        tilec_module_destroy(module);
    return capsule;
}

static PyObject *kernel_name(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *capsule;
    int index;
    const tilec_module *module =
        PyArg_ParseTuple(args, "Oi", &capsule, &index) ? unwrap_module(capsule) : NULL;
    return module ? Py_BuildValue("z", tilec_module_kernel_name(module, index)) : NULL;
}

static PyObject *synchronize(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *handle;
    int device, current_device;
    if (!PyArg_ParseTuple(args, "O!ii", &PyLong_Type, &handle, &device, &current_device))
        return NULL;
    tilec_stream stream = PyLong_AsVoidPtr(handle);
    if (device != current_device && !succeeded(tilec_gpu_select(device)))
        return NULL;
    tilec_status status;
    WITHOUT_GIL(status, tilec_synchronize(stream));
    bool ok = succeeded(status);
    if (device != current_device)
        tilec_gpu_select(current_device);
    return ok ? Py_NewRef(Py_None) : NULL;
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef functions[] = {
        {"parse", parse, METH_VARARGS, NULL},
        {"kernel_name", kernel_name, METH_VARARGS, NULL},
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
