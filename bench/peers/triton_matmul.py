"""Matrix products in Triton. Every second operand is stored as [N, K]."""

from functools import partial

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from bench.data import sm_count
from bench.peers import Launchers


@triton.jit
def tile_position(index: tl.tensor, tile_rows: tl.tensor, tile_columns: tl.tensor) -> tl.tuple:
    """Visits tiles in bands of eight rows, so that neighbours in time share operands in L2."""
    first_row = index // (8 * tile_columns) * 8
    height = tl.minimum(tile_rows - first_row, 8)
    within = index % (8 * tile_columns)
    return first_row + within % height, within // height


@triton.jit
def persistent_kernel(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr, BLOCKS: tl.constexpr,
) -> None:  # fmt: skip
    tile_rows, tile_columns = tl.cdiv(M, TM), tl.cdiv(N, TN)
    # A counter of the epilogue's own lets Triton pipeline across tiles.
    finished = tl.program_id(0) - BLOCKS
    for index in tl.range(tl.program_id(0), tile_rows * tile_columns, BLOCKS, flatten=True):
        i, j = tile_position(index, tile_rows, tile_columns)
        acc = tl.zeros((TM, TN), tl.float32)
        for k in range(tl.cdiv(K, TK)):
            acc = tl.dot(a.load([i * TM, k * TK]), b.load([j * TN, k * TK]).T, acc)
        finished += BLOCKS
        row, column = tile_position(finished, tile_rows, tile_columns)
        # Storing by halves leaves shared memory for one more stage.
        left, right = tl.split(tl.permute(tl.reshape(acc, (TM, 2, TN // 2)), (0, 2, 1)))
        c.store([row * TM, column * TN], left.to(c.dtype))
        c.store([row * TM, column * TN + TN // 2], right.to(c.dtype))


def with_tma(a: Tensor, b: Tensor, c: Tensor) -> Launchers:
    """A persistent kernel on TMA descriptors; f32 operands are multiplied as tf32."""
    (m, k), n = a.shape, b.shape[0]

    def launch(tm: int, tn: int, tk: int, stages: int, warps: int, blocks_per_sm: int) -> Tensor:
        blocks = min(blocks_per_sm * sm_count(), triton.cdiv(m, tm) * triton.cdiv(n, tn))
        boxes = ((a, [tm, tk]), (b, [tn, tk]), (c, [tm, tn // 2]))
        descriptors = [TensorDescriptor.from_tensor(array, box) for array, box in boxes]
        persistent_kernel[(blocks,)](
            *descriptors, m, n, k, tm, tn, tk, blocks, num_stages=stages, num_warps=warps
        )
        return c

    if m <= 16:
        configs = [
            (16, 128, 128, 6, 8, 1),
            (16, 32, 256, 3, 4, 4),
            (64, 64, 64, 6, 4, 2),
            (64, 128, 64, 8, 4, 1),
        ]
    elif a.dtype == torch.float32:
        configs = [(128, 256, 32, 3, 8, 1), (128, 128, 32, 5, 4, 1), (256, 128, 32, 3, 8, 1)]
    else:
        configs = [(128, 256, 64, 4, 8, 1), (128, 256, 64, 3, 8, 1), (128, 128, 64, 3, 4, 2)]
    return {str(config): partial(launch, *config) for config in configs}


@triton.jit
def _masked_product(
    a_rows: tl.tensor, b_rows: tl.tensor, K: tl.tensor, TK: tl.constexpr, EVEN: tl.constexpr
) -> tl.tensor:
    """The products of rows of K elements, given a pointer to each."""
    ks = tl.arange(0, TK)
    a, b = a_rows[:, None] + ks[None, :], b_rows[None, :] + ks[:, None]
    acc = tl.zeros((a_rows.shape[0], b_rows.shape[0]), tl.float32)
    for k in range(0, K, TK):
        if EVEN:
            acc = tl.dot(tl.load(a), tl.load(b), acc)
        else:
            acc = tl.dot(tl.load(a, ks[None, :] < K - k, 0.0), tl.load(b, ks[:, None] < K - k, 0.0), acc)
        a += TK
        b += TK
    return acc


@triton.jit
def _unaligned(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor,
    TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr,
) -> None:  # fmt: skip
    i, j = tile_position(tl.program_id(0), tl.cdiv(M, TM), tl.cdiv(N, TN))
    rows, columns = i * TM + tl.arange(0, TM), j * TN + tl.arange(0, TN)
    acc = _masked_product(a + rows % M * K, b + columns % N * K, K, TK, False)
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns[None, :], acc.to(c.dtype.element_ty), inside)


def with_pointers(a: Tensor, b: Tensor, c: Tensor) -> Launchers:
    """For pitches that TMA cannot take, and for few rows."""
    (m, k), n = a.shape, b.shape[0]

    def launch(tm: int, tn: int, tk: int, stages: int, warps: int) -> Tensor:
        blocks = triton.cdiv(m, tm) * triton.cdiv(n, tn)
        _unaligned[(blocks,)](a, b, c, m, n, k, tm, tn, tk, num_stages=stages, num_warps=warps)
        return c

    configs = [(128, 128, 32, 3, 4), (128, 128, 64, 3, 8), (128, 256, 32, 3, 8), (128, 128, 32, 3, 8)]
    if m <= 16:
        configs = [(16, 32, 256, 4, 4), (16, 64, 128, 5, 4), (16, 64, 256, 3, 4), (16, 128, 128, 6, 8)]
    return {f"pointers {config}": partial(launch, *config) for config in configs}


@triton.jit
def _square(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    S: tl.constexpr,
    TM: tl.constexpr,
    TN: tl.constexpr,
    TK: tl.constexpr,
) -> None:
    band, rest = tl.program_id(0) // (8 * (S // TN)), tl.program_id(0) % (8 * (S // TN))
    rows, columns = (band * 8 + rest % 8) * TM + tl.arange(0, TM), rest // 8 * TN + tl.arange(0, TN)
    ks, acc = tl.arange(0, TK), tl.zeros((TM, TN), tl.float32)
    for k in range(0, S, TK):
        left = tl.load(a + rows[:, None] * S + k + ks[None, :])
        acc = tl.dot(left, tl.load(b + columns[None, :] * S + k + ks[:, None]), acc)
    tl.store(c + rows[:, None] * S + columns[None, :], acc.to(c.dtype.element_ty))


def without_wgmma(a: Tensor, b: Tensor, c: Tensor) -> Launchers:
    """For squares that eight tiles divide, in a process that has set DISABLE_MMA_V3."""
    side = len(a)

    def launch(tm: int, tn: int, tk: int, stages: int, warps: int) -> Tensor:
        arguments = (a, b, c, side, tm, tn, tk)
        code = _square[(side // tm * (side // tn),)](*arguments, num_stages=stages, num_warps=warps)
        assert "wgmma" not in code.asm["ptx"]
        return c

    configs = [(128, 256, 64, 3, 8), (128, 128, 64, 3, 4), (128, 128, 32, 4, 4)]
    return {str(config): partial(launch, *config) for config in configs}


@triton.jit
def _experts(
    x: tl.tensor, weight: tl.tensor, groups: tl.tensor, experts: tl.tensor, y: tl.tensor,
    G: tl.tensor, N: tl.tensor, K: tl.tensor,
    TOP: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr,
) -> None:  # fmt: skip
    g, j = tile_position(tl.program_id(0), G, N // TN)
    rows, columns = tl.load(groups + g * TM + tl.arange(0, TM)), j * TN + tl.arange(0, TN)
    expert = weight + tl.load(experts + g).to(tl.int64) * N * K
    acc = _masked_product(x + tl.maximum(rows, 0) // TOP * K, expert + columns * K, K, TK, True)
    tl.store(y + rows[:, None] * N + columns[None, :], acc.to(y.dtype.element_ty), rows[:, None] >= 0)


def mixture_of_experts(x: Tensor, weight: Tensor, groups: Tensor, experts: Tensor, y: Tensor) -> Launchers:
    """As examples/moe_matmul.tile, for N and K that the tiles divide."""
    (_, n, k), (count, tm), top = weight.shape, groups.shape, len(y) // len(x)

    def launch(tn: int, tk: int, stages: int, warps: int) -> Tensor:
        arguments = (x, weight, groups, experts, y, count, n, k, top, tm, tn, tk)
        _experts[(count * (n // tn),)](*arguments, num_stages=stages, num_warps=warps)
        return y

    configs = [(256, 64, 4, 8), (256, 64, 3, 8), (128, 64, 3, 4), (128, 128, 3, 8)]
    return {str(config): partial(launch, *config) for config in configs}


@triton.jit
def _int4(
    x: tl.tensor, packed: tl.tensor, scales: tl.tensor, y: tl.tensor, M: tl.tensor, N: tl.tensor,
    K: tl.constexpr, GROUP: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr,
) -> None:  # fmt: skip
    i, j = tile_position(tl.program_id(0), M // TM, N // TN)
    rows, columns = i * TM + tl.arange(0, TM), j * TN + tl.arange(0, TN)
    x_tile = x + rows[None, :] * K + tl.arange(0, GROUP)[:, None]
    words = packed + columns[:, None] * (K // 8) + tl.arange(0, GROUP // 8)[None, :]
    # The product is transposed, so that the weights reach the tensor cores from registers.
    acc = tl.zeros((TN, TM), tl.float32)
    for k in range(K // GROUP):
        nibbles = tl.load(words + k * (GROUP // 8))[:, :, None] >> 4 * tl.arange(0, 8)[None, None, :]
        codes = tl.reshape((nibbles & 15) - 8, (TN, GROUP)).to(x.dtype.element_ty)
        weight = codes * tl.load(scales + columns * (K // GROUP) + k)[:, None]
        acc = tl.dot(weight, tl.load(x_tile + k * GROUP), acc)
    tl.store(y + rows[None, :] * N + columns[:, None], acc.to(y.dtype.element_ty))


def int4(x: Tensor, packed: Tensor, scales: Tensor, y: Tensor) -> Launchers:
    """As examples/int4_matmul.tile, for M and N that the tiles divide."""
    (m, k), (n, groups) = x.shape, scales.shape

    def launch(tm: int, tn: int, stages: int, warps: int) -> Tensor:
        arguments = (x, packed, scales, y, m, n, k, k // groups, tm, tn)
        _int4[(m // tm * (n // tn),)](*arguments, num_stages=stages, num_warps=warps)
        return y

    configs = [(16, 32, 4, 4), (16, 64, 4, 4), (16, 64, 4, 8), (16, 16, 4, 2)]
    if m > 16:
        configs = [(128, 128, 3, 8), (256, 128, 2, 8), (128, 64, 3, 4), (64, 128, 3, 8)]
    return {str(config): partial(launch, *config) for config in configs}
