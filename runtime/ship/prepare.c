// tilec_prepare_cache: compiles a shipment into the cache, and lists it.
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/base/cache.h"
#include "runtime/base/sized.h"
#include "runtime/kernel/describe.h"
#include "runtime/kernel/ptxas.h"
#include "runtime/ship/shipment.h"

typedef struct Listing {
    const Shipment *shipment;
    char *text;
} Listing;

// From the least to the greatest value that needs this binary, on any GPU.
static void write_extent(Text *text, const Shipment *shipment, const ShippedVariant *twin, int range) {
    int64_t lowest = INT64_MAX, highest = 0;
    for (int i = 0; i < shipment->variant_count; i++) {
        const ShippedVariant *variant = shipment->variants[i];
        if (variant->twin == twin) {
            lowest = variant->lowest[range] < lowest ? variant->lowest[range] : lowest;
            highest = variant->highest[range] > highest ? variant->highest[range] : highest;
        }
    }
    text_printf(text, " %s=%" PRId64, shipment->ranges[range].symbol->name, lowest);
    if (highest > lowest)
        text_printf(text, "..%" PRId64, highest);
}

static void write_variant(Text *text, const Shipment *shipment, const ShippedVariant *variant) {
    const Program *program = variant->generated.program;
    write_instance(text, variant->call.instance);
    text_printf(text, ": %d warp%s, %d bytes of shared memory", program->threads / WARP_THREADS,
                program->threads == WARP_THREADS ? "" : "s", program->shared_bytes);
    if (program->cluster > 1)
        text_printf(text, ", clusters of %d", program->cluster);
    text_append(text, program->partial_bytes ? ", split" : "");
    for (int i = 0; i < shipment->range_count && !shipment->ranges[i].symbol->is_optional; i++) {
        text_append(text, i ? "" : "; within");
        write_extent(text, shipment, variant, i);
    }
    text_append(text, "\n");
}

static void write_listing(Compilation *compilation, void *data) {
    Listing *listing = data;
    const Shipment *shipment = listing->shipment;
    Text text = {.arena = &compilation->arena};
    for (int i = 0; i < shipment->variant_count; i++)
        if (shipment->variants[i]->twin == shipment->variants[i])
            write_variant(&text, shipment, shipment->variants[i]);
    listing->text = strdup(text_string(&text));
    if (shipment->is_sampled)
        report_warning(
            compilation,
            shipment->variant_count ? shipment->variants[0]->call.instance->kernel->pos : (SourcePos){0},
            "the ranges hold too many shapes to try each, so a variant that only a few need may be missing");
}

// To a launch, a cache that cannot be written is only slower. Here it is the whole result.
static tilec_status check_cache(const Shipment *shipment) {
    for (int i = 0; i < shipment->variant_count; i++) {
        const ShippedVariant *variant = shipment->variants[i];
        if (variant->twin != variant)
            continue;
        NvrtcJob job = cubin_job(&variant->call, &variant->generated);
        Bytes entry;
        char folder[PATH_MAX];
        if (cache_read(nvrtc_job_key(&job), &entry))
            free(entry.data);
        else if (!cache_folder(folder, "compiled"))
            return FAIL(TILEC_ERROR_FILE, "there is no folder for the cache; set TILEC_CACHE_DIR");
        else
            return FAIL(TILEC_ERROR_FILE,
                        "%s did not keep every variant; check that it can be written, and that "
                        "TILEC_CACHE_MIB leaves room",
                        folder);
    }
    return TILEC_OK;
}

static tilec_status prepare(Shipment *shipment, const Configuration *configuration,
                            const tilec_options *options, Gpu *present, char **text) {
    TRY(plan_shipment(shipment, configuration, options, present, FOR_CACHE));
    TRY(compile_shipment(shipment));
    TRY(check_cache(shipment));
    Listing listing = {.shipment = shipment};
    tilec_status status = run_and_warn(configuration->kernel->module, &shipment->compilation, write_listing,
                                       &listing, TILEC_ERROR_PROGRAM);
    if (!status && !listing.text)
        status = FAIL_OUT_OF_MEMORY();
    if (text && !status)
        *text = listing.text;
    else
        free(listing.text);
    return status;
}

tilec_status tilec_prepare_cache(tilec_kernel *kernel, const tilec_options *options, char **listing) {
    if (listing)
        *listing = NULL;
    REQUIRE_POINTER(kernel);
    tilec_options taken;
    TRY(take_options(options, &taken));
    Gpu peeked = {0};
    Shipment shipment = {0};
    Visit visit;
    tilec_status status =
        prepare(&shipment, visit_begin(&visit, kernel), &taken, peek_gpu(&peeked) ? NULL : &peeked, listing);
    shipment_free(&shipment);
    visit_end(&visit);
    return status;
}
