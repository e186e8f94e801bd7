// Runs a grid: a few clusters at a time, one fiber a thread, in a seeded order.
#include <algorithm>
#include <numeric>

#include "tests/sim/machine/state.h"

namespace sim {

Grid *grid;
Thread *current;

// As any float type this is NaN, and as an integer it is far from any test's data.
constexpr char SHARED_POISON = char(0xff);

int Kernel::registers_per_thread(int threads) const {
    constexpr int REGISTER_FILE = 65536, MOST_PER_THREAD = 255;
    return std::min(REGISTER_FILE / (threads * min_blocks), MOST_PER_THREAD) / 8 * 8;
}

static void switch_to_scheduler() {
    sim_switch_context(&current->fiber.context, grid->scheduler_context);
}

static void thread_body() {
    grid->launch.kernel->entry->call(grid->launch.arguments);
    Thread &thread = *current;
    thread.exited = true;
    thread.block.live--;
    thread.block.cluster.live--;
    leave_collectives(thread);
    confirm_signals(thread);
    if (thread.block.live == 0)
        check_block_may_exit(thread.block);
    switch_to_scheduler();
}

Thread::Thread(Block &block, int index) : fiber(thread_body), block(block), index(index) {
    knowledge.actors[PROGRAM] = block.cluster.actors++;
    knowledge.views[PLAIN].own[PROGRAM] = 1;
    follows_previous_kernel = !grid->launch.overlaps_previous;
}

Block::Block(Cluster &cluster, int rank, Index index)
    : cluster(cluster), rank(rank), index(index), live(grid->launch.threads), warps((live + WARP - 1) / WARP),
      warpgroups((live + WARPGROUP - 1) / WARPGROUP), shared(grid->launch.shared_bytes, SHARED_POISON),
      cells(shared.size()) {
    for (int i = 0; i < live; i++) {
        threads.push_back(std::make_unique<Thread>(*this, i));
        for (Group *group : {&warps[i / WARP], static_cast<Group *>(&warpgroups[i / WARPGROUP])}) {
            group->members.push_back(threads.back().get());
            group->live++;
        }
        grid->ready.push_back(threads.back().get());
    }
    for (Warpgroup &warpgroup : warpgroups) {
        warpgroup.actor = cluster.actors++;
        warpgroup.registers_per_thread = grid->launch.kernel->registers_per_thread(live);
    }
}

static void start_cluster(u64 number) {
    const Launch &launch = grid->launch;
    Cluster &cluster = *grid->clusters.emplace_back(std::make_unique<Cluster>());
    cluster.timing = Timing((launch.seed + number) % 3);
    cluster.live = launch.cluster * launch.threads;
    for (int rank = 0; rank < launch.cluster; rank++) {
        u64 flat = number * launch.cluster + rank, row = flat / launch.grid.x;
        Index index = {u32(flat % launch.grid.x), u32(row % launch.grid.y), u32(row / launch.grid.y)};
        cluster.blocks.push_back(std::make_unique<Block>(cluster, rank, index));
    }
    std::shuffle(grid->ready.end() - cluster.live, grid->ready.end(), grid->random);
}

static void retire_cluster(const Cluster &cluster) {
    complete_operations(
        [&](const Operation &operation) { return &operation.issuer->block.cluster == &cluster; });
    auto is_it = [&](const std::unique_ptr<Cluster> &other) { return other.get() == &cluster; };
    grid->clusters.erase(std::find_if(grid->clusters.begin(), grid->clusters.end(), is_it));
}

template <class T> static T take(std::vector<T> &items, size_t index) {
    std::swap(items[index], items.back());
    T item = std::move(items.back());
    items.pop_back();
    return item;
}

// Depth first, a warp gets as far ahead of the others as it can. The occasional random pick keeps that fair.
static Thread *next_thread() {
    constexpr u32 FAIRNESS = 256;
    u32 dice = grid->random();
    bool is_fair_turn = dice % FAIRNESS == 0;
    while (!grid->operations.empty() && (grid->ready.empty() || (is_fair_turn && grid->random() % 64 == 0)))
        take(grid->operations, grid->random() % grid->operations.size()).complete();
    if (grid->ready.empty())
        fail("deadlock\n" + describe_all_threads());
    size_t count = grid->ready.size();
    return take(grid->ready, grid->depth_first && !is_fair_turn ? count - 1 : dice / FAIRNESS % count);
}

static void scheduler_body() {
    const Launch &launch = grid->launch;
    u64 total = u64(launch.grid.x / launch.cluster) * launch.grid.y * launch.grid.z;
    u64 next = grid->random() % total, step = grid->random() % total;
    while (std::gcd(step, total) != 1)
        step++;
    for (u64 started = 0; started < total || !grid->clusters.empty();) {
        for (; started < total && int(grid->clusters.size()) < launch.resident_clusters; started++) {
            start_cluster(next);
            next = (next + step) % total;
        }
        check_time_limit();
        Thread *thread = next_thread();
        current = thread;
        sim_switch_context(&grid->scheduler_context, thread->fiber.context);
        current = nullptr;
        if (thread->block.cluster.live == 0)
            retire_cluster(thread->block.cluster);
    }
    sim_switch_context(&grid->scheduler_context, grid->host_context);
}

// The scheduler has a fiber too, so that a failure anywhere can simply switch back to here.
std::string run(const Launch &launch) {
    auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(launch.time_limit_seconds);
    Grid state = {launch, std::mt19937(launch.seed), deadline};
    state.elected_lane = state.random() % WARP;
    state.depth_first = launch.seed / 3 % 2 == 0;
    Fiber scheduler(scheduler_body);
    grid = &state;
    sim_switch_context(&state.host_context, scheduler.context);
    grid = nullptr;
    current = nullptr;
    return state.report;
}

void check_time_limit() {
    if (++grid->steps % 65536 == 0 && std::chrono::steady_clock::now() > grid->deadline)
        fail(format("still running after %d s (TILEC_SIM_SECONDS)\n", grid->launch.time_limit_seconds) +
             describe_all_threads());
}

void block_on(const char *reason, long barrier) {
    current->waiting_for = reason;
    current->waiting_at = barrier;
    switch_to_scheduler();
}

void wake(Thread &thread) {
    thread.waiting_for = nullptr;
    grid->ready.push_back(&thread);
}

void wake_all(std::vector<Thread *> &threads) {
    for (Thread *thread : threads)
        wake(*thread);
    threads.clear();
}

void yield() {
    std::vector<Thread *> &ready = grid->ready;
    ready.push_back(current);
    std::swap(ready.back(), ready[grid->random() % ready.size()]);
    switch_to_scheduler();
}

void issue(std::function<void()> complete, u32 store_number) {
    Timing timing = current->block.cluster.timing;
    if (timing == Timing::EARLY || (timing == Timing::MIXED && grid->random() % 2))
        complete();
    else
        grid->operations.push_back({current, store_number, std::move(complete)});
}

void complete_operations(const std::function<bool(const Operation &)> &is_due) {
    for (size_t i = grid->operations.size(); i-- > 0;)
        if (is_due(grid->operations[i]))
            take(grid->operations, i).complete();
}

Stamp queue_stamp(Queue queue, u32 number) {
    u32 &actor = current->knowledge.actors[queue];
    if (!actor)
        actor = current->block.cluster.actors++;
    return {actor, number};
}

Index thread_index() {
    return {u32(current->index), 0, 0};
}

Index block_index() {
    return current->block.index;
}

Index block_size() {
    return {u32(grid->launch.threads), 1, 1};
}

Index grid_size() {
    return grid->launch.grid;
}

u32 cluster_rank() {
    return current->block.rank;
}

} // namespace sim
