// Exchanges structures that start with their size.
#include "runtime/base/sized.h"

#include <string.h>

#include "support/bits.h"

enum { MAX_STRUCTURE_BYTES = 4096 };

static tilec_status read_size(const void *callers, const char *type, size_t *size) {
    memcpy(size, callers, sizeof *size);
    if (*size < sizeof *size || *size > MAX_STRUCTURE_BYTES)
        return FAIL(TILEC_ERROR_ARGUMENT, "%s.size is %zu; set it to sizeof(%s)", type, *size, type);
    return TILEC_OK;
}

tilec_status give_sized(void *callers, const void *full, size_t full_size, const char *type) {
    size_t size;
    TRY(read_size(callers, type, &size));
    memset(callers, 0, size);
    memcpy(callers, full, size < full_size ? size : full_size);
    memcpy(callers, &size, sizeof size);
    return TILEC_OK;
}

static tilec_status check_arch(int arch) {
    if (arch < OLDEST_ARCH || arch > MAX_ARCH)
        return FAIL(TILEC_ERROR_ARGUMENT, "cannot compile for sm_%d: tilec needs sm_80 or later", arch);
    return TILEC_OK;
}

tilec_status take_options(const tilec_options *callers, tilec_options *options) {
    *options = (tilec_options){0};
    if (!callers)
        return TILEC_OK;
    size_t size;
    TRY(read_size(callers, "tilec_options", &size));
    memcpy(options, callers, size < sizeof *options ? size : sizeof *options);
    for (size_t i = sizeof *options; i < size; i++)
        if (((const char *)callers)[i])
            return FAIL(TILEC_ERROR_ARGUMENT, "an option is set that is newer than tilec " TILEC_VERSION);
    if (options->arch)
        TRY(check_arch(options->arch));
    if (options->range_count < 0 || options->arch_count < 0 || (options->range_count && !options->ranges) ||
        (options->arch_count && !options->archs))
        return FAIL(TILEC_ERROR_ARGUMENT,
                    "the options' ranges or archs are NULL, or their count is negative");
    for (int i = 0; i < options->arch_count; i++)
        TRY(check_arch(options->archs[i]));
    if (options->carveout_percent < 0 || options->carveout_percent > 100)
        return FAIL(TILEC_ERROR_ARGUMENT, "the carve-out is %d%%, which is outside 0 to 100",
                    options->carveout_percent);
    if (options->alignment < 0 || (options->alignment && !is_power_of_two((uint64_t)options->alignment)))
        return FAIL(TILEC_ERROR_ARGUMENT, "the alignment is %d, which is not a power of two",
                    options->alignment);
    return TILEC_OK;
}
