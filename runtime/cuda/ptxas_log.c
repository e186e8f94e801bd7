#include "runtime/cuda/ptxas_log.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "support/bits.h"

// The largest number that comes right before `words`.
static int number_before(const char *log, const char *words) {
    int largest = 0;
    for (const char *found = log; (found = strstr(found, words)); found++) {
        const char *start = found;
        while (start > log && isdigit((unsigned char)start[-1]))
            start--;
        largest = start < found ? max_int(largest, (int)strtol(start, NULL, 10)) : largest;
    }
    return largest;
}

PtxasReport read_ptxas_log(const char *log) {
    return (PtxasReport){number_before(log, " registers"), number_before(log, " bytes spill stores"),
                         strstr(log, "wgmma.mma_async instructions are serialized")};
}
