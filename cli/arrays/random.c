// Fills a host array from the SplitMix64 generator.
#include "cli/arrays/random.h"

#include <math.h>
#include <string.h>

#include "cli/arrays/host_array.h"

// Values repeat after this many, so that gigabytes fill at the speed of a copy. It is prime, so that no two
// rows come out alike.
enum { PERIOD = 4194301, CHUNK = 1024 };

static uint64_t next_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static double next_value(uint64_t *state, tilec_dtype dtype) {
    uint64_t bits = next_bits(state);
    if (!is_float(dtype))
        return (double)(bits % (dtype == TILEC_BOOL ? 2 : 100));
    // Box and Muller's transform.
    double radius = sqrt(-2 * log(ldexp((double)(bits >> 32) + 1, -32)));
    return radius * cos(ldexp((uint32_t)bits, -31) * acos(-1));
}

void fill_randomly(const tilec_value *array, uint64_t seed, int position) {
    uint64_t state = next_bits(&seed) + (uint64_t)position;
    state = next_bits(&state);
    char *data = array->as.data;
    size_t size = tilec_dtype_size(array->dtype), total = (size_t)element_count(array);
    size_t distinct = total < PERIOD ? total : PERIOD;
    double values[CHUNK];
    tilec_value chunk = tilec_vector(values, TILEC_F64, CHUNK);
    for (size_t done = 0; done < distinct; done += CHUNK) {
        for (int i = 0; i < CHUNK; i++)
            values[i] = next_value(&state, array->dtype);
        size_t count = distinct - done < CHUNK ? distinct - done : CHUNK;
        read_elements(&chunk, 0, (int64_t)count, array->dtype, data + done * size);
    }
    for (size_t done = distinct; done < total; done += PERIOD)
        memcpy(data + done * size, data, (total - done < PERIOD ? total - done : PERIOD) * size);
}
