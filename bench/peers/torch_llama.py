"""Llama in PyTorch with stacked projections and a static cache, as fast batch-1 implementations have it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import linear, rms_norm, silu

from bench.data import DEVICE, normal, size_in_bytes

EPSILON = 1e-5
ROPE_THETA = 500000.0

Layer = tuple[Tensor, ...]  # in the order of `_layer`'s unpacking


@dataclass(frozen=True)
class Shapes:
    layers: int
    width: int
    mlp_width: int
    heads: int
    kv_heads: int
    vocabulary: int

    @property
    def head_size(self) -> int:
        return self.width // self.heads


class Model:
    """Seeded random weights, with tied embeddings."""

    def __init__(self, shapes: Shapes) -> None:
        def projection(rows: int, columns: int) -> Tensor:
            return normal(rows, columns).mul_(columns**-0.5)

        def gain() -> Tensor:
            return 1 + normal(width) / 8

        torch.manual_seed(0)
        width, mlp_width = shapes.width, shapes.mlp_width
        head_rows = (shapes.heads + 2 * shapes.kv_heads) * shapes.head_size
        matrices = (head_rows, width), (width, width), (2 * mlp_width, width), (width, mlp_width)
        self.shapes = shapes
        self.embedding, self.final_gain = projection(shapes.vocabulary, width), gain()
        self.layers = [(gain(), gain(), *(projection(*m) for m in matrices)) for _ in range(shapes.layers)]

    @property
    def size_in_bytes(self) -> int:
        return size_in_bytes(self.embedding, self.final_gain, *(x for layer in self.layers for x in layer))

    def named_tensors(self) -> dict[str, Tensor]:
        """As a Hugging Face checkpoint names them."""
        key_rows = self.shapes.kv_heads * self.shapes.head_size
        names = ["input_layernorm", "post_attention_layernorm", *(f"self_attn.{x}_proj" for x in "qkvo")]
        names += [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
        tensors = {"embed_tokens": self.embedding, "norm": self.final_gain}
        for index, (*gains, heads, out, gate_and_up, down) in enumerate(self.layers):
            parts = (
                *gains,
                *heads.split([self.shapes.width, key_rows, key_rows]),
                out,
                *gate_and_up.chunk(2),
                down,
            )
            tensors |= {f"layers.{index}.{name}": part for name, part in zip(names, parts, strict=True)}
        return {f"model.{name}.weight": tensor for name, tensor in tensors.items()}


def _norm(x: Tensor, gain: Tensor) -> Tensor:
    return rms_norm(x, gain.shape, gain, EPSILON)


def _layer(
    x: Tensor, layer: Layer, cached: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, bias: Tensor
) -> Tensor:
    attention_gain, mlp_gain, heads, out, gate_and_up, down = layer
    _, groups, capacity, size = cached.shape
    projected = linear(_norm(x, attention_gain), heads).view(len(x), -1, size).transpose(0, 1)
    front, back = projected[:-groups].chunk(2, -1)
    turned = torch.cat([front * cos - back * sin, back * cos + front * sin], -1)
    cached[0, :, positions], cached[1, :, positions] = turned[-groups:], projected[-groups:]
    scores = turned[:-groups].reshape(groups, -1, size) @ cached[0].mT
    weights = (scores.view(-1, len(x), capacity) * size**-0.5 + bias).softmax(-1)
    attended = (weights.view(groups, -1, capacity) @ cached[1]).view(-1, len(x), size)
    x = x + linear(attended.transpose(0, 1).flatten(1), out)
    gate, up = linear(_norm(x, mlp_gain), gate_and_up).chunk(2, -1)
    return x + linear(silu(gate) * up, down)


@cache
def compiled_layer() -> Callable[..., Tensor]:
    """One layer for all compiles in seconds, not minutes. The option turns products into reductions."""
    layer: Callable[..., Tensor] = torch.compile(
        _layer, dynamic=False, fullgraph=True, options={"coordinate_descent_tuning": True}
    )
    return layer


class Sequence:
    """Tokens and their cache, computed in `dtype`."""

    def __init__(
        self, model: Model, tokens: list[int], capacity: int, dtype: torch.dtype = torch.bfloat16
    ) -> None:
        shapes = model.shapes
        self._model, self._dtype = model, dtype
        self._places = torch.arange(capacity, device=DEVICE)
        frequencies = ROPE_THETA ** (-torch.arange(0, shapes.head_size, 2, device=DEVICE) / shapes.head_size)
        angles = self._places[:, None] * frequencies
        self._cos, self._sin = angles.cos().to(dtype), angles.sin().to(dtype)
        self._bias = torch.where(self._places <= self._places[:, None], 0, -torch.inf).to(dtype)
        extents = (2, shapes.kv_heads, capacity, shapes.head_size)
        self._caches = [torch.zeros(extents, dtype=dtype, device=DEVICE) for _ in model.layers]
        self.tokens = torch.tensor(tokens + [0] * (capacity - len(tokens)), device=DEVICE)
        self.position = torch.zeros(1, dtype=torch.int64, device=DEVICE)

    def logits(self, count: int, layer: Callable[..., Tensor] = _layer) -> Tensor:
        """Reads the next `count` tokens."""
        positions, embedding = self.position + self._places[:count], self._model.embedding.to(self._dtype)
        x = embedding[self.tokens[positions]]
        by_position = positions, self._cos[positions], self._sin[positions], self._bias[positions]
        for weights, cached in zip(self._model.layers, self._caches, strict=True):
            x = layer(x, tuple(weight.to(self._dtype) for weight in weights), cached, *by_position)
        self.position += count
        return linear(_norm(x, self._model.final_gain.to(self._dtype)), embedding)

    def step(self, count: int = 1, layer: Callable[..., Tensor] = _layer) -> None:
        """Appends the likeliest token to those read."""
        token = self.logits(count, layer)[-1:].argmax(-1)
        self.tokens[self.position] = token
