// Times a chain of small kernels, each needing the one before: launched plainly, with dependent launch, as a
// graph, and as a graph of dependent launches.
#include "example.h"

enum { CHAIN = 100, LENGTH = 1024, ROUNDS = 3 };

typedef struct Chain {
    tilec_stream stream;
    tilec_kernel *add;
    tilec_value args[3]; // total = total + one
    tilec_event *start, *end;
} Chain;

static void launch_chain(const Chain *chain, bool dependent) {
    tilec_options options = {.size = sizeof options, .dependent_launch = dependent};
    for (int i = 0; i < CHAIN; i++)
        check(tilec_launch(chain->add, chain->args, 3, chain->stream, &options));
}

static void measure(const Chain *chain, bool dependent, bool as_graph) {
    tilec_graph *graph = NULL;
    if (as_graph) {
        check(tilec_capture_begin(chain->stream));
        launch_chain(chain, dependent);
        check(tilec_capture_end(chain->stream, &graph));
    }
    double seconds = 0;
    check(tilec_fill(chain->stream, chain->args[0], tilec_int(0)));
    for (int round = 0; round < ROUNDS; round++) { // the last one counts
        check(tilec_event_record(chain->start, chain->stream));
        if (graph)
            check(tilec_graph_launch(graph, chain->stream));
        else
            launch_chain(chain, dependent);
        check(tilec_event_record(chain->end, chain->stream));
        check(tilec_event_elapsed(chain->start, chain->end, &seconds));
    }
    expect_all(chain->stream, chain->args[0], CHAIN * ROUNDS);
    printf("%-6s %-9s %6.2f us a kernel\n", as_graph ? "graph" : "stream", dependent ? "dependent" : "plain",
           1e6 * seconds / CHAIN);
    tilec_graph_destroy(graph);
}

int main(void) {
    Chain chain = {.stream = open_stream(), .add = load_kernel("examples/add.tile")};
    chain.args[0] = chain.args[2] = new_array(chain.stream, TILEC_F32, 1, (int64_t[]){LENGTH}, 0);
    chain.args[1] = new_array(chain.stream, TILEC_F32, 1, (int64_t[]){LENGTH}, 1);
    check(tilec_event_create(true, &chain.start));
    check(tilec_event_create(true, &chain.end));

    measure(&chain, false, false);
    measure(&chain, true, false);
    measure(&chain, false, true);
    measure(&chain, true, true);

    check(tilec_free(chain.stream, chain.args[0].as.data));
    check(tilec_free(chain.stream, chain.args[1].as.data));
    tilec_event_destroy(chain.start);
    tilec_event_destroy(chain.end);
    tilec_kernel_destroy(chain.add);
    tilec_stream_destroy(chain.stream);
}
