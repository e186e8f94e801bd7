// Asynchronous copies: LDGSTS and TMA.
#include <algorithm>
#include <cstring>

#include "tests/sim/machine/state.h"
#include "tests/sim/machine/swizzle.h"

namespace sim {

constexpr int TMA_ALIGNMENT = 16, BOX_ALIGNMENT = 128;

static void learn(Queue queue, u32 number) {
    u32 &known = current->knowledge.views[PLAIN].own[queue];
    known = std::max(known, number);
}

// The bytes move at once, since any access that could tell is reported as a race.
void ldgsts(Site site, u32 to, const void *from, int bytes, int valid_bytes) {
    Thread &thread = at(site);
    if (valid_bytes < 0 || valid_bytes > bytes)
        fail(format("ldgsts cannot take %d valid bytes of %d", valid_bytes, bytes));
    Stamp done = queue_stamp(LDGSTS, ++thread.copies.issued);
    check_shared(to, bytes, bytes);
    Tracker(LDGSTS_WRITE, done).touch_shared(thread.block, to, bytes);
    memset(&thread.block.shared[to], 0, bytes);
    if (valid_bytes == 0)
        return;
    check_global(from, valid_bytes, bytes);
    Tracker(LDGSTS_READ, done).touch_global(from, valid_bytes);
    memcpy(&thread.block.shared[to], from, valid_bytes);
}

void ldgsts_commit() {
    current->copies.commit();
}

void ldgsts_wait(int pending) {
    learn(LDGSTS, current->copies.retire(pending));
}

void ldgsts_arrive(Site site, u32 offset) {
    Thread &thread = at(site);
    Block &block = thread.block;
    Mbarrier &barrier = find_mbarrier(block, offset);
    issue([&block, &barrier, copies = queue_stamp(LDGSTS, thread.copies.issued)] {
        barrier.point.add(copies);
        count_arrival(block, barrier);
    });
}

// Up to 16 bytes of a copy. Those of the 16 that lie outside the array are zeros to a load.
struct Piece {
    u32 shared;
    int valid_bytes;
    char *global;
};

static TensorMapFields read_map(const Box &box) {
    TensorMapFields map;
    if (reinterpret_cast<uintptr_t>(box.map) % 64)
        fail("misaligned: a tensor map needs 64 bytes");
    memcpy(&map, box.map, sizeof map);
    if (map.magic != TensorMapFields::MAGIC)
        fail("this tensor map did not come from cuTensorMapEncodeTiled");
    if (map.rank != box.rank)
        fail(format("a copy with %d coordinates uses a tensor map of rank %d", box.rank, map.rank));
    if (map.swizzle_bytes && map.box[0] * map.element_bytes != map.swizzle_bytes)
        fail("not simulated: a swizzled box whose rows are narrower than the swizzle");
    if ((long long)box.corner[0] * map.element_bytes % TMA_ALIGNMENT)
        fail(format("misaligned: a box starts at element %d of its row, not at a multiple of 16 bytes",
                    box.corner[0]));
    return map;
}

// The start of row `row` of the box in global memory, or null if it lies outside the array.
static char *find_row(const TensorMapFields &map, const Box &box, int row) {
    char *start = map.base;
    for (int axis = 1; axis < map.rank; row /= map.box[axis++]) {
        long long index = (long long)box.corner[axis] + row % map.box[axis];
        if (index < 0 || u64(index) >= map.extents[axis])
            return nullptr;
        start += index * map.strides[axis];
    }
    return start;
}

static std::vector<Piece> split_box(const Box &box, u32 shared) {
    TensorMapFields map = read_map(box);
    int row_bytes = map.box[0] * map.element_bytes, rows = 1;
    for (int axis = 1; axis < map.rank; axis++)
        rows *= map.box[axis];
    check_shared(shared, rows * row_bytes, BOX_ALIGNMENT);
    long long first = (long long)box.corner[0] * map.element_bytes, end = map.extents[0] * map.element_bytes;
    std::vector<Piece> pieces;
    for (int row = 0; row < rows; row++) {
        char *start = find_row(map, box, row);
        for (long long byte = first; byte < first + row_bytes;
             byte += TMA_ALIGNMENT, shared += TMA_ALIGNMENT) {
            int valid_bytes = start && byte >= 0 ? std::clamp<long long>(end - byte, 0, TMA_ALIGNMENT) : 0;
            u32 place = swizzled(shared, map.swizzle_bytes);
            check_shared(place, TMA_ALIGNMENT, TMA_ALIGNMENT);
            pieces.push_back({place, valid_bytes, valid_bytes ? start + byte : nullptr});
        }
    }
    return pieces;
}

static void load_pieces(const std::vector<Piece> &pieces, u32 barrier_offset, Block &block) {
    Mbarrier &barrier = find_mbarrier(block, barrier_offset, true);
    Tracker reads(TMA_LOAD_READ, IN_FLIGHT), writes(TMA_LOAD_WRITE, IN_FLIGHT);
    for (const Piece &piece : pieces) {
        writes.touch_shared(block, piece.shared, TMA_ALIGNMENT);
        if (piece.valid_bytes) {
            check_global(piece.global, piece.valid_bytes, TMA_ALIGNMENT);
            reads.touch_global(piece.global, piece.valid_bytes);
        }
    }
    deliver(block, barrier, writes.id, pieces.size() * TMA_ALIGNMENT,
            [pieces, &block, &barrier, read = reads.id] {
                block.cluster.history.accesses[read].done = {barrier.actor, barrier.phase + 1};
                for (const Piece &piece : pieces) {
                    memset(&block.shared[piece.shared], 0, TMA_ALIGNMENT);
                    std::copy_n(piece.global, piece.valid_bytes, &block.shared[piece.shared]);
                }
            });
}

void tma_load(Site site, u32 to, const Box &box, u32 barrier, u32 block_mask) {
    at(site);
    if (block_mask == 0)
        fail("a multicast has an empty mask");
    std::vector<Piece> pieces = split_box(box, to);
    for (u32 rank = 0; block_mask >> rank; rank++)
        if (block_mask >> rank & 1)
            load_pieces(pieces, barrier, block_of_rank(rank));
}

void tma_load_bulk(Site site, u32 to, const void *from, int bytes, u32 barrier) {
    Thread &thread = at(site);
    if (bytes <= 0 || bytes % TMA_ALIGNMENT)
        fail(format("a bulk copy takes a positive multiple of 16 bytes, not %d", bytes));
    check_shared(to, bytes, TMA_ALIGNMENT);
    std::vector<Piece> pieces;
    for (int byte = 0; byte < bytes; byte += TMA_ALIGNMENT)
        pieces.push_back({to + byte, TMA_ALIGNMENT, static_cast<char *>(const_cast<void *>(from)) + byte});
    load_pieces(pieces, barrier, thread.block);
}

static void add_element(const TensorMapFields &map, char *to, const char *from) {
    u64 sum = 0, term = 0;
    memcpy(&sum, to, map.element_bytes);
    memcpy(&term, from, map.element_bytes);
    if (map.format == TensorMapFields::INTEGER) {
        sum += term;
    } else if (map.element_bytes == 2) {
        Element element = map.format == TensorMapFields::BFLOAT ? Element::bf16 : Element::f16;
        sum = encode(element, double(decode(element, sum)) + decode(element, term));
    } else {
        float terms[2];
        memcpy(&terms[0], to, sizeof(float));
        memcpy(&terms[1], from, sizeof(float));
        terms[0] += terms[1];
        memcpy(&sum, terms, sizeof(float));
    }
    memcpy(to, &sum, map.element_bytes);
}

// The hardware is reported to write the whole of a row's last 16 bytes, so this does too.
void tma_store(Site site, const Box &box, u32 from, bool adds) {
    Thread &thread = at(site);
    if (*std::min_element(box.corner, box.corner + box.rank) < 0)
        fail("a TMA store cannot start at a negative coordinate");
    u32 number = ++thread.stores.issued;
    Tracker reads(TMA_STORE_READ, queue_stamp(STORE_READS, number));
    Tracker writes(TMA_STORE_WRITE, queue_stamp(STORE_WRITES, number));
    Tracker sums(ATOMIC_WRITE, queue_stamp(STORE_WRITES, number));
    std::vector<std::pair<char *, std::array<char, TMA_ALIGNMENT>>> outgoing;
    for (const Piece &piece : split_box(box, from)) {
        reads.touch_shared(thread.block, piece.shared, TMA_ALIGNMENT);
        if (!piece.valid_bytes)
            continue;
        check_global(piece.global, TMA_ALIGNMENT, TMA_ALIGNMENT);
        // Additions are atomic, so only a later access of another kind has to wait for them.
        (adds ? sums : writes).touch_global(piece.global, TMA_ALIGNMENT);
        outgoing.push_back({piece.global, {}});
        memcpy(outgoing.back().second.data(), &thread.block.shared[piece.shared], TMA_ALIGNMENT);
    }
    thread.block.unread_stores.push_back(reads.id);
    auto write = [outgoing = std::move(outgoing), map = read_map(box), adds] {
        for (const auto &[to, bytes] : outgoing) {
            if (!adds)
                memcpy(to, bytes.data(), bytes.size());
            for (size_t at = 0; adds && at < bytes.size(); at += map.element_bytes)
                add_element(map, to + at, &bytes[at]);
        }
    };
    issue(std::move(write), number);
}

void tma_store_commit() {
    current->stores.commit();
}

void tma_store_wait(int pending, bool reads_only) {
    Thread *thread = current;
    u32 last = reads_only ? thread->stores.last_before(pending) : thread->stores.retire(pending);
    learn(STORE_READS, last);
    if (reads_only)
        return;
    learn(STORE_WRITES, last);
    complete_operations([&](const Operation &operation) {
        return operation.issuer == thread && operation.store_number && operation.store_number <= last;
    });
}

void fence_async_shared() {
    current->knowledge.fence(FENCED_SHARED);
}

} // namespace sim
