"""How to read and allocate the arrays of any other library that has `__dlpack__`, such as JAX."""

import sys
from typing import Any

from tilec.arrays import Library, Shape
from tilec.element_types import LIBRARY_NAMES
from tilec.errors import ArgumentError

_CUDA_DEVICE_TYPES = 2, 13  # device memory and managed memory
_LEGACY_DEFAULT_STREAM = 1  # the protocol does not allow 0 for it


def _export(array: Any, stream: int) -> object:
    on_gpu = array.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES
    consumer = (stream or _LEGACY_DEFAULT_STREAM) if on_gpu else None
    try:
        return array.__dlpack__(stream=consumer, max_version=(1, 0))
    except TypeError:  # as the protocol asks, for a producer from before its version 1
        return array.__dlpack__(stream=consumer)


def _allocate(like: Any, dtype: int, shape: Shape) -> Any:
    namespace, name = like.__array_namespace__(), LIBRARY_NAMES[dtype]
    if not hasattr(namespace, name):
        raise ArgumentError(f"an output of {name} cannot be allocated in {namespace.__name__}")
    return namespace.empty(shape, dtype=getattr(namespace, name), device=like.device)


def dlpack_library(array_type: type) -> Library:
    # JAX's arrays are immutable, but it exports the old kind of capsule, which cannot say so.
    jax = sys.modules.get("jax")

    def export(array: Any, stream: int) -> tuple[object, bool]:
        return _export(array, stream), not (jax and isinstance(array, jax.Array))

    return Library(None, _allocate if hasattr(array_type, "__array_namespace__") else None, export=export)
