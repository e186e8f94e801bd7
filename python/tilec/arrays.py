"""How to read and allocate the arrays of each library. None is imported until it is met."""

import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from tilec.element_types import LIBRARY_NAMES, ElementTypes

CPU = -1

Shape = tuple[int, ...]
# Address, tilec_dtype, shape, strides in elements, GPU ordinal or CPU, and whether it may be written.
Description = tuple[int, int, Shape, Shape, int, bool]


class Library(NamedTuple):
    """An array library. The extension module reads these fields by position."""

    describe: Callable[[Any], Description] | None
    allocate: Callable[[Any, int, Shape], Any] | None  # on the device of the given array
    current_stream: Callable[[int], int] = lambda device: 0
    exchange: object = None  # DLPack's C exchange table, if it may stand in for `describe`
    # In place of `describe`: a DLPack capsule for use on a stream, and False if it is known to be read-only.
    export: Callable[[Any, int], tuple[object, bool]] | None = None
    # Whether a call may take these arrays for the memory that they point to.
    admit: Callable[..., bool] | None = None
    # For arrays that were admitted, a quicker test of others.
    precedent: Callable[..., Callable[..., bool]] | None = None
    # Functions that tell of the library's state, each with the result without which no call is admitted.
    gauges: tuple[tuple[Callable[[], int], int], ...] = ()
    mark_written: Callable[[tuple[Any, ...]], None] | None = None


def _element_strides(array: Any) -> Shape:
    size = array.itemsize
    for extent, stride in zip(array.shape, array.strides, strict=True):
        if stride % size and extent > 1:
            raise ValueError(f"a stride of {stride} bytes is not a whole number of {size}-byte elements")
    return tuple([stride // size for stride in array.strides])


def numpy_dtype(element_type: int) -> Any:
    name = LIBRARY_NAMES[element_type]
    numpy = importlib.import_module("numpy")
    if name == "bool" or hasattr(numpy, name):
        return numpy.dtype(name)
    try:
        return numpy.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except ImportError as error:
        raise ImportError(f"an array of {name} needs the package ml_dtypes") from error


def _numpy_library(numpy: Any) -> Library:
    types = ElementTypes()

    def describe(array: Any) -> Description:
        address, read_only = array.__array_interface__["data"]
        return address, types[array.dtype], array.shape, _element_strides(array), CPU, not read_only

    return Library(describe, lambda like, dtype, shape: numpy.zeros(shape, numpy_dtype(dtype)))


def _cupy_library(cupy: Any) -> Library:
    types = ElementTypes()

    def describe(array: Any) -> Description:
        data = array.data
        device = array.device.id
        return data.ptr, types[array.dtype], array.shape, _element_strides(array), device, True

    def allocate(like: Any, dtype: int, shape: Shape) -> Any:
        with like.device:
            return cupy.empty(shape, numpy_dtype(dtype))

    return Library(describe, allocate, lambda device: cupy.cuda.get_current_stream(device).ptr)


class _Libraries(dict[type, Library]):
    """The library of each type of array met so far."""

    def __missing__(self, array_type: type) -> Library:
        torch, cupy, numpy = map(sys.modules.get, ("torch", "cupy", "numpy"))
        if torch and issubclass(array_type, torch.Tensor):
            from tilec.torch_arrays import torch_library

            # A tensor that stands for a scalar is recognized only if its type is here.
            self.update(
                {each: torch_library(each) for each in (array_type, torch.Tensor, torch.nn.Parameter)}
            )
        elif cupy and issubclass(array_type, cupy.ndarray):
            self[array_type] = _cupy_library(cupy)
        elif numpy and issubclass(array_type, numpy.ndarray):
            self[array_type] = _numpy_library(numpy)
        elif hasattr(array_type, "__dlpack__"):
            from tilec.dlpack import dlpack_library

            self[array_type] = dlpack_library(array_type)
        else:
            raise TypeError(
                f"expected a NumPy, PyTorch or CuPy array, got {array_type.__name__}, which has no __dlpack__"
            )
        return self[array_type]


LIBRARIES = _Libraries()
