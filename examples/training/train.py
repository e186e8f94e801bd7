"""Trains a transformer block whose norm and attention are tilec kernels, beside the same block in PyTorch.

The task is to repeat the previous token, which takes attention. Each step has another sequence length.
It fails if the two losses part.
"""

import argparse
import copy
import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import tilec

VOCABULARY, LONGEST, WIDTH, HEADS, BATCH = 16, 80, 64, 2, 4
EPS = 1e-5

kernels = tilec.load(Path(__file__).with_name("block.tile"))


class Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return kernels.norm(x, weight, EPS)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        return kernels.norm_backward(dy, *ctx.saved_tensors, EPS)


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        o, lse = kernels.attention(q, k, v)
        ctx.save_for_backward(q, k, v, o, lse)
        return o

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dq, dk, dv = kernels.attention_backward(dout, *ctx.saved_tensors)
        return dq.to(dk.dtype), dk, dv


class Model(nn.Module):
    """One block between an embedding and a head."""

    def __init__(self) -> None:
        super().__init__()
        self.uses_tilec = True
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.attention_gain, self.mlp_gain = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))
        self.qkv, self.merge = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def norm(self, x: Tensor, gain: Tensor) -> Tensor:
        if self.uses_tilec:
            return Norm.apply(x.flatten(0, 1), gain).view(x.shape)
        return functional.rms_norm(x, [WIDTH], gain, EPS)

    def attend(self, x: Tensor) -> Tensor:
        heads = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        q, k, v = heads.bfloat16() if x.is_cuda else heads
        if self.uses_tilec:
            o = Attention.apply(q, k, v)
        else:
            o = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.merge(o.transpose(1, 2).flatten(2).float())

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.tokens(tokens) + self.positions(torch.arange(tokens.shape[1], device=tokens.device))
        x = x + self.attend(self.norm(x, self.attention_gain))
        x = x + self.mlp(self.norm(x, self.mlp_gain))
        return functional.cross_entropy(self.head(x[:, 1:]).flatten(0, 1), tokens[:, :-1].flatten())


def train(model: Any, batches: list[Tensor]) -> list[float]:
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    losses = []
    for tokens in batches:
        loss = model(tokens)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--compile", metavar="BACKEND", help="of torch.compile, such as inductor")
    options = parser.parse_args()

    torch.manual_seed(0)
    ours = Model().to(options.device)
    theirs = copy.deepcopy(ours)
    theirs.uses_tilec = False
    if options.compile:
        ours.compile(fullgraph=True, backend=options.compile)
    lengths = torch.randint(LONGEST // 4, LONGEST + 1, [options.steps]).tolist()
    batches = [torch.randint(VOCABULARY, [BATCH, length]).to(options.device) for length in lengths]

    losses = list(zip(train(ours, batches), train(theirs, batches), strict=True))
    print("step   tilec  PyTorch")
    for step, (loss, reference) in enumerate(losses, 1):
        if step == 1 or step % 10 == 0:
            print(f"{step:4} {loss:7.4f} {reference:8.4f}")
    gap = torch.tensor(losses).diff().abs().max().item()
    print(f"the losses differ by at most {gap:.1e}")
    # On a GPU the attention is in bf16, and the two round differently.
    return 0 if gap < (1e-3 if options.device == "cpu" else 5e-2) else 1


if __name__ == "__main__":
    sys.exit(main())
