"""Attention in bf16 beside cuDNN, Triton and FlexAttention. Masked scores do not count as work."""

import itertools
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from bench.data import DEVICE, empty, indices, normal, size_in_bytes
from bench.judges import against
from bench.kernels import Call
from bench.peers import Launchers, triton_attention
from bench.race import Peer, Race, compiled, copy_peer, triton_peer
from bench.results import BEST, COPY, Goal
from bench.rows import Row

WIDTH = 2048  # heads times D


def reference(q: Tensor, k: Tensor, v: Tensor, window: int = 0, cap: float = 0) -> Tensor:
    """For [heads, length, D], in f32 and a head at a time. A window makes it causal."""
    positions = torch.arange(q.shape[1], dtype=torch.int32, device=DEVICE)
    distance = positions[:, None] - positions
    bias = torch.where((distance >= 0) & (distance < window) | (window == 0), 0, -torch.inf)
    heads = []
    for queries, keys, values in zip(q.float() * q.shape[2] ** -0.5, k.float(), v.float(), strict=True):
        scores = (queries @ keys.T / cap).tanh_().mul_(cap) + bias if cap else bias.addmm(queries, keys.T)
        heads.append(scores.softmax(-1) @ values)
    return torch.stack(heads)


def dense_triton(arrays: tuple[Tensor, ...], causal: bool, window: int = 0, cap: float = 0) -> Launchers:
    """Treats each head of [B, H, S, D] as a sequence of its own."""
    batch, heads, length, d = arrays[0].shape
    q, k, v, o = (x.view(-1, 1, d) for x in arrays)
    bounds = indices(torch.arange(batch * heads + 1) * length)
    return triton_attention.attention((q, k, v, o), bounds, length, causal, window, cap)


def dense(batch: int, length: int, d: int, causal: bool, tuned: bool) -> Race:
    q, k, v, o = (normal(batch, WIDTH // d, length, d) for _ in range(4))

    def cudnn() -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return scaled_dot_product_attention(q, k, v, is_causal=causal)

    ours = Call("attention", (q, k, v), {"o": o}, "CAUSAL=true" if causal else "", tuned=tuned)
    peers = [Peer("cuDNN", cudnn), triton_peer(dense_triton((q, k, v, o), causal))]
    judge = against(lambda: reference(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), causal * length))
    return Race(ours, peers, judge, 4 * batch * WIDTH * length**2 / (2 if causal else 1))


@cache
def _flex_options(length: int, window: int, cap: float) -> dict[str, Any]:
    from torch.nn.attention.flex_attention import create_block_mask  # slow, and only this row needs it

    def visible(_batch: Tensor, _head: Tensor, row: Tensor, column: Tensor) -> Tensor:
        return (column <= row) & (column > row - window)

    def squash(score: Tensor, _batch: Tensor, _head: Tensor, _row: Tensor, _column: Tensor) -> Tensor:
        return cap * torch.tanh(score / cap)

    return {"score_mod": squash, "block_mask": create_block_mask(visible, None, None, length, length, DEVICE)}


def windowed(batch: int, length: int, d: int, window: int, cap: float) -> Race:
    q, k, v, o = (normal(batch, WIDTH // d, length, d) for _ in range(4))

    def flex() -> Any:
        from torch.nn.attention.flex_attention import flex_attention

        return compiled(flex_attention)(q, k, v, **_flex_options(length, window, cap))

    ours = Call("window_attention", (q, k, v, window, cap), {"o": o}, tuned=True)
    peers = [
        triton_peer(dense_triton((q, k, v, o), True, window, cap)),
        Peer("FlexAttention", flex, slow=True),
    ]
    judge = against(lambda: reference(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), window, cap))
    return Race(ours, peers, judge, 4 * batch * WIDTH * (length - (window - 1) / 2) * window)


def packed(lengths: list[int], d: int) -> Race:
    q, k, v, o = (normal(sum(lengths), WIDTH // d, d) for _ in range(4))
    bounds = indices([0, *itertools.accumulate(lengths)])

    def expected() -> Tensor:
        sequences = zip(*(x.transpose(0, 1).split(lengths, 1) for x in (q, k, v)), lengths, strict=True)
        return torch.cat([reference(*sequence) for sequence in sequences], 1).transpose(0, 1)

    ours = Call("varlen_attention", (q, k, v, bounds, max(lengths)), {"o": o}, tuned=True)
    peers = [triton_peer(triton_attention.attention((q, k, v, o), bounds, max(lengths), causal=True))]
    return Race(ours, peers, against(expected), 2 * WIDTH * sum(n * n for n in lengths))


def paged(batch: int, longest: int, heads: int = 32, groups: int = 8, d: int = 128, page: int = 64) -> Race:
    """Pages lie in a random order, and each sequence ends somewhere in its last few."""
    width = longest // page
    q, k, v = normal(batch, heads, d), *(normal(batch * width, page, groups, d) for _ in range(2))
    table = indices(torch.randperm(batch * width)).view(batch, width)
    lengths = [longest - 37 * n % (longest // 16) for n in range(batch)]

    def expected() -> Tensor:
        rows = []
        for queries, pages, length in zip(q.float().view(batch, groups, -1, d), table, lengths, strict=True):
            keys, values = (x[pages].flatten(0, 1)[:length].float().transpose(0, 1) for x in (k, v))
            rows.append((queries @ keys.mT * d**-0.5).softmax(-1) @ values)
        return torch.stack(rows)

    ours = Call("paged_attention", (q, k, v, table, indices(lengths)), {"o": empty(*q.shape)}, tuned=True)
    cache_bytes = sum(lengths) * size_in_bytes(k[0, 0], v[0, 0])
    return Race(ours, [copy_peer(cache_bytes)], against(expected), cache_bytes)


def _dense_row(length: int, d: int, causal: bool) -> Row:
    """Every length has as many tokens; the targets are set at 8192."""
    core, variant = length == 8192, f"d{d}{'-causal' if causal else ''}"
    goals = [Goal("cuDNN", 0.92), Goal("Triton", 1)] if core else [Goal("cuDNN"), Goal("Triton")]
    make = partial(dense, 32768 // length, length, d, causal, tuned=core)
    return Row(f"attention/{variant}-{length}", "TFLOP/s", goals, make, f"attention-{variant}", core)


_LENGTHS = [8191, 517, 3000, 6144, 1290, 77, 4501, 2048, 5555, 1445]

ROWS = [
    *(_dense_row(8192, d, causal) for d, causal in ((128, False), (128, True), (64, False))),
    *(_dense_row(length, 128, causal) for length in (1024, 16384) for causal in (False, True)),
    Row(
        "attention/window", "TFLOP/s", [Goal(BEST, 1)], partial(windowed, 4, 8192, 128, 1024, 50.0), "window"
    ),
    Row("attention/varlen", "TFLOP/s", [Goal("Triton", 1)], partial(packed, _LENGTHS, 128), "varlen"),
    Row("attention/paged-decode", "TB/s", [Goal(COPY, 0.8)], partial(paged, 32, 8192), "varlen"),
]
