"""The textbook histogram in CUDA C, with its bins in shared memory. CuPy compiles it."""

from functools import cache
from typing import Any

import numpy as np
from torch import Tensor

from bench.data import sm_count

_SOURCE = r"""
extern "C" __global__ void __launch_bounds__(256) histogram(const uint4 *x, int *counts, int n) {
    __shared__ int bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) {
        uint4 v = x[i];
        unsigned words[4] = {v.x, v.y, v.z, v.w};
#pragma unroll
        for (int b = 0; b < 16; b++) atomicAdd(&bins[words[b / 4] >> (b % 4 * 8) & 255], 1);
    }
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}
"""


@cache
def _kernel() -> Any:
    import cupy  # no other row needs it

    return cupy.RawKernel(_SOURCE, "histogram")


def count(x: Tensor, counts: Tensor) -> Tensor:
    """For a multiple of 16 bytes."""
    counts.zero_()
    arguments = (np.uint64(x.data_ptr()), np.uint64(counts.data_ptr()), np.int32(len(x) // 16))
    _kernel()((8 * sm_count(),), (256,), arguments)
    return counts
