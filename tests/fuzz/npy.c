// A libFuzzer target: whatever the .npy reader accepts must survive being written and read again.
#include <stdlib.h>
#include <string.h>

#include "cli/arrays/host_array.h"
#include "cli/arrays/npy.h"

static bool read_from_memory(const void *bytes, size_t size, tilec_value *array) {
    FILE *file = fmemopen((void *)bytes, size, "rb");
    if (!file)
        return false;
    const char *problem = read_npy(file, array);
    fclose(file);
    return !problem;
}

static bool same_array(const tilec_value *a, const tilec_value *b) {
    return a->dtype == b->dtype && a->rank == b->rank && memcmp(a->shape, b->shape, sizeof a->shape) == 0 &&
           memcmp(a->as.data, b->as.data, byte_count(a)) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    tilec_value array, again;
    if (!read_from_memory(bytes, size, &array))
        return 0;
    char *written;
    size_t written_size;
    FILE *file = open_memstream(&written, &written_size);
    write_npy(file, &array);
    fclose(file);
    if (!read_from_memory(written, written_size, &again) || !same_array(&array, &again))
        abort();
    free(written);
    free(array.as.data);
    free(again.as.data);
    return 0;
}
