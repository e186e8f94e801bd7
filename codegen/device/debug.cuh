// What `assert` and `print` need.

// Where the host finds the first assertion that failed. `state` is 0 if empty, 1 while written, then 2.
struct FailureRecord {
    u32 state, assertion, block[3];
};

// Fills the record, unless it is null or already taken.
__device__ __forceinline__ void record_failure(FailureRecord *record, u32 assertion, u32 b0, u32 b1, u32 b2) {
    if (!record || atomic_load<scope_system>(&record->state) != 0)
        return;
    if (atomic_cas<scope_system>(&record->state, 0u, 1u) != 0)
        return;
    record->assertion = assertion;
    record->block[0] = b0;
    record->block[1] = b1;
    record->block[2] = b2;
    fence<scope_system>();
    atomic_store<scope_system>(&record->state, 2u);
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
