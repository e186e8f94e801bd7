// What a kernel, compiled for the host, may ask of the simulated machine. It includes no header, since every
// kernel is compiled with it.
#ifndef TILEC_TESTS_SIM_KERNEL_CALLS_H
#define TILEC_TESTS_SIM_KERNEL_CALLS_H

namespace sim {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

// A return address in the kernel, which a report turns into a line.
using Site = const void *;

struct Index {
    u32 x, y, z;
};

enum class Element { f16, bf16, tf32, f8e4m3, f8e5m2, i8, u8 };

// What a compiled kernel tells the driver about itself.
struct Entry {
    void (*call)(void **arguments);
    const int *argument_sizes; // ends with 0
    const char *image_begin, *image_end;
};

Index thread_index();
Index block_index();
Index block_size();
Index grid_size();
u32 cluster_rank();

void *copy_registers(void *to, const void *from, unsigned long bytes);
void load_global(Site site, void *regs, const void *from, int bytes);
void store_global(Site site, void *to, const void *regs, int bytes);
void load_shared(Site site, void *regs, u32 from, int bytes);
void store_shared(Site site, u32 to, const void *regs, int bytes);
void ldmatrix(Site site, void *regs, u32 row, int count, bool transpose);
void stmatrix(Site site, u32 row, const void *regs, int count, bool transpose);
u32 shared_address(u32 offset);

// Lets other threads run, then checks the access. The caller carries it out before anything else can run.
void begin_atomic(Site site, const void *at, int bytes, bool writes);
void begin_atomic_store(Site site, const void *at, int bytes);
void fence_global();
void add_to_shared(Site site, u32 at, const void *value, int bytes, bool is_float); // atomically

void shuffle(Site site, void *value, int bytes, int lane);
bool elect_one(Site site);
void sync_warp(Site site);
void sync_block(Site site);
void named_barrier(Site site, int id, int threads, bool waits);
void arrive_cluster(Site site, bool relaxed);
void wait_cluster(Site site);
void set_register_count(Site site, int count, bool raises);
void wait_for_previous_kernel();

void mbarrier_init(Site site, u32 barrier, int count);
void mbarrier_fence_init();
void mbarrier_arrive(Site site, u32 barrier, u32 rank, int expected_bytes);
void mbarrier_wait(Site site, u32 barrier, u32 parity);
void store_remote(Site site, u32 to, u32 rank, const void *value, int bytes, u32 barrier);

void ldgsts(Site site, u32 to, const void *from, int bytes, int valid_bytes);
void ldgsts_commit();
void ldgsts_wait(int pending);
void ldgsts_arrive(Site site, u32 barrier);

struct Box {
    const void *map;
    int rank, corner[5];
};

void tma_load(Site site, u32 to, const Box &box, u32 barrier, u32 block_mask);
void tma_load_bulk(Site site, u32 to, const void *from, int bytes, u32 barrier);
void tma_store(Site site, const Box &box, u32 from, bool adds);
void tma_store_commit();
void tma_store_wait(int pending, bool reads_only);
void fence_async_shared();

struct Wgmma {
    Element a_element, b_element;
    int n;
    bool transpose_a, transpose_b, accumulate;
    void *regs;
    const u32 *a_regs; // null when `a` describes A
    u64 a, b;
    bool subtracts;
};

void mma(Site site, Element a_element, Element b_element, void *regs, const void *a, const void *b);
void mma_f64(Site site, double *regs, const double *a, const double *b);
void wgmma(Site site, const Wgmma &operands);
void wgmma_fence();
void wgmma_commit();
void wgmma_wait(int pending);

// Conversions of the floats narrower than f32. Rounding is to nearest even; 8-bit floats saturate.
float decode(Element element, u32 bits);
u32 encode(Element element, double value);

} // namespace sim

#endif
