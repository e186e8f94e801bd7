// Adds two host vectors a chunk at a time. Uploads, kernels and downloads each have a stream, so while one
// chunk is being added the next is arriving and the last is leaving.
//
//     overlap [ELEMENTS_IN_A_CHUNK]
#include "example.h"

enum { CHUNKS = 8 };

static void count_chunk(void *finished) {
    ++*(int *)finished;
}

// Makes `later` wait for what `earlier` holds now.
static void follow(tilec_stream earlier, tilec_stream later, tilec_event *event) {
    check(tilec_event_record(event, earlier));
    check(tilec_event_wait(event, later));
}

int main(int argc, char **argv) {
    int64_t chunk = argc > 1 ? strtoll(argv[1], NULL, 10) : 1 << 20, length = CHUNKS * chunk;
    size_t chunk_bytes = (size_t)chunk * sizeof(float);
    tilec_stream up = open_stream(), compute = open_stream(), down = open_stream();
    tilec_kernel *add = load_kernel("examples/add.tile");
    tilec_event *event;
    check(tilec_event_create(false, &event));

    void *host[3], *device[3];
    for (int i = 0; i < 3; i++) {
        check(tilec_alloc_pinned(up, CHUNKS * chunk_bytes, &host[i]));
        check(tilec_alloc(up, CHUNKS * chunk_bytes, &device[i]));
    }
    float *a = host[0], *b = host[1], *c = host[2];
    for (int64_t i = 0; i < length; i++) {
        a[i] = (float)(i % 1000);
        b[i] = (float)(i % 7);
    }

    int finished = 0;
    for (int64_t first = 0; first < length; first += chunk) {
        tilec_value args[3];
        for (int i = 0; i < 3; i++)
            args[i] = tilec_vector((float *)device[i] + first, TILEC_F32, chunk);
        tilec_transfer uploads[] = {{.to = args[0].as.data, .from = a + first, .bytes = chunk_bytes},
                                    {.to = args[1].as.data, .from = b + first, .bytes = chunk_bytes}};
        check(tilec_copy_batch(up, uploads, 2));
        follow(up, compute, event);
        check(tilec_launch(add, args, 3, compute, NULL));
        follow(compute, down, event);
        check(tilec_copy(down, c + first, args[2].as.data, chunk_bytes));
        check(tilec_callback(down, count_chunk, &finished));
    }
    check(tilec_synchronize(down));

    int64_t wrong = 0;
    for (int64_t i = 0; i < length; i++)
        wrong += c[i] != a[i] + b[i];
    printf("%d chunks, %lld wrong elements\n", finished, (long long)wrong);

    for (int i = 0; i < 3; i++) {
        check(tilec_free(down, device[i]));
        check(tilec_free_pinned(down, host[i]));
    }
    tilec_event_destroy(event);
    tilec_kernel_destroy(add);
    tilec_stream_destroy(up);
    tilec_stream_destroy(compute);
    tilec_stream_destroy(down);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
