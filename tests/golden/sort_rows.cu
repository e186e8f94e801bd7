// Kernel `sort_rows`, compiled by tilec for sm_90a.
//
// Launch the kernel's grid, with 64 threads and 4096 bytes of dynamic shared memory.
// It assumes that what it writes overlaps no other array unless said here, and:
//   x: stride 1 along axis 1, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//   y: stride 1 along axis 1, its length a multiple of 16 bytes; base and pitches aligned to 16 bytes; extents below 2^30
//
// Schedule
//   64 threads hold each tile together.
//
// Layouts. A tile is an array of one thread's elements, and entry r is this element:
//   keys of shape [1024]:
//       [thread * 16 + r]
//
// Shared memory, in bytes. Buffers that overlap are never in use together.
//        0..4096   exchange, for line 7
//        0..4096   exchange2, for line 7
//        0..4096   exchange3, for line 7
//
// The kernel starts at line 197, after the primitives that it uses.

// Integers and floats, by width.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

// The same bits as another type.
template <class To, class From> __device__ __forceinline__ To bitcast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// Fills N registers with one value.
template <int N, class T> __device__ __forceinline__ void fill(T *regs, T value) {
#pragma unroll
    for (int i = 0; i < N; ++i)
        regs[i] = value;
}

// `word`, from a source that the compiler cannot see into. With an empty statement on a "+r" operand,
// CUDA 13.0 can lose the value when it duplicates the block that holds it.
__device__ __forceinline__ u32 opaque(u32 word) {
    u32 copy;
    asm("mov.b32 %0, %1;" : "=r"(copy) : "r"(word));
    return copy;
}

// Spreads one wide value over neighbouring registers.
template <class Packed, class T> __device__ __forceinline__ void unpack_registers(T *regs, Packed packed) {
    memcpy(regs, &packed, sizeof packed);
}

// Spreads loaded words over registers. Left to itself, the compiler would split them into narrow elements
// right after the load, which waits for it and takes a register for each.
template <class Packed, class T> __device__ __forceinline__ void unpack_late(T *regs, Packed packed) {
    if constexpr (sizeof(T) < 4 && sizeof packed >= 4) {
        u32 words[sizeof packed / 4];
        memcpy(words, &packed, sizeof packed);
#pragma unroll
        for (u32 &word : words)
            word = opaque(word);
        memcpy(&packed, words, sizeof packed);
    }
    unpack_registers(regs, packed);
}

// The type that moves BYTES bytes in one instruction.
template <int BYTES> struct Chunk;
template <> struct Chunk<1> { using Type = u8; };
template <> struct Chunk<2> { using Type = u16; };
template <> struct Chunk<4> { using Type = u32; };
template <> struct Chunk<8> { using Type = uint2; };
template <> struct Chunk<16> { using Type = uint4; };

// Gathers neighbouring registers into one wider value.
template <class Packed, class T> __device__ __forceinline__ Packed pack_registers(const T *regs) {
    Packed packed;
    memcpy(&packed, regs, sizeof packed);
    return packed;
}

// Loads N elements in one instruction. If they are DONE_WITH, the caches will drop them first.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void load_global(T *regs, const T *from) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    if constexpr (DONE_WITH)
        unpack_registers(regs, __ldcs((const Packed *)from));
    else
        unpack_registers(regs, *(const Packed *)from);
}

// Loads N elements if `inside`, else gives `pad`.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void load_if(T *regs, const T *from, bool inside, T pad) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    fill<N>(regs, pad);
    Packed packed = pack_registers<Packed>(regs);
    if (inside)
        load_global<1, DONE_WITH>(&packed, (const Packed *)from);
    unpack_late(regs, packed);
}

// An offset in an array of any size. For an index that is outside it may wrap, but is then not used.
__device__ __forceinline__ i64 offset_of(i64 index, i64 stride) {
    return (i64)((u64)index * (u64)stride);
}

// Puts the lesser of each two keys whose numbers differ in the bit GAP first.
template <int GAP, int N, class T> __device__ __forceinline__ void order_registers(T *keys) {
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {
        const int first = 2 * i - i % GAP;
        const T low = keys[first], high = keys[first + GAP];
        if constexpr (sizeof(T) == 4) {
            keys[first] = min(low, high);
            keys[first + GAP] = max(low, high);
        } else {
            const bool swaps = high < low;
            keys[first] = swaps ? high : low;
            keys[first + GAP] = swaps ? low : high;
        }
    }
}

// The value of the lane whose number differs from this one's in the bits of `mask`.
template <class T> __device__ __forceinline__ T shuffle_xor(T value, int mask) {
    u32 words[2] = {};
    memcpy(words, &value, sizeof value);
    words[0] = __shfl_xor_sync(0xffffffff, words[0], mask);
    if constexpr (sizeof value == 8)
        words[1] = __shfl_xor_sync(0xffffffff, words[1], mask);
    memcpy(&value, words, sizeof value);
    return value;
}

// Of each two lanes whose numbers differ in a bit, the first keeps the lesser keys: for each bit from HIGH down to
// LOW. With many keys the loop stays one, which halves the time to compile a sort.
template <int HIGH, int LOW, int N, class T> __device__ __forceinline__ void order_lanes(T *keys, int thread) {
    [[maybe_unused]] constexpr int UNROLLED = N * sizeof(T) < 64 ? 5 : 1;
#pragma unroll UNROLLED
    for (int gap = HIGH; gap >= LOW; gap /= 2) {
        const bool is_second = thread & gap;
#pragma unroll
        for (int i = 0; i < N; ++i) {
            const T other = shuffle_xor(keys[i], gap);
            keys[i] = (other < keys[i]) != is_second ? other : keys[i];
        }
    }
}

// Reverses the order of some keys: those with an odd number of `thread_bits` and of BITS in their own number.
template <int BITS, int N, class T> __device__ __forceinline__ void complement_keys(T *keys, int thread_bits) {
    const T mask = -T(__popc(thread_bits) & 1);
    constexpr int FIRST = BITS & -BITS;
#pragma unroll
    for (int i = 0; i < N; ++i)
        keys[i] ^= !(i & FIRST) != !(i & (BITS - FIRST)) ? ~mask : mask;
}

// Stores N elements in one instruction. If they are DONE_WITH, the caches will drop them first.
template <int N, bool DONE_WITH = false, class T>
__device__ __forceinline__ void store_global(T *to, const T *regs) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    if constexpr (DONE_WITH)
        __stcs((Packed *)to, pack_registers<Packed>(regs));
    else
        *(Packed *)to = pack_registers<Packed>(regs);
}

// The block's shared memory. Kernels name places in it by their byte offset.
extern __shared__ __align__(1024) unsigned char shared_memory[];

// Loads N elements from shared memory in one instruction. A constant `further` becomes its immediate offset.
template <int N, class T> __device__ __forceinline__ void load_shared(T *regs, u32 from, int further = 0) {
    unpack_registers(regs, *(const typename Chunk<N * sizeof(T)>::Type *)(shared_memory + from + further));
}

// Stores N elements to shared memory in one instruction. A constant `further` becomes its immediate offset.
template <int N, class T> __device__ __forceinline__ void store_shared(u32 to, const T *regs, int further = 0) {
    using Packed = typename Chunk<N * sizeof(T)>::Type;
    *(Packed *)(shared_memory + to + further) = pack_registers<Packed>(regs);
}

// Waits for the block, and orders its memory accesses.
__device__ __forceinline__ void sync_block() {
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(64, 15) sort_rows_kernel(
    const f32 *__restrict__ x,
    i32 x_stride0,
    f32 *y,
    i32 y_stride0,
    i32 M,
    i32 N) {
    const int thread = threadIdx.x;
    // Shared memory, by byte offset.
    constexpr u32 exchange = 0; // 4096 bytes
    constexpr u32 exchange2 = 0; // 4096 bytes
    constexpr u32 exchange3 = 0; // 4096 bytes
    const i32 m_start = i32(blockIdx.x);
    // 7: store(y, [bid(0), 0], sort(load(x, [bid(0), 0], [ROWS, TN], pad = nan)));
    const int lane_column = (thread & 31) * 4 + (thread >> 5) * 512;
    f32 x_values[16];
    #pragma unroll
    for (int r = 0; r < 16; r += 4) {
        const i32 at_n = lane_column + r * 32;
        load_if<4>(&x_values[r], x + offset_of(m_start, x_stride0) + at_n, m_start < M && at_n < N, bitcast<f32>(0x7fc00000u /* nan */));
    }
    u32 x_bits[16];
    #pragma unroll
    for (int r = 0; r < 16; ++r) x_bits[r] = bitcast<u32>(x_values[r]);
    u32 keys[16];
    #pragma unroll
    for (int r = 0; r < 16; ++r) keys[r] = (((x_bits[r] & 0x80000000u) == 0x80000000u) ? (x_bits[r] ^ 0xffffffffu) : (x_bits[r] ^ 0x80000000u)) - 0x7fffffu;
    complement_keys<2, 16>(keys, 0);
    order_registers<1, 16>(keys);
    complement_keys<6, 16>(keys, 0);
    order_registers<2, 16>(keys);
    order_registers<1, 16>(keys);
    complement_keys<12, 16>(keys, 0);
    order_registers<4, 16>(keys);
    order_registers<2, 16>(keys);
    order_registers<1, 16>(keys);
    complement_keys<8, 16>(keys, thread & 1);
    order_registers<8, 16>(keys);
    order_registers<4, 16>(keys);
    order_registers<2, 16>(keys);
    order_registers<1, 16>(keys);
    complement_keys<0, 16>(keys, thread & 3);
    order_lanes<1, 1, 16>(keys, thread);
    order_registers<8, 16>(keys);
    order_registers<4, 16>(keys);
    order_registers<2, 16>(keys);
    order_registers<1, 16>(keys);
    complement_keys<0, 16>(keys, thread & 6);
    order_lanes<2, 1, 16>(keys, thread);
    order_registers<8, 16>(keys);
    order_registers<4, 16>(keys);
    order_registers<2, 16>(keys);
    order_registers<1, 16>(keys);
    complement_keys<0, 16>(keys, thread & 12);
    order_lanes<4, 1, 16>(keys, thread);
    order_registers<8, 16>(keys);
    order_registers<4, 16>(keys);
    order_registers<2, 16>(keys);
    order_registers<1, 16>(keys);
    complement_keys<0, 16>(keys, thread & 24);
    order_lanes<8, 1, 16>(keys, thread);
    order_registers<8, 16>(keys);
    order_registers<4, 16>(keys);
    order_registers<2, 16>(keys);
    order_registers<1, 16>(keys);
    complement_keys<0, 16>(keys, thread & 48);
    order_lanes<16, 1, 16>(keys, thread);
    order_registers<8, 16>(keys);
    order_registers<4, 16>(keys);
    order_registers<2, 16>(keys);
    order_registers<1, 16>(keys);
    complement_keys<0, 16>(keys, thread & 32);
    const int exchange_lane = (thread & 7) * 16 + (thread >> 3) * 512;
    #pragma unroll
    for (int r = 0; r < 16; r += 4) {
        u32 part[4];
        #pragma unroll
        for (int e = 0; e < 4; ++e) part[e] = keys[(r >> 2 & 1) + (r >> 3) * 8 + e * 2];
        store_shared<4>(exchange + exchange_lane, part, (r >> 2) * 128);
    }
    sync_block(); // exchange is written
    const int exchange_lane2 = (thread & 7) * 16 + (thread & 24) * 64 + (thread >> 5) * 128;
    u32 keys2[16];
    #pragma unroll
    for (int r = 0; r < 16; r += 4) {
        u32 part[4];
        load_shared<4>(part, exchange + exchange_lane2, (r & 4) * 512 + (r >> 3) * 256);
        #pragma unroll
        for (int e = 0; e < 4; ++e) keys2[(r >> 2 & 1) + (r >> 3) * 8 + e * 2] = part[e];
    }
    order_registers<1, 16>(keys2);
    order_lanes<16, 1, 16>(keys2, thread);
    order_registers<8, 16>(keys2);
    order_registers<4, 16>(keys2);
    order_registers<2, 16>(keys2);
    sync_block(); // nobody still uses the bytes of exchange2
    const int exchange2_lane = (thread & 7) * 16 + (thread & 24) * 128 + (thread >> 5) * 128;
    #pragma unroll
    for (int r = 0; r < 16; r += 4) {
        store_shared<4>(exchange2 + exchange2_lane, &keys2[r], (r >> 2) * 256);
    }
    sync_block(); // exchange2 is written
    const int exchange2_lane2 = (thread & 7) * 16 + (thread & 24) * 128 + (thread >> 5) * 512;
    u32 keys3[16];
    #pragma unroll
    for (int r = 0; r < 16; r += 4) {
        load_shared<4>(&keys3[r], exchange2 + exchange2_lane2, (r & 4) * 64 + (r >> 3) * 128);
    }
    order_registers<8, 16>(keys3);
    sync_block(); // nobody still uses the bytes of exchange3
    const int exchange3_lane = ((thread & 7) * 16 + (thread & 24) * 64 + (thread >> 5) * 256) ^ ((thread >> 5) * 32);
    #pragma unroll
    for (int r = 0; r < 16; r += 4) {
        u32 part[4];
        #pragma unroll
        for (int e = 0; e < 4; ++e) part[e] = keys3[(r >> 2 & 1) + (r >> 3) * 4 + (e & 1) * 8 + (e >> 1) * 2];
        store_shared<4>(exchange3 + (exchange3_lane ^ ((r >> 3) * 64)), part, (r & 4) * 512 + (r >> 3) * 128);
    }
    sync_block(); // exchange3 is written
    const int exchange3_lane2 = ((thread & 3) * 128 + (thread & 28) * 4 + (thread >> 5) * 2048) ^ ((thread & 1) * 64 + (thread & 2) * 16);
    u32 keys4[16];
    #pragma unroll
    for (int r = 0; r < 16; r += 4) {
        load_shared<4>(&keys4[r], exchange3 + exchange3_lane2, (r >> 2) * 512);
    }
    u32 keys_sum[16];
    #pragma unroll
    for (int r = 0; r < 16; ++r) keys_sum[r] = keys4[r] + 0x7fffffu;
    #pragma unroll
    for (int r = 0; r < 16; r += 4) {
        const i32 at_n = lane_column + r * 32;
        f32 part[4];
        #pragma unroll
        for (int e = 0; e < 4; ++e) part[e] = bitcast<f32>(((keys_sum[r + e] & 0x80000000u) == 0u) ? (keys_sum[r + e] ^ 0xffffffffu) : (keys_sum[r + e] ^ 0x80000000u));
        if (m_start < M && at_n < N) store_global<4>(y + offset_of(m_start, y_stride0) + at_n, part);
    }
}
