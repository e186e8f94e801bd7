// Loads a module by compiling its CUDA C for the host, into a library that is cached by content.
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "tests/sim/driver/driver.h"
#include "tests/sim/driver/translate.h"

struct CUmod_st {
    std::shared_ptr<void> library;
    std::vector<CUfunc_st> functions;
};

namespace sim {

// Unoptimized code compiles fastest, and keeps each access and its line. The sanitizers' calls go to the
// machine (memory.cpp), and registers that nothing has written hold a pattern.
static const char COMPILE[] =
    "g++ -std=c++17 -O0 -gdwarf-4 -g1 -w -pipe -fPIC -fno-exceptions -fno-rtti -fno-gnu-unique "
    "-fno-asynchronous-unwind-tables "
    "-fno-stack-protector -ffp-contract=off -fstack-reuse=none -ftrivial-auto-var-init=pattern "
    "-fmax-errors=5 "
    "-fsanitize=thread,bounds,shift-exponent,signed-integer-overflow,integer-divide-by-zero "
    "--param tsan-instrument-func-entry-exit=0 -c host.cpp";

static const char LINK[] =
    "ld -shared -Bsymbolic -o kernel.so host.o --wrap=__tsan_init"
    " $(for size in 1 2 4 8 16 _range; do echo --wrap=__tsan_read$size --wrap=__tsan_write$size; done)"
    " $(for fault in add sub mul negate divrem; do echo --wrap=__ubsan_handle_${fault}_overflow; done)"
    " --wrap=__ubsan_handle_shift_out_of_bounds --wrap=__ubsan_handle_out_of_bounds ";

static std::string own_path() {
    Dl_info info;
    dladdr(COMPILE, &info);
    std::unique_ptr<char, void (*)(void *)> path(realpath(info.dli_fname, nullptr), free);
    return path ? path.get() : info.dli_fname;
}

static std::string cache_folder() {
    const char *chosen = getenv("TILEC_SIM_CACHE");
    std::string library = own_path();
    return chosen && *chosen ? chosen : library.substr(0, library.rfind('/')) + "/cache";
}

// Builds in a folder of its own, which is then renamed, so that processes can share the cache.
static bool build(const std::string &folder, const std::string &cuda, const std::string &host,
                  std::string &log) {
    if (access((folder + "/kernel.so").c_str(), R_OK) == 0)
        return true;
    mkdir(cache_folder().c_str(), 0777);
    std::string draft = folder + "-XXXXXX";
    if (!mkdtemp(draft.data())) {
        log = "cannot create " + draft + ": " + strerror(errno);
        return false;
    }
    std::ofstream(draft + "/kernel.cu") << cuda;
    std::ofstream(draft + "/host.cpp") << host;
    std::string command =
        "cd " + shell_quoted(draft) + " && " + COMPILE + " && " + LINK + shell_quoted(own_path());
    if (!run_command(command + " && rm host.cpp host.o", log)) {
        log += "the source is " + draft + "/kernel.cu";
        return false;
    }
    if (rename(draft.c_str(), folder.c_str()) != 0)
        run_command("rm -r " + shell_quoted(draft), log);
    return true;
}

// TILEC_SIM_EDIT is "OLD=>NEW". Returns false if it finds nothing to replace.
static bool apply_edit(std::string &cuda) {
    const char *edit = getenv("TILEC_SIM_EDIT"), *arrow = edit ? strstr(edit, "=>") : nullptr;
    if (!arrow || arrow == edit)
        return true;
    std::string old_text(edit, arrow), new_text = arrow + 2;
    size_t first = cuda.find(old_text);
    for (size_t at = first; at != std::string::npos; at = cuda.find(old_text, at + new_text.size()))
        cuda.replace(at, old_text.size(), new_text);
    return first != std::string::npos;
}

static CUresult refuse_image(const std::string &reason) {
    return refuse(CUDA_ERROR_INVALID_IMAGE, "simulator: " + reason);
}

} // namespace sim

using namespace sim;

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    const char *text = static_cast<const char *>(image);
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    // Real PTX gives a function that can be asked about, but not launched.
    if (char name[64];
        sscanf(text, ".version %*s .target %*s .address_size 64 .visible .entry %63[a-z_]", name) == 1) {
        *module = new CUmod_st{nullptr, {{{}, current_context(), nullptr}}};
        (*module)->functions[0].kernel.name = name;
        return CUDA_SUCCESS;
    }
    if (strncmp(text, IMAGE_HEADING.c_str(), IMAGE_HEADING.size()) != 0)
        return refuse_image("this image did not come from the simulated NVRTC");
    char *heading_end;
    int arch = strtol(text + IMAGE_HEADING.size(), &heading_end, 10);
    if (strtol(heading_end, &heading_end, 10) > driver_version())
        return refuse(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the image is too new for this driver");
    if (arch > device_arch())
        return refuse(CUDA_ERROR_NO_BINARY_FOR_GPU,
                      "no kernel image is available for execution on the device");
    std::string cuda = heading_end + 1, log;
    if (!apply_edit(cuda))
        return refuse_image("TILEC_SIM_EDIT matches nothing");
    Translation translation = translate(cuda, arch);
    size_t hash = std::hash<std::string>()(translation.text + cuda + COMPILE + LINK);
    std::string folder = cache_folder() + format("/%016zx", hash), library_path = folder + "/kernel.so";
    if (!build(folder, cuda, translation.text, log))
        return refuse_image("the CUDA C does not compile for the host\n" + log);
    void *library = dlopen(library_path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return refuse_image(dlerror());
    *module = new CUmod_st{std::shared_ptr<void>(library, dlclose), {}};
    for (Kernel &kernel : translation.kernels) {
        kernel.entry = *static_cast<const Entry **>(dlsym(library, entry_symbol(kernel.name).c_str()));
        kernel.library_path = library_path;
        kernel.source_path = folder + "/kernel.cu";
        (*module)->functions.push_back({kernel, current_context(), (*module)->library});
    }
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    delete module;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    for (CUfunc_st &candidate : module->functions) {
        if (candidate.kernel.name == name) {
            *function = &candidate;
            return CUDA_SUCCESS;
        }
    }
    return refuse(CUDA_ERROR_NOT_FOUND, format("the module has no function %s", name));
}
