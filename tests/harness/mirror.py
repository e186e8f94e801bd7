"""Copies of NumPy arrays on a device, with the same strides, alignment and overlaps, between guard bands."""

import os
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from harness import memory
from tilec.arrays import CPU, LIBRARIES, Library, numpy_dtype

SENTINEL = 0xA5  # in each byte of an output before the launch
_GUARD_BYTE = 0xFF  # NaN in every float type, so that a stray read shows too
_ALIGNMENT = 256

# compute-sanitizer finds stray accesses itself, but only those that leave the allocation.
_GUARD_SIZE = 0 if os.environ.get("TILEC_TEST_SANITIZER") else 4096


def _aligned_bytes(size, offset=0):
    buffer = np.full(size + offset + _ALIGNMENT, SENTINEL, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT + offset
    return buffer[start : start + size]


def aligned(array, offset=0):
    """A row-major copy that starts `offset` bytes after a multiple of 256."""
    array = np.asarray(array)
    copy = _aligned_bytes(array.nbytes, offset).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _underlying_bounds(array):
    """The addresses spanned by the array that this one is a view of, so that its neighbours come along."""
    low, high = byte_bounds(array)
    while (array := getattr(array, "base", None)) is not None:
        if isinstance(array, np.ndarray) and array.size:
            bounds = byte_bounds(array)
            low, high = min(low, bounds[0]), max(high, bounds[1])
    return low, high


def _merge_overlapping(spans):
    merged = []
    for low, high in sorted(spans):
        if merged and low < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return merged


class _Span:
    """Host memory from `low` to `high`, and its copy on the device."""

    def __init__(self, stream, low, high):
        self.stream, self.low, self.high = stream, low, high
        # Host allocations have no particular alignment, and those of a GPU need no room to be aligned in.
        slack = _ALIGNMENT if stream is memory.CPU_STREAM else low % _ALIGNMENT
        self.size = high - low + slack + 2 * _GUARD_SIZE
        self.address = memory.allocate(stream, self.size)
        self.start = _GUARD_SIZE + (low - self.address) % _ALIGNMENT
        self.end = self.start + high - low
        assert self.end <= self.size, "the device's allocations are not aligned to 256 bytes"
        image = np.full(self.size, _GUARD_BYTE, np.uint8)
        image[self.start : self.end] = self.host()
        memory.copy(stream, self.address, image.ctypes.data, self.size)

    @property
    def __array_interface__(self):
        return {"data": (self.low, False), "shape": (self.high - self.low,), "typestr": "|u1", "version": 3}

    def host(self):
        return np.asarray(self)

    def copy_back(self):
        image = np.empty(self.size, np.uint8)
        memory.copy(self.stream, image.ctypes.data, self.address, self.size)
        for side, band in ("before", image[: self.start][::-1]), ("after", image[self.end :]):
            stray = np.flatnonzero(band != _GUARD_BYTE)
            assert not stray.size, f"the kernel wrote {stray.size} bytes, from {stray[0]} {side} an array"
        self.host()[:] = image[self.start : self.end]


class Mirrored(NamedTuple):
    """What a kernel is given in place of `array`."""

    mirror: "Mirror"
    array: np.ndarray

    def describe(self):
        address, dtype, shape, strides, _, writable = LIBRARIES[np.ndarray].describe(self.array)
        address = self.mirror.translate(address) if self.array.size else 0
        return address, dtype, shape, strides, CPU if self.mirror.stream is memory.CPU_STREAM else 0, writable


class Mirror:
    """The device's copy of some arrays, for one launch."""

    def __init__(self, stream, arrays):
        self.stream = stream
        bounds = (_underlying_bounds(array) for array in arrays if array.size)
        self._spans = [_Span(stream, low, high) for low, high in _merge_overlapping(bounds)]

    def translate(self, address):
        span = next(span for span in self._spans if span.low <= address < span.high)
        return span.address + span.start + address - span.low

    def copy_back(self):
        for span in self._spans:
            span.copy_back()

    def free(self):
        for span in self._spans:
            memory.free(self.stream, span.address)


def new_output(element_type, shape):
    """An aligned array of sentinels that owns no more memory than it spans, so the guard bands touch it."""
    dtype = numpy_dtype(element_type)
    buffer = _aligned_bytes(int(np.prod(shape)) * dtype.itemsize)
    return np.frombuffer(memoryview(buffer), dtype).reshape(shape)


LIBRARIES[Mirrored] = Library(Mirrored.describe, allocate=None)
