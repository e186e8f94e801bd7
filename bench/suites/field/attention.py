"""Attention as models have it: backward, in fp8, with odd heads, through pages, latent and linear."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench.data import DEVICE, e4m3, empty, indices, normal, size_in_bytes
from bench.kernels import Call
from bench.peers import flash_linear, triton_paged
from bench.race import Peer, Race, triton_peer
from bench.suites.attention import reference
from bench.suites.field.common import race, row

F32 = torch.float32
FP8_TOLERANCE = 0.06  # the probabilities are rounded to three bits
Heads = tuple[int, int, int, int]  # batch, heads, length, D

_BACKENDS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "FlashAttention-2": SDPBackend.FLASH_ATTENTION}


def _attend(library: str, q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
    with sdpa_kernel(_BACKENDS[library]):
        return functional.scaled_dot_product_attention(q, k, v, **options)


def _expected(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    return reference(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), causal * q.shape[2])


def _operations(heads: Heads, causal: bool, products: int = 2) -> float:
    b, h, s, d = heads
    return 2 * products * b * h * s * s * d / (2 if causal else 1)


def _forward(ours: Call, heads: Heads, causal: bool, libraries: list[str]) -> Race:
    q, k, v = (torch.as_tensor(x) for x in ours.arguments)
    peers = [Peer(name, partial(_attend, name, q, k, v, is_causal=causal)) for name in libraries]
    return race(ours, peers, partial(_expected, q, k, v, causal), _operations(heads, causal))


def plain(heads: Heads) -> Race:
    inputs, outputs = (
        tuple(normal(*heads) for _ in "qkv"),
        {"o": empty(*heads), "lse": empty(*heads[:3], dtype=F32)},
    )
    ours = Call("attention/attention_plain", inputs, outputs, alternatives=("TN=64",))
    both = _forward(ours, heads, True, ["cuDNN"])
    # cuDNN is not asked for the log-sum-exp, so only o is judged.
    return replace(both, judge=lambda answer: both.judge(answer if isinstance(answer, Tensor) else answer[0]))


def padded_head(heads: Heads) -> Race:
    ours = Call("attention/attention_d96", tuple(normal(*heads) for _ in "qkv"), {"o": empty(*heads)})
    return _forward(ours, heads, True, ["cuDNN", "FlashAttention-2"])


def ampere(heads: Heads) -> Race:
    ours = Call("attention", tuple(normal(*heads) for _ in "qkv"), {"o": empty(*heads)}, arch=80)
    return _forward(ours, heads, False, ["FlashAttention-2"])


def fp8(h: int, s: int, d: int) -> Race:
    q, k, v = (e4m3(h, s, d) for _ in range(3))
    wide = [x[None].bfloat16() for x in (q, k, v)]
    ours = Call(
        "attention/attention_fp8", (q, k, v.mT.contiguous()), {"o": empty(h, s, d)}, alternatives=("TN=256",)
    )
    peers = [Peer("cuDNN in bf16", partial(_attend, "cuDNN", *wide))]
    return race(ours, peers, partial(reference, q, k, v), _operations((1, h, s, d), False), FP8_TOLERANCE)


def backward(heads: Heads) -> Race:
    """Causal, in five products. The time includes the launches before and after the main one."""
    (_, _, s, d), example = heads, "attention/attention_backward"
    q, k, v, dout = (normal(*heads) for _ in range(4))
    o, dq, dk, dv = (empty(*heads) for _ in range(4))
    lse, delta, sums = empty(*heads[:3], dtype=F32), empty(*heads[:3], dtype=F32), empty(*heads, dtype=F32)
    each_head = [(b, h) for b in range(heads[0]) for h in range(heads[1])]
    hidden = torch.ones(s, s, dtype=torch.bool, device=DEVICE).triu(1)

    def scores(at: tuple[int, int]) -> Tensor:
        return (q[at].float() * d**-0.5 @ k[at].float().T).masked_fill_(hidden, -torch.inf)

    for at in each_head:
        raw = scores(at)
        o[at], lse[at] = raw.softmax(1) @ v[at].float(), raw.logsumexp(1)

    def expected() -> list[Tensor]:
        dq, dk, dv = (empty(*heads, dtype=F32) for _ in range(3))
        for at in each_head:
            p, grad = scores(at).softmax(1), dout[at].float()
            dp = grad @ v[at].float().T
            ds = p * (dp - (p * dp).sum(1, keepdim=True)) * d**-0.5
            dq[at], dk[at], dv[at] = ds @ k[at].float(), ds.T @ q[at].float(), p.T @ grad
        return [dq, dk, dv]

    row_dots = Call(example, (o, dout), {"delta": delta}, "kernel=row_dots").launcher()
    narrow = Call(example, (sums,), {"dq": dq}, "kernel=narrow").launcher()

    def whole_pass(key_gradients: Callable[[], Any]) -> list[Tensor]:
        sums.zero_()
        row_dots()
        key_gradients()
        return [narrow(), dk, dv]

    @cache
    def forward(library: str) -> tuple[Tensor, list[Tensor]]:
        leaves = [x.detach().requires_grad_() for x in (q, k, v)]
        return _attend(library, *leaves, is_causal=True), leaves

    def by_library(library: str) -> tuple[Tensor, ...]:
        return tuple(torch.autograd.grad(*forward(library), dout, retain_graph=True))

    arguments = (q, k, v, dout, lse, delta, sums)
    ours = Call(example, arguments, {"dk": dk, "dv": dv}, "kernel=key_gradients", within=whole_pass)
    peers = [Peer(name, partial(by_library, name)) for name in _BACKENDS]
    return race(ours, peers, expected, _operations(heads, True, products=5))


def _page_table(batch: int, width: int) -> Tensor:
    return indices(torch.randperm(batch * width)).view(batch, width)


def latent(batch: int, heads: int, longest: int, page: int = 64) -> Race:
    """DeepSeek's MLA for one new token. Each sequence ends somewhere in the last eighth of its pages."""
    table, scale = _page_table(batch, longest // page), 192**-0.5
    q, pages, o = normal(batch, heads, 576), normal(table.numel(), page, 576), empty(batch, heads, 512)
    lengths = [longest - 97 * n % (longest // 8) for n in range(batch)]

    def expected() -> Tensor:
        keys = (pages[own].flatten(0, 1)[:length].float() for own, length in zip(table, lengths, strict=True))
        return torch.stack(
            [(q[b].float() @ k.T * scale).softmax(-1) @ k[:, :512] for b, k in enumerate(keys)]
        )

    inputs = (q, pages, table, indices(lengths))
    ours = Call(
        "attention/mla_decode",
        (*inputs, scale),
        {"o": o},
        alternatives=("TM=64 TN=64", "TM=64 TN=32", "TM=32 TN=64"),
    )
    peers = [triton_peer(triton_paged.latent(*inputs, scale, o))]
    return race(ours, peers, expected, 2 * heads * sum(lengths) * (576 + 512))


def prefill(heads: Heads, groups: int, page: int = 16) -> Race:
    b, h, s, d = heads
    table = _page_table(b, s // page)
    q, o, (k, v) = normal(b, s, h, d), empty(b, s, h, d), normal(2, table.numel(), page, groups, d)

    def unpaged(x: Tensor) -> Tensor:
        in_order = x.view(torch.int64).index_select(0, table.view(-1))  # wide elements copy fastest
        return in_order.view(x.dtype).view(b, s, groups, d).transpose(1, 2)

    def copy_then_cudnn() -> Tensor:
        arrays = q.transpose(1, 2), unpaged(k), unpaged(v)
        return _attend("cuDNN", *arrays, is_causal=True, enable_gqa=True).transpose(1, 2)

    def expected() -> Tensor:
        keys, values = (unpaged(x).repeat_interleave(h // groups, 1) for x in (k, v))
        return _expected(q.transpose(1, 2), keys, values, True).view(heads).transpose(1, 2)

    inputs = (q, k, v, table, indices([s] * b))
    ours = Call("attention/paged_prefill", inputs, {"o": o}, alternatives=("TN=64", "TN=16"))
    peers = [Peer("copy and cuDNN", copy_then_cudnn), triton_peer(triton_paged.prefill(*inputs, o))]
    return race(ours, peers, expected, _operations(heads, True))


def linear(heads: Heads) -> Race:
    batch, count, s, d = heads
    q, k, v, o = (normal(batch, s, count, d) for _ in range(4))
    g = functional.logsigmoid(normal(batch, s, count, dtype=F32) + 4)

    def expected() -> Tensor:
        wanted, hidden = (
            torch.empty_like(o, dtype=F32),
            torch.ones(s, s, dtype=torch.bool, device=DEVICE).triu(1),
        )
        for at in ((b, slice(None), h) for b in range(batch) for h in range(count)):
            gate = g[at].double().cumsum(0).float()
            decay = (gate[:, None] - gate).masked_fill_(hidden, -torch.inf).exp_()
            wanted[at] = (q[at].float() @ k[at].float().T * decay) @ v[at].float() * d**-0.5
        return wanted

    ours = Call("attention/linear_attention", (q, k, v, g), {"o": o}, alternatives=("TV=128",))
    peers = [flash_linear.attention(q, k, v, g)]
    return race(ours, peers, expected, size_in_bytes(q, k, v, g, o))


_USUAL = (4, 16, 4096, 128)
ROWS = [
    row("attention-backward", "TFLOP/s", "attention", partial(backward, _USUAL), "cuDNN", 1),
    row("attention-fp8", "TFLOP/s", "attention", partial(fp8, 32, 8192, 128), "cuDNN in bf16", 1.45),
    row("attention-plain", "TFLOP/s", "attention", partial(plain, _USUAL), "cuDNN", 0.8),
    row("attention-d96", "TFLOP/s", "attention", partial(padded_head, (2, 32, 4096, 96)), "cuDNN", 1.35),
    row("ampere-attention", "TFLOP/s", "ampere", partial(ampere, _USUAL), "FlashAttention-2", 1.03),
    row("mla-decode", "TFLOP/s", "mla", partial(latent, 64, 128, 4096), "Triton", 2.1),
    row("paged-prefill", "TFLOP/s", "prefill", partial(prefill, (2, 32, 4096, 128), 8), "copy and cuDNN", 1),
    row("linear-attention", "TB/s", "linear", partial(linear, _USUAL), flash_linear.NAME, 2),
]
