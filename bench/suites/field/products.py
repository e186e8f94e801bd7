"""Products with scales, odd types, epilogues and gathered operands."""

import os
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from bench.data import DEVICE, e4m3, empty, normal, size_in_bytes
from bench.kernels import Call
from bench.peers import triton_matmul, triton_scaled
from bench.race import Peer, Race, compiled, triton_peer
from bench.suites.field.common import race, row
from bench.suites.gemm import Shape, cube, operations

F32 = torch.float32


def fp8_blocks(shape: Shape, scales_by_rows: bool) -> Race:
    """The peers always get the activations' scales by columns, as they want them."""
    m, n, k = shape
    a, w, c = e4m3(m, k), e4m3(n, k), empty(m, n)
    a_scale = (torch.rand(k // 128, m, device=DEVICE) + 0.5).T
    w_scale = torch.rand(-(-n // 128), k // 128, device=DEVICE) + 0.5

    def expected() -> Tensor:
        weight = w.float() * w_scale.repeat_interleave(128, 0)[:n].repeat_interleave(128, 1)
        return (a.float() * a_scale.repeat_interleave(128, 1)) @ weight.T

    arguments = (a, a_scale.contiguous() if scales_by_rows else a_scale, w, w_scale)
    ours = Call("gemm/fp8_block_gemm", arguments, {"c": c}, alternatives=("TM=256", "TM=64"))
    peers = [
        Peer("cuBLAS", partial(torch._scaled_mm, a, w.T, a_scale, w_scale.T, out_dtype=torch.bfloat16)),
        triton_peer(triton_scaled.fp8_blocks(a, a_scale, w, w_scale, c)),
    ]
    return race(ours, peers, expected, operations(shape))


def mxfp4(shape: Shape) -> Race:
    m, n, k = shape
    x, y = normal(m, k), empty(m, n)
    packed = torch.randint(256, (n, k // 2), dtype=torch.uint8, device=DEVICE)
    scales = torch.randint(120, 126, (n, k // 32), dtype=torch.uint8, device=DEVICE)

    def expected() -> Tensor:
        sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=DEVICE)
        values = torch.cat([sizes, -sizes])[torch.stack([packed & 15, packed >> 4], -1).int()]
        return x.float() @ values.view(n, -1, 32).mul_((scales.float() - 127).exp2()[..., None]).view(n, k).T

    ours = Call(
        "gemm/mxfp4_gemm",
        (x, packed, scales.view(torch.float8_e8m0fnu)),
        {"y": y},
        alternatives=("TN=64", "TK=256"),
    )
    peers = [triton_peer(triton_scaled.mxfp4(x, packed, scales, y))]
    return race(ours, peers, expected, size_in_bytes(x, packed, scales, y))


def _layer(x: Tensor, w: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    return functional.gelu(functional.linear(x, w, bias)) + skip


def linear_residual(shape: Shape) -> Race:
    m, n, k = shape
    inputs = normal(m, k), normal(n, k) * k**-0.5, normal(n), normal(m, n)
    ours = Call("gemm/linear_residual", inputs, {"y": empty(m, n)}, alternatives=("TN=128",))
    peers = [Peer("torch.compile", lambda: compiled(_layer)(*inputs), slow=True)]
    return race(ours, peers, lambda: _layer(*(x.float() for x in inputs)), operations(shape))


def full_precision(shape: Shape, dtype: torch.dtype) -> Race:
    m, n, k = shape
    a, b, c = normal(m, k, dtype=dtype), normal(k, n, dtype=dtype), empty(m, n, dtype=dtype)
    ours, tolerance = Call("gemm/gemm_f32", (a, b), {"c": c}), 1e-5
    if dtype == torch.float64:
        ours, tolerance = replace(ours, example="gemm/gemm_f64", alternatives=("TN=64", "TM=64 TN=64")), 1e-13
    peers = [Peer("cuBLAS", lambda: torch.mm(a, b, out=c))]
    return race(ours, peers, lambda: a.double() @ b.double(), operations(shape), tolerance)


def ampere(side: int) -> Race:
    # Triton then multiplies with mma.sync. No other Triton kernel is compiled in this row's process.
    os.environ["DISABLE_MMA_V3"] = "1"
    a, b, c = normal(side, side), normal(side, side), empty(side, side)
    ours, peers = (
        Call("matmul", (a, b.T), {"c": c}, arch=80),
        [triton_peer(triton_matmul.without_wgmma(a, b, c))],
    )
    return race(ours, peers, lambda: a.float() @ b.float().T, operations(cube(side)))


def convolution(batch: int, h: int, w: int, channels: int, filters: int) -> Race:
    x, weight = normal(batch, h, w, channels), normal(filters, 3, 3, channels) * (9 * channels) ** -0.5

    def expected() -> Tensor:
        padded, total = functional.pad(x, (0, 0, 1, 1, 1, 1)), torch.zeros((), device=DEVICE)
        for r, s in (divmod(tap, 3) for tap in range(9)):
            total = total + padded[:, r : r + h, s : s + w].float() @ weight[:, r, s].float().T
        return total

    def cudnn(search: bool) -> Tensor:
        # allow_tf32 means nothing for bf16, but keeps the two plans apart in PyTorch's cache.
        torch.backends.cudnn.benchmark = torch.backends.cudnn.allow_tf32 = search
        return functional.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), padding=1).permute(
            0, 2, 3, 1
        )

    pixels = batch * h * w
    ours = Call("convolution/conv2d", (x, weight), {"y": empty(pixels, filters)}, "kernel=by_pixels")
    peers = [Peer("cuDNN", {"heuristic": partial(cudnn, False), "searched": partial(cudnn, True)})]
    return race(ours, peers, expected, operations((pixels, filters, 9 * channels)))


_DEEPSEEK = (4096, 4096, 7168)
ROWS = [
    row("fp8-block-gemm", "TFLOP/s", "scaled", partial(fp8_blocks, _DEEPSEEK, False), "cuBLAS", 0.97),
    row(
        "fp8-block-gemm-row-scales", "TFLOP/s", "scaled", partial(fp8_blocks, _DEEPSEEK, True), "cuBLAS", 0.97
    ),
    row("mxfp4-gemm", "TB/s", "scaled", partial(mxfp4, (64, 14336, 4096)), "Triton", 2.5),
    row(
        "linear-residual",
        "TFLOP/s",
        "compiled",
        partial(linear_residual, (16384, 4096, 1024)),
        "torch.compile",
        1.35,
    ),
    row("gemm-f32", "TFLOP/s", "wide", partial(full_precision, cube(4096), F32), "cuBLAS", 0.95),
    row("gemm-f64", "TFLOP/s", "wide", partial(full_precision, cube(4096), torch.float64), "cuBLAS", 0.9),
    row("ampere-gemm", "TFLOP/s", "ampere", partial(ampere, 4096), "Triton", 1.03),
    row("conv2d", "TFLOP/s", "wide", partial(convolution, 32, 64, 64, 256, 256), "cuDNN", 0.85),
]
