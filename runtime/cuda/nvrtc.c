// Compiles with an NVRTC that is new enough for the code, and old enough for the driver.
#include "runtime/cuda/nvrtc.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/cache.h"
#include "runtime/base/interrupt.h"
#include "runtime/cuda/nvrtc_library.h"
#include "runtime/cuda/ptxas_log.h"

enum {
    MAX_FLAGS = 8,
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

// `blocks`, unless it is 0, overrides those in `__launch_bounds__`.
static nvrtcResult compile_program(const Nvrtc *nvrtc, nvrtcProgram program, const NvrtcJob *job,
                                   int blocks) {
    char target[32], bound[48];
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
    if (job->product != PRODUCT_PTX) {
        flags[count++] = "--ptxas-options=-v";
        if (nvrtc->version >= 12090)
            flags[count++] = "--no-cache"; // ptxas does not run on a hit in NVRTC's own cache
    }
    if (blocks) {
        snprintf(bound, sizeof bound, "--ptxas-options=--minnctapersm=%d", blocks);
        flags[count++] = bound;
        flags[count++] = "--ptxas-options=--override-directive-values";
    }
    return nvrtc->nvrtcCompileProgram(program, count, flags);
}

// What one run of NVRTC gives.
typedef struct Output {
    Bytes product, log;
    int version;
} Output;

// NVRTC must get the same answer once it has been told to stop.
static int should_stop(void *stopped, void *unused) {
    (void)unused;
    if (interrupted())
        *(atomic_bool *)stopped = true;
    return *(atomic_bool *)stopped;
}

static tilec_status collect(const Nvrtc *nvrtc, nvrtcProgram program, NvrtcProduct product, Output *output) {
    TRY(fetch(nvrtc, program, PRODUCT_PTXAS_LOG, &output->log));
    // How long ptxas took is all that would differ between two entries for one key.
    char *timing = strstr(output->log.data, "ptxas info    : Compile time");
    if (timing) {
        const char *rest = timing + strcspn(timing, "\n");
        rest += *rest != '\0';
        memmove(timing, rest, strlen(rest) + 1);
        output->log.size = strlen(output->log.data);
    }
    tilec_status status = fetch(nvrtc, program, product, &output->product);
    if (status)
        free(output->log.data);
    output->version = nvrtc->version;
    return status;
}

static tilec_status compile_once(const Nvrtc *nvrtc, const NvrtcJob *job, int blocks, Output *output) {
    // Line tables would otherwise name the working folder, and ptxas cannot read every name.
    const char *name = job->line_info ? "/kernel.cu" : "kernel.cu";
    nvrtcProgram program;
    atomic_bool stopped = false;
    TRY(nvrtc_status(nvrtc, nvrtc->nvrtcCreateProgram(&program, job->cuda, name, 0, NULL, NULL)));
    if (nvrtc->set_flow_callback)
        nvrtc->set_flow_callback(program, should_stop, &stopped);
    nvrtcResult result = compile_program(nvrtc, program, job, blocks);
    tilec_status status = stopped                   ? FAIL_INTERRUPTED()
                          : result == NVRTC_SUCCESS ? collect(nvrtc, program, job->product, output)
                                                    : explain_failure(nvrtc, program, result, job->arch);
    nvrtc->nvrtcDestroyProgram(&program);
    return status;
}

static void free_output(Output *output) {
    free(output->product.data);
    free(output->log.data);
}

// The compiler only guesses how many blocks there are registers for, and ptxas has the last word.
static tilec_status compile_with(const Nvrtc *nvrtc, const NvrtcJob *job, Output *output) {
    TRY(compile_once(nvrtc, job, 0, output));
    int spilled = read_ptxas_log(output->log.data).spill_bytes;
    if (!spilled || !job->fallback_blocks || job->product == PRODUCT_PTX)
        return TILEC_OK;
    Output roomier;
    tilec_status status = compile_once(nvrtc, job, job->fallback_blocks, &roomier);
    bool is_better = !status && read_ptxas_log(roomier.log.data).spill_bytes < spilled;
    free_output(status || is_better ? output : &roomier);
    if (is_better)
        *output = roomier;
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

static tilec_status compile_for_driver(const NvrtcJob *job, bool must_load, Output *output) {
    if (compiling_is_forbidden())
        return FAIL(TILEC_ERROR_UNAVAILABLE, "the code is not in the cache, and TILEC_COMPILE is 'never'");
    const char *setting = getenv("TILEC_COMPILE");
    if (setting && *setting)
        return FAIL(TILEC_ERROR_UNAVAILABLE, "TILEC_COMPILE is '%s'; set it to 'never', or unset it",
                    setting);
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
    tilec_status status = compile_with(nvrtc, job, output);
    if (status != TILEC_ERROR_UNAVAILABLE)
        return status;
    // The newest gets a turn. If that is the same one, it restores the message that the search replaced.
    for (const Nvrtc *newer; !find_nvrtc(nvrtc->version + MINOR_STEP, highest, &newer) &&
                             newer->version > nvrtc->version && newer->version <= highest;)
        nvrtc = newer;
    return compile_with(nvrtc, job, output);
}

tilec_status nvrtc_compile_logged(const NvrtcJob *job, Bytes *product, Bytes *log) {
    Output output;
    TRY(compile_for_driver(job, false, &output));
    *product = output.product;
    *log = output.log;
    return TILEC_OK;
}

tilec_status nvrtc_compile(const NvrtcJob *job, Bytes *product) {
    Bytes log;
    TRY(nvrtc_compile_logged(job, product, &log));
    free(log.data);
    return TILEC_OK;
}

Hash nvrtc_job_key(const NvrtcJob *job) {
    const int settings[] = {job->arch, job->line_info, job->fallback_blocks, job->product};
    return hash_string(hash_bytes(hash_string(HASH_START, TILEC_VERSION), settings, sizeof settings),
                       job->cuda);
}

// An entry of the cache is the product, the log and this. It is no part of the key, since the machine that
// fills a cache need not be like the one that reads it.
typedef struct Trailer {
    Hash nvrtc_path; // of TILEC_NVRTC
    int64_t version;
    uint64_t log_bytes;
} Trailer;

static bool recall(const NvrtcJob *job, Output *output, Hash *nvrtc_path) {
    Bytes entry;
    Trailer trailer;
    if (!cache_read(nvrtc_job_key(job), &entry))
        return false;
    if (entry.size > sizeof trailer) {
        size_t size = entry.size - sizeof trailer;
        memcpy(&trailer, entry.data + size, sizeof trailer);
        char *log = trailer.version <= newest_loadable(job) && trailer.log_bytes < size
                        ? strndup(entry.data + size - trailer.log_bytes, trailer.log_bytes)
                        : NULL;
        if (log) {
            entry.data[entry.size = size - trailer.log_bytes] = '\0';
            *output = (Output){entry, {log, trailer.log_bytes}, (int)trailer.version};
            *nvrtc_path = trailer.nvrtc_path;
            return true;
        }
    }
    free(entry.data);
    return false;
}

tilec_status compile_logged(const NvrtcJob *job, Bytes *product, Bytes *log) {
    Output output = {0}, fresh;
    Hash path = hash_string(HASH_START, chosen_nvrtc()), cached_path;
    bool is_cached = recall(job, &output, &cached_path);
    // What another NVRTC made is replaced, if there is one to do it.
    if (!is_cached || !same_hash(cached_path, path)) {
        tilec_status status = compile_for_driver(job, true, &fresh);
        if (status != TILEC_ERROR_UNAVAILABLE || !is_cached) {
            free_output(&output);
            TRY(status);
            output = fresh;
            Trailer trailer = {path, output.version, output.log.size};
            const Bytes pieces[] = {output.product, output.log, {(char *)&trailer, sizeof trailer}};
            cache_write(nvrtc_job_key(job), pieces, COUNT_OF(pieces));
        }
    }
    *product = output.product;
    *log = output.log;
    return TILEC_OK;
}

tilec_status compile_cached(const NvrtcJob *job, Bytes *product) {
    Bytes log;
    TRY(compile_logged(job, product, &log));
    free(log.data);
    return TILEC_OK;
}
