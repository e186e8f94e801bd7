"""Attention over a paged cache, in Triton."""

from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from bench.peers import Launchers


@triton.jit
def _latent(
    q: tl.tensor, cache: tl.tensor, table: tl.tensor, lengths: tl.tensor, o: tl.tensor, scale: tl.tensor,
    H: tl.tensor, W: tl.tensor, PAGE: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr,
) -> None:  # fmt: skip
    b, heads = tl.program_id(1), tl.program_id(0) * TM + tl.arange(0, TM)
    wide, narrow, length = tl.arange(0, 512), 512 + tl.arange(0, 64), tl.load(lengths + b)
    rows, real = (b * H + heads)[:, None], (heads < H)[:, None]
    q_latent, q_rope = tl.load(q + rows * 576 + wide, real, 0.0), tl.load(q + rows * 576 + narrow, real, 0.0)
    peak, total = tl.full([TM], -float("inf"), tl.float32), tl.zeros([TM], tl.float32)
    acc = tl.zeros([TM, 512], tl.float32)
    for at in range(0, length, TN):
        slots = tl.load(table + b * W + at // PAGE) * PAGE + at % PAGE + tl.arange(0, TN)
        keys = cache + slots[:, None] * 576
        latent, rope = tl.load(keys + wide), tl.load(keys + narrow)
        s = tl.dot(q_rope, rope.T, tl.dot(q_latent, latent.T)) * (scale * 1.4426950408889634)
        s = tl.where(at + tl.arange(0, TN) < length, s, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(s, 1))
        p, decay = tl.exp2(s - new_peak[:, None]), tl.exp2(peak - new_peak)
        total, peak = total * decay + tl.sum(p, 1), new_peak
        acc = tl.dot(p.to(latent.dtype), latent, acc * decay[:, None])
    tl.store(o + rows * 512 + wide, acc / total[:, None], real)


def latent(q: Tensor, cache: Tensor, table: Tensor, lengths: Tensor, scale: float, o: Tensor) -> Launchers:
    """As examples/attention/mla_decode.tile."""
    (batch, heads, _), width, page = q.shape, table.shape[1], cache.shape[1]

    def launch(tm: int, tn: int, stages: int) -> Tensor:
        arguments = (q, cache, table, lengths, o, scale, heads, width, page, tm, tn)
        _latent[triton.cdiv(heads, tm), batch](*arguments, num_warps=8, num_stages=stages)
        return o

    return {str(config): partial(launch, *config) for config in ((64, 64, 2), (64, 32, 3), (32, 64, 2))}


@triton.jit
def _prefill(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, table: tl.tensor, lengths: tl.tensor, o: tl.tensor,
    S: tl.tensor, W: tl.tensor, H: tl.constexpr, G: tl.constexpr, D: tl.constexpr, PAGE: tl.constexpr,
    TM: tl.constexpr, TN: tl.constexpr,
) -> None:  # fmt: skip
    i, h, b = tl.num_programs(0) - 1 - tl.program_id(0), tl.program_id(1), tl.program_id(2)
    length, rows, d = tl.load(lengths + b), i * TM + tl.arange(0, TM), tl.arange(0, D)
    mine, scale = ((b * S + rows[:, None]) * H + h) * D + d, D**-0.5 * 1.4426950408889634
    queries = tl.load(q + mine, rows[:, None] < S, 0.0)
    peak, total = tl.full([TM], -float("inf"), tl.float32), tl.zeros([TM], tl.float32)
    acc = tl.zeros([TM, D], tl.float32)
    clear, end = (length - S + i * TM) // TN * TN, tl.minimum(length, length - S + (i + 1) * TM)
    for masked in tl.static_range(2):
        for at in range(clear if masked else 0, end if masked else clear, TN):
            cols = at + tl.arange(0, TN)
            slots = tl.load(table + b * W + cols // PAGE, cols < length, 0) * PAGE + cols % PAGE
            theirs = (slots[:, None] * G + h // (H // G)) * D + d
            s = tl.dot(queries, tl.load(k + theirs).T)
            if masked:
                s = tl.where(cols <= length - S + rows[:, None], s, -float("inf"))
            new_peak = tl.maximum(peak, tl.max(s, 1) * scale)
            p, decay = tl.exp2(s * scale - new_peak[:, None]), tl.exp2(peak - new_peak)
            total, peak = total * decay + tl.sum(p, 1), new_peak
            acc = tl.dot(p.to(queries.dtype), tl.load(v + theirs), acc * decay[:, None])
    tl.store(o + mine, acc / total[:, None], rows[:, None] < S)


def prefill(q: Tensor, k: Tensor, v: Tensor, table: Tensor, lengths: Tensor, o: Tensor) -> Launchers:
    """As examples/attention/paged_prefill.tile."""
    (batch, s, heads, d), (_, page, groups, _) = q.shape, k.shape

    def launch(tm: int, tn: int, warps: int, stages: int) -> Tensor:
        arguments = (q, k, v, table, lengths, o, s, table.shape[1], heads, groups, d, page, tm, tn)
        _prefill[triton.cdiv(s, tm), heads, batch](*arguments, num_warps=warps, num_stages=stages)
        return o

    configs = [(128, 64, 8, 4), (128, 128, 8, 3), (64, 64, 4, 3)]
    return {str(config): partial(launch, *config) for config in configs}
