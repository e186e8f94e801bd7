// Needs: the producer and the shared-memory plan. Leaves: the block's size, and how its warps share the
// registers.
#include "codegen/cost/pressure.h"
#include "codegen/memory/transfer.h"
#include "codegen/mma/plan.h"
#include "codegen/schedule/passes.h"

enum {
    REGISTER_GRANULE = 8,
    FEWEST_PRODUCER_REGISTERS = 24,
    LIGHT_PRODUCER_REGISTERS = 40,
    BUSY_PRODUCER_REGISTERS = 56, // each of its threads keeps several addresses
    MOST_PRODUCER_REGISTERS = 120,
    SINGLE_COPY_BYTES = 512, // one instruction in one warp
    LIGHT_COPY_BYTES = 4 * KIB,
    MOST_CONSUMER_REGISTERS = 240,
    LEAN_REGISTERS = 64,  // half a multiprocessor's threads are enough to hide memory
    SPARE_REGISTERS = 32, // besides the tiles
};

static int round_down(int registers) {
    return registers / REGISTER_GRANULE * REGISTER_GRANULE;
}

static int block_threads(const Backend *backend) {
    return computing_threads(backend) + (backend->producer.exists ? WARPGROUP_THREADS : 0);
}

static int registers_at_launch(const Backend *backend, int occupancy) {
    return round_down(REGISTERS_PER_SM / (block_threads(backend) * occupancy));
}

// What the threads that compute can have, once the producer has handed over what it does not need.
static int registers_for_computing(const Backend *backend, int occupancy, int producer) {
    int pool = registers_at_launch(backend, occupancy) * block_threads(backend);
    return round_down((pool - (backend->producer.exists ? WARPGROUP_THREADS * producer : 0)) /
                      computing_threads(backend));
}

static int producer_registers(const Backend *backend) {
    int registers = FEWEST_PRODUCER_REGISTERS;
    for (int i = 0; i < backend->transfers.count; i++) {
        const Transfer *transfer = backend->transfers.items[i];
        int bytes = transfer->path == COPY_LDGSTS ? type_bytes(transfer->access.type) : 0;
        if (transfer->by_producer && bytes > LIGHT_COPY_BYTES)
            return BUSY_PRODUCER_REGISTERS;
        if (transfer->by_producer && (transfer->runs.count || bytes > SINGLE_COPY_BYTES))
            registers = LIGHT_PRODUCER_REGISTERS;
    }
    return backend->producer.has_tiles ? LIGHT_PRODUCER_REGISTERS : registers;
}

static bool has_gathers(const Kernel *kernel) {
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (op->code == OP_GATHER && result(op, 0)->type.rank)
            return true;
    return false;
}

// Left alone, ptxas spends registers on loading early, where more blocks would hide the same latency better.
static int blocks_to_guarantee(Backend *backend) {
    if (backend->products.count || backend->kernel->hints.occupancy)
        return backend->registers.occupancy;
    // With fewer registers, ptxas issues a streamed tile's loads a few at a time. That cost Llama 8%.
    if (backend->streamed_bytes && backend->sizing.held_registers < MIN_HELD_REGISTERS) {
        int threads = backend->program->threads, tile = backend->streamed_bytes / threads / 4;
        return max_int(1,
                       REGISTERS_PER_SM /
                           (threads * max_int(LEAN_REGISTERS, 2 * (tile + backend->sizing.held_registers))));
    }
    if (backend->sizing.held_registers < MIN_HELD_REGISTERS)
        return 0;
    int registers = max_int(LEAN_REGISTERS, backend->sizing.held_registers * 3 / 2 + SPARE_REGISTERS / 2);
    // Gathers hold their indices and what they have brought so far, all at once.
    if (has_gathers(backend->kernel))
        registers = max_int(
            registers, min_int(MAX_THREAD_REGISTERS,
                               peak_registers(new_meter(backend), backend->kernel->body) + SPARE_REGISTERS));
    int blocks = REGISTERS_PER_SM / (backend->program->threads * registers);
    // Among many blocks, one fewer costs little and leaves the others some slack.
    return min_int(backend->registers.occupancy, blocks > 4 ? blocks - 1 : blocks);
}

static int widest_instruction(const Kernel *kernel) {
    int registers = 0;
    FOR_EACH_NESTED_OP (op, kernel->body)
        if (is_machine(op, MACHINE_MMA))
            registers = max_int(registers, 1 << machine_of(op)->mma->fragment.count);
    return registers;
}

// Those that one group of wgmmas needs all at once.
static int unspillable_registers(const Backend *backend) {
    int most = 0;
    for (int i = 0; i < backend->products.count; i++) {
        const MmaPlan *plan = backend->products.items[i];
        int words = plan->operands[0].packed ? left_registers(plan) : 0;
        most = max_int(most, (1 << plan->fragment.count) + words);
    }
    return most;
}

int most_registers(const Backend *backend) {
    return min_int(MAX_THREAD_REGISTERS, registers_for_computing(backend, 1, producer_registers(backend)));
}

int spare_registers(Backend *backend, const Region *body) {
    Meter *meter = new_meter(backend);
    peak_registers(meter, backend->kernel->body);
    int around = registers_around(meter, body);
    return backend->registers.limit - FEW_REGISTERS - around - peak_registers(meter, body);
}

void plan_registers(Backend *backend) {
    Program *program = backend->program;
    program->threads = block_threads(backend);
    int producer = producer_registers(backend), needed = backend->sizing.tile_registers + SPARE_REGISTERS;
    if (backend->products.count)
        needed = peak_registers(new_meter(backend), computing_region(backend)) + SPARE_REGISTERS;
    int occupancy = max_int(
        1, min_int(backend->occupancy_by_memory, backend->hardware.gpu.threads_per_sm / program->threads));
    // ptxas refuses an instruction that does not fit the registers at launch, whatever is handed over later.
    int at_launch = max_int(backend->producer.exists ? producer + 1 : 0,
                            widest_instruction(backend->kernel) + SPARE_REGISTERS);
    while (occupancy > 1 && (registers_for_computing(backend, occupancy, producer) < needed ||
                             registers_at_launch(backend, occupancy) < at_launch))
        occupancy--;
    if (backend->plan.needs_company && occupancy < 2)
        refuse(backend, backend->kernel->pos, "a multiprocessor has no room for a second block");
    backend->registers.occupancy = occupancy;
    backend->registers.guaranteed_blocks = blocks_to_guarantee(backend);
    // Spills are not worth avoiding at the price of more than a third of the blocks. A producer's share of
    // the registers is worked out for just this many.
    int fewer = (2 * backend->registers.guaranteed_blocks + 2) / 3;
    if (fewer < backend->registers.guaranteed_blocks && !backend->producer.exists &&
        !backend->kernel->hints.occupancy)
        program->fallback_blocks = fewer;
    backend->registers.streams_loads = backend->sizing.held_registers >= LEAN_REGISTERS - SPARE_REGISTERS;
    // A producer that keeps many addresses gets what the consumers can spare.
    while (producer >= BUSY_PRODUCER_REGISTERS && producer < MOST_PRODUCER_REGISTERS &&
           registers_for_computing(backend, occupancy, producer + REGISTER_GRANULE) >=
               needed + SPARE_REGISTERS)
        producer += REGISTER_GRANULE;
    int consumer = min_int(MOST_CONSUMER_REGISTERS, registers_for_computing(backend, occupancy, producer));
    if (backend->producer.exists && consumer > registers_at_launch(backend, occupancy)) {
        backend->registers.producer = producer;
        backend->registers.consumer = consumer;
    }
    backend->registers.limit = min_int(
        MAX_THREAD_REGISTERS, max_int(backend->registers.consumer, registers_at_launch(backend, occupancy)));
    if (backend->producer.exists &&
        unspillable_registers(backend) + SPARE_REGISTERS > backend->registers.limit)
        refuse(backend, backend->kernel->pos,
               "a product needs more registers than its warps have; use smaller tiles or fewer warps");
}
