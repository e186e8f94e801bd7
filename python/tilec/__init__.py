"""Runs .tile kernels on the arrays of PyTorch, CuPy, NumPy, JAX and whatever has `__dlpack__`.

kernels = tilec.load("matmul.tile")
c = kernels.matmul(a, b)
"""

import sys
from collections.abc import Sequence
from typing import Any

from tilec import _native, arrays
from tilec.errors import (
    ArgumentError,
    CompileError,
    CompileWarning,
    CudaError,
    Error,
    GradientWarning,
    KernelAssertionError,
    OutOfMemoryError,
    SanitizerError,
    UnavailableError,
)
from tilec.kernel import Kernel, Parameter, Timing, Trial
from tilec.module import Module, compile, load

# So that torch.export.load finds the operators of direct calls.
if sys.modules.get("torch"):
    from tilec import torch_graphs  # noqa: F401

__version__ = _native.VERSION
__all__ = [
    "ArgumentError",
    "CompileError",
    "CompileWarning",
    "CudaError",
    "Error",
    "GradientWarning",
    "Kernel",
    "KernelAssertionError",
    "Module",
    "OutOfMemoryError",
    "Parameter",
    "SanitizerError",
    "Timing",
    "Trial",
    "UnavailableError",
    "compile",
    "custom_op",
    "load",
    "synchronize",
]


def custom_op(name: str, kernel: Kernel, *, parallel: Sequence[str] = (), summed: Sequence[str] = ()) -> Any:
    """Registers `kernel` as torch.ops.NAMESPACE.NAME, given "NAMESPACE::NAME", and returns the operator.

    It takes the kernel's inputs and scalars, and constants by name, and returns its outputs. Like any result
    of torch.library.custom_op, it has `register_autograd` and `register_fake`.

    `parallel` names the extents along which DTensor may split a call. So does `summed`, for those that an
    output lacks and over which it is a sum.
    """
    from tilec.torch_op import Operator

    return Operator(name, kernel, parallel, summed)


def synchronize(array: Any) -> None:
    """Waits for the current stream of an array's GPU, and raises if an `assert` in a kernel has failed."""
    library = arrays.LIBRARIES[type(array)]
    if library.describe is None:  # a call on a borrowed array has waited already
        return
    *_, device, _ = library.describe(array)
    if device != arrays.CPU:
        _native.synchronize(library.current_stream(device), device)
