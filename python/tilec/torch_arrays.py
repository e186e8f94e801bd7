"""How to read and allocate PyTorch's tensors, and which of them are more than the memory they point to."""

from typing import Any

import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch

from tilec.arrays import CPU, Description, Library, Shape
from tilec.element_types import LIBRARY_NAMES, ElementTypes

_TYPES = ElementTypes()

# These run at each launch, where even finding an attribute shows.
_count_modes = torch._C._len_torch_dispatch_stack
_is_jit_tracing = torch._C._is_tracing
_is_grad_enabled = torch.is_grad_enabled


def torch_dtype(element_type: int) -> Any:
    return getattr(torch, LIBRARY_NAMES[element_type])


def is_intercepted() -> bool:
    """Whether a tracer or a mode must see each operation. Only the flag shows a pre-dispatch mode."""
    return bool(_count_modes() or _is_jit_tracing() or _python_dispatch._is_in_torch_dispatch_mode)


def _overrides_dispatch(tensor_type: Any) -> bool:
    return tensor_type.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def is_wrapper(tensor: Any) -> bool:
    """Whether only PyTorch's dispatcher knows what the tensor holds."""
    return bool(
        _overrides_dispatch(type(tensor))
        or torch._is_functional_tensor(tensor)
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def _admit(*tensors: Any) -> bool:
    if is_intercepted() or forward_ad._current_level >= 0:
        return False
    for tensor in tensors:  # noqa: SIM110 (a generator takes longer)
        if tensor.is_neg() or (tensor.requires_grad and _is_grad_enabled()):
            return False
    return True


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
    return like.new_empty(size=shape, dtype=torch_dtype(dtype))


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
        mark_written=torch._C._increment_version,
    )
