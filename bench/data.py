"""The GPU that the benchmark runs on, and arrays on it."""

import functools
import gc
import os

import torch
import triton
from torch import Tensor

# The tests check the rows at small sizes on "cpu", where nothing can be timed.
DEVICE = os.environ.get("TILEC_BENCH_DEVICE", "cuda")


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    """Random values, since zeros hide mistakes and let a GPU hold a higher clock."""
    return torch.randn(shape, dtype=dtype, device=DEVICE)


def empty(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=DEVICE)


def e4m3(*shape: int) -> Tensor:
    return normal(*shape).to(torch.float8_e4m3fn)


def indices(values: Tensor | list[int]) -> Tensor:
    return torch.as_tensor(values).to(DEVICE, torch.int32)


def size_in_bytes(*arrays: Tensor) -> int:
    return sum(array.numel() * array.element_size() for array in arrays)


@functools.cache
def sm_count() -> int:
    return int(torch.cuda.get_device_properties().multi_processor_count)


def describe_machine() -> str:
    versions = f"CUDA {torch.version.cuda}, PyTorch {torch.__version__}, Triton {triton.__version__}"
    return f"{torch.cuda.get_device_name()}, {versions}"


def release_memory() -> None:
    """Gives back what the last row used, for the other processes."""
    gc.collect(1)
    torch.cuda.empty_cache()
