"""Makes each kind of the benchmark's races at a small size on the CPU, and prints how each contender failed.

It is a program because PyTorch is slow to import, and the rows change its settings.
"""

import importlib.util
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

os.environ["TILEC_BENCH_DEVICE"] = "cpu"
# Triton's kernels are only defined here, and never run.
if not importlib.util.find_spec("triton"):
    for name in "triton", "triton.language", "triton.tools.tensor_descriptor":
        sys.modules[name] = mock.MagicMock()

import torch

from bench import suites, timing
from bench.peers.torch_llama import Shapes
from bench.rows import Options
from bench.suites import attention, gemm, llama, memory, shapes, sweep
from bench.suites.field import algorithms, products
from bench.suites.field import attention as field_attention

SHAPE, HEADS = (40, 72, 256), (1, 2, 144, 32)
SMALL = {
    shapes.product: (SHAPE, False),
    gemm.matmul: (SHAPE,),
    gemm.fp8: (SHAPE,),
    gemm.tf32: (SHAPE, "f32"),
    gemm.linear: (SHAPE,),
    gemm.batched: (2, SHAPE),
    gemm.split_k: (SHAPE,),
    gemm.mixture_of_experts: (3, SHAPE),
    gemm.int4: (SHAPE,),
    attention.dense: (1, 20, 128, True, False),
    attention.windowed: (1, 20, 128, 8, 50.0),
    attention.packed: ([3, 20], 128),
    attention.paged: (2, 128),
    memory.add: (5000,),
    memory.sqrt_ratio: (5000,),
    memory.total: (5000,),
    memory.softmax: (3, 100),
    memory.layer_norm: (3, 100),
    memory.rms_norm: (3, 100),
    memory.transpose: (70,),
    memory.with_copy: (lambda: memory.cumsum(70),),
    memory.swiglu: (3, 100),
    memory.rope: (3, 4, 32),
    memory.dropout: (2**18,),
    memory.cross_entropy: (3, 5000),
    memory.layer_norm_backward: (3, 100),
    sweep.point: (5000, 512, 2),
    llama.gate_and_up: (Shapes(1, 64, 96, 2, 1, 10),),
    field_attention.backward: (HEADS,),
    field_attention.fp8: HEADS[1:],
    field_attention.plain: (HEADS,),
    field_attention.padded_head: ((1, 2, 135, 96),),
    field_attention.ampere: (HEADS,),
    field_attention.latent: (2, 20, 128),
    field_attention.prefill: (HEADS, 1),
    field_attention.linear: (HEADS,),
    products.fp8_blocks: (SHAPE, True),
    products.mxfp4: (SHAPE,),
    products.linear_residual: (SHAPE,),
    products.full_precision: (SHAPE, torch.float64),
    products.ampere: (72,),
    products.convolution: (2, 9, 19, 24, 40),
    algorithms.histogram: (9001,),
    algorithms.sort: (3, 50),
    algorithms.top_k: (2, 9001, 50),
    algorithms.prefix_sum: (40001,),
    algorithms.fft: (5,),
    algorithms.spmv: (301, 100, 128),
    algorithms.stencil: (5, 11, 131),
    algorithms.causal_convolution: (2, 45, 150, 4),
}


def latest_is_fastest(launchers, *_):
    """Stands in for the GPU's clock."""
    return {name: 1 / (1 + index) for index, name in enumerate(launchers)}


def main():
    timing.medians, timing.synchronize = latest_is_fastest, lambda culprit: None
    torch.manual_seed(0)
    races = [row for row in suites.ROWS if not row.name.startswith(("latency/", "llama/decode"))]
    options, report = Options(Path(), seconds=0, tune=False, peers="quick"), {}
    for make in dict.fromkeys(row.make.func for row in races):
        race = make(*SMALL[make])
        scores = race.measure(options, race.prepare(options))
        report[f"{make.__module__}.{make.__name__}"] = {name: score.failure for name, score in scores.items()}
    experiment, race = replace(options, experiments=("TILE=256",)), memory.add(5000)
    report["--try"] = {
        name: score.failure for name, score in race.measure(experiment, race.prepare(experiment)).items()
    }
    print(json.dumps(report))


main()
