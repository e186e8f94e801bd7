"""A histogram, a sort and a stencil in Triton."""

from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from bench.peers import Launchers


@triton.jit
def _histogram(
    x: tl.tensor, counts: tl.tensor, N: tl.tensor, TILE: tl.constexpr, STEPS: tl.constexpr
) -> None:
    own = tl.zeros([256], tl.int32)
    for step in range(STEPS):
        i = (tl.program_id(0) * STEPS + step) * TILE + tl.arange(0, TILE)
        own += tl.histogram(tl.load(x + i, i < N, 0).to(tl.int32), 256, mask=i < N)
    tl.atomic_add(counts + tl.arange(0, 256), own, sem="relaxed")


def histogram(x: Tensor, counts: Tensor) -> Launchers:
    def launch(tile: int, steps: int) -> Tensor:
        _histogram[(triton.cdiv(len(x), tile * steps),)](x, counts.zero_(), len(x), tile, steps)
        return counts

    return {"": partial(launch, 2048, 32)}


@triton.jit
def _sort(x: tl.tensor, y: tl.tensor, N: tl.tensor, TN: tl.constexpr) -> None:
    i = tl.arange(0, TN)
    at = tl.program_id(0) * N + i
    tl.store(y + at, tl.sort(tl.load(x + at, i < N, float("inf"))), i < N)


def sort(x: Tensor, y: Tensor) -> Launchers:
    m, n = x.shape

    def launch(warps: int) -> Tensor:
        _sort[(m,)](x, y, n, triton.next_power_of_2(n), num_warps=warps)
        return y

    return {f"warps={warps}": partial(launch, warps) for warps in (1, 4)}


@triton.jit
def _stencil(
    u: tl.tensor, v: tl.tensor, c0: tl.tensor, c1: tl.tensor, Z: tl.tensor, Y: tl.tensor, X: tl.tensor,
    TY: tl.constexpr, TX: tl.constexpr,
) -> None:  # fmt: skip
    x = tl.program_id(0) * TX + tl.arange(0, TX)[None, :]
    y = tl.program_id(1) * TY + tl.arange(0, TY)[:, None]
    z = tl.program_id(2)
    at, inside = (z * Y + y) * X + x, (x < X) & (y < Y)
    around = tl.load(u + at - 1, inside & (x > 0), 0.0) + tl.load(u + at + 1, inside & (x < X - 1), 0.0)
    around += tl.load(u + at - X, inside & (y > 0), 0.0) + tl.load(u + at + X, inside & (y < Y - 1), 0.0)
    around += tl.load(u + at - X * Y, inside & (z > 0), 0.0)
    around += tl.load(u + at + X * Y, inside & (z < Z - 1), 0.0)
    tl.store(v + at, c0 * tl.load(u + at, inside, 0.0) + c1 * around, inside)


def stencil(u: Tensor, c0: float, c1: float, v: Tensor) -> Launchers:
    z, y, x = u.shape

    def launch(ty: int, tx: int, warps: int) -> Tensor:
        _stencil[triton.cdiv(x, tx), triton.cdiv(y, ty), z](u, v, c0, c1, z, y, x, ty, tx, num_warps=warps)
        return v

    return {str(config): partial(launch, *config) for config in ((8, 128, 4), (4, 512, 8))}
