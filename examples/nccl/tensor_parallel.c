// A tensor-parallel MLP, y = gelu(x @ transpose(up) + bias) @ down, with one rank on each GPU.
//
// The hidden units are shared out. Each rank runs both products for its own, which gives it one term of y,
// and NCCL adds the terms. Kernels and collectives go in the same stream, so the host waits only at the end.
//
//     tensor_parallel [RANKS]
#include <math.h>
#include <nccl.h>

#include "../c/example.h"

enum { TOKENS = 48, WIDTH = 128, HIDDEN = 448, SHARE_UNIT = 64 };

typedef struct Kernels {
    tilec_kernel *linear, *matmul;
} Kernels;

// The layer's arrays, or one rank's share of them. Those with hidden units have them on the first axis.
typedef struct Layer {
    tilec_value x, up, bias, down;
} Layer;

typedef struct Rank {
    tilec_stream stream;
    Layer layer;
    tilec_value hidden, term, y;
} Rank;

static void check_nccl(ncclResult_t result) {
    if (result != ncclSuccess) {
        fprintf(stderr, "NCCL: %s\n", ncclGetErrorString(result));
        exit(EXIT_FAILURE);
    }
}

static int64_t count_elements(tilec_value array) {
    return array.shape[0] * array.strides[0];
}

static size_t count_bytes(tilec_value array) {
    return (size_t)count_elements(array) * tilec_dtype_size(array.dtype);
}

static tilec_value new_matrix(tilec_stream stream, tilec_dtype dtype, int64_t rows, int64_t columns) {
    return new_array(stream, dtype, 2, (int64_t[]){rows, columns}, 0);
}

// A host array of values from -scale to scale, with no pattern to speak of.
static tilec_value new_scrambled(int rank, const int64_t *shape, float scale) {
    tilec_value floats = new_array(TILEC_CPU, TILEC_F32, rank, shape, 0);
    tilec_value array = new_array(TILEC_CPU, TILEC_BF16, rank, shape, 0);
    for (int64_t i = 0; i < count_elements(floats); i++)
        ((float *)floats.as.data)[i] = scale * (float)sin((double)(i * i % 10007) + scale);
    check(tilec_convert(&array, &floats));
    check(tilec_free(TILEC_CPU, floats.as.data));
    return array;
}

static tilec_value upload_rows(tilec_stream stream, tilec_value host, int64_t first, int64_t end) {
    size_t row_bytes = (size_t)host.strides[0] * tilec_dtype_size(host.dtype);
    tilec_value part = host;
    part.shape[0] = end - first;
    check(tilec_alloc(stream, count_bytes(part), &part.as.data));
    check(tilec_copy(stream, part.as.data, (char *)host.as.data + (size_t)first * row_bytes,
                     count_bytes(part)));
    return part;
}

// NCCL's own allocator gives memory that other GPUs can reach.
static tilec_value new_shared_matrix(int64_t rows, int64_t columns) {
    tilec_value matrix = tilec_matrix(NULL, TILEC_BF16, rows, columns);
    check_nccl(ncclMemAlloc(&matrix.as.data, count_bytes(matrix)));
    return matrix;
}

// Shares are whole units, so that rows stay aligned. They may differ by one, or be empty.
static int64_t first_hidden(int rank, int ranks) {
    return (int64_t)(HIDDEN / SHARE_UNIT) * rank / ranks * SHARE_UNIT;
}

static Rank open_rank(const Layer *whole, int index, int ranks) {
    int64_t first = first_hidden(index, ranks), end = first_hidden(index + 1, ranks);
    Rank rank;
    check(tilec_gpu_select(index));
    check(tilec_stream_create(0, &rank.stream));
    rank.layer.x = upload_rows(rank.stream, whole->x, 0, TOKENS);
    rank.layer.up = upload_rows(rank.stream, whole->up, first, end);
    rank.layer.bias = upload_rows(rank.stream, whole->bias, first, end);
    rank.layer.down = upload_rows(rank.stream, whole->down, first, end);
    rank.hidden = new_matrix(rank.stream, TILEC_BF16, TOKENS, end - first);
    rank.term = new_shared_matrix(TOKENS, WIDTH);
    rank.y = new_shared_matrix(TOKENS, WIDTH);
    return rank;
}

static void free_arrays(tilec_stream stream, const Layer *layer, tilec_value hidden) {
    const tilec_value arrays[] = {layer->x, layer->up, layer->bias, layer->down, hidden};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        check(tilec_free(stream, arrays[i].as.data));
}

static void close_rank(const Rank *rank) {
    free_arrays(rank->stream, &rank->layer, rank->hidden);
    check_nccl(ncclMemFree(rank->term.as.data));
    check_nccl(ncclMemFree(rank->y.as.data));
    tilec_stream_destroy(rank->stream);
}

static void run_layer(Kernels kernels, tilec_stream stream, const Layer *layer, tilec_value hidden,
                      tilec_value y) {
    check(tilec_launch(kernels.linear, (tilec_value[]){layer->x, layer->up, layer->bias, hidden}, 4, stream,
                       NULL));
    check(tilec_launch(kernels.matmul, (tilec_value[]){hidden, layer->down, y}, 3, stream, NULL));
}

static void run_in_parallel(Kernels kernels, const Rank *ranks, const ncclComm_t *communicators, int count) {
    // One kernel handle serves every GPU.
    for (int i = 0; i < count; i++) {
        check(tilec_gpu_select(i));
        run_layer(kernels, ranks[i].stream, &ranks[i].layer, ranks[i].hidden, ranks[i].term);
    }
    // A thread that drives several ranks must group their calls, or the first would wait for the others.
    check_nccl(ncclGroupStart());
    for (int i = 0; i < count; i++)
        check_nccl(ncclAllReduce(ranks[i].term.as.data, ranks[i].y.as.data, (size_t)TOKENS * WIDTH,
                                 ncclBfloat16, ncclSum, communicators[i], ranks[i].stream));
    check_nccl(ncclGroupEnd());
}

// Waits for a TOKENS x WIDTH matrix on the stream's device.
static void download(tilec_stream stream, tilec_value matrix, float floats[TOKENS * WIDTH]) {
    uint16_t bits[TOKENS * WIDTH];
    check(tilec_copy(stream, bits, matrix.as.data, sizeof bits));
    check(tilec_synchronize(stream));
    tilec_value to = tilec_matrix(floats, TILEC_F32, TOKENS, WIDTH);
    tilec_value from = tilec_matrix(bits, TILEC_BF16, TOKENS, WIDTH);
    check(tilec_convert(&to, &from));
}

// The norm of the difference, over that of `expected`.
static double relative_error(const float *actual, const float *expected) {
    double difference = 0, size = 0;
    for (int i = 0; i < TOKENS * WIDTH; i++) {
        difference = hypot(difference, (double)actual[i] - expected[i]);
        size = hypot(size, expected[i]);
    }
    return difference / size;
}

int main(int argc, char **argv) {
    int gpus = tilec_gpu_count();
    if (gpus == 0)
        check(TILEC_ERROR_UNAVAILABLE);
    char *rest = "";
    long asked = argc > 1 ? strtol(argv[1], &rest, 10) : gpus;
    if (*rest || asked < 1 || asked > gpus) {
        fprintf(stderr, "RANKS must be from 1 to %d, since NCCL needs a GPU for each\n", gpus);
        return EXIT_FAILURE;
    }
    int count = (int)asked;

    Kernels kernels = {load_kernel("examples/linear.tile"), load_kernel("examples/matmul.tile")};
    Layer whole = {.x = new_scrambled(2, (int64_t[]){TOKENS, WIDTH}, 1),
                   .up = new_scrambled(2, (int64_t[]){HIDDEN, WIDTH}, 0.2F),
                   .bias = new_scrambled(1, (int64_t[]){HIDDEN}, 0.5F),
                   .down = new_scrambled(2, (int64_t[]){HIDDEN, WIDTH}, 0.1F)};
    Rank ranks[count];
    ncclComm_t communicators[count];
    check_nccl(ncclCommInitAll(communicators, count, NULL));
    for (int i = 0; i < count; i++)
        ranks[i] = open_rank(&whole, i, count);
    run_in_parallel(kernels, ranks, communicators, count);

    // Meanwhile the interpreter runs the layer in one piece.
    float expected[TOKENS * WIDTH], actual[TOKENS * WIDTH];
    tilec_value hidden = new_matrix(TILEC_CPU, TILEC_BF16, TOKENS, HIDDEN);
    tilec_value y = new_matrix(TILEC_CPU, TILEC_BF16, TOKENS, WIDTH);
    run_layer(kernels, TILEC_CPU, &whole, hidden, y);
    download(TILEC_CPU, y, expected);

    bool all_right = true;
    for (int i = 0; i < count; i++) {
        check(tilec_gpu_select(i));
        download(ranks[i].stream, ranks[i].y, actual);
        double error = relative_error(actual, expected);
        printf("rank %d of %d: %d hidden units, relative error %.1e\n", i, count,
               (int)ranks[i].hidden.shape[1], error);
        all_right &= error < 1e-2; // each term and each sum is rounded to bf16
    }

    for (int i = 0; i < count; i++) {
        check(tilec_gpu_select(i));
        check_nccl(ncclCommDestroy(communicators[i]));
        close_rank(&ranks[i]);
    }
    free_arrays(TILEC_CPU, &whole, hidden);
    check(tilec_free(TILEC_CPU, y.as.data));
    tilec_kernel_destroy(kernels.linear);
    tilec_kernel_destroy(kernels.matmul);
    return all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
