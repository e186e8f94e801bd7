"""Attention in Triton, on TMA descriptors, with masks on edge tiles only and the longest blocks first."""

import math
from functools import partial

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from bench.peers import Launchers


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)


@triton.jit
def _attend(
    state: tl.tuple, queries: tl.tensor, keys: tl.tuple, rows: tl.tensor, lo: tl.tensor, hi: tl.tensor,
    SCALE: tl.constexpr, CAP: tl.constexpr, WINDOW: tl.constexpr, MASKED: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """Adds positions lo..hi to the state. `keys` holds two descriptors, and where position 0 is in them."""
    acc, peak, total = state
    k, v, first_row, column = keys
    TN: tl.constexpr = k.block_shape[0]
    FACTOR: tl.constexpr = (CAP if CAP > 0 else SCALE) * 1.4426950408889634
    for start in tl.range(lo, hi, TN):
        scores = tl.dot(queries, k.load([first_row + start, column]).T)
        if CAP > 0:
            scores = _tanh(scores * (SCALE / CAP))
        if MASKED:
            distance = rows[:, None] - (start + tl.arange(0, TN))[None, :]
            visible = distance >= 0
            if WINDOW > 0:
                visible &= distance < WINDOW
            scores = tl.where(visible, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1) * FACTOR)
        p = tl.exp2(scores * FACTOR - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(p, 1)
        acc = tl.dot(p.to(v.dtype), v.load([first_row + start, column]), acc * decay[:, None])
        peak = new_peak
    return acc, peak, total


@triton.jit
def attention_kernel(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, o: tl.tensor, bounds: tl.tensor, PITCH: tl.constexpr,
    SCALE: tl.constexpr, CAUSAL: tl.constexpr, WINDOW: tl.constexpr, CAP: tl.constexpr,
) -> None:  # fmt: skip
    """Sequence n is rows bounds[n]..bounds[n + 1] of matrices that hold its heads side by side."""
    TM: tl.constexpr = q.block_shape[0]
    TN: tl.constexpr = k.block_shape[0]
    D: tl.constexpr = q.block_shape[1]
    first_row, column = tl.load(bounds + tl.program_id(2)), tl.program_id(1) * D
    length = tl.load(bounds + tl.program_id(2) + 1) - first_row
    start = (tl.num_programs(0) - 1 - tl.program_id(0)) * TM
    if start >= length:
        return
    rows = start + tl.arange(0, TM)
    queries, keys = q.load([first_row + start, column]), (k, v, first_row, column)
    state = (tl.zeros((TM, D), tl.float32), tl.full((TM,), -1e30, tl.float32), tl.zeros((TM,), tl.float32))
    lo = 0
    if WINDOW > 0:
        lo = tl.cdiv(tl.maximum(start + TM - WINDOW, 0), TN) * TN
        edge = tl.maximum(start - WINDOW + 1, 0) // TN * TN
        state = _attend(state, queries, keys, rows, edge, lo, SCALE, CAP, WINDOW, True)
    state = _attend(state, queries, keys, rows, lo, start if CAUSAL else length, SCALE, CAP, WINDOW, False)
    if CAUSAL:
        state = _attend(state, queries, keys, rows, start, start + TM, SCALE, CAP, WINDOW, True)
    acc, _, total = state
    place = o + (first_row + rows)[:, None] * PITCH + column + tl.arange(0, D)[None, :]
    tl.store(place, (acc / total[:, None]).to(o.dtype.element_ty), rows[:, None] < length)


def attention(
    arrays: tuple[Tensor, Tensor, Tensor, Tensor],
    bounds: Tensor,
    longest: int,
    causal: bool,
    window: int = 0,
    cap: float = 0,
) -> Launchers:
    """Takes q, k, v and o as [tokens, heads, D]. Unless it is causal, 128 must divide each length."""
    *inputs, o = arrays
    _, heads, d = o.shape

    def launch(tm: int, tn: int, stages: int, warps: int) -> Tensor:
        boxes = zip(inputs, (tm, tn, tn), strict=True)
        descriptors = [TensorDescriptor.from_tensor(x.flatten(1), [rows, d]) for x, rows in boxes]
        arguments = (*descriptors, o, bounds, heads * d, 1 / math.sqrt(d), causal, window, cap)
        grid = (triton.cdiv(longest, tm), heads, len(bounds) - 1)
        attention_kernel[grid](*arguments, num_stages=stages, num_warps=warps)
        return o

    configs = [(128, 128, 3, 8), (128, 64, 3, 8), (128, 64, 2, 4), (64, 64, 3, 4)]
    return {str(config): partial(launch, *config) for config in configs}
