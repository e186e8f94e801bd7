// Asks a bf16 matmul for every M from 1 to LAST on the GPU, as a server would, and checks a launch at each
// STEP:
//
//   serve_matmul FILE LAST N K STEP
#include <stdio.h>
#include <stdlib.h>

#include "runtime/tilec.h"

static void must(tilec_status status, int64_t rows) {
    if (status == TILEC_OK)
        return;
    fprintf(stderr, "M=%lld: %s\n", (long long)rows, tilec_error_message());
    exit(EXIT_FAILURE);
}

static tilec_value ones(int64_t rows, int64_t columns) {
    tilec_value matrix = tilec_matrix(NULL, TILEC_BF16, rows, columns);
    must(tilec_alloc(NULL, (size_t)(2 * rows * columns), &matrix.as.data), rows);
    must(tilec_fill(NULL, matrix, tilec_int(1)), rows);
    return matrix;
}

// The last block is the one that is ragged, and the one that is split.
static double last_element(tilec_kernel *kernel, const tilec_value *args) {
    int64_t rows = args[2].shape[0];
    uint16_t bits, *last = (uint16_t *)args[2].as.data + rows * args[2].shape[1] - 1;
    double value = 0;
    must(tilec_fill(NULL, tilec_vector(last, TILEC_BF16, 1), tilec_int(0)), rows);
    must(tilec_launch(kernel, args, 3, NULL, NULL), rows);
    must(tilec_copy(NULL, &bits, last, sizeof bits), rows);
    must(tilec_synchronize(NULL), rows);
    tilec_value from = tilec_vector(&bits, TILEC_BF16, 1), to = tilec_vector(&value, TILEC_F64, 1);
    must(tilec_convert(&to, &from), rows);
    return value;
}

int main(int argc, char **argv) {
    if (argc != 6)
        return 2;
    int64_t last = strtol(argv[2], NULL, 10), n = strtol(argv[3], NULL, 10), k = strtol(argv[4], NULL, 10),
            step = strtol(argv[5], NULL, 10), right = 0;
    tilec_module *module;
    tilec_kernel *kernel;
    must(tilec_module_load(argv[1], &module), 0);
    must(tilec_kernel_create(module, NULL, &kernel), 0);
    tilec_value args[] = {ones(last, k), ones(k, n), ones(last, n)};
    for (int64_t rows = 1; rows <= last; rows++) {
        args[0].shape[0] = args[2].shape[0] = rows;
        must(tilec_prepare(&(tilec_call){kernel, args, 3, NULL}, 1, NULL), rows);
        right += rows % step == 0 && last_element(kernel, args) == (double)k;
    }
    printf("%lld of %lld launches are right\n", (long long)right, (long long)(last / step));
    tilec_kernel_destroy(kernel);
    tilec_module_destroy(module);
    return right != last / step;
}
