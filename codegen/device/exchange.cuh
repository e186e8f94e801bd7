// Steps that move elements between a thread's registers, lanes and shared memory.
// clang-format off

// Swaps the words whose numbers differ in the bit GAP, if `swaps`.
template <int GAP, class T, int N> __device__ __forceinline__ void swap_words(T (&words)[N], bool swaps) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
        if (i & GAP)
            continue;
        const T low = words[i], high = words[i | GAP];
        words[i] = swaps ? high : low;
        words[i | GAP] = swaps ? low : high;
    }
}

// Four of the eight bytes of `low` and `high`, numbered by the hexadecimal digits of `choices`.
__device__ __forceinline__ u32 pick_bytes(u32 low, u32 high, u32 choices) {
    return __byte_perm(low, high, choices);
}

// In each two words whose numbers differ in the bit GAP, trades the first's upper BYTES for the second's lower,
// in every 2 * BYTES. If `swaps`, the words are swapped beforehand, which costs nothing more.
template <int GAP, int BYTES, int N>
__device__ __forceinline__ void transpose_words(u32 (&words)[N], bool swaps = false) {
    const u32 lower = (BYTES == 1 ? 0x6240 : 0x5410) ^ (swaps ? 0x4444 : 0), upper = lower + BYTES * 0x1111;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        if (i & GAP)
            continue;
        const u32 low = words[i], high = words[i | GAP];
        words[i] = pick_bytes(low, high, lower);
        words[i | GAP] = pick_bytes(low, high, upper);
    }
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

// Adds to a number in shared memory that other threads may be adding to, if `adds`. ptxas branches round a
// conditional atomic, so where the hardware has the addition it is cheaper to add zero.
template <class T> __device__ __forceinline__ void add_to_shared(u32 at, T value, bool adds) {
    constexpr bool IS_INTEGER = T(1) / 2 == 0;
    if constexpr (IS_INTEGER && sizeof(T) == 4) {
        atomicAdd((T *)(shared_memory + at), adds ? value : 0);
    } else if (adds) {
        if constexpr (IS_INTEGER)
            atomicAdd((unsigned long long *)(shared_memory + at), (unsigned long long)value);
        else
            atomicAdd((T *)(shared_memory + at), value);
    }
}

// Sends an element of any size to those of a cluster's BLOCKS whose rank has the bits CHOSEN of `rank`. It takes
// at least four bytes there.
template <int BLOCKS, int CHOSEN = 0, class T>
__device__ __forceinline__ void send_to_blocks(u32 to, T value, u32 barrier, u32 rank = 0) {
    typename Chunk<(sizeof value < 4 ? 4 : sizeof value)>::Type word = {};
    memcpy(&word, &value, sizeof value);
#pragma unroll
    for (u32 block = 0; block < BLOCKS; ++block)
        if (!(block & CHOSEN))
            store_remote(to, block | rank, word, barrier);
}
