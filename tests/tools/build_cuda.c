// Puts the device primitives in front of CUDA C from standard input, and writes the whole, or what NVRTC
// makes of it, to standard output:
//
//   build_cuda [ptx|cubin|log ARCH]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/device/primitives.h"
#include "runtime/cuda/nvrtc.h"

static const char *read_with_primitives(Arena *arena) {
    Text code = {.arena = arena}, whole = {.arena = arena};
    char buffer[4096];
    for (size_t length; (length = fread(buffer, 1, sizeof buffer, stdin)) > 0;)
        text_append_bytes(&code, buffer, length);
    print_primitives_used(&whole, text_string(&code));
    text_append(&whole, text_string(&code));
    return text_string(&whole);
}

static bool write_compiled(const char *cuda, const char *form, const char *arch) {
    NvrtcJob job = {.cuda = cuda, .arch = (int)strtol(arch, NULL, 10), .product = PRODUCT_CUBIN};
    if (strcmp(form, "cubin") != 0)
        job.product = strcmp(form, "ptx") == 0 ? PRODUCT_PTX : PRODUCT_PTXAS_LOG;
    Bytes product;
    if (nvrtc_compile(&job, &product) != TILEC_OK) {
        fprintf(stderr, "%s\n", tilec_error_message());
        return false;
    }
    bool written = fwrite(product.data, 1, product.size, stdout) == product.size;
    free(product.data);
    return written;
}

int main(int argc, char **argv) {
    jmp_buf escape;
    Arena arena = {.escape = &escape};
    if (setjmp(escape))
        return 1;
    const char *cuda = read_with_primitives(&arena);
    bool succeeded = argc == 3 ? write_compiled(cuda, argv[1], argv[2]) : fputs(cuda, stdout) >= 0;
    arena_free(&arena);
    return !succeeded;
}
