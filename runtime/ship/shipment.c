#include "runtime/ship/shipment.h"

#include "runtime/base/parallel.h"
#include "runtime/base/sized.h"
#include "runtime/kernel/ptxas.h"
#include "runtime/ship/sweep.h"

// A shape takes up to 20 microseconds on each kind of GPU, and may be a row of a launcher's table.
enum { MAX_CACHE_SHAPES = 1 << 20, MAX_LAUNCHER_SHAPES = 1 << 17 };

typedef struct Planning {
    Shipment *shipment;
    const Configuration *configuration;
    const tilec_options *options;
    Gpu *present;
    Destination destination;
    VEC(Sweep) sweeps;
} Planning;

static void add_sweep(Planning *job, int arch, GpuModel model, Gpu *gpu, bool is_portable) {
    Sweep sweep = {
        job->shipment,    job->configuration,
        job->destination, .target = {.options = *job->options, .sm_count = model.sm_count, .gpu = gpu},
        .model = model,   .is_portable = is_portable};
    sweep.target.options.arch = arch;
    VEC_PUSH(&job->shipment->compilation.arena, &job->sweeps, sweep);
}

static bool has_scalars(const tilec_kernel *kernel) {
    for (int i = 0; i < parameter_count(kernel); i++)
        if (kernel->parameters[i].role == TILEC_ROLE_SCALAR)
            return true;
    return false;
}

// The cache gets the portable picks, which any GPU of the architecture can fall back on, and then each known
// GPU's own. Without scalars, the portable ones are those of the default GPU.
static void add_sweeps(Planning *job, int arch) {
    Gpu *present = job->present && job->present->arch == arch ? job->present : NULL;
    GpuModel usual = default_gpu(arch);
    if (job->destination == FOR_LAUNCHER) {
        add_sweep(job, arch, present ? model_of(present) : usual, present, false);
        return;
    }
    add_sweep(job, arch, usual, NULL, true);
    const GpuModel *known;
    for (int i = 0; (known = known_gpu(i)); i++)
        if (known->arch == arch &&
            (has_scalars(job->configuration->kernel) || memcmp(known, &usual, sizeof usual) != 0))
            add_sweep(job, arch, *known, NULL, false);
    if (present)
        add_sweep(job, arch, model_of(present), present, false);
}

static void lay_out_sweeps(Compilation *compilation, void *data) {
    Planning *job = data;
    Shipment *shipment = job->shipment;
    const tilec_options *options = job->options;
    bool for_cache = job->destination == FOR_CACHE;
    RangeList list = list_ranges(compilation, job->configuration, options,
                                 for_cache ? MAX_CACHE_SHAPES : MAX_LAUNCHER_SHAPES);
    shipment->ranges = list.ranges.items;
    shipment->range_count = list.ranges.count;
    shipment->is_sampled = list.is_sampled;
    if (!options->arch_count)
        add_sweeps(job, options->arch ? options->arch : job->present ? job->present->arch : DEFAULT_ARCH);
    for (int i = 0; i < options->arch_count; i++) {
        int first = 0;
        while (options->archs[first] != options->archs[i])
            first++;
        if (first == i)
            add_sweeps(job, options->archs[i]);
    }
    for (int i = 0; i < job->sweeps.count; i++)
        job->sweeps.items[i].target.model = &job->sweeps.items[i].model;
    shipment->sweeps = job->sweeps.items;
    shipment->arch_count = job->sweeps.count;
}

static void sweep_in_worker(int index, void *sweeps) {
    run_sweep((Sweep *)sweeps + index);
}

static bool same_code(const ShippedVariant *a, const ShippedVariant *b) {
    return a->target.options.arch == b->target.options.arch && same_hash(a->code_key, b->code_key);
}

static void join_sweeps(Compilation *compilation, void *data) {
    Shipment *shipment = data;
    VEC(ShippedVariant *) variants = {0};
    shipment->archs = ARENA_ARRAY(&compilation->arena, ShippedArch, shipment->arch_count);
    for (int i = 0; i < shipment->arch_count; i++) {
        Sweep *sweep = &shipment->sweeps[i];
        shipment->archs[i] = (ShippedArch){sweep->target.options.arch, sweep->model.sm_count,
                                           sweep->picks.items, sweep->picks.count};
        for (int j = 0; j < sweep->picks.count; j++)
            sweep->picks.items[j].variant += sweep->picks.items[j].variant < 0 ? 0 : variants.count;
        for (int j = 0; j < sweep->variants.count; j++) {
            ShippedVariant *variant = sweep->variants.items[j];
            VEC_PUSH(&compilation->arena, &variants, variant);
            for (ShippedVariant **other = variants.items; !variant->twin; other++)
                variant->twin = same_code(*other, variant) ? *other : NULL;
        }
    }
    shipment->variants = variants.items;
    shipment->variant_count = variants.count;
}

static tilec_status finish_sweeps(Shipment *shipment) {
    for (const Sweep *sweep = shipment->sweeps; sweep < shipment->sweeps + shipment->arch_count; sweep++)
        if (sweep->status)
            return FAIL(sweep->status, "%s", sweep->message);
    return run_compiler(&shipment->compilation, join_sweeps, shipment, TILEC_ERROR_PROGRAM);
}

tilec_status plan_shipment(Shipment *shipment, const Configuration *configuration,
                           const tilec_options *options, Gpu *present, Destination destination) {
    Planning job = {shipment, configuration, options, present, .destination = destination};
    shipment->compilation.source = kernel_source(configuration->kernel);
    TRY(run_compiler(&shipment->compilation, lay_out_sweeps, &job, TILEC_ERROR_ARGUMENT));
    TRY(parallel_for(shipment->arch_count, sweep_in_worker, shipment->sweeps));
    return finish_sweeps(shipment);
}

static void add_only_sweep(Compilation *compilation, void *data) {
    Shipment *shipment = data;
    shipment->sweeps = ARENA_NEW(&compilation->arena, Sweep);
    shipment->arch_count = 1;
}

tilec_status ship_call(Shipment *shipment, const Call *call) {
    shipment->compilation.source = call->instance->compilation.source;
    TRY(run_compiler(&shipment->compilation, add_only_sweep, shipment, TILEC_ERROR_PROGRAM));
    *shipment->sweeps =
        (Sweep){shipment, call->instance->configuration, FOR_LAUNCHER, *call->target, .model = call->model};
    sweep_call(shipment->sweeps, call);
    return finish_sweeps(shipment);
}

static tilec_status compile_variant(const Shipment *shipment, int index) {
    ShippedVariant *variant = shipment->variants[index];
    if (variant->twin != variant || variant->cubin.data)
        return TILEC_OK;
    NvrtcJob job = cubin_job(&variant->call, &variant->generated);
    bool for_cache = shipment->sweeps->destination == FOR_CACHE;
    return (for_cache ? compile_logged : nvrtc_compile_logged)(&job, &variant->cubin, &variant->log);
}

static void compile_in_worker(int index, void *shipment) {
    compile_variant(shipment, index);
}

tilec_status compile_shipment(Shipment *shipment) {
    TRY(parallel_for(shipment->variant_count, compile_in_worker, shipment));
    for (int i = 0; i < shipment->variant_count; i++) {
        ShippedVariant *variant = shipment->variants[i];
        // A message belongs to its thread, so a failure is repeated in this one.
        TRY(compile_variant(shipment, i));
        variant->cubin = variant->twin->cubin;
        variant->log = variant->twin->log;
        if (variant->twin == variant)
            warn_of_binary(&variant->call, &variant->generated, variant->log.data);
    }
    return TILEC_OK;
}

void shipment_free(Shipment *shipment) {
    for (int i = 0; i < shipment->arch_count; i++)
        sweep_free(&shipment->sweeps[i]);
    compilation_free(&shipment->compilation);
}
