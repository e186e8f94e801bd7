"""Runs .tile kernels on the arrays of PyTorch, CuPy and NumPy.

kernels = tilec.load("matmul.tile")
c = kernels.matmul(a, b)
"""

from typing import Any

from tilec import _native, arrays
from tilec.errors import (
    ArgumentError,
    CompileError,
    CudaError,
    Error,
    KernelAssertionError,
    OutOfMemoryError,
    UnavailableError,
)
from tilec.kernel import Kernel, Parameter, Timing, Trial
from tilec.module import Module, compile, load
from tilec.torch_op import custom_op

__version__ = _native.VERSION
__all__ = [
    "ArgumentError",
    "CompileError",
    "CudaError",
    "Error",
    "Kernel",
    "KernelAssertionError",
    "Module",
    "OutOfMemoryError",
    "Parameter",
    "Timing",
    "Trial",
    "UnavailableError",
    "compile",
    "custom_op",
    "load",
    "synchronize",
]


def synchronize(array: Any) -> None:
    """Waits for the current stream of an array's GPU, and raises if an `assert` in a kernel has failed."""
    library = arrays.LIBRARIES[type(array)]
    *_, device, _ = library.describe(array)
    if device != arrays.CPU:
        _native.synchronize(library.current_stream(device), device, library.current_device())
