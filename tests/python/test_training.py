"""The example in examples/training."""

import runpy
import sys

import pytest

from harness import EXAMPLES

pytestmark = pytest.mark.no_asan


@pytest.fixture(scope="module")
def example(torch):
    return runpy.run_path(str(EXAMPLES / "training/train.py"))


def test_the_gradients_are_pytorchs(torch, example, place):
    torch.manual_seed(0)
    model = example["Model"]().to(place)
    tokens = torch.randint(16, (2, 70), device=place)
    ours = torch.autograd.grad(model(tokens), list(model.parameters()))
    model.uses_tilec = False
    for actual, expected in zip(
        ours, torch.autograd.grad(model(tokens), list(model.parameters())), strict=True
    ):
        assert (actual - expected).norm() < (1e-5 if place == "cpu" else 1e-2) * expected.norm()


def test_the_compiled_model_learns_as_pytorchs_does(torch, example, place, monkeypatch, capsys):
    torch.compiler.reset()
    steps = "10" if place == "cpu" else "100"
    monkeypatch.setattr(
        sys, "argv", ["train.py", "--device", place, "--steps", steps, "--compile", "aot_eager"]
    )
    with torch._dynamo.config.patch(recompile_limit=2):
        assert example["main"]() == 0
    losses = [float(line.split()[1]) for line in capsys.readouterr().out.splitlines()[1:-1]]
    assert losses[-1] < losses[0] * (1 if place == "cpu" else 0.5)
