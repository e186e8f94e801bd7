// mma.sync and wgmma, with the fragments and shared-memory layouts of the PTX manual.
#include <cmath>
#include <cstring>
#include <functional>

#include "tests/sim/machine/state.h"
#include "tests/sim/machine/swizzle.h"

namespace sim {

constexpr int K_BYTES = 32, MAX_K = 32, WARP_ROWS = 16, MAX_N = 256, CHUNK_BYTES = 16;

// An operand: for each row of A or column of B, its 32 bytes of k.
using Line = char[K_BYTES];

static int size_of(Element element) {
    return element == Element::tf32 ? 4 : element == Element::f16 || element == Element::bf16 ? 2 : 1;
}

// The values of some lines, k by k, so that the inner loop of a product runs along n.
struct Values {
    Values(Element element, const Line *lines, int count) : depth(K_BYTES / size_of(element)), count(count) {
        int size = size_of(element);
        for (int line = 0; line < count; line++) {
            for (int k = 0; k < depth; k++) {
                u32 bits = 0;
                for (int byte = 0; byte < size; byte++)
                    bits |= u32(u8(lines[line][k * size + byte])) << 8 * byte;
                at[k][line] = decode(element, bits);
            }
        }
    }

    int depth, count;
    float at[MAX_K][MAX_N];
};

// Word w of lane l holds 4 bytes, from 4 (l % 4) + 16 (w / 2), of row l / 4 + 8 (w % 2).
static void read_a_fragment(Line *rows, int lane, const void *fragment) {
    for (int word = 0; word < 4; word++)
        memcpy(&rows[lane / 4 + word % 2 * 8][lane % 4 * 4 + word / 2 * 16],
               static_cast<const char *>(fragment) + 4 * word, 4);
}

static void accumulate_into(void *reg, Element element, double product, bool accumulate) {
    if (element == Element::i8 || element == Element::u8)
        *static_cast<u32 *>(reg) = (accumulate ? *static_cast<u32 *>(reg) : 0) + u32(int(product));
    else
        *static_cast<float *>(reg) = float(accumulate ? *static_cast<float *>(reg) + product : product);
}

// Register i of lane l holds row l / 4 + 8 (i / 2 % 2) and column 8 (i / 4) + 2 (l % 4) + i % 2.
static void multiply_warp(Element element, const Line *a_rows, const Values &b, void *const *regs,
                          bool accumulate) {
    Values a(element, a_rows, WARP_ROWS);
    for (int row = 0; row < WARP_ROWS; row++) {
        double products[MAX_N];
        std::fill_n(products, b.count, 0.0);
        for (int k = 0; k < a.depth; k++)
            for (int column = 0; column < b.count; column++)
                products[column] += double(a.at[k][row]) * b.at[k][column];
        for (int column = 0; column < b.count; column++) {
            int lane = row % 8 * 4 + column % 8 / 2, i = column / 8 * 4 + row / 8 * 2 + column % 2;
            accumulate_into(static_cast<u32 *>(regs[lane]) + i, element, products[column], accumulate);
        }
    }
}

struct MmaOperands {
    void *regs;
    const void *a, *b;
};

void mma(Site site, Element a_element, Element b_element, void *regs, const void *a, const void *b) {
    Thread &thread = at(site);
    thread.registers.touch(a, 16, false);
    thread.registers.touch(b, 8, false);
    thread.registers.touch(regs, 16, true);
    MmaOperands own = {regs, a, b};
    Group &warp = current_warp();
    if (!gather(warp, "mma.sync", &own, WARP))
        return;
    Line a_rows[WARP_ROWS], b_columns[8];
    void *accumulators[WARP];
    for (int lane = 0; lane < WARP; lane++) {
        const auto &operands = *static_cast<const MmaOperands *>(warp.members[lane]->operands);
        accumulators[lane] = operands.regs;
        read_a_fragment(a_rows, lane, operands.a);
        for (int word = 0; word < 2; word++)
            memcpy(&b_columns[lane / 4][lane % 4 * 4 + word * 16],
                   static_cast<const char *>(operands.b) + 4 * word, 4);
    }
    multiply_warp(a_element, a_rows, Values(b_element, b_columns, 8), accumulators, true);
    disperse(warp);
}

// Lane l holds k = l % 4 of rows l / 4 and l / 4 + 8 of A, and of column l / 4 of B.
void mma_f64(Site site, double *regs, const double *a, const double *b) {
    at(site);
    MmaOperands own = {regs, a, b};
    Group &warp = current_warp();
    if (!gather(warp, "mma.sync", &own, WARP))
        return;
    auto of_lane = [&](int lane) { return static_cast<const MmaOperands *>(warp.members[lane]->operands); };
    for (int lane = 0; lane < WARP; lane++) {
        double *sums = static_cast<double *>(of_lane(lane)->regs);
        for (int i = 0; i < 4; i++)
            for (int k = 0; k < 4; k++)
                sums[i] = std::fma(static_cast<const double *>(of_lane(lane / 4 * 4 + k)->a)[i / 2],
                                   *static_cast<const double *>(of_lane((lane % 4 * 2 + i % 2) * 4 + k)->b),
                                   sums[i]);
    }
    disperse(warp);
}

struct Descriptor {
    explicit Descriptor(u64 bits)
        : start(field(bits, 0) - SHARED_BASE), leading(field(bits, 16)), stride(field(bits, 32)),
          swizzle(bits >> 62 ? 256 >> (bits >> 62) : 0) {
        constexpr u64 MODELLED_BITS = 0xc0003fff3fff3fff;
        if (bits & ~MODELLED_BITS)
            fail(format("the wgmma descriptor %#018llx has bits set outside its fields", bits));
    }

    static u32 field(u64 bits, int position) {
        return (bits >> position & 0x3fff) * 16;
    }

    // Where the 16 bytes from byte `k_byte` of row or column `mn` are.
    u32 k_major(int mn, int k_byte) const {
        if (!swizzle)
            return start + mn % 8 * 16 + mn / 8 * stride + k_byte / 16 * leading;
        return swizzled(start + mn % 8 * swizzle + mn / 8 * stride + k_byte, swizzle);
    }

    // Where the 16 bytes from byte `mn_byte` of step `k` are.
    u32 mn_major(int mn_byte, int k) const {
        if (!swizzle)
            return start + mn_byte / 16 * stride + k % 8 * 16 + k / 8 * leading;
        u32 plain =
            start + mn_byte % swizzle + mn_byte / swizzle * leading + k % 8 * swizzle + k / 8 * stride;
        return swizzled(plain, swizzle);
    }

    u32 start, leading, stride;
    int swizzle;
};

static const char *read_chunk(Tracker &tracker, u32 offset) {
    check_shared(offset, CHUNK_BYTES, CHUNK_BYTES);
    tracker.touch_shared(current->block, offset, CHUNK_BYTES);
    return &current->block.shared[offset];
}

// Reads rows of A, or columns of B, from `first` on.
static void read_lines(Line *lines, int first, int count, u64 bits, bool mn_major, Tracker &tracker) {
    Descriptor descriptor(bits);
    if (descriptor.swizzle && (descriptor.start >> 3 & (descriptor.swizzle - 16)))
        fail(format(
            "a wgmma operand starts at shared byte %u, which is not in the first row of a swizzle of %d "
            "bytes",
            descriptor.start, descriptor.swizzle));
    if (!mn_major) {
        for (int i = 0; i < count; i++)
            for (int k_byte = 0; k_byte < K_BYTES; k_byte += CHUNK_BYTES)
                memcpy(&lines[i][k_byte], read_chunk(tracker, descriptor.k_major(first + i, k_byte)),
                       CHUNK_BYTES);
        return;
    }
    for (int k = 0; k < K_BYTES / 2; k++) {
        for (int i = 0; i < count; i += 8) {
            const char *chunk = read_chunk(tracker, descriptor.mn_major(2 * (first + i), k));
            for (int j = 0; j < 8; j++)
                memcpy(&lines[i + j][2 * k], chunk + 2 * j, 2);
        }
    }
}

static const Wgmma &operands_of(const Thread *thread) {
    return *static_cast<const Wgmma *>(thread->operands);
}

// The result is written at once, since any access that could tell is reported.
static void multiply_warpgroup(Warpgroup &warpgroup, const Wgmma &own, u32 number) {
    for (const Thread *member : warpgroup.members) {
        const Wgmma &other = operands_of(member);
        if (other.a != own.a || other.b != own.b || other.accumulate != own.accumulate)
            fail(format("thread %d gives this wgmma other descriptors or another `accumulate`",
                        member->index));
    }
    Tracker tracker(WGMMA_READ, {warpgroup.actor, number});
    Line b_columns[MAX_N];
    tracker.observe_from(warpgroup.members.data(), WARPGROUP);
    read_lines(b_columns, 0, own.n, own.b, own.transpose_b, tracker);
    Values b(own.b_element, b_columns, own.n);
    for (int k = 0; k < b.depth && own.subtracts; k++)
        std::transform(b.at[k], b.at[k] + b.count, b.at[k], std::negate<>());
    for (int warp = 0; warp < WARPGROUP / WARP; warp++) {
        Thread *const *lanes = &warpgroup.members[warp * WARP];
        Line a_rows[WARP_ROWS];
        void *accumulators[WARP];
        for (int lane = 0; lane < WARP; lane++) {
            accumulators[lane] = operands_of(lanes[lane]).regs;
            if (own.a_regs)
                read_a_fragment(a_rows, lane, operands_of(lanes[lane]).a_regs);
        }
        if (!own.a_regs) {
            tracker.observe_from(lanes, WARP);
            read_lines(a_rows, warp * WARP_ROWS, WARP_ROWS, own.a, own.transpose_a, tracker);
        }
        multiply_warp(own.a_element, a_rows, b, accumulators, own.accumulate);
    }
}

void wgmma(Site site, const Wgmma &operands) {
    Thread &thread = at(site);
    if ((operands.transpose_a || operands.transpose_b) && size_of(operands.a_element) != 2)
        fail("only 16-bit operands of wgmma can be transposed");
    u32 number = ++thread.wgmmas.issued;
    thread.registers.lend(operands.regs, operands.n / 2 * 4, true, number);
    if (operands.a_regs)
        thread.registers.lend(operands.a_regs, 16, false, number);
    Warpgroup &warpgroup = current_warpgroup();
    if (!gather(warpgroup, "wgmma", &operands, WARPGROUP))
        return;
    multiply_warpgroup(warpgroup, operands, number);
    warpgroup.completions.clear();
    disperse(warpgroup);
}

void wgmma_fence() {
    current->registers.fence();
}

void wgmma_commit() {
    current->wgmmas.commit();
}

// One thread's wait stands for the warpgroup, as in CUTLASS, where one thread then releases the stage.
void wgmma_wait(int pending) {
    Thread &thread = *current;
    u32 last = thread.wgmmas.retire(pending);
    if (last == 0)
        return;
    thread.registers.reclaim(last);
    Warpgroup &warpgroup = current_warpgroup();
    auto [completion, is_new] = warpgroup.completions.try_emplace(last);
    if (is_new) {
        SyncPoint point;
        point.add({warpgroup.actor, last});
        completion->second = point.publish();
    }
    completion->second.acquire_into(thread.knowledge);
}

} // namespace sim
