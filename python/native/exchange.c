// Reads an array through DLPack's C exchange table, which takes a tenth of the time that Python attributes
// do.
#include "python/native/native.h"

enum { DL_MAJOR_VERSION = 1, DL_CPU = 1, DL_CUDA = 2 };

// A DLTensor. tilec_from_dlpack reads all but the device.
typedef struct DlTensor {
    void *data;
    int32_t device_type, device_id;
    uint64_t rest[4];
} DlTensor;

// The start of a DLPackExchangeAPI.
typedef struct DlExchangeTable {
    uint32_t major, minor;
    void *older_table, *allocate, *export_owned, *import_owned;
    int (*borrow)(void *array, DlTensor *tensor); // may be NULL
} DlExchangeTable;

bool exchange_array(PyObject *capsule, PyObject *array, tilec_value *value, int *device) {
    if (capsule == Py_None)
        return false;
    const DlExchangeTable *table = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    DlTensor tensor;
    if (!table || table->major != DL_MAJOR_VERSION || !table->borrow || table->borrow(array, &tensor) != 0) {
        PyErr_Clear();
        return false;
    }
    *device = tensor.device_type == DL_CUDA ? tensor.device_id : CPU_DEVICE;
    return (tensor.device_type == DL_CUDA || tensor.device_type == DL_CPU) &&
           tilec_from_dlpack(&tensor, value) == TILEC_OK;
}
