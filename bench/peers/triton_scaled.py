"""Products of narrow floats with a scale for each block, in Triton."""

from functools import partial

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from bench.peers import Launchers
from bench.peers.triton_matmul import tile_position


@triton.jit
def _fp8_blocks(
    a: tl.tensor, a_scale: tl.tensor, w: tl.tensor, w_scale: tl.tensor, c: tl.tensor,
    M: tl.tensor, N: tl.tensor, K: tl.constexpr, TM: tl.constexpr,
) -> None:  # fmt: skip
    i, j = tile_position(tl.program_id(0), tl.cdiv(M, TM), tl.cdiv(N, 128))
    rows, acc = i * TM + tl.arange(0, TM), tl.zeros([TM, 128], tl.float32)
    for k in range(K // 128):
        scale = tl.load(a_scale + k * M + rows, rows < M, 0.0) * tl.load(w_scale + j * (K // 128) + k)
        acc += tl.dot(a.load([i * TM, k * 128]), w.load([j * 128, k * 128]).T) * scale[:, None]
    c.store([i * TM, j * 128], acc.to(c.dtype))


def fp8_blocks(a: Tensor, a_scale: Tensor, w: Tensor, w_scale: Tensor, c: Tensor) -> Launchers:
    """As examples/gemm/fp8_block_gemm.tile, with `a_scale` stored by columns."""
    (m, k), n, tiles = a.shape, len(w), TensorDescriptor.from_tensor

    def launch(tm: int, warps: int) -> Tensor:
        arguments = (
            tiles(a, [tm, 128]),
            a_scale,
            tiles(w, [128, 128]),
            w_scale,
            tiles(c, [tm, 128]),
            m,
            n,
            k,
            tm,
        )
        _fp8_blocks[(triton.cdiv(m, tm) * triton.cdiv(n, 128),)](*arguments, num_warps=warps, num_stages=4)
        return c

    return {str(config): partial(launch, *config) for config in ((128, 8), (64, 4))}


@triton.jit
def _mxfp4(
    x: tl.tensor, packed: tl.tensor, scales: tl.tensor, y: tl.tensor, M: tl.tensor, N: tl.tensor,
    K: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr, BUILT_IN: tl.constexpr,
) -> None:  # fmt: skip
    rows, cols = tl.program_id(1) * 64 + tl.arange(0, 64), tl.program_id(0) * TN + tl.arange(0, TN)
    acc = tl.zeros([TN, 64], tl.float32)  # transposed, so that the weights stay in registers
    for k in range(0, K, TK):
        pairs = tl.load(packed + (cols % N)[:, None] * (K // 2) + k // 2 + tl.arange(0, TK // 2))
        powers = tl.load(scales + (cols % N)[:, None] * (K // 32) + k // 32 + tl.arange(0, TK // 32))
        tokens = tl.load(x + (rows % M)[:, None] * K + k + tl.arange(0, TK)).T
        if BUILT_IN:
            acc = tl.dot_scaled(pairs, powers, "e2m1", tokens, None, "bf16", acc, fast_math=True)
        else:
            codes = tl.join(pairs, pairs >> 4).to(tl.uint16).reshape(TN, TK // 32, 32)
            values = ((codes & 8) << 12 | (codes & 7) << 9).to(tl.float16, bitcast=True).to(tl.float32)
            weight = values * ((powers.to(tl.int32) + 14) << 23).to(tl.float32, bitcast=True)[:, :, None]
            acc = tl.dot(weight.reshape(TN, TK).to(tokens.dtype), tokens, acc)
    tl.store(y + rows * N + cols[:, None], acc, (rows < M) & (cols[:, None] < N))


def mxfp4(x: Tensor, packed: Tensor, scales: Tensor, y: Tensor) -> Launchers:
    """As examples/gemm/mxfp4_gemm.tile, by `dot_scaled` and by hand."""
    (m, k), n = x.shape, len(packed)

    def launch(tn: int, tk: int, built_in: bool, warps: int, stages: int) -> Tensor:
        arguments = (x, packed, scales, y, m, n, k, tn, tk, built_in)
        _mxfp4[triton.cdiv(n, tn), triton.cdiv(m, 64)](*arguments, num_warps=warps, num_stages=stages)
        return y

    configs = [(128, 128, True, 8, 4), (64, 256, True, 4, 3), (64, 128, False, 4, 4)]
    return {str(config): partial(launch, *config) for config in configs}
