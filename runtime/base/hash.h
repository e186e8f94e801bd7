// 128-bit FNV-1a, for the names and the checksums of cached files.
#ifndef TILEC_RUNTIME_BASE_HASH_H
#define TILEC_RUNTIME_BASE_HASH_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct Hash {
    uint64_t high, low;
} Hash;

#define HASH_START ((Hash){0x6c62272e07bb0142, 0x62b821756295c58d})

static inline Hash hash_bytes(Hash hash, const void *bytes, size_t length) {
    const __uint128_t prime = (__uint128_t)1 << 88 | 0x13b;
    __uint128_t state = (__uint128_t)hash.high << 64 | hash.low;
    for (size_t i = 0; i < length; i++)
        state = (state ^ ((const unsigned char *)bytes)[i]) * prime;
    return (Hash){(uint64_t)(state >> 64), (uint64_t)state};
}

// Takes in the terminator too, so that neighbouring strings cannot trade characters.
static inline Hash hash_string(Hash hash, const char *string) {
    return hash_bytes(hash, string, strlen(string) + 1);
}

static inline Hash hash_integer(Hash hash, int64_t value) {
    return hash_bytes(hash, &value, sizeof value);
}

// Much quicker and weaker, for tables in memory. The upper bits are the best.
static inline uint64_t mix_word(uint64_t key, uint64_t word) {
    return ((key << 29 | key >> 35) ^ word) * 0x9e3779b97f4a7c15;
}

static inline bool same_hash(Hash a, Hash b) {
    return a.high == b.high && a.low == b.low;
}

#endif
