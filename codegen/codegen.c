// The entry to the CUDA back end.
#include "codegen/codegen.h"

Program *generate_cuda(Kernel *kernel, const CodegenOptions *options) {
    report_fatal(kernel->compilation, kernel->pos, "this build cannot generate code for sm_%d", options->arch);
}
