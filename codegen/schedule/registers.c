// Needs: roles and the shared-memory plan. Leaves: the block's size, and how its warps share the registers.
#include "codegen/passes.h"

enum {
    REGISTER_GRANULE = 8,
    ONE_THREAD_PRODUCER_REGISTERS = 24,
    WARPGROUP_PRODUCER_REGISTERS = 56,
    MOST_CONSUMER_REGISTERS = 240,
    SPARE_REGISTERS = 32, // besides the tiles
};

static int round_down(int registers) {
    return registers / REGISTER_GRANULE * REGISTER_GRANULE;
}

static int registers_at_launch(const Backend *backend) {
    return round_down(REGISTERS_PER_SM / (backend->program->threads * backend->occupancy));
}

// What the threads that compute can have, once the producer has handed over what it does not need.
static int registers_for_computing(const Backend *backend, int producer_registers) {
    int pool = registers_at_launch(backend) * backend->program->threads;
    return round_down((pool - (backend->has_roles ? WARPGROUP_THREADS * producer_registers : 0)) /
                      team_threads(backend->team));
}

void plan_registers(Backend *backend) {
    Program *program = backend->program;
    program->threads = team_threads(backend->team) + (backend->has_roles ? WARPGROUP_THREADS : 0);
    int producer =
        backend->producer_is_one_thread ? ONE_THREAD_PRODUCER_REGISTERS : WARPGROUP_PRODUCER_REGISTERS;
    backend->occupancy =
        max_int(1, min_int(backend->occupancy, backend->target.threads_per_sm / program->threads));
    while (backend->occupancy > 1 &&
           (registers_for_computing(backend, producer) < backend->tile_registers + SPARE_REGISTERS ||
            (backend->has_roles && registers_at_launch(backend) <= producer)))
        backend->occupancy--;
    int consumer = min_int(MOST_CONSUMER_REGISTERS, registers_for_computing(backend, producer));
    if (backend->has_roles && consumer > registers_at_launch(backend)) {
        backend->producer_registers = producer;
        backend->consumer_registers = consumer;
    }
}
