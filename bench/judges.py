"""Measures how wrong an answer is."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

import torch
from torch import Tensor

Answer: TypeAlias = Tensor | Sequence[Tensor]
Judge = Callable[[Answer], float]  # gives the error of an answer
Measure = Callable[[Tensor, Tensor], float]

# Of worst_error(). Rounding to bf16 alone accounts for up to 0.004.
BF16_TOLERANCE = 0.02
F32_TOLERANCE = 1e-4


def _finite(error: Tensor) -> float:
    return float(error.nan_to_num(nan=1e30, posinf=1e30))


def worst_error(actual: Tensor, expected: Tensor) -> float:
    """The largest error of any element, as a share of its size plus the typical size in its row."""
    expected = expected.float()
    typical = torch.linalg.vector_norm(expected, dim=-1, keepdim=True) / expected.shape[-1] ** 0.5
    return _finite((actual - expected).abs_().div_(expected.abs().add_(typical + 1e-30)).max())


def norm_error(actual: Tensor, expected: Tensor) -> float:
    """The norm of the error, as a share of the answer's."""
    expected = expected.to(torch.promote_types(expected.dtype, torch.float32))
    return _finite((actual - expected).norm() / expected.norm())


def differing_elements(actual: Tensor, expected: Tensor) -> float:
    return float((actual != expected).sum())


def against(reference: Callable[[], Answer], measure: Measure = worst_error) -> Judge:
    """Compares answers with a reference, which is worked out when it is first needed."""
    once = cache(reference)

    def judge(answer: Answer) -> float:
        actual, expected = ([x] if isinstance(x, Tensor) else x for x in (answer, once()))
        return max(measure(a.reshape(e.shape), e) for a, e in zip(actual, expected, strict=True))

    return judge
