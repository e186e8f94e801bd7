// Encodes a tensor map, within the limits that cuda.h documents.
#include <cstring>

#include "tests/sim/driver/driver.h"

using namespace sim;

// On Blackwell, real drivers set bit 85 of a map where it can make a small array fault.
struct BlackwellMap {
    static constexpr u64 MAGIC = 0x6c6c65776b636c62, OVERFETCHES = 1 << 21;
    u64 magic, flags;
    TensorMapFields fields;
};

static_assert(sizeof(BlackwellMap) <= sizeof(CUtensorMap));

CUresult sim::unwrap_map(char *argument) {
    BlackwellMap map;
    memcpy(&map, argument, sizeof map);
    if (map.magic != BlackwellMap::MAGIC)
        return CUDA_SUCCESS;
    u64 span = map.fields.element_bytes, dense = span;
    for (int axis = 0; axis < map.fields.rank; axis++) {
        span += (map.fields.extents[axis] - 1) * map.fields.strides[axis];
        dense *= map.fields.extents[axis];
    }
    if (map.flags & BlackwellMap::OVERFETCHES && span != dense && span < 128 << 10)
        return refuse(CUDA_ERROR_INVALID_VALUE, "bit 85 is set in the map of a small strided array");
    memcpy(argument, &map.fields, sizeof map.fields);
    return CUDA_SUCCESS;
}

static int element_bytes(CUtensorMapDataType type) {
    switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_UINT16: return 2;
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32:
    case CU_TENSOR_MAP_DATA_TYPE_UINT32: return 4;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64: return 8;
    default: return 0;
    }
}

static CUresult refuse_map(const std::string &reason) {
    return refuse(CUDA_ERROR_INVALID_VALUE, "tensor map: " + reason);
}

static CUresult check_axis(int axis, u64 extent, u64 stride, u32 box, u32 step) {
    if (extent < 1 || extent > 1ull << 32)
        return refuse_map(format("axis %d cannot have an extent of %llu", axis, extent));
    if (axis > 0 && (stride % 16 || stride >= 1ull << 40))
        return refuse_map(format("axis %d cannot have a stride of %llu bytes", axis, stride));
    if (box < 1 || box > 256)
        return refuse_map(format("axis %d cannot have a box of %u", axis, box));
    return step == 1 ? CUDA_SUCCESS : refuse_map("only element strides of 1 are simulated");
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *base,
                                const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill fill) {
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (device_arch() < 90)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90");
    if (!element_bytes(type) || interleave || fill || swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
        return refuse_map(
            "only unsigned and float elements, with zero fill and no interleaving, are simulated");
    if (reinterpret_cast<uintptr_t>(map) % 64 || reinterpret_cast<uintptr_t>(base) % 16)
        return refuse_map("the map must be aligned to 64 bytes, and the array to 16");
    if (rank < 1 || rank > 5 || !base || !strides)
        return refuse_map("it needs a rank of 1 to 5, a base and strides");
    TensorMapFields fields = {TensorMapFields::MAGIC,
                              u8(rank),
                              u8(element_bytes(type)),
                              u8(swizzle ? 16 << swizzle : 0),
                              type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16  ? TensorMapFields::BFLOAT
                              : type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16 ? TensorMapFields::IEEE
                                                                        : TensorMapFields::INTEGER,
                              static_cast<char *>(base),
                              {},
                              {},
                              {}};
    for (u32 axis = 0; axis < rank; axis++) {
        fields.extents[axis] = extents[axis];
        fields.strides[axis] = axis ? strides[axis - 1] : fields.element_bytes;
        fields.box[axis] = box[axis];
        if (CUresult error = check_axis(axis, extents[axis], fields.strides[axis], box[axis], steps[axis]))
            return error;
    }
    int row_bytes = box[0] * fields.element_bytes;
    if (row_bytes % 16 || (swizzle && row_bytes > fields.swizzle_bytes))
        return refuse_map(
            format("rows of %d bytes are no multiple of 16, or wider than the swizzle", row_bytes));
    *map = {};
    BlackwellMap wrapped = {BlackwellMap::MAGIC, BlackwellMap::OVERFETCHES, fields};
    if (device_arch() >= 100)
        memcpy(map, &wrapped, sizeof wrapped);
    else
        memcpy(map, &fields, sizeof fields);
    return CUDA_SUCCESS;
}
