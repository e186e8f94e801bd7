// What `assert` and `print` need.

// Where the host finds the first assertion that failed. `state` is 0 if it is empty, and 1 once it is
// written.
struct FailureRecord {
    u32 state, assertion, block[3];
};

// Whether some block is at the record. That lies in the host's memory, where a GPU may have no atomics.
static __device__ u32 record_is_locked;

// Fills the record, unless it is null, full, or being filled.
__device__ __forceinline__ void record_failure(FailureRecord *record, u32 assertion, u32 b0, u32 b1, u32 b2) {
    if (!record || atomic_cas<scope_device>(&record_is_locked, 0u, 1u) != 0)
        return;
    fence<scope_system>();
    if (atomic_load<scope_system>(&record->state) == 0) {
        record->assertion = assertion;
        record->block[0] = b0;
        record->block[1] = b1;
        record->block[2] = b2;
        fence<scope_system>();
        atomic_store<scope_system>(&record->state, 1u);
    }
    fence<scope_system>();
    atomic_store<scope_device>(&record_is_locked, 0u);
}

// Whether some block is in the middle of a line of output.
static __device__ u32 print_is_locked;

// Waits until no other block is printing. One thread of a block calls it.
__device__ __forceinline__ void print_lock() {
    while (atomic_cas<scope_device>(&print_is_locked, 0u, 1u) != 0) {
    }
    fence<scope_device>();
}

// Lets other blocks print.
__device__ __forceinline__ void print_unlock() {
    fence<scope_device>();
    atomic_store<scope_device>(&print_is_locked, 0u);
}

// Prints a float as the CPU device does, which shows no sign on a NaN.
__device__ __forceinline__ void print_float(f64 value) {
    if (value != value)
        printf("nan");
    else
        printf("%g", value);
}
