// Poses as NVRTC. Its cubin and its PTX are the source under a heading, which the driver compiles on loading.
#include <nvrtc.h>

#include <cstring>

#include "tests/sim/driver/driver.h"
#include "tests/sim/driver/translate.h"

struct _nvrtcProgram {
    std::string source, image, log;
};

static nvrtcResult give_size(const std::string &text, size_t *size) {
    *size = text.size() + 1;
    return NVRTC_SUCCESS;
}

static nvrtcResult give_text(const std::string &text, char *out) {
    memcpy(out, text.c_str(), text.size() + 1);
    return NVRTC_SUCCESS;
}

static int nvrtc_version() {
    return sim::setting("TILEC_SIM_NVRTC_VERSION", sim::driver_version());
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = nvrtc_version() / 1000;
    *minor = nvrtc_version() % 1000 / 10;
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
    return result == NVRTC_SUCCESS ? "NVRTC_SUCCESS" : "NVRTC_ERROR_INVALID_OPTION";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int,
                               const char *const *, const char *const *) {
    *program = new _nvrtcProgram{source, "", ""};
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    delete *program;
    *program = nullptr;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options) {
    for (int i = 0, arch; i < option_count; i++) {
        if (strstr(options[i], "-arch") && sscanf(options[i], "%*[^=]=%*[a-z]_%d", &arch) == 1) {
            int oldest_driver =
                strstr(options[i], "compute") ? nvrtc_version() : nvrtc_version() / 1000 * 1000;
            program->image =
                sim::IMAGE_HEADING + sim::format("%d %d\n", arch, oldest_driver) + program->source;
            return NVRTC_SUCCESS;
        }
    }
    program->log = "simulator: no option names the architecture";
    return NVRTC_ERROR_INVALID_OPTION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) {
    return give_size(program->log, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
    return give_text(program->log, log);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size) {
    return give_size(program->image, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *ptx) {
    return give_text(program->image, ptx);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
    return give_size(program->image, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin) {
    return give_text(program->image, cubin);
}
