// Compiles matmul.tile at run time, launches it, and checks the answer.
#include "example.h"

enum { M = 200, K = 136, N = 264 };

// Copies host floats to the device as bf16.
static tilec_value upload(tilec_stream stream, const float *floats, int64_t rows, int64_t columns) {
    size_t bytes = (size_t)(rows * columns) * tilec_dtype_size(TILEC_BF16);
    tilec_value given = tilec_matrix(floats, TILEC_F32, rows, columns);
    void *bits = malloc(bytes);
    tilec_value host = tilec_matrix(bits, TILEC_BF16, rows, columns), device = host;
    check(tilec_convert(&host, &given));
    check(tilec_alloc(stream, bytes, &device.as.data));
    check(tilec_copy(stream, device.as.data, bits, bytes));
    check(tilec_synchronize(stream));
    free(bits);
    return device;
}

int main(void) {
    // With elements of -1, 0 and 1, every sum is exact in bf16.
    static float a[M * K], b[K * N], c[M * N];
    static uint16_t c_bits[M * N];
    for (int i = 0; i < M * K; i++)
        a[i] = (float)(i % 7 % 3 - 1);
    for (int i = 0; i < K * N; i++)
        b[i] = (float)(i % 13 % 3 - 1);

    tilec_stream stream = open_stream();
    tilec_kernel *matmul = load_kernel("examples/matmul.tile");
    tilec_value args[] = {upload(stream, a, M, K), upload(stream, b, K, N),
                          new_array(stream, TILEC_BF16, 2, (int64_t[]){M, N}, 0)};
    check(tilec_launch(matmul, args, 3, stream, NULL));
    check(tilec_copy(stream, c_bits, args[2].as.data, sizeof c_bits));
    check(tilec_synchronize(stream));

    tilec_value bits = tilec_matrix(c_bits, TILEC_BF16, M, N), floats = tilec_matrix(c, TILEC_F32, M, N);
    check(tilec_convert(&floats, &bits));
    int wrong = 0;
    for (int i = 0; i < M * N; i++) {
        float sum = 0;
        for (int k = 0; k < K; k++)
            sum += a[i / N * K + k] * b[k * N + i % N];
        wrong += c[i] != sum;
    }
    printf("%d x %d x %d on the %s: %d wrong elements\n", M, N, K, stream == TILEC_CPU ? "CPU" : "GPU",
           wrong);

    for (int i = 0; i < 3; i++)
        check(tilec_free(stream, args[i].as.data));
    tilec_kernel_destroy(matmul);
    tilec_stream_destroy(stream);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
