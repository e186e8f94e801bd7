// Compiles CUDA C with NVRTC, which is opened when it is first needed.
#ifndef TILEC_RUNTIME_CUDA_NVRTC_H
#define TILEC_RUNTIME_CUDA_NVRTC_H

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"

typedef enum NvrtcProduct { PRODUCT_CUBIN, PRODUCT_PTX, PRODUCT_PTXAS_LOG } NvrtcProduct;

typedef struct NvrtcJob {
    const char *cuda;
    int arch;
    bool line_info;
    int fallback_blocks; // as in `Program`
    NvrtcProduct product;
    int driver_version; // of the driver that is to load the product, or 0
} NvrtcJob;

// "sm_90a" for 90, since wgmma needs it, and "sm_80" for 80.
typedef struct ArchName {
    char text[16];
} ArchName;

ArchName arch_name(int arch);

// Whether TILEC_COMPILE is "never". All that would open NVRTC then fails with TILEC_ERROR_UNAVAILABLE.
bool compiling_is_forbidden(void);

// For a product that is only shown, and so may be too new for the driver.
tilec_status nvrtc_compile(const NvrtcJob *job, Bytes *product);
tilec_status nvrtc_compile_logged(const NvrtcJob *job, Bytes *product, Bytes *log);

// A product that the job's driver can load, from the disk cache or else from NVRTC.
tilec_status compile_cached(const NvrtcJob *job, Bytes *product);

// Also gives what ptxas said of a cubin: registers, spills and performance warnings.
tilec_status compile_logged(const NvrtcJob *job, Bytes *product, Bytes *log);

// The same on every machine.
Hash nvrtc_job_key(const NvrtcJob *job);

#endif
