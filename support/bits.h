// Small integer helpers.
#ifndef TILEC_SUPPORT_BITS_H
#define TILEC_SUPPORT_BITS_H

#include <stdbool.h>
#include <stdint.h>

static inline bool is_power_of_two(uint64_t n) {
    return n && !(n & (n - 1));
}

// Rounds down; `n` must not be 0.
static inline int log2_of(uint64_t n) {
    return 63 - __builtin_clzll(n);
}

static inline int min_int(int a, int b) {
    return a < b ? a : b;
}

static inline int max_int(int a, int b) {
    return a > b ? a : b;
}

static inline int round_up(int n, int multiple) {
    return (n + multiple - 1) / multiple * multiple;
}

#endif
