// Finds NVRTC, in the system or in NVIDIA's Python wheels.
#define _GNU_SOURCE // NOLINT: for dladdr
#include "runtime/cuda/nvrtc_library.h"

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
    pthread_mutex_t lock;
    Nvrtc *opened;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

const char *chosen_nvrtc(void) {
    const char *path = getenv("TILEC_NVRTC");
    return path ? path : "";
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
        snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder,
                 MAJOR_AND_MINOR(nvrtc->version)) < PATH_MAX)
        dlopen(path, RTLD_NOW);
}

static tilec_status open_nvrtc(const char *path, const Nvrtc **found) {
    Nvrtc nvrtc = {.library = dlopen(path, RTLD_NOW), .next = process.opened};
    if (!nvrtc.library)
        return FAIL(TILEC_ERROR_UNAVAILABLE, "NVRTC is missing (%s); correct TILEC_NVRTC or unset it",
                    dlerror());
    for (*found = process.opened; *found; *found = (*found)->next)
        if ((*found)->library == nvrtc.library)
            return TILEC_OK;
#define X(name) {SPELLING(name), #name, &nvrtc.name},
    const EntryPoint entries[] = {NVRTC_ENTRY_POINTS(X)};
#undef X
    int major, minor;
    if (find_entry_points(nvrtc.library, entries, COUNT_OF(entries)) || nvrtc.nvrtcVersion(&major, &minor) ||
        (nvrtc.version = 1000 * major + 10 * minor) < OLDEST_NVRTC)
        return FAIL(TILEC_ERROR_UNAVAILABLE, "%s is not NVRTC 12 or later; set TILEC_NVRTC to one that is",
                    path);
    const char *optional = "nvrtcSetFlowCallback";
    find_entry_points(nvrtc.library, &(EntryPoint){optional, optional, &nvrtc.set_flow_callback}, 1);
    Nvrtc *kept = malloc(sizeof *kept);
    if (!kept)
        return FAIL_OUT_OF_MEMORY();
    *kept = nvrtc;
    open_builtins(kept);
    *found = process.opened = kept;
    return TILEC_OK;
}

typedef struct Search {
    int lowest, highest;
    const Nvrtc *found; // the last one, whether or not it suits
} Search;

// These return whether the search is over.

static bool consider(Search *search, const Nvrtc *nvrtc) {
    search->found = nvrtc;
    return nvrtc->version >= search->lowest && nvrtc->version <= search->highest;
}

static bool try_path(Search *search, const char *path) {
    const Nvrtc *nvrtc;
    return open_nvrtc(path, &nvrtc) == TILEC_OK && consider(search, nvrtc);
}

static bool try_under(Search *search, const char *root, const char *folders, const char *name) {
    char pattern[PATH_MAX];
    if (!root || !*root || snprintf(pattern, sizeof pattern, "%s/%s/%s", root, folders, name) >= PATH_MAX)
        return false;
    glob_t matches;
    bool done = false;
    if (glob(pattern, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc && !done; i++)
            done = try_path(search, matches.gl_pathv[i]);
    globfree(&matches);
    return done;
}

static bool try_major(Search *search, int major) {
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
    bool done = try_path(search, name);
    for (int i = 0; i < COUNT_OF(places) && !done; i++)
        done = try_under(search, places[i].root, places[i].folders, name);
    return done;
}

static tilec_status search_for_nvrtc(Search *search) {
    if (*chosen_nvrtc())
        return open_nvrtc(chosen_nvrtc(), &search->found);
    for (const Nvrtc *nvrtc = process.opened; nvrtc; nvrtc = nvrtc->next)
        if (consider(search, nvrtc))
            return TILEC_OK;
    int newest = (search->highest < NEWEST_NVRTC ? search->highest : NEWEST_NVRTC) / 1000;
    for (int major = newest; major >= OLDEST_NVRTC / 1000; major--)
        if (try_major(search, major))
            return TILEC_OK;
    if (!search->found && newest < NEWEST_NVRTC / 1000)
        try_major(search, NEWEST_NVRTC / 1000);
    if (search->found)
        return TILEC_OK;
    return FAIL(
        TILEC_ERROR_UNAVAILABLE,
        "NVRTC is missing; install the CUDA %d Toolkit, or run `pip install nvidia-cuda-nvrtc%s`, or set "
        "TILEC_NVRTC to the path of libnvrtc.so.%d",
        newest, newest == OLDEST_NVRTC / 1000 ? "-cu12" : "", newest);
}

tilec_status find_nvrtc(int lowest, int highest, const Nvrtc **nvrtc) {
    Search search = {lowest, highest, NULL};
    pthread_mutex_lock(&process.lock);
    tilec_status status = search_for_nvrtc(&search);
    pthread_mutex_unlock(&process.lock);
    *nvrtc = search.found;
    return status;
}
