"""The kernels of flash-linear-attention (`pip install fla-core`), which is imported only when they run."""

import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from unittest import mock

import triton
from torch import Tensor

from bench.peers import Launchers
from bench.race import Peer

NAME = "flash-linear-attention"
COMPILERS = 6


def _rehearse(launch: Callable[[], Tensor]) -> Tensor:
    """Compiles all that Triton's autotuner will try, dozens of kernels, side by side.

    It leaves the choice among them to the next launch, which has the GPU to itself.
    """
    tuners, prune = [], triton.runtime.Autotuner.prune_configs

    def compile_all(tuner: Any, keywords: dict[str, Any]) -> list[Any]:
        tuners.append(tuner)
        configs = prune(tuner, keywords)
        with ThreadPoolExecutor(COMPILERS) as pool, triton.AsyncCompileMode(pool, ignore_errors=True):
            for config in configs:
                tuner.fn.run(**tuner.nargs | keywords | config.all_kwargs() | {"warmup": True})
        return list(configs[:1])

    with mock.patch.object(triton.runtime.Autotuner, "prune_configs", compile_all):
        try:
            return launch()
        finally:
            for tuner in tuners:
                tuner.cache.clear()


def _peer(launchers: Launchers) -> Peer:
    rehearsals = {name: partial(_rehearse, launch) for name, launch in launchers.items()}
    return Peer(NAME, launchers, slow=True, rehearsals=rehearsals)


def _output(module: str, function: str, *arguments: Tensor, **named: str) -> Tensor:
    output: Tensor = getattr(importlib.import_module(module), function)(*arguments, **named)[0]
    return output


def attention(q: Tensor, k: Tensor, v: Tensor, g: Tensor) -> Peer:
    functions = ("chunk_simple_gla", "fused_chunk_simple_gla")
    return _peer({name: partial(_output, "fla.ops.simple_gla", name, q, k, v, g) for name in functions})


def causal_convolution(x: Tensor, weight: Tensor, bias: Tensor) -> Peer:
    module = "fla.modules.causal_conv1d"
    return _peer({"": partial(_output, module, "causal_conv1d", x, weight, bias, activation="silu")})
