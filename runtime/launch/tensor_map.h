// How a TensorMapPlan reads in the driver's terms, for launches and for launchers written ahead of time.
#ifndef TILEC_RUNTIME_LAUNCH_TENSOR_MAP_H
#define TILEC_RUNTIME_LAUNCH_TENSOR_MAP_H

#include <cuda.h>
#include <stdbool.h>

#include "codegen/codegen.h"

#define MAP_L2_PROMOTION CU_TENSOR_MAP_L2_PROMOTION_L2_256B

// On Blackwell, drivers encode a map of a strided array under 128 KiB so that it faults now and then.
// NVIDIA's notes for driver 595.71.05 say to clear one bit, and no version is known to be free of the fault.
enum { FIRST_BLACKWELL = 100, LAST_BLACKWELL = 129, SMALL_MAP_BYTES = 128 << 10, SMALL_MAP_BIT = 85 };

static inline bool needs_map_repair(int arch) {
    return arch >= FIRST_BLACKWELL && arch <= LAST_BLACKWELL;
}

static inline CUtensorMapDataType map_data_type(const TensorMapPlan *plan, DType dtype) {
    if (plan->adds && dtype_is(dtype, KIND_FLOAT))
        return dtype == DTYPE_F32   ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
               : dtype == DTYPE_F16 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                                    : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    switch (dtype_bytes(dtype)) {
    case 1: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 4: return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    default: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    }
}

static inline CUtensorMapSwizzle map_swizzle(int swizzle_bytes) {
    switch (swizzle_bytes) {
    case 32: return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64: return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128: return CU_TENSOR_MAP_SWIZZLE_128B;
    default: return CU_TENSOR_MAP_SWIZZLE_NONE;
    }
}

#endif
