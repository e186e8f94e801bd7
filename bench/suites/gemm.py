"""Matrix products beside cuBLAS and Triton. Unless a row says otherwise, B is stored as [N, K]."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from bench.data import DEVICE, e4m3, empty, indices, normal
from bench.judges import against
from bench.kernels import Call
from bench.peers import triton_matmul
from bench.race import Peer, Race, triton_peer
from bench.results import BEST, Goal
from bench.rows import Mean, Row

Shape = tuple[int, int, int]  # M, N, K
TF32_TOLERANCE = 0.01


def cube(side: int) -> Shape:
    return side, side, side


def operations(shape: Shape) -> int:
    m, n, k = shape
    return 2 * m * n * k


def _matrix(rows: int, columns: int, order: str, dtype: torch.dtype) -> Tensor:
    return normal(rows, columns, dtype=dtype) if order == "n" else normal(columns, rows, dtype=dtype).T


def matmul(
    shape: Shape, orders: str = "nt", dtype: torch.dtype = torch.bfloat16, tuned: bool = False, arch: int = 0
) -> Race:
    """`orders` says of A and B whether each is row-major (n) or stored transposed (t)."""
    m, n, k = shape
    a, b, c = _matrix(m, k, orders[0], dtype), _matrix(k, n, orders[1], dtype), empty(m, n, dtype=dtype)
    ours = Call("matmul", (a, b), {"c": c}, tuned=tuned, arch=arch)
    peers = [Peer("cuBLAS", lambda: torch.mm(a, b, out=c))]
    if tuned:
        tma = {} if k % 8 else triton_matmul.with_tma(a, b.T, c)
        pointers = triton_matmul.with_pointers(a, b.T, c) if k % 8 or m <= 16 else {}
        peers.append(triton_peer(tma | pointers))
    return Race(ours, peers, against(lambda: a.float() @ b.float()), operations(shape))


def fp8(shape: Shape) -> Race:
    m, n, k = shape
    a, b = e4m3(m, k), e4m3(n, k).T
    one = torch.ones((), device=DEVICE)
    # Like tilec, cuBLAS adds partial sums in full f32 unless it is told otherwise.
    cublas = partial(torch._scaled_mm, a, b, one, one, out_dtype=torch.bfloat16, use_fast_accum=False)
    ours = Call("fp8_matmul", (a, b), {"c": empty(m, n)}, tuned=True)
    return Race(ours, [Peer("cuBLAS", cublas)], against(lambda: a.float() @ b.float()), operations(shape))


def tf32(shape: Shape, stored_as: str) -> Race:
    """Only arrays declared as f32 are rounded on their way to the tensor cores; Triton's never are."""
    m, n, k = shape
    a, b, c = (normal(*extents, dtype=torch.float32) for extents in ((m, k), (n, k), (m, n)))

    def cublas() -> Tensor:
        torch.set_float32_matmul_precision("high")
        torch.mm(a, b.T, out=c)
        torch.set_float32_matmul_precision("highest")
        return c

    ours = Call("tf32_matmul", (a, b.T), {"c": c}, f"T={stored_as}", tuned=True)
    peers = [Peer("cuBLAS", cublas), triton_peer(triton_matmul.with_tma(a, b, c))]
    return Race(ours, peers, against(lambda: a @ b.T), operations(shape), TF32_TOLERANCE)


def linear(shape: Shape) -> Race:
    m, n, k = shape
    x, weight, bias, y = normal(m, k), normal(n, k) * k**-0.5, normal(n), empty(m, n)

    def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return functional.gelu(functional.linear(x, weight, bias), approximate="tanh")

    plain = against(lambda: x.float() @ weight.float().T)
    peers = [
        Peer("matmul.tile", Call("matmul", (x, weight.T), {"c": y}), judge=plain),
        Peer("PyTorch", lambda: eager(x, weight, bias)),
        Peer("cuBLASLt", lambda: torch._addmm_activation(bias, x, weight.T, use_gelu=True)),
    ]
    judge = against(lambda: eager(x.float(), weight.float(), bias.float()))
    return Race(Call("linear", (x, weight, bias), {"y": y}), peers, judge, operations(shape))


def batched(batch: int, shape: Shape) -> Race:
    m, n, k = shape
    a, b, c = normal(batch, m, k), normal(batch, n, k).mT, empty(batch, m, n)
    peers = [Peer("cuBLAS", lambda: torch.bmm(a, b, out=c))]
    judge = against(lambda: a.float() @ b.float())
    return Race(Call("batched_matmul", (a, b), {"c": c}), peers, judge, batch * operations(shape))


def split_k(shape: Shape) -> Race:
    m, n, k = shape
    a, b = normal(m, k), normal(n, k).T
    ours = Call("split_k_matmul", (a, b), {"c": empty(m, n, dtype=torch.float32)})
    peers = [Peer("cuBLAS", lambda: torch.mm(a, b, out_dtype=torch.float32))]
    return Race(ours, peers, against(lambda: a.float() @ b.float()), operations(shape))


def mixture_of_experts(expert_count: int, shape: Shape, top: int = 2, group_size: int = 128) -> Race:
    m, n, k = shape
    x, weight, y = normal(m, k), normal(expert_count, n, k), empty(m * top, n)
    routes = torch.rand(m, expert_count, generator=torch.manual_seed(0)).topk(top).indices.flatten()
    members = [(routes == expert).nonzero().flatten() for expert in range(expert_count)]
    padded = [functional.pad(rows, (0, -len(rows) % group_size), value=-1) for rows in members]
    groups = indices(torch.cat(padded)).view(-1, group_size)
    experts = indices([e for e, rows in enumerate(padded) for _ in range(len(rows) // group_size)])

    def reference() -> Tensor:
        expected = empty(m * top, n, dtype=torch.float32)
        for expert, rows in enumerate(members):
            expected[rows] = x[rows // top].float() @ weight[expert].float().T
        return expected

    ours = Call("moe_matmul", (x, weight, groups, experts), {"y": y}, f"TOP={top} TM={group_size}")
    peers = [triton_peer(triton_matmul.mixture_of_experts(x, weight, groups, experts, y))]
    return Race(ours, peers, against(reference), top * operations(shape))


def int4(shape: Shape) -> Race:
    m, n, k = shape
    x, scales, y = normal(m, k), normal(n, k // 128), empty(m, n)
    packed = torch.randint(-(2**31), 2**31, (n, k // 8), dtype=torch.int32, device=DEVICE)
    codes = (packed[:, :, None] >> indices(list(range(0, 32, 4))) & 15).view(n, -1, 128)
    weight = ((codes - 8).to(x.dtype) * scales[:, :, None]).view(n, k)
    ours = Call("int4_matmul", (x, packed.view(torch.uint32), scales), {"y": y}, tuned=True)
    peers = [
        triton_peer(triton_matmul.int4(x, packed, scales, y)),
        Peer("cuBLAS in bf16", lambda: torch.mm(x, weight.T, out=y)),
    ]
    return Race(ours, peers, against(lambda: x.float() @ weight.float().T), operations(shape))


def _row(name: str, group: str, make: partial[Race], *goals: Goal) -> Row:
    return Row(f"gemm/{name}", "TFLOP/s", list(goals), make, f"gemm-{group}")


def label(shape: Shape) -> str:
    return str(shape[0]) if len(set(shape)) == 1 else "x".join(map(str, shape))


_WIDE, _SKINNY = (4096, 14336, 4096), (16, 14336, 4096)
_BF16_ROWS = [
    _row(f"bf16-{label(shape)}", group, partial(matmul, shape, tuned=True), Goal("cuBLAS", 0.93))
    for group, shapes in (
        ("aligned", [cube(2048), cube(4096), cube(8192), _WIDE]),
        ("ragged", [(4000, 4040, 4072), _SKINNY]),
    )
    for shape in shapes
]
MEAN = Mean("gemm/geometric-mean", Goal("cuBLAS", 1), [row.name for row in _BF16_ROWS])
_CLOSE, _LEVEL = Goal("cuBLAS", 0.95), Goal("Triton", 1)
_UNTUNED_ROWS = [_row(f"untuned-{n}", "untuned", partial(matmul, cube(n)), _CLOSE) for n in (4096, 8192)]

ROWS = [
    *(replace(row, core=True) for row in _BF16_ROWS + _UNTUNED_ROWS),
    *(_row(f"{o}-4096", "untuned", partial(matmul, cube(4096), o), _CLOSE) for o in ("nn", "tn", "tt")),
    _row("f16-4096", "untuned", partial(matmul, cube(4096), dtype=torch.float16), _CLOSE),
    _row("sm80-4096", "untuned", partial(matmul, cube(4096), arch=80), Goal("cuBLAS")),
    _row("odd-4095", "odd", partial(matmul, cube(4095), tuned=True), _LEVEL),
    _row("fp8-8192", "types", partial(fp8, cube(8192)), Goal("cuBLAS", 0.9)),
    _row("tf32-4096", "types", partial(tf32, cube(4096), "tf32"), _LEVEL),
    _row("tf32-rounded-4096", "types", partial(tf32, cube(4096), "f32"), Goal("Triton", 0.9)),
    _row("linear-gelu", "untuned", partial(linear, _WIDE), Goal("matmul.tile", 0.93), Goal("PyTorch", 1)),
    _row("batched-16x2048", "moe", partial(batched, 16, cube(2048)), _CLOSE),
    _row("split-k-512x512x65536", "moe", partial(split_k, (512, 512, 65536)), Goal(BEST)),
    _row("moe-8-experts", "moe", partial(mixture_of_experts, 8, _WIDE), _LEVEL),
    _row(f"int4-{label(_SKINNY)}", "int4", partial(int4, _SKINNY), _LEVEL),
    _row("int4-2048x14336x4096", "int4", partial(int4, (2048, 14336, 4096)), _LEVEL),
]
