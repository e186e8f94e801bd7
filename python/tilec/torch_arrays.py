"""How to read and allocate PyTorch's tensors, and which of them are more than the memory they point to."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch

from tilec.arrays import CPU, Description, Library, Shape
from tilec.element_types import LIBRARY_NAMES, ElementTypes

_TYPES = ElementTypes()
# By tilec_dtype. One that this PyTorch lacks stays a name, which it refuses.
DTYPES = [getattr(torch, name, name) for name in LIBRARY_NAMES]

# What Dynamo once guarded its graphs with. It has no more users in PyTorch, so a later release may lack it.
_TensorGuards = getattr(torch._C._dynamo.guards, "TensorGuards", None)


def is_intercepted() -> bool:
    """Whether a tracer or a mode must see each operation. Only the flag shows a pre-dispatch mode."""
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or _python_dispatch._is_in_torch_dispatch_mode
    )


def _overrides_dispatch(tensor_type: Any) -> bool:
    return tensor_type.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def is_wrapper(tensor: Any) -> bool:
    """Whether only PyTorch's dispatcher knows what the tensor holds."""
    return bool(
        _overrides_dispatch(type(tensor))
        or torch._is_functional_tensor(tensor)
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def needs_gradient(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad and torch.is_grad_enabled()


def _admit(*tensors: Any) -> bool:
    return not is_intercepted() and not any(each.is_neg() or needs_gradient(each) for each in tensors)


def _precedent(*tensors: Any) -> Callable[..., bool]:
    """In one call to C++, it compares `requires_grad` and the dispatch keys, with those that tracers add."""
    assert _TensorGuards
    any_size = [[None] * tensor.dim() for tensor in tensors]
    matches: Callable[..., bool] = _TensorGuards(
        *tensors, dynamic_dims_sizes=any_size, dynamic_dims_strides=any_size
    ).check
    if any(tensor.requires_grad for tensor in tensors):
        return lambda *others: not torch.is_grad_enabled() and matches(*others)
    return matches


def _describe(tensor: Any) -> Description:
    if not tensor.is_cuda and not tensor.is_cpu:
        raise ValueError(f"the tensor is on {tensor.device}, which is neither the CPU nor a CUDA GPU")
    if tensor.is_nested or tensor.layout is not torch.strided:
        raise ValueError(f"the tensor is {'nested' if tensor.is_nested else tensor.layout}, and not strided")
    if is_wrapper(tensor):
        raise ValueError(f"this {type(tensor).__name__} is a wrapper, with no memory of its own")
    address = tensor.data_ptr()
    if tensor.numel() and (not address or address == tensor.storage_offset() * tensor.element_size()):
        raise ValueError("the tensor has no memory; its storage may have been freed")
    device = tensor.get_device() if tensor.is_cuda else CPU
    return address, _TYPES[tensor.dtype], tensor.shape, tensor.stride(), device, True


def _allocate(like: Any, dtype: int, shape: Shape) -> Any:
    return like.new_empty(size=shape, dtype=DTYPES[dtype])


def torch_library(tensor_type: type) -> Library:
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    return Library(
        _describe,
        _allocate,
        # The public function builds a Stream object, which takes longer than the launch.
        getattr(
            torch._C, "_cuda_getCurrentRawStream", lambda gpu: torch.cuda.current_stream(gpu).cuda_stream
        ),
        None if _overrides_dispatch(tensor_type) else exchange,
        admit=_admit,
        precedent=_TensorGuards and _precedent,
        gauges=(
            (torch._C._len_torch_dispatch_stack, 0),
            (functools.partial(getattr, forward_ad, "_current_level"), -1),
        ),
        mark_written=torch._C._increment_version,
    )
