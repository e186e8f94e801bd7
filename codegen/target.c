#include "codegen/target.h"

Target target_for(int arch) {
    Target target = {.has_wgmma = arch == 90,
                     .has_tma = arch >= 90,
                     .shared_bytes_per_sm = 100 * KIB,
                     .threads_per_sm = 1536,
                     .needed_bytes_in_flight = (arch >= 100 ? 48 : 32) * KIB};
    if (arch == 80 || arch == 87)
        target.shared_bytes_per_sm = 164 * KIB;
    else if (arch >= 90 && arch < 120)
        target.shared_bytes_per_sm = 228 * KIB;
    if (arch == 80 || (arch >= 90 && arch < 110))
        target.threads_per_sm = 2048;
    return target;
}
