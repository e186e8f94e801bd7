#include "codegen/algebra/shuffle.h"

#include "support/bits.h"

enum {
    WORD_BYTES = 4,
    FEW_WORD_BITS = 2, // so few words take less time than one write and read of shared memory
};

static bool warps_suffice(const Layout *from, const Layout *to) {
    for (int i = LANE_BITS; i < from->threads.count; i++)
        if (from->threads.columns[i] && from->threads.columns[i] != linear_column(&to->threads, i))
            return false;
    return true;
}

static uint32_t take_lowest(uint32_t *bits) {
    uint32_t lowest = *bits & -*bits;
    *bits ^= lowest;
    return lowest;
}

// Register bits that become thread bits, and the bit of the sender's number that selects along each.
typedef struct Leaving {
    LinearMap bits, selectors;
} Leaving;

static void add_leaving(Leaving *leaving, uint32_t bit, uint32_t selector) {
    linear_push(&leaving->bits, bit);
    linear_push(&leaving->selectors, selector);
}

static void plan_transposes(Shuffle *shuffle, const Layout *to, int element_bytes) {
    shuffle->transposes.count = shuffle->word_lanes.count;
    for (int i = 0; i < shuffle->word_bits && element_bytes << shuffle->word_bits == WORD_BYTES; i++) {
        int at = linear_find(&shuffle->received, to->registers.columns[i]);
        if (at < shuffle->word_bits || shuffle->transposes.columns[at - shuffle->word_bits])
            continue;
        shuffle->transposes.columns[at - shuffle->word_bits] = (uint32_t)element_bytes << i;
        shuffle->received.columns[at] = shuffle->received.columns[i];
        shuffle->received.columns[i] = to->registers.columns[i];
    }
}

bool plan_shuffle(const Layout *from, const Layout *to, int element_bytes, Shuffle *shuffle) {
    if (!warps_suffice(from, to))
        return false;
    LinearMap from_lanes = lane_columns(from), lane_of = linear_invert(from_lanes);
    uint32_t in_registers = linear_reach(from->registers);
    uint32_t arriving = linear_apply(&lane_of, linear_reach(to->registers)); // lanes whose bit does
    uint32_t copies = linear_unused_inputs(from_lanes), spare = copies;
    for (int i = 0; i < LANE_BITS; i++)
        spare &= linear_column(&to->threads, i) & in_registers ? ~(1u << i) : ~0u;

    *shuffle = (Shuffle){.lanes = linear_compose(lane_of, to->threads)};
    shuffle->lanes.count = max_int(LANE_BITS, shuffle->lanes.count);
    Leaving traded = {0}, dropped = {0};
    for (int i = 0; i < to->threads.count; i++) {
        uint32_t bit = to->threads.columns[i] & in_registers, own = 1u << i;
        if (!bit)
            continue;
        // Threads that hold copies each keep a different half. Otherwise the bit is traded for one that
        // arrives, or else some lanes with copies select for the others.
        bool keeps_half = !linear_column(&from->threads, i), is_traded = !keeps_half && arriving;
        uint32_t selector = keeps_half ? own : take_lowest(is_traded ? &arriving : &spare);
        if (!selector)
            return false; // a lane bit went to the warps, so several lanes ask one for different registers
        add_leaving(is_traded ? &traded : &dropped, bit, selector);
        if (is_traded)
            linear_push(&shuffle->swaps_after, own);
        shuffle->lanes.columns[i] = selector % WARP_THREADS;
    }
    // Among copies, a lane reads the one that is most like itself.
    for (int i = 0; i < LANE_BITS; i++)
        shuffle->lanes.columns[i] ^= spare & 1u << i;

    LinearMap kept = linear_within(from->registers, linear_reach(to->registers));
    LinearMap gathered = linear_of_mask(arriving);
    shuffle->crosses_lanes =
        traded.bits.count || arriving || !linear_equal(shuffle->lanes, linear_run(1, LANE_BITS));
    if (shuffle->crosses_lanes && element_bytes < WORD_BYTES)
        shuffle->word_bits = min_int(kept.count, log2_of((uint64_t)(WORD_BYTES / element_bytes)));
    LinearMap word = linear_range(kept, 0, shuffle->word_bits),
              rest = linear_range(kept, word.count, kept.count);
    shuffle->common_bits = traded.bits.count + rest.count;
    shuffle->sent = linear_join(linear_join(word, traded.bits), linear_join(rest, dropped.bits));
    shuffle->received = linear_join(linear_join(word, linear_compose(from_lanes, traded.selectors)),
                                    linear_join(rest, linear_compose(from_lanes, gathered)));
    LinearMap common = linear_join(traded.selectors, (LinearMap){.count = rest.count});
    shuffle->swaps_before = linear_join(common, dropped.selectors);
    shuffle->word_lanes = linear_join(common, gathered);
    plan_transposes(shuffle, to, element_bytes);
    return true;
}

// Each traded bit costs every word two selections, and each gathered bit doubles the shuffles.
bool is_cheap_shuffle(const Shuffle *shuffle, int element_bytes) {
    int traded = shuffle->swaps_after.count, gathered = shuffle->word_lanes.count - shuffle->common_bits;
    bool has_full_words = element_bytes << shuffle->word_bits >= WORD_BYTES;
    return shuffle->word_lanes.count <= FEW_WORD_BITS || traded + gathered <= has_full_words;
}
