// Compiles with an NVRTC that is new enough for the code, and old enough for the driver.
#include "runtime/cuda/nvrtc.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/cache.h"
#include "runtime/cuda/nvrtc_library.h"

enum {
    MAX_FLAGS = 6,
    MINOR_STEP = 10,
    // Its predecessor lacks vector `red`, `st.async`, and on sm_89 the conversions of 8-bit floats.
    NVRTC_WITH_ALL_INSTRUCTIONS = 12010,
};

ArchName arch_name(int arch) {
    ArchName name;
    snprintf(name.text, sizeof name.text, "sm_%d%s", arch, arch == 90 ? "a" : "");
    return name;
}

static tilec_status nvrtc_status(const Nvrtc *nvrtc, nvrtcResult result) {
    if (result == NVRTC_SUCCESS)
        return TILEC_OK;
    return FAIL(result == NVRTC_ERROR_OUT_OF_MEMORY ? TILEC_ERROR_MEMORY : TILEC_ERROR_CUDA,
                "NVRTC failed: %s", nvrtc->nvrtcGetErrorString(result));
}

static tilec_status fetch(const Nvrtc *nvrtc, nvrtcProgram program, NvrtcProduct product, Bytes *bytes) {
    const struct {
        nvrtcResult (*measure)(nvrtcProgram, size_t *);
        nvrtcResult (*copy)(nvrtcProgram, char *);
    } getters[] = {
        [PRODUCT_CUBIN] = {nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN},
        [PRODUCT_PTX] = {nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX},
        [PRODUCT_PTXAS_LOG] = {nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog},
    };
    size_t size;
    TRY(nvrtc_status(nvrtc, getters[product].measure(program, &size)));
    char *data = calloc(size + 1, 1);
    if (!data)
        return FAIL_OUT_OF_MEMORY();
    tilec_status status = nvrtc_status(nvrtc, getters[product].copy(program, data));
    if (status) {
        free(data);
        return status;
    }
    // The size of a text counts its terminator, and that of a log may count two.
    *bytes = (Bytes){data, product == PRODUCT_CUBIN ? size : strlen(data)};
    return TILEC_OK;
}

// The failure is TILEC_ERROR_UNAVAILABLE if a newer NVRTC may succeed.
static tilec_status explain_failure(const Nvrtc *nvrtc, nvrtcProgram program, nvrtcResult result, int arch) {
    if (result == NVRTC_ERROR_INVALID_OPTION)
        return FAIL(TILEC_ERROR_UNAVAILABLE,
                    "NVRTC %d.%d does not know sm_%d; check the name or use a newer NVRTC",
                    MAJOR_AND_MINOR(nvrtc->version), arch);
    tilec_status status = nvrtc_status(nvrtc, result);
    Bytes log;
    TRY(fetch(nvrtc, program, PRODUCT_PTXAS_LOG, &log));
    const char *complaint = strstr(log.data, "ptxas application");
    if (complaint && nvrtc->version < NVRTC_WITH_ALL_INSTRUCTIONS)
        status = FAIL(TILEC_ERROR_UNAVAILABLE,
                      "this kernel needs NVRTC %d.%d or later, but found %d.%d; install a newer one, or set "
                      "TILEC_NVRTC to its path\nnote: %.*s",
                      MAJOR_AND_MINOR(NVRTC_WITH_ALL_INSTRUCTIONS), MAJOR_AND_MINOR(nvrtc->version),
                      (int)strcspn(complaint, "\n"), complaint);
    else
        set_error_message("%s\n%s", tilec_error_message(), log.data);
    free(log.data);
    return status;
}

static nvrtcResult compile_program(const Nvrtc *nvrtc, nvrtcProgram program, const NvrtcJob *job) {
    char target[32];
    // Only ptxas notices an instruction that its version lacks.
    bool skips_ptxas = job->product == PRODUCT_PTX && nvrtc->version >= NVRTC_WITH_ALL_INSTRUCTIONS;
    snprintf(target, sizeof target, "-arch=%s%s", skips_ptxas ? "compute" : "sm",
             strchr(arch_name(job->arch).text, '_'));
    const char *flags[MAX_FLAGS] = {"-std=c++17", target};
    int count = 2;
    if (nvrtc->version >= 12040)
        flags[count++] = "--minimal"; // less for it to parse
    if (job->line_info)
        flags[count++] = "-lineinfo";
    if (job->product == PRODUCT_PTXAS_LOG) {
        flags[count++] = "--ptxas-options=-v";
        if (nvrtc->version >= 12090)
            flags[count++] = "--no-cache"; // ptxas does not run on a hit in NVRTC's own cache
    }
    return nvrtc->nvrtcCompileProgram(program, count, flags);
}

static tilec_status compile_with(const Nvrtc *nvrtc, const NvrtcJob *job, Bytes *product) {
    nvrtcProgram program;
    TRY(nvrtc_status(nvrtc, nvrtc->nvrtcCreateProgram(&program, job->cuda, "kernel.cu", 0, NULL, NULL)));
    nvrtcResult result = compile_program(nvrtc, program, job);
    tilec_status status = result == NVRTC_SUCCESS ? fetch(nvrtc, program, job->product, product)
                                                  : explain_failure(nvrtc, program, result, job->arch);
    nvrtc->nvrtcDestroyProgram(&program);
    return status;
}

// A driver loads cubins from any NVRTC of its major version, but no PTX that is newer than itself.
static int newest_loadable(const NvrtcJob *job) {
    if (!job->driver_version)
        return INT_MAX;
    return job->product == PRODUCT_PTX ? job->driver_version : job->driver_version / 1000 * 1000 + 999;
}

bool compiling_is_forbidden(void) {
    const char *setting = getenv("TILEC_COMPILE");
    return setting && strcmp(setting, "never") == 0;
}

static tilec_status compile_for_driver(const NvrtcJob *job, bool must_load, Bytes *product, int *version) {
    if (compiling_is_forbidden())
        return FAIL(TILEC_ERROR_UNAVAILABLE, "the code is not in the cache, and TILEC_COMPILE is 'never'");
    const Nvrtc *nvrtc;
    int highest = newest_loadable(job);
    TRY(find_nvrtc(OLDEST_NVRTC, highest, &nvrtc));
    if (must_load && nvrtc->version > highest)
        return FAIL(
            TILEC_ERROR_UNAVAILABLE,
            "the driver is for CUDA %d.%d, and cannot load %s from NVRTC %d.%d; update the driver, or "
            "install NVRTC %d.%d and set TILEC_NVRTC to its path",
            MAJOR_AND_MINOR(job->driver_version), job->product == PRODUCT_PTX ? "PTX" : "a cubin",
            MAJOR_AND_MINOR(nvrtc->version), MAJOR_AND_MINOR(job->driver_version));
    *version = nvrtc->version;
    tilec_status status = compile_with(nvrtc, job, product);
    if (status != TILEC_ERROR_UNAVAILABLE)
        return status;
    // The newest gets a turn. If that is the same one, it restores the message that the search replaced.
    for (const Nvrtc *newer; !find_nvrtc(nvrtc->version + MINOR_STEP, highest, &newer) &&
                             newer->version > nvrtc->version && newer->version <= highest;)
        nvrtc = newer;
    *version = nvrtc->version;
    return compile_with(nvrtc, job, product);
}

tilec_status nvrtc_compile(const NvrtcJob *job, Bytes *product) {
    return compile_for_driver(job, false, product, &(int){0});
}

Hash nvrtc_job_key(const NvrtcJob *job) {
    const int settings[] = {job->arch, job->line_info, job->product};
    return hash_string(hash_bytes(hash_string(HASH_START, TILEC_VERSION), settings, sizeof settings),
                       job->cuda);
}

// Follows the product in an entry of the cache. It is no part of the key, since the machine that fills a
// cache need not be like the one that reads it.
typedef struct Maker {
    Hash path; // of TILEC_NVRTC
    int64_t version;
} Maker;

static bool recall(const NvrtcJob *job, Bytes *product, Maker *maker) {
    if (!cache_read(nvrtc_job_key(job), product))
        return false;
    if (product->size > sizeof *maker) {
        product->size -= sizeof *maker;
        memcpy(maker, product->data + product->size, sizeof *maker);
        product->data[product->size] = '\0';
        if (maker->version <= newest_loadable(job))
            return true;
    }
    free(product->data);
    *product = (Bytes){0};
    return false;
}

tilec_status compile_cached(const NvrtcJob *job, Bytes *product) {
    Maker maker;
    Hash path = hash_string(HASH_START, chosen_nvrtc());
    bool is_cached = recall(job, product, &maker);
    if (is_cached && same_hash(maker.path, path))
        return TILEC_OK;
    // What another NVRTC made is replaced if there is one to do it.
    Bytes fresh;
    int version;
    tilec_status status = compile_for_driver(job, true, &fresh, &version);
    if (status)
        return is_cached ? TILEC_OK : status;
    if (is_cached)
        free(product->data);
    *product = fresh;
    maker = (Maker){path, version};
    cache_write(nvrtc_job_key(job), (Bytes[]){fresh, {(char *)&maker, sizeof maker}}, 2);
    return TILEC_OK;
}
