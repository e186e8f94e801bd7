"""Compiles and launches CUDA C without the runtime, on whichever driver the tests use."""

import ctypes
import functools
import os
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass

import numpy as np

from harness.paths import BUILD
from harness.programs import run_program

_BUILD_CUDA = BUILD / "tests" / "tools" / "build_cuda"
_MAX_DYNAMIC_SHARED_BYTES = 8
_SWIZZLES = [0, 32, 64, 128]


class CudaError(Exception):
    pass


@dataclass
class TensorMap:
    """An argument that describes a row-major array to TMA. `box` is in NumPy's order of axes."""

    array: np.ndarray
    box: tuple
    swizzle: int = 0


def with_primitives(code):
    return run_program(_BUILD_CUDA, input=code).stdout


def ptxas_log(code, arch):
    """What the real NVRTC says of code that uses the primitives. `arch` is a number such as 90."""
    return run_program(_BUILD_CUDA, "log", arch, input=code).stdout


@functools.cache
def _driver():
    return ctypes.CDLL(os.environ.get("TILEC_CUDA_DRIVER", "libcuda.so.1"))


def _call(name, *arguments):
    if error := getattr(_driver(), name)(*arguments):
        text = c_char_p()
        _driver().cuGetErrorString(error, byref(text))
        raise CudaError(f"{name}: {text.value.decode()}")


def _image(code, arch):
    """Code for sm_80 goes through PTX, so that a later GPU can run it."""
    product = ("ptx", 80) if arch == "sm_80" else ("cubin", 90)
    return run_program(
        _BUILD_CUDA, *product, input=code.encode(), text=False, errors=None, env=os.environ
    ).stdout


def _use_primary_context():
    context = c_void_p()
    _call("cuInit", 0)
    _call("cuDevicePrimaryCtxRetain", byref(context), 0)
    _call("cuCtxSetCurrent", context)


def _encode(tensor_map, address):
    array, rank = tensor_map.array, tensor_map.array.ndim
    room = ctypes.create_string_buffer(128 + 64)
    encoded = (ctypes.c_char * 128).from_buffer(room, -ctypes.addressof(room) % 64)
    unsigned_type = {1: 0, 2: 1, 4: 2, 8: 4}[array.itemsize]
    extents, strides = (c_uint64 * 5)(*array.shape[::-1]), (c_uint64 * 5)(*array.strides[-2::-1])
    box, steps = (c_uint32 * 5)(*tensor_map.box[::-1]), (c_uint32 * 5)(*[1] * 5)
    modes = 0, _SWIZZLES.index(tensor_map.swizzle), 0, 0
    _call(
        "cuTensorMapEncodeTiled", encoded, unsigned_type, rank, address, extents, strides, box, steps, *modes
    )
    return encoded


def _upload(argument, uploads):
    """The value that the kernel is given for an argument."""
    if isinstance(argument, int):
        return c_int(argument)
    array, address = argument.array if isinstance(argument, TensorMap) else argument, c_uint64()
    assert array.flags.c_contiguous
    _call("cuMemAlloc_v2", byref(address), c_size_t(array.nbytes))
    uploads.append((array, address))
    _call("cuMemcpyHtoD_v2", address, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
    return _encode(argument, address) if isinstance(argument, TensorMap) else address


def launch(code, name, *arguments, blocks=1, threads=128, shared=0, arch="sm_90a"):
    """Runs a kernel that uses the primitives on ints, arrays and TensorMaps, and updates the arrays."""
    _use_primary_context()
    module, function, uploads = c_void_p(), c_void_p(), []
    _call("cuModuleLoadData", byref(module), _image(code, arch))
    try:
        _call("cuModuleGetFunction", byref(function), module, name.encode())
        _call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_BYTES, shared)
        values = [_upload(argument, uploads) for argument in arguments]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        _call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, shared, None, pointers, None)
        _call("cuCtxSynchronize")
        for array, address in uploads:
            _call("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes))
    finally:
        for _, address in uploads:
            _driver().cuMemFree_v2(address)
        _driver().cuModuleUnload(module)
