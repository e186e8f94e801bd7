// Reads arrays through DLPack: from its capsules, and from its C exchange table, which takes a tenth of the
// time that Python attributes do.
#include "python/native/native.h"

enum { DL_MAJOR_VERSION = 1 };
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_READ_ONLY = 1, DL_IS_COPIED = 2 };

// A tensor without memory still has an address: its offset in its storage. Real ones are seldom this low.
#define LOWEST_TRUSTED_ADDRESS ((uintptr_t)1 << 40)

// A DLTensor, with which a DLManagedTensor starts. tilec_from_dlpack reads all but the device.
typedef struct DlTensor {
    void *data;
    int32_t device_type, device_id;
    uint64_t rest[4];
} DlTensor;

// A DLManagedTensorVersioned.
typedef struct DlVersionedTensor {
    uint32_t major, minor;
    void *context, *deleter;
    uint64_t flags;
    DlTensor tensor;
} DlVersionedTensor;

// The start of a DLPackExchangeAPI.
typedef struct DlExchangeTable {
    uint32_t major, minor;
    void *older_table, *allocate, *export_owned, *import_owned;
    int (*borrow)(void *array, DlTensor *tensor); // may be NULL
} DlExchangeTable;

static bool find_device(const DlTensor *tensor, int *device) {
    bool on_gpu = tensor->device_type == DL_CUDA || tensor->device_type == DL_CUDA_MANAGED;
    *device = on_gpu ? tensor->device_id : CPU_DEVICE;
    return on_gpu || tensor->device_type == DL_CPU || tensor->device_type == DL_CUDA_HOST;
}

bool exchange_array(PyObject *table, PyObject *array, tilec_value *value, int *device) {
    const DlExchangeTable *api = PyCapsule_GetPointer(table, "dlpack_exchange_api");
    DlTensor tensor;
    if (!api || api->major != DL_MAJOR_VERSION || !api->borrow || api->borrow(array, &tensor) != 0) {
        PyErr_Clear();
        return false;
    }
    return find_device(&tensor, device) && tilec_from_dlpack(&tensor, value) == TILEC_OK &&
           (uintptr_t)value->as.data >= LOWEST_TRUSTED_ADDRESS;
}

// The capsule is not marked as used, so its own destructor gives the array back.
bool read_capsule(PyObject *capsule, tilec_value *value, int *device, bool *writable) {
    const DlTensor *tensor;
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        const DlVersionedTensor *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        if (versioned->major != DL_MAJOR_VERSION)
            return raise_argument_error("the array has version %u of DLPack, and tilec knows version %d",
                                        versioned->major, DL_MAJOR_VERSION);
        // What is written to a copy would be lost.
        *writable &= !(versioned->flags & (DL_READ_ONLY | DL_IS_COPIED));
        tensor = &versioned->tensor;
    } else if (PyCapsule_IsValid(capsule, "dltensor")) {
        tensor = PyCapsule_GetPointer(capsule, "dltensor");
    } else {
        return raise_argument_error("__dlpack__ gave %R, which is not an unused DLPack capsule", capsule);
    }
    if (!find_device(tensor, device))
        return raise_argument_error("DLPack's device type %d is neither the CPU nor a CUDA GPU",
                                    tensor->device_type);
    return succeeded(tilec_from_dlpack(tensor, value));
}
