// Stands for a later tilec, whose IR prints differently: launches tests/release/examples/spin.tile on the GPU
// with f32[3, N], and prints its output and the warnings. Usage: run_with_other_ir FILE N
#include <stdio.h>
#include <stdlib.h>

#include "ir/print.h"
#include "runtime/tilec.h"

void __real_print_kernel(Text *text, const Kernel *kernel);

void __wrap_print_kernel(Text *text, const Kernel *kernel) {
    text_append(text, "something new\n");
    __real_print_kernel(text, kernel);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    tilec_module *module;
    tilec_kernel *kernel;
    int spins;
    tilec_value args[] = {tilec_matrix(NULL, TILEC_F32, 3, atoi(argv[2])), tilec_vector(NULL, TILEC_I32, 1)};
    if (tilec_module_load(argv[1], &module) || tilec_kernel_create(module, NULL, &kernel) ||
        tilec_alloc(NULL, 3 * sizeof(float) * (size_t)args[0].shape[1], &args[0].as.data) ||
        tilec_alloc(NULL, sizeof spins, &args[1].as.data) || tilec_fill(NULL, args[0], tilec_int(0)) ||
        tilec_launch(kernel, args, 2, NULL, NULL) ||
        tilec_copy(NULL, &spins, args[1].as.data, sizeof spins) || tilec_synchronize(NULL)) {
        fprintf(stderr, "%s\n", tilec_error_message());
        return 1;
    }
    printf("[%d]\n", spins);
    for (int i = 0; tilec_module_warning(module, i); i++)
        fprintf(stderr, "%s\n", tilec_module_warning(module, i));
    return 0;
}
