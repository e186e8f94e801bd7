// Tunes the matmul for one shape on a GPU. Later launches of similar shapes, in any process, use the winner.
//
//     tune [M N K]
#include "example.h"

static bool show(const tilec_trial *trial, void *user) {
    (void)user;
    if (trial->winner)
        printf("winner: %s, %.1f us\n", trial->settings, 1e6 * trial->seconds);
    else if (trial->skipped)
        printf("[%d/%d] %s: skipped, %s\n", trial->done, trial->total, trial->settings, trial->skipped);
    else
        printf("[%d/%d] %s: %.1f us\n", trial->done, trial->total, trial->settings, 1e6 * trial->seconds);
    return true;
}

int main(int argc, char **argv) {
    int64_t sizes[] = {2048, 2048, 2048};
    for (int i = 1; i < argc && i <= 3; i++)
        sizes[i - 1] = strtoll(argv[i], NULL, 10);
    int64_t m = sizes[0], n = sizes[1], k = sizes[2];

    tilec_stream stream;
    check(tilec_stream_create(0, &stream));
    tilec_kernel *matmul = load_kernel("examples/matmul.tile");
    tilec_value args[] = {new_array(stream, TILEC_BF16, 2, (int64_t[]){m, k}, 1),
                          new_array(stream, TILEC_BF16, 2, (int64_t[]){k, n}, 1),
                          new_array(stream, TILEC_BF16, 2, (int64_t[]){m, n}, -1)};
    double start = milliseconds();
    check(tilec_tune(matmul, args, 3, stream, NULL, show, NULL));
    printf("the search took %.1f s\n", 1e-3 * (milliseconds() - start));
    expect_all(stream, args[2], -1); // tuning leaves the arguments as they were

    for (int tuned = 0; tuned < 2; tuned++) {
        tilec_options options = {.size = sizeof options, .ignore_tuning = !tuned};
        tilec_timing timing = {.size = sizeof timing};
        check(tilec_bench(matmul, args, 3, stream, &options, &timing));
        printf("%s: %.1f us\n", tuned ? "tuned" : "untuned", 1e6 * timing.seconds);
    }

    for (int i = 0; i < 3; i++)
        check(tilec_free(stream, args[i].as.data));
    tilec_kernel_destroy(matmul);
    tilec_stream_destroy(stream);
}
