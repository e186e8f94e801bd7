#include "codegen/model/gpu.h"

#include <stdlib.h>

#include "codegen/model/hardware.h"
#include "support/arena.h"

// From NVIDIA's data sheets.
static const GpuModel KNOWN[] = {
    {80, 108, 164 * KIB, 2048, 1, 40 * KIB, 1410, 2039},   // A100 SXM 80 GB
    {80, 108, 164 * KIB, 2048, 1, 40 * KIB, 1410, 1555},   // A100 40 GB
    {86, 82, 100 * KIB, 1536, 1, 6 * KIB, 1695, 936},      // RTX 3090
    {86, 72, 100 * KIB, 1536, 1, 6 * KIB, 1695, 600},      // A10
    {87, 16, 164 * KIB, 1536, 1, 4 * KIB, 1300, 205},      // Jetson AGX Orin
    {89, 128, 100 * KIB, 1536, 1, 72 * KIB, 2520, 1008},   // RTX 4090
    {89, 142, 100 * KIB, 1536, 1, 96 * KIB, 2520, 864},    // L40S
    {89, 58, 100 * KIB, 1536, 1, 48 * KIB, 2040, 300},     // L4
    {90, 132, 228 * KIB, 2048, 8, 50 * KIB, 1980, 3352},   // H100 SXM
    {90, 132, 228 * KIB, 2048, 8, 60 * KIB, 1980, 4814},   // H200
    {90, 114, 228 * KIB, 2048, 8, 50 * KIB, 1755, 2039},   // H100 PCIe
    {100, 148, 228 * KIB, 2048, 8, 126 * KIB, 1965, 7700}, // B200
    {110, 20, 228 * KIB, 1536, 8, 32 * KIB, 1570, 273},    // Jetson Thor
    {120, 170, 100 * KIB, 1536, 8, 96 * KIB, 2407, 1792},  // RTX 5090
};

const GpuModel *known_gpu(int index) {
    return index < COUNT_OF(KNOWN) ? &KNOWN[index] : NULL;
}

GpuModel default_gpu(int arch) {
    GpuModel nearest = KNOWN[0];
    for (int i = 1; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].arch <= arch && KNOWN[i].arch > nearest.arch)
            nearest = KNOWN[i];
    nearest.arch = arch;
    return nearest;
}

static int or_else(int figure, int usual) {
    return figure > 0 ? figure : usual;
}

GpuModel recognize_gpu(GpuModel measured) {
    GpuModel usual = default_gpu(measured.arch);
    GpuModel gpu = {measured.arch,
                    or_else(measured.sm_count, usual.sm_count),
                    or_else(measured.shared_bytes_per_sm, usual.shared_bytes_per_sm),
                    or_else(measured.threads_per_sm, usual.threads_per_sm),
                    or_else(measured.largest_cluster, usual.largest_cluster),
                    or_else(measured.l2_kib, usual.l2_kib),
                    or_else(measured.clock_mhz, usual.clock_mhz),
                    or_else(measured.memory_gb_per_s, usual.memory_gb_per_s)};
    for (const GpuModel *known = KNOWN; known < KNOWN + COUNT_OF(KNOWN); known++)
        if (known->arch == gpu.arch && known->sm_count == gpu.sm_count &&
            known->shared_bytes_per_sm == gpu.shared_bytes_per_sm &&
            known->threads_per_sm == gpu.threads_per_sm && known->largest_cluster <= gpu.largest_cluster &&
            10 * abs(known->memory_gb_per_s - gpu.memory_gb_per_s) < known->memory_gb_per_s)
            return *known;
    return gpu;
}
