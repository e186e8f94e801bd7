"""Memory-bound kernels in Triton, on contiguous arrays."""

from collections.abc import Callable
from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from bench.peers import Launchers


@triton.jit
def add_kernel(a: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.tensor, TILE: tl.constexpr) -> None:
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(c + i, tl.load(a + i, i < N) + tl.load(b + i, i < N), i < N)


@triton.jit
def sqrt_ratio_kernel(a: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.tensor, TILE: tl.constexpr) -> None:
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(c + i, tl.sqrt(tl.sqrt(tl.load(a + i, i < N)) / tl.sqrt(tl.load(b + i, i < N))), i < N)


def elementwise(kernel: triton.JITFunction, a: Tensor, b: Tensor, c: Tensor) -> Launchers:
    def launch(tile: int, warps: int) -> Tensor:
        kernel[(triton.cdiv(len(c), tile),)](a, b, c, len(c), tile, num_warps=warps)
        return c

    return {str(config): partial(launch, *config) for config in [(1024, 4), (1024, 8), (4096, 8)]}


@triton.jit
def _transpose(x: tl.tensor, y: tl.tensor, M: tl.tensor, N: tl.tensor, TILE: tl.constexpr) -> None:
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    inside = (rows < M) & (columns < N)
    tl.store(y + columns * M + rows, tl.load(x + rows * N + columns, inside), inside)


def transpose(x: Tensor, y: Tensor) -> Launchers:
    m, n = x.shape

    def launch(tile: int, warps: int) -> Tensor:
        _transpose[(triton.cdiv(m, tile), triton.cdiv(n, tile))](x, y, m, n, tile, num_warps=warps)
        return y

    return {str(config): partial(launch, *config) for config in [(64, 4), (64, 8), (128, 8)]}


@triton.jit
def _softmax(x: tl.tensor, y: tl.tensor, N: tl.tensor, TILE: tl.constexpr) -> None:
    start, i = tl.program_id(0) * N, tl.arange(0, TILE)
    row = tl.load(x + start + i, i < N, -float("inf")).to(tl.float32)
    e = tl.exp(row - tl.max(row))
    tl.store(y + start + i, e * (1 / tl.sum(e)), i < N)


@triton.jit
def _two_pass_softmax(x: tl.tensor, y: tl.tensor, N: tl.tensor, TILE: tl.constexpr) -> None:
    start = tl.program_id(0) * N
    peak, total = -float("inf"), 0.0
    for offset in range(0, N, TILE):
        i = offset + tl.arange(0, TILE)
        part = tl.load(x + start + i, i < N, -float("inf"), eviction_policy="evict_last").to(tl.float32)
        new_peak = tl.maximum(peak, tl.max(part))
        total = total * tl.exp(peak - new_peak) + tl.sum(tl.exp(part - new_peak))
        peak = new_peak
    for offset in range(0, N, TILE):
        i = offset + tl.arange(0, TILE)
        part = tl.load(x + start + i, i < N, eviction_policy="evict_first").to(tl.float32)
        tl.store(y + start + i, tl.exp(part - peak) * (1 / total), i < N)


@triton.jit
def _layer_norm(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, y: tl.tensor, N: tl.tensor, TILE: tl.constexpr
) -> None:
    start, i = tl.program_id(0) * N, tl.arange(0, TILE)
    row = tl.load(x + start + i, i < N, 0.0).to(tl.float32)
    centered = tl.where(i < N, row - tl.sum(row) / N, 0.0)
    scale = tl.rsqrt(tl.sum(centered * centered) / N + 1e-5)
    tl.store(y + start + i, centered * scale * tl.load(weight + i, i < N) + tl.load(bias + i, i < N), i < N)


@triton.jit
def _rms_norm(x: tl.tensor, weight: tl.tensor, y: tl.tensor, N: tl.tensor, TILE: tl.constexpr) -> None:
    start, i = tl.program_id(0) * N, tl.arange(0, TILE)
    row = tl.load(x + start + i, i < N, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / N + 1e-5)
    tl.store(y + start + i, row * scale * tl.load(weight + i, i < N), i < N)


def _row_launcher(
    kernel: triton.JITFunction, arrays: tuple[Tensor, ...], tile: int, warps: int
) -> Callable[[], Tensor]:
    m, n = arrays[0].shape

    def launch() -> Tensor:
        kernel[(m,)](*arrays, n, tile, num_warps=warps)
        return arrays[-1]

    return launch


def _whole_rows(kernel: triton.JITFunction, *arrays: Tensor) -> Launchers:
    """One block a row, with 8 to 64 elements a thread."""
    tile = triton.next_power_of_2(arrays[0].shape[1])
    warp_counts = sorted({min(max(tile // (32 * share), 1), 32) for share in (8, 16, 32, 64)})
    return {str((tile, warps)): _row_launcher(kernel, arrays, tile, warps) for warps in warp_counts}


def softmax(x: Tensor, y: Tensor) -> Launchers:
    n = x.shape[1]
    launchers = _whole_rows(_softmax, x, y) if n <= 65536 else {}
    for tile, warps in [(4096, 16), (8192, 32), (16384, 32)] if n > 32768 else []:
        launchers[f"two passes {tile, warps}"] = _row_launcher(_two_pass_softmax, (x, y), tile, warps)
    return launchers


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, y: Tensor) -> Launchers:
    return _whole_rows(_layer_norm, x, weight, bias, y)


def rms_norm(x: Tensor, weight: Tensor, y: Tensor) -> Launchers:
    return _whole_rows(_rms_norm, x, weight, y)
