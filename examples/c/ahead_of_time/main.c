// Runs a matmul that was compiled ahead of time. It needs the CUDA driver, and neither libtilec nor NVRTC:
//
//     tilec compile examples/matmul.tile --emit c -o matmul.c
//     cc -I. -I/usr/local/cuda/include examples/c/ahead_of_time/main.c matmul.c -lcuda -lm
#include <stdio.h>
#include <stdlib.h>

#include "matmul.h"

enum { M = 192, K = 128, N = 320, BF16_ONE = 0x3f80, BF16_128 = 0x4300 };

static void check(const char *error) {
    if (error) {
        fprintf(stderr, "%s\n", error);
        exit(EXIT_FAILURE);
    }
}

static void check_driver(CUresult result) {
    const char *error = "the CUDA driver failed";
    if (result != CUDA_SUCCESS) {
        cuGetErrorString(result, &error);
        check(error);
    }
}

static void *matrix_of_ones(size_t elements) {
    CUdeviceptr address;
    check_driver(cuMemAllocAsync(&address, 2 * elements, NULL));
    check_driver(cuMemsetD16Async(address, BF16_ONE, elements, NULL));
    return (void *)address;
}

int main(void) {
    CUdevice device;
    CUcontext context;
    check_driver(cuInit(0));
    check_driver(cuDeviceGet(&device, 0));
    check_driver(cuDevicePrimaryCtxRetain(&context, device));
    check_driver(cuCtxSetCurrent(context));

    matmul_kernel matmul;
    check(matmul_load(&matmul));
    void *a = matrix_of_ones(M * K), *b = matrix_of_ones(K * N), *c = matrix_of_ones(M * N);
    check(matmul_launch(&matmul, NULL, a, K, b, N, c, N, M, K, N));

    static uint16_t result[M * N];
    check_driver(cuMemcpyAsync((CUdeviceptr)result, (CUdeviceptr)c, sizeof result, NULL));
    check_driver(cuStreamSynchronize(NULL));
    int wrong = 0;
    for (int i = 0; i < M * N; i++)
        wrong += result[i] != BF16_128;
    printf("%d wrong elements\n", wrong);

    // The launcher refuses what the code was not compiled for.
    const char *refusal = matmul_launch(&matmul, NULL, a, K - 1, b, N, c, N, M, K - 1, N);
    printf("with an odd pitch: %s\n", refusal ? refusal : "accepted");
    check(matmul_unload(&matmul));
    return wrong || !refusal ? EXIT_FAILURE : EXIT_SUCCESS;
}
