// Lays out a call's arguments as its program wants them, and calls cuLaunchKernelEx.
#include "runtime/launch/launch.h"
#include "runtime/launch/tensor_map.h"
#include "runtime/launch/workspace.h"

enum { DRIVER_WITH_CARVEOUT_ATTRIBUTE = 12050 };

static tilec_status encode_map(const Call *call, const TensorMapPlan *plan, CUtensorMap *map) {
    const tilec_value *array = &call->arrays[plan->array];
    int bytes = dtype_bytes((DType)array->dtype);
    cuuint64_t extents[MAX_MAP_RANK], strides[MAX_MAP_RANK];
    cuuint32_t box[MAX_MAP_RANK], steps[MAX_MAP_RANK];
    for (int i = 0; i < array->rank; i++) {
        int axis = plan->axes[i];
        extents[i] = (cuuint64_t)array->shape[axis];
        strides[i] = extents[i] > 1 ? (cuuint64_t)(array->strides[axis] * bytes) : MAX_ALIGNMENT;
        box[i] = (cuuint32_t)plan->box[i];
        steps[i] = 1;
    }
    const Gpu *gpu = call->target->gpu;
    TRY(DRIVER_CALL(gpu->driver, cuTensorMapEncodeTiled, map, map_data_type(plan, (DType)array->dtype),
                    (cuuint32_t)array->rank, array->as.data, extents, strides + 1, box, steps,
                    CU_TENSOR_MAP_INTERLEAVE_NONE, map_swizzle(plan->swizzle_bytes), MAP_L2_PROMOTION,
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    if (needs_map_repair(gpu->arch) && array_span(array).bytes < SMALL_MAP_BYTES)
        map->opaque[SMALL_MAP_BIT / 64] &= ~(UINT64_C(1) << SMALL_MAP_BIT % 64);
    return TILEC_OK;
}

// The arguments that the call does not hold.
typedef struct Extras {
    CUtensorMap maps[MAX_TENSOR_MAPS];
    int64_t sm_count;
    SplitArgument split;
    void *temporary; // a workspace for this launch alone
} Extras;

// The host is little-endian, so an integer's low bytes are at its own address.
static const void *argument_address(const Call *call, const Variant *variant, const Extras *extras,
                                    const Argument *argument) {
    switch (argument->kind) {
    case ARGUMENT_POINTER: return &call->arrays[argument->index].as.data;
    case ARGUMENT_STRIDE: return &call->arrays[argument->index].strides[argument->axis];
    case ARGUMENT_PARAMETER: return &call->parameters[argument->index];
    case ARGUMENT_BLOCK_COUNT: return &call->grid[argument->axis];
    case ARGUMENT_SM_COUNT: return &extras->sm_count;
    case ARGUMENT_TENSOR_MAP: return &extras->maps[argument->index];
    case ARGUMENT_FAILURE_RECORD: return &variant->function->failure;
    case ARGUMENT_SPLIT: return &extras->split;
    }
    return NULL;
}

// Adds the further pieces to `*clusters`.
static tilec_status split_work(const Call *call, const Program *program, tilec_stream stream,
                               int64_t *clusters, Extras *extras) {
    int parts = call->split.parts;
    int64_t shared = parts > 1 ? (call->split.blocks + program->cluster - 1) / program->cluster : 0;
    shared = shared < *clusters ? shared : *clusters;
    extras->split = (SplitArgument){.whole = (uint32_t)(*clusters - shared), .parts = 1};
    if (shared == 0)
        return TILEC_OK;
    void *memory;
    bool is_temporary;
    size_t bytes = (size_t)shared * (size_t)program->cluster * (size_t)parts * (size_t)program->partial_bytes;
    TRY(find_workspace(call->target->gpu, stream, bytes, &memory, &is_temporary));
    extras->temporary = is_temporary ? memory : NULL;
    extras->split.counters = device_address(memory);
    extras->split.partials = device_address(memory) + COUNTER_BYTES;
    extras->split.parts = (uint32_t)parts;
    *clusters += shared * (parts - 1);
    return TILEC_OK;
}

static tilec_status shape_grid(const Call *call, const Variant *variant, CUlaunchConfig *config,
                               Extras *extras) {
    const Program *program = &variant->program;
    int64_t clusters = call->grid[0];
    config->gridDimY = (unsigned)call->grid[1];
    config->gridDimZ = (unsigned)call->grid[2];
    if (program->grid_mode != GRID_NATIVE) {
        clusters = config->gridDimY = config->gridDimZ = 1;
        for (int axis = 0; axis < 3; axis++)
            clusters *= ((uint32_t)call->grid[axis] - 1) / (uint32_t)program->group[axis] + 1;
        clusters = ((uint32_t)clusters - 1) / (uint32_t)program->pack + 1;
    }
    if (program->partial_bytes)
        TRY(split_work(call, program, config->hStream, &clusters, extras));
    if (program->grid_mode == GRID_PERSISTENT && clusters > variant->function->resident_clusters)
        clusters = variant->function->resident_clusters;
    if (clusters * program->cluster > INT32_MAX)
        return fail_at(TILEC_ERROR_ARGUMENT, call->instance->compilation.source, call->instance->kernel->pos,
                       "in clusters of %d, the grid has more than 2^31 - 1 blocks", program->cluster);
    config->gridDimX = (unsigned)(clusters * program->cluster);
    return TILEC_OK;
}

// An older driver keeps the preference in the function, which all launches share. It is only a hint, so
// threads that disagree do no harm.
static tilec_status set_carveout(const Driver *driver, const Function *function, int percent) {
    if (atomic_exchange(&((Function *)function)->carveout_percent, percent) == percent)
        return TILEC_OK;
    return DRIVER_CALL(driver, cuFuncSetAttribute, function->handle,
                       CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                       percent ? percent : CU_SHAREDMEM_CARVEOUT_DEFAULT);
}

static tilec_status launch(const Call *call, const Variant *variant, tilec_stream stream, Extras *extras) {
    const Program *program = &variant->program;
    const Target *target = call->target;
    for (int i = 0; i < program->tensor_maps.count; i++)
        TRY(encode_map(call, &program->tensor_maps.items[i], &extras->maps[i]));
    extras->sm_count = target->sm_count;
    void *addresses[MAX_ARGUMENTS];
    for (int i = 0; i < program->arguments.count; i++)
        addresses[i] = (void *)argument_address(call, variant, extras, &program->arguments.items[i]);

    CUlaunchAttribute attributes[2];
    CUlaunchConfig config = {.blockDimX = (unsigned)program->threads,
                             .blockDimY = 1,
                             .blockDimZ = 1,
                             .sharedMemBytes = (unsigned)program->shared_bytes,
                             .hStream = stream,
                             .attrs = attributes};
    TRY(shape_grid(call, variant, &config, extras));
    if (launches_dependently(&target->options))
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    const Driver *driver = target->gpu->driver;
    if (driver->version < DRIVER_WITH_CARVEOUT_ATTRIBUTE)
        TRY(set_carveout(driver, variant->function, target->options.carveout_percent));
    else if (target->options.carveout_percent)
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                .value.sharedMemCarveout = (unsigned)target->options.carveout_percent};

    CUresult result = driver->cuLaunchKernelEx(&config, variant->function->handle, addresses, NULL);
    if (result != CUDA_SUCCESS)
        return finish_wait(target->gpu, result, "cuLaunchKernelEx");
    note_launch(target->gpu, variant->function);
    return TILEC_OK;
}

tilec_status launch_on_gpu(const Call *call, const Variant *variant, tilec_stream stream) {
    Extras extras;
    extras.temporary = NULL;
    tilec_status status = launch(call, variant, stream, &extras),
                 freed = tilec_free(stream, extras.temporary);
    return status ? status : freed;
}
