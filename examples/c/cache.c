// Compiles three variants in parallel before the first launch. Run it twice: the second time they come from
// the disk cache, and NVRTC is not even opened.
#include "example.h"

enum { VARIANTS = 3, LENGTH = 4096 };

int main(void) {
    static const tilec_dtype dtypes[VARIANTS] = {TILEC_F32, TILEC_F16, TILEC_BF16};
    tilec_stream stream = open_stream();
    tilec_kernel *add = load_kernel("examples/add.tile");

    // Only types, shapes and alignments matter here, so the arrays need no memory yet.
    tilec_value args[VARIANTS][3];
    tilec_call calls[VARIANTS];
    for (int i = 0; i < VARIANTS; i++) {
        args[i][0] = args[i][1] = args[i][2] = tilec_vector(NULL, dtypes[i], LENGTH);
        calls[i] = (tilec_call){.kernel = add, .args = args[i], .count = 3};
    }
    double start = milliseconds();
    check(tilec_prepare(calls, VARIANTS, stream));
    printf("prepared %d variants in %.2f ms\n", VARIANTS, milliseconds() - start);

    for (int i = 0; i < VARIANTS; i++) {
        for (int j = 0; j < 3; j++)
            args[i][j] = new_array(stream, dtypes[i], 1, (int64_t[]){LENGTH}, j + 10);
        start = milliseconds();
        check(tilec_launch(add, args[i], 3, stream, NULL));
        printf("first %s launch: %.3f ms\n", tilec_dtype_name(dtypes[i]), milliseconds() - start);
        expect_all(stream, args[i][2], 21);
        for (int j = 0; j < 3; j++)
            check(tilec_free(stream, args[i][j].as.data));
    }
    tilec_kernel_destroy(add);
    tilec_stream_destroy(stream);
}
