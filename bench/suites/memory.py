"""Memory-bound kernels beside PyTorch, Triton and torch.compile. Each array counts once as bytes moved."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from bench.data import DEVICE, empty, normal, size_in_bytes
from bench.judges import F32_TOLERANCE, Answer, against
from bench.kernels import Call
from bench.peers import triton_memory
from bench.race import Peer, Race, compiled, copy_peer, triton_peer
from bench.results import BEST, COPY, Goal
from bench.rows import Row

F32 = torch.float32
SUM_TOLERANCE = 2e-3  # the terms cancel, so the error is large beside the result


def _race(ours: Call, function: Callable[..., Answer], *peers: Peer) -> Race:
    """Judges by `function`, applied to the kernel's arguments in f32."""
    arrays = [x for x in ours.arguments if isinstance(x, Tensor)]
    judge = against(lambda: function(*(x.float() if x.is_floating_point() else x for x in arrays)))
    race = Race(ours, list(peers), judge, size_in_bytes(*arrays, *ours.outputs.values()))
    return replace(race, tolerance=F32_TOLERANCE) if arrays[0].dtype == F32 else race


def _beside_pytorch(ours: Call, function: Callable[..., Answer], *peers: Peer) -> Race:
    return _race(ours, function, Peer("PyTorch", partial(function, *ours.arguments)), *peers)


def _beside_compile(ours: Call, function: Callable[..., Answer]) -> Race:
    return _race(
        ours, function, Peer("torch.compile", lambda: compiled(function)(*ours.arguments), slow=True)
    )


def with_copy(make: Callable[[], Race]) -> Race:
    race = make()
    return replace(race, peers=[*race.peers, copy_peer(int(race.work))])


def add(n: int) -> Race:
    a, b, c = (normal(n, dtype=F32) for _ in range(3))
    triton = triton_peer(triton_memory.elementwise(triton_memory.add_kernel, a, b, c))
    return _beside_pytorch(Call("add", (a, b), {"c": c}), torch.add, triton)


def sqrt_ratio(n: int, kernel: str = "sqrt_ratio", settings: str = "") -> Race:
    """Also for other kernels that compute the same."""
    a, b, c = (normal(n, dtype=F32).abs_().add_(0.01) for _ in range(3))
    race = _race(Call(kernel, (a, b), {"c": c}, settings), lambda a, b: (a.sqrt() / b.sqrt()).sqrt_())
    if kernel == "sqrt_ratio":
        race.peers.append(triton_peer(triton_memory.elementwise(triton_memory.sqrt_ratio_kernel, a, b, c)))
    return race


def total(n: int) -> Race:
    ours = Call("sum", (normal(n, dtype=F32),), {"total": empty(1, dtype=F32)})
    return replace(_beside_pytorch(ours, lambda x: x.sum().view(1)), tolerance=SUM_TOLERANCE)


def softmax(m: int, n: int) -> Race:
    x, y = normal(m, n), empty(m, n)
    triton = triton_peer(triton_memory.softmax(x, y))
    return _beside_pytorch(Call("softmax", (x,), {"y": y}), partial(torch.softmax, dim=1), triton)


def layer_norm(m: int, n: int) -> Race:
    inputs, y = (normal(m, n), normal(n), normal(n)), empty(m, n)
    ours, triton = Call("layer_norm", inputs, {"y": y}), triton_peer(triton_memory.layer_norm(*inputs, y))
    return _beside_pytorch(ours, lambda x, w, b: functional.layer_norm(x, (n,), w, b), triton)


def rms_norm(m: int, n: int) -> Race:
    inputs, y = (normal(m, n), normal(n)), empty(m, n)
    ours, triton = Call("rms_norm", inputs, {"y": y}), triton_peer(triton_memory.rms_norm(*inputs, y))
    return _beside_pytorch(ours, lambda x, w: functional.rms_norm(x, (n,), w, 1e-5), triton)


def transpose(n: int) -> Race:
    x, y = normal(n, n, dtype=F32), empty(n, n, dtype=F32)
    triton = triton_peer(triton_memory.transpose(x, y))
    return _beside_pytorch(Call("transpose", (x,), {"y": y}), lambda x: x.T.contiguous(), triton)


def cumsum(n: int) -> Race:
    ours = Call("cumsum", (normal(n, n, dtype=F32),), {"y": empty(n, n, dtype=F32)})
    return _beside_pytorch(ours, partial(torch.cumsum, dim=1))


def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def swiglu(m: int, n: int) -> Race:
    return _beside_compile(Call("swiglu", (normal(m, n), normal(m, n)), {"y": empty(m, n)}), _swiglu)


def _rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    (front, back), cos, sin = x.chunk(2, -1), cos[:, None], sin[:, None]
    return torch.cat([front * cos - back * sin, back * cos + front * sin], -1).to(x.dtype)


def rope(tokens: int, heads: int, d: int) -> Race:
    x, angles = normal(tokens, heads, d), normal(tokens, d // 2, dtype=F32)
    return _beside_compile(Call("rope", (x, angles.cos(), angles.sin()), {"y": torch.empty_like(x)}), _rope)


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.float(), labels, reduction="none")


def cross_entropy(m: int, vocabulary: int) -> Race:
    inputs = normal(m, vocabulary), torch.randint(vocabulary, (m,), device=DEVICE)
    ours = Call("cross_entropy", inputs, {"loss": empty(m, dtype=F32)})
    return replace(_beside_compile(ours, _cross_entropy), tolerance=F32_TOLERANCE)


def _dropout(x: Tensor, p: float) -> Tensor:
    return functional.dropout(x, p)


def dropout(n: int, p: float = 0.25) -> Race:
    x, y = normal(n), empty(n)

    def judge(answer: Answer) -> float:
        """Contenders draw different numbers, so each is held to its own mask and to the share dropped."""
        kept = torch.as_tensor(answer) != 0
        share_error = abs(1 - int(kept.count_nonzero()) / n - p) / p
        return max(against(lambda: x.float() * kept / (1 - p))(answer), share_error)

    peers = [Peer("torch.compile", lambda: compiled(_dropout)(x, p), slow=True)]
    return Race(Call("dropout", (x, p, 1234), {"y": y}), peers, judge, size_in_bytes(x, y))


def _layer_norm_backward(dy: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    variance, mean = torch.var_mean(x.float(), 1, correction=0, keepdim=True)
    scale, grad = torch.rsqrt(variance + 1e-5), dy.float()
    normalized, g = (x - mean) * scale, grad * weight
    dx = (g - g.mean(1, keepdim=True) - normalized * (g * normalized).mean(1, keepdim=True)) * scale
    return dx.to(x.dtype), (grad * normalized).sum(0), grad.sum(0)


def layer_norm_backward(m: int, n: int) -> Race:
    outputs = {"dx": empty(m, n), "dweight": empty(n, dtype=F32), "dbias": empty(n, dtype=F32)}
    ours = Call("layer_norm_backward", (normal(m, n), normal(m, n), normal(n)), outputs)
    return _beside_compile(ours, _layer_norm_backward)


def _core(name: str, group: str, make: Callable[[], Race], *goals: Goal) -> Row:
    return Row(f"memory/{name}", "TB/s", [Goal(BEST, 0.98), *goals], make, f"memory-{group}", core=True)


def _row(name: str, group: str, make: Callable[[], Race], goal: Goal) -> Row:
    return Row(f"memory/{name}", "TB/s", [goal], make, f"memory-{group}")


_LEVEL, _COMPILED = Goal("Triton", 1), Goal("torch.compile", 1)

ROWS = [
    _core("add", "flat", partial(add, 2**28)),
    _core("sqrt-ratio", "flat", partial(sqrt_ratio, 2**28)),
    _core("sum", "flat", partial(total, 2**28)),
    *(
        _core(f"{make.__name__.replace('_', '-')}-{m}x{n}", make.__name__, partial(make, m, n))
        for make in (softmax, layer_norm, rms_norm)
        for m, n in ((32768, 4096), (8192, 32768))
    ),
    _core("transpose", "flat", partial(transpose, 16384)),
    _core("cumsum", "flat", partial(with_copy, partial(cumsum, 16384)), Goal(COPY, 0.9)),
    _row("stream", "flat", partial(with_copy, partial(sqrt_ratio, 2**28, "stream")), Goal(COPY, 0.93)),
    _row("softmax-131072x781", "odd", partial(softmax, 131072, 781), _LEVEL),
    _row("softmax-4096x50257", "odd", partial(softmax, 4096, 50257), _LEVEL),
    _row("softmax-2048x131072", "odd", partial(with_copy, partial(softmax, 2048, 131072)), Goal(COPY, 0.92)),
    _row("swiglu", "pointwise", partial(swiglu, 8192, 14336), _COMPILED),
    _row("rope", "pointwise", partial(rope, 32768, 32, 128), _COMPILED),
    _row("dropout", "pointwise", partial(dropout, 2**28), _COMPILED),
    _row("cross-entropy", "training", partial(cross_entropy, 4096, 128256), _COMPILED),
    _row("layer-norm-backward", "training", partial(layer_norm_backward, 32768, 4096), _COMPILED),
]
