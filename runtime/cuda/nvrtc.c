// Finds NVRTC, in the system or in NVIDIA's Python wheels, and compiles with it.
#define _GNU_SOURCE // NOLINT: for dladdr
#include "runtime/cuda/nvrtc.h"

#include <glob.h>
#include <limits.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/cuda/entry_points.h"
#include "runtime/cuda/library.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13, MAX_FLAGS = 6 };

typedef struct Nvrtc {
    NVRTC_ENTRY_POINTS(DECLARE_ENTRY_POINT)
    int major, minor; // 0 until it is open
} Nvrtc;

static struct {
    pthread_mutex_t lock;
    Nvrtc nvrtc;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *chosen_path(void) {
    const char *path = getenv("TILEC_NVRTC");
    return path ? path : "";
}

static void *open_under(const char *root, const char *folders, int major) {
    char pattern[PATH_MAX];
    if (!root || !*root ||
        snprintf(pattern, sizeof pattern, "%s/%s/libnvrtc.so.%d", root, folders, major) >= PATH_MAX)
        return NULL;
    glob_t matches;
    void *library = NULL;
    if (glob(pattern, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc && !library; i++)
            library = dlopen(matches.gl_pathv[i], RTLD_NOW);
    globfree(&matches);
    return library;
}

// The folder of the library or program that holds `address`, or NULL.
static const char *folder_of(const void *address, char folder[PATH_MAX]) {
    Dl_info info;
    if (!dladdr(address, &info) || !realpath(info.dli_fname, folder))
        return NULL;
    *strrchr(folder, '/') = '\0';
    return folder;
}

// NVRTC asks the loader for its built-ins by name, which fails outside the loader's path unless they are
// open.
static void open_builtins(const Nvrtc *nvrtc) {
    char folder[PATH_MAX], path[PATH_MAX];
    if (folder_of((const void *)nvrtc->nvrtcVersion, folder) &&
        snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, nvrtc->major, nvrtc->minor) <
            PATH_MAX)
        dlopen(path, RTLD_NOW);
}

static void *search_for_nvrtc(int major) {
    char name[32], folder[PATH_MAX];
    snprintf(name, sizeof name, "libnvrtc.so.%d", major);
    const char *here = folder_of(&process, folder), *wheels = "lib/python3*/site-packages/nvidia/*/lib";
    const struct {
        const char *root, *folders;
    } places[] = {
        {here, "../nvidia/*/lib"}, // this library is in a wheel too
        {getenv("CUDA_HOME"), "lib*"},   {getenv("CUDA_PATH"), "lib*"},    {getenv("VIRTUAL_ENV"), wheels},
        {getenv("CONDA_PREFIX"), "lib"}, {getenv("CONDA_PREFIX"), wheels}, {"/usr/local", "cuda*/lib64"},
    };
    void *library = dlopen(name, RTLD_NOW);
    for (int i = 0; i < COUNT_OF(places) && !library; i++)
        library = open_under(places[i].root, places[i].folders, major);
    return library;
}

static tilec_status find_library(int driver_version, void **library) {
    const char *path = chosen_path();
    if (*path) {
        if (!(*library = dlopen(path, RTLD_NOW)))
            return FAIL(TILEC_ERROR_UNAVAILABLE, "NVRTC is missing (%s); correct TILEC_NVRTC or unset it",
                        dlerror());
        return TILEC_OK;
    }
    // A driver cannot load what a later major version compiled.
    int newest =
        driver_version && driver_version / 1000 < NEWEST_MAJOR ? driver_version / 1000 : NEWEST_MAJOR;
    for (int major = newest; major >= OLDEST_MAJOR; major--)
        if ((*library = search_for_nvrtc(major)))
            return TILEC_OK;
    return FAIL(
        TILEC_ERROR_UNAVAILABLE,
        "NVRTC is missing; install the CUDA %d Toolkit, or run `pip install nvidia-cuda-nvrtc%s`, or set "
        "TILEC_NVRTC to the path of libnvrtc.so.%d",
        newest, newest == OLDEST_MAJOR ? "-cu12" : "", newest);
}

static tilec_status load_nvrtc(int driver_version, Nvrtc *nvrtc) {
    void *library;
    TRY(find_library(driver_version, &library));
#define X(name) {SPELLING(name), #name, &nvrtc->name},
    const EntryPoint entries[] = {NVRTC_ENTRY_POINTS(X)};
#undef X
    if (!find_entry_points(library, entries, COUNT_OF(entries)) &&
        nvrtc->nvrtcVersion(&nvrtc->major, &nvrtc->minor) == NVRTC_SUCCESS && nvrtc->major >= OLDEST_MAJOR) {
        open_builtins(nvrtc);
        return TILEC_OK;
    }
    nvrtc->major = 0;
    return FAIL(TILEC_ERROR_UNAVAILABLE, "%s is not NVRTC 12 or later; set TILEC_NVRTC to one that is",
                *chosen_path() ? chosen_path() : "libnvrtc.so");
}

static tilec_status open_nvrtc(int driver_version, const Nvrtc **nvrtc) {
    pthread_mutex_lock(&process.lock);
    tilec_status status = process.nvrtc.major ? TILEC_OK : load_nvrtc(driver_version, &process.nvrtc);
    pthread_mutex_unlock(&process.lock);
    *nvrtc = &process.nvrtc;
    return status;
}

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

static tilec_status explain_failure(const Nvrtc *nvrtc, nvrtcProgram program, nvrtcResult result, int arch) {
    if (result == NVRTC_ERROR_INVALID_OPTION)
        return FAIL(TILEC_ERROR_UNAVAILABLE,
                    "NVRTC %d.%d does not know sm_%d; check the name or use a newer NVRTC", nvrtc->major,
                    nvrtc->minor, arch);
    tilec_status status = nvrtc_status(nvrtc, result);
    Bytes log;
    TRY(fetch(nvrtc, program, PRODUCT_PTXAS_LOG, &log));
    set_error_message("%s\n%s", tilec_error_message(), log.data);
    free(log.data);
    return status;
}

static nvrtcResult compile_program(const Nvrtc *nvrtc, nvrtcProgram program, const NvrtcJob *job) {
    char target[32];
    snprintf(target, sizeof target, "-arch=%s%s", job->product == PRODUCT_PTX ? "compute" : "sm",
             strchr(arch_name(job->arch).text, '_'));
    const char *flags[MAX_FLAGS] = {"-std=c++17", target};
    int count = 2, version = 100 * nvrtc->major + nvrtc->minor;
    if (version >= 1204)
        flags[count++] = "--minimal"; // less for it to parse
    if (job->line_info)
        flags[count++] = "-lineinfo";
    if (job->product == PRODUCT_PTXAS_LOG) {
        flags[count++] = "--ptxas-options=-v";
        if (version >= 1209)
            flags[count++] = "--no-cache"; // ptxas does not run on a hit in NVRTC's own cache
    }
    return nvrtc->nvrtcCompileProgram(program, count, flags);
}

tilec_status nvrtc_compile(const NvrtcJob *job, Bytes *product) {
    const Nvrtc *nvrtc;
    nvrtcProgram program;
    TRY(open_nvrtc(job->driver_version, &nvrtc));
    TRY(nvrtc_status(nvrtc, nvrtc->nvrtcCreateProgram(&program, job->cuda, "kernel.cu", 0, NULL, NULL)));
    nvrtcResult result = compile_program(nvrtc, program, job);
    tilec_status status = result == NVRTC_SUCCESS ? fetch(nvrtc, program, job->product, product)
                                                  : explain_failure(nvrtc, program, result, job->arch);
    nvrtc->nvrtcDestroyProgram(&program);
    return status;
}

Hash nvrtc_job_key(const NvrtcJob *job) {
    const int settings[] = {job->arch, job->line_info, job->product, job->driver_version};
    Hash key = hash_string(hash_string(HASH_START, TILEC_VERSION), chosen_path());
    return hash_string(hash_bytes(key, settings, sizeof settings), job->cuda);
}
