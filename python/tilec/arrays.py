"""How to read and allocate the arrays of NumPy, PyTorch and CuPy. None is imported until it is met."""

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

    describe: Callable[[Any], Description]
    allocate: Callable[[Any, int, Shape], Any]  # on the device of the given array
    current_stream: Callable[[int], int] = lambda device: 0
    current_device: Callable[[], int] = lambda: 0
    exchange: object = None  # DLPack's C exchange table, if it may stand in for `describe`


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

    return Library(
        describe,
        allocate,
        lambda device: cupy.cuda.get_current_stream(device).ptr,
        cupy.cuda.runtime.getDevice,
    )


def _torch_library(torch: Any) -> Library:
    types = ElementTypes()

    def other_device(tensor: Any) -> int:
        if not tensor.is_cpu:
            raise ValueError(f"the tensor is on {tensor.device}, which is neither the CPU nor a CUDA GPU")
        return CPU

    def describe(tensor: Any) -> Description:
        device = tensor.get_device() if tensor.is_cuda else other_device(tensor)
        return tensor.data_ptr(), types[tensor.dtype], tensor.shape, tensor.stride(), device, True

    def allocate(like: Any, dtype: int, shape: Shape) -> Any:
        return like.new_empty(size=shape, dtype=getattr(torch, LIBRARY_NAMES[dtype]))

    # The public functions build a Stream object, which takes longer than the launch.
    return Library(
        describe,
        allocate,
        getattr(
            torch._C, "_cuda_getCurrentRawStream", lambda gpu: torch.cuda.current_stream(gpu).cuda_stream
        ),
        getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device),
        getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
    )


class _Libraries(dict[type, Library]):
    """The library of each type of array met so far."""

    def __missing__(self, array_type: type) -> Library:
        for module_name, class_name, adapt in (
            ("torch", "Tensor", _torch_library),
            ("cupy", "ndarray", _cupy_library),
            ("numpy", "ndarray", _numpy_library),
        ):
            module = sys.modules.get(module_name)
            if module and issubclass(array_type, getattr(module, class_name)):
                return self.setdefault(array_type, adapt(module))
        raise TypeError(f"expected a NumPy, PyTorch or CuPy array, got {array_type.__name__}")


LIBRARIES = _Libraries()
