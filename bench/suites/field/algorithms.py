"""Sorting, counting, scans, transforms, stencils and sparse products. Each array's bytes count once."""

import warnings
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from bench.data import DEVICE, empty, normal, size_in_bytes
from bench.kernels import Call
from bench.peers import cuda_histogram, flash_linear, triton_algorithms
from bench.race import Peer, Race, compiled, triton_peer
from bench.results import BEST
from bench.suites.field.common import race, row

F32, I32 = torch.float32, torch.int32
F32_NORM_TOLERANCE = 1e-5


def histogram(n: int) -> Race:
    x, counts = torch.randint(256, (n,), dtype=torch.uint8, device=DEVICE), empty(256, dtype=I32)

    def expected() -> Tensor:
        return torch.stack([torch.bincount(part, minlength=256) for part in x.split(1 << 24)]).sum(0)

    peers = [
        Peer("CUDA C", partial(cuda_histogram.count, x, counts), slow=True),
        triton_peer(triton_algorithms.histogram(x, counts)),
        Peer("torch.bincount", partial(torch.bincount, x, minlength=256)),
    ]
    return race(Call("algorithms/histogram_u8", (x,), {"counts": counts}), peers, expected, n, 0)


def sort(m: int, n: int) -> Race:
    """torch.sort also makes indices."""
    x, y = normal(m, n, dtype=F32), empty(m, n, dtype=F32)

    def by_pytorch() -> Tensor:
        return x.sort().values

    peers = [triton_peer(triton_algorithms.sort(x, y)), Peer("torch.sort", by_pytorch)]
    return race(Call("algorithms/sort_rows", (x,), {"y": y}), peers, by_pytorch, size_in_bytes(x, y), 0)


def top_k(batch: int, vocabulary: int, k: int) -> Race:
    quantiles = (
        torch.linspace(-1, 1, vocabulary + 2, dtype=torch.float64)[1:-1].erfinv().mul(4).to(DEVICE, F32)
    )
    logits = quantiles[torch.rand(batch, vocabulary, device=DEVICE).argsort(1)]  # normal, without ties
    outputs = {"values": empty(batch, k, dtype=F32), "columns": empty(batch, k, dtype=torch.int64)}
    ours = Call("algorithms/top_k_logits", (logits,), outputs, f"K={k}")
    peers = [Peer("torch.topk", lambda: tuple(logits.topk(k)))]
    return race(
        ours, peers, lambda: [x[:, :k] for x in logits.sort(descending=True)], size_in_bytes(logits), 0
    )


def prefix_sum(n: int) -> Race:
    x, y = torch.randint(-1000, 1001, (n,), dtype=I32, device=DEVICE), empty(n, dtype=I32)
    cumsum = partial(torch.cumsum, x, 0, dtype=I32)
    ours = Call("algorithms/prefix_sum", (x,), {"y": y}, alternatives=("TILE=4096",))
    return race(ours, [Peer("torch.cumsum", cumsum)], cumsum, size_in_bytes(x, y), 0)


def fft(rows: int) -> Race:
    x, y = normal(rows, 1024, 2, dtype=F32), empty(rows, 1024, 2, dtype=F32)

    def cufft() -> Tensor:
        return torch.view_as_real(torch.fft.fft(torch.view_as_complex(x)))

    ours = Call("science/fft_rows", (x,), {"y": y})
    return race(ours, [Peer("cuFFT", cufft)], cufft, size_in_bytes(x, y), F32_NORM_TOLERANCE)


def spmv(m: int, longest: int, band: int) -> Race:
    """Row lengths are log-normal (median 20, mean 32, some empty), with rising columns near the diagonal."""
    torch.manual_seed(0)  # the number of entries must be the same when the row is made again
    lengths = (normal(m, dtype=F32) + 3).exp().clamp(max=longest).long()
    starts, rows = functional.pad(lengths.cumsum(0), (1, 0)).int(), torch.repeat_interleave(lengths).int()
    gap = (band // lengths.clamp(min=1)).int()[rows]
    place = torch.arange(len(rows), dtype=I32, device=DEVICE) - starts[rows]
    columns = (rows - band // 2).clamp(0, m - band) + place * gap + torch.randint_like(gap, 1 << 30) % gap
    values, x, y = normal(len(rows), dtype=F32), normal(m, dtype=F32), empty(m, dtype=F32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that sparse tensors are new
        matrix = torch.sparse_csr_tensor(starts, columns, values, (m, m), check_invariants=False)

    def expected() -> Tensor:
        return torch.zeros_like(y).index_add_(0, rows, values * x[columns])

    inputs = (starts, columns, values, x)
    ours = Call("science/spmv_csr", inputs, {"y": y}, alternatives=("TR=4", "kernel=spmv_row"))
    peers = [Peer("cuSPARSE", partial(torch.mv, matrix, x))]
    return race(ours, peers, expected, size_in_bytes(*inputs, y), F32_NORM_TOLERANCE)


def _heat_step(u: Tensor) -> Tensor:
    p = functional.pad(u, (1,) * 6)
    around = p[1:-1, 1:-1, :-2] + p[1:-1, 1:-1, 2:] + p[1:-1, :-2, 1:-1] + p[1:-1, 2:, 1:-1]
    return 0.4 * u + 0.1 * (around + p[:-2, 1:-1, 1:-1] + p[2:, 1:-1, 1:-1])


def stencil(*box: int) -> Race:
    u, v = normal(*box, dtype=F32), empty(*box, dtype=F32)
    alternatives = ("TZ=1 TY=4 TX=512", "kernel=stencil_march")
    ours = Call("science/stencil_3d", (u, 0.4, 0.1), {"v": v}, alternatives=alternatives)
    peers = [
        triton_peer(triton_algorithms.stencil(u, 0.4, 0.1, v)),
        Peer("torch.compile", lambda: compiled(_heat_step)(u), slow=True),
    ]
    return race(ours, peers, partial(_heat_step, u), size_in_bytes(u, v), F32_NORM_TOLERANCE)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    length, width = x.shape[1], weight.shape[1]
    padded, total = functional.pad(x, (0, 0, width - 1, 0)), bias.float()
    for tap in range(width):
        total = total + padded[:, tap : tap + length].float() * weight[:, tap].float()
    return functional.silu(total).to(x.dtype)


def causal_convolution(batch: int, length: int, channels: int, width: int) -> Race:
    inputs, y = (
        (normal(batch, length, channels), normal(channels, width), normal(channels)),
        empty(batch, length, channels),
    )
    ours = Call("convolution/causal_conv1d", inputs, {"y": y})
    peers = [flash_linear.causal_convolution(*inputs)]
    return race(ours, peers, partial(_convolve, *inputs), size_in_bytes(inputs[0], y))


ROWS = [
    row("histogram-u8", "TB/s", "algorithms", partial(histogram, 2**28), "CUDA C", 0.9),
    row("sort-rows", "TB/s", "sort", partial(sort, 32768, 1024), "Triton", 1.3),
    row("top-k-logits", "TB/s", "algorithms", partial(top_k, 64, 128256, 50), "torch.topk", 3.5),
    row("prefix-sum", "TB/s", "algorithms", partial(prefix_sum, 2**27), "torch.cumsum"),
    row("fft-rows", "TB/s", "algorithms", partial(fft, 32768), "cuFFT", 0.8),
    row("spmv-csr", "TB/s", "algorithms", partial(spmv, 2**20, 4096, 16384), "cuSPARSE", 0.95),
    row("stencil-3d", "TB/s", "compiled", partial(stencil, 512, 512, 512), BEST),
    row(
        "causal-conv1d",
        "TB/s",
        "conv1d",
        partial(causal_convolution, 4, 4096, 4096, 4),
        flash_linear.NAME,
        1.15,
    ),
]
