// Solves A x = 1 in f64, for the five-point Laplacian on a square of the side given (200), and checks x.
#include <math.h>

#include "../c/example.h"

// The host looks at the residual once a batch. It is even, as two places take turns to hold r . r.
enum { BATCH = 16, MAX_SIDE = 16384 };
static const double TOLERANCE = 1e-10; // of the residual's norm, beside that of the right side

typedef struct Solver {
    tilec_stream stream;
    tilec_kernel *multiply, *descend, *turn;
    tilec_value x, r, p, q, pq, rr[2];
} Solver;

static tilec_value new_scalar(tilec_stream stream, double value) {
    void *data = new_array(stream, TILEC_F64, 1, (int64_t[]){1}, value).as.data;
    return tilec_array(data, TILEC_F64, 0, NULL, NULL);
}

// Starts from x = 0, where the residual and the first direction are the right side.
static Solver create_solver(int64_t side) {
    Solver s = {.stream = open_stream()};
    tilec_module *module;
    check(tilec_module_load("examples/science/conjugate_gradient.tile", &module));
    check(tilec_kernel_create(module, "multiply", &s.multiply));
    check(tilec_kernel_create(module, "descend", &s.descend));
    check(tilec_kernel_create(module, "turn", &s.turn));
    tilec_module_destroy(module);

    const int64_t shape[] = {side, side};
    s.x = new_array(s.stream, TILEC_F64, 2, shape, 0);
    s.r = new_array(s.stream, TILEC_F64, 2, shape, 1);
    s.p = new_array(s.stream, TILEC_F64, 2, shape, 1);
    s.q = new_array(s.stream, TILEC_F64, 2, shape, 0);
    s.pq = new_scalar(s.stream, 0);
    s.rr[0] = new_scalar(s.stream, (double)(side * side));
    s.rr[1] = new_scalar(s.stream, 0);
    return s;
}

static void destroy_solver(const Solver *s) {
    const tilec_value *arrays[] = {&s->x, &s->r, &s->p, &s->q, &s->pq, &s->rr[0], &s->rr[1]};
    for (size_t i = 0; i < sizeof arrays / sizeof(void *); i++)
        check(tilec_free(s->stream, arrays[i]->as.data));
    tilec_kernel_destroy(s->multiply);
    tilec_kernel_destroy(s->descend);
    tilec_kernel_destroy(s->turn);
    tilec_stream_destroy(s->stream);
}

static tilec_graph *capture_batch(const Solver *s) {
    tilec_graph *graph;
    check(tilec_capture_begin(s->stream));
    for (int i = 0; i < BATCH; i++) {
        tilec_value rr = s->rr[i % 2], next_rr = s->rr[1 - i % 2];
        tilec_value descent[] = {s->p, s->q, s->pq, rr, s->x, s->r, next_rr};
        check(tilec_launch(s->multiply, (tilec_value[]){s->p, s->q, s->pq}, 3, s->stream, NULL));
        check(tilec_launch(s->descend, descent, 7, s->stream, NULL));
        check(tilec_launch(s->turn, (tilec_value[]){s->r, rr, next_rr, s->p}, 4, s->stream, NULL));
    }
    check(tilec_capture_end(s->stream, &graph));
    return graph;
}

static void fetch(const Solver *s, double *to, tilec_value from, int64_t count) {
    check(tilec_copy(s->stream, to, from.as.data, (size_t)count * sizeof *to));
    check(tilec_synchronize(s->stream));
}

// Returns the number of iterations. Those needed grow with the side, and stay well below the limit.
static int solve(const Solver *s, int64_t side) {
    tilec_graph *batch = capture_batch(s);
    int iterations = 0;
    for (double rr = INFINITY; sqrt(rr) > TOLERANCE * (double)side && iterations < 10 * side;) {
        check(tilec_graph_launch(batch, s->stream));
        fetch(s, &rr, s->rr[0], 1);
        iterations += BATCH;
    }
    tilec_graph_destroy(batch);
    return iterations;
}

static double at(const double *x, int64_t side, int64_t i, int64_t j) {
    return i < 0 || i >= side || j < 0 || j >= side ? 0 : x[i * side + j];
}

// The root mean square of 1 - A x, as a share of x's size, which its rounding grows with.
static double backward_error(const double *x, int64_t side) {
    double errors = 0, sizes = 0;
    for (int64_t i = 0; i < side; i++)
        for (int64_t j = 0; j < side; j++) {
            double around =
                at(x, side, i - 1, j) + at(x, side, i + 1, j) + at(x, side, i, j - 1) + at(x, side, i, j + 1);
            errors += pow(1 - (4 * at(x, side, i, j) - around), 2);
            sizes += pow(1 + at(x, side, i, j), 2);
        }
    return sqrt(errors / sizes);
}

int main(int argc, char **argv) {
    char *end = "";
    int64_t side = argc > 1 ? strtoll(argv[1], &end, 10) : 200;
    if (argc > 2 || *end || side < 1 || side > MAX_SIDE) {
        fprintf(stderr, "usage: conjugate_gradient [SIDE], with a side from 1 to %d\n", MAX_SIDE);
        return 2;
    }
    Solver solver = create_solver(side);
    int iterations = solve(&solver, side);

    double *x;
    check(tilec_alloc(TILEC_CPU, (size_t)(side * side) * sizeof *x, (void **)&x));
    fetch(&solver, x, solver.x, side * side);
    double error = backward_error(x, side);
    printf("%d iterations, backward error %.1e, x at the centre %.12g\n", iterations, error,
           at(x, side, side / 2, side / 2));
    check(tilec_free(TILEC_CPU, x));
    destroy_solver(&solver);
    return error <= TOLERANCE ? EXIT_SUCCESS : EXIT_FAILURE;
}
