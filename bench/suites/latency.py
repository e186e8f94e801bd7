"""What the host pays: for a launch, a compilation, a cached variant and the library itself."""

import itertools
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import triton

import tilec
from bench import BUILD, ROOT, timing
from bench.kernels import Call
from bench.peers import triton_attention, triton_matmul, triton_memory
from bench.race import Launcher, Race
from bench.results import OURS, Goal, Score
from bench.rows import Options, Row
from bench.suites import attention, gemm, memory
from bench.workers import Worker

Routine = Callable[[Options], dict[str, float]]

_serial_numbers = itertools.count()


@dataclass
class Measurement:
    run: Routine
    rehearse: Callable[[Options], object] | None
    work: float = 1

    def prepare(self, options: Options) -> dict[str, Score]:
        if self.rehearse:
            self.rehearse(options)
        return {}

    def measure(self, options: Options, prepared: dict[str, Score]) -> dict[str, Score]:
        return {name: Score(cost) for name, cost in self.run(options).items()}


def _host_medians(
    race: Race, launchers: Mapping[str, Launcher], rounds: int, batch: int = 1
) -> dict[str, float]:
    """The host's time for a call, in batches too short to fill the GPU's queue. Each batch is checked."""
    samples: dict[str, list[float]] = {name: [] for name in launchers}
    for _, (name, launch) in itertools.product(range(rounds), launchers.items()):
        race.poison_outputs()
        timing.synchronize(name)
        start = time.perf_counter()
        for _ in range(batch):
            answer = launch()
        samples[name].append((time.perf_counter() - start) / batch)
        if race.judge(answer) > race.tolerance:
            raise ArithmeticError(f"{name} gave a wrong answer")
    return {name: statistics.median(values) for name, values in samples.items()}


def _wanted(launchers: Mapping[str, Launcher], options: Options) -> Mapping[str, Launcher]:
    return {OURS: launchers[OURS]} if options.peers == "none" else launchers


def from_c(mode: str, options: Options) -> dict[str, float]:
    """Runs launch.c, which prints lines of NAME: SECONDS."""
    command = [str(BUILD / "bench/launch"), mode, str(ROOT / "examples/add.tile")]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=20).stdout
    return {name: float(cost) for name, cost in (line.split(":") for line in output.splitlines())}


def python_launch(options: Options) -> dict[str, float]:
    race = memory.add(4096)
    (a, b), c, add = race.ours.arguments, race.ours.outputs["c"], tilec.load(race.ours.path).add

    def through_triton() -> torch.Tensor:
        triton_memory.add_kernel[(4,)](a, b, c, 4096, 1024)
        return c

    launchers = {
        OURS: lambda: add(a, b, c=c),
        "Triton": through_triton,
        "PyTorch": lambda: torch.add(a, b, out=c),
    }
    return _host_medians(race, _wanted(launchers, options), rounds=25, batch=200)


def _load_and_launch(call: Call, suffix: object) -> Any:
    """Renames the kernel, since a process never loads the same CUDA C twice, whatever its source."""
    name = f"{call.example}_{suffix}"
    module = tilec.compile(call.path.read_text().replace(f"kernel {call.example}(", f"kernel {name}("))
    return module[name](*call.arguments, **call.outputs)


def _cold_calls(race: Race, kernel: triton.JITFunction, rounds: int, options: Options) -> dict[str, float]:
    peer = next(peer.launchers for peer in race.peers if peer.name == "Triton")
    assert isinstance(peer, Mapping)

    def cold_triton() -> Any:
        kernel.device_caches.clear()
        with triton.knobs.compilation.scope():
            triton.knobs.compilation.always_compile = True
            return next(iter(peer.values()))()

    def cold_tilec() -> Any:
        return _load_and_launch(race.ours, f"{os.getpid()}_{next(_serial_numbers)}")

    return _host_medians(race, _wanted({OURS: cold_tilec, "Triton": cold_triton}, options), rounds)


def first_call(example: str, options: Options) -> dict[str, float]:
    """From source to a queued launch. Triton keeps its compiled C launcher from the rehearsal."""
    if example == "add":
        return _cold_calls(memory.add(4096), triton_memory.add_kernel, 5, options)
    if example == "matmul":
        return _cold_calls(
            gemm.matmul(gemm.cube(1024), tuned=True), triton_matmul.persistent_kernel, 3, options
        )
    race = attention.dense(1, 1024, 128, False, False)
    return _cold_calls(race, triton_attention.attention_kernel, 3, options)


def first_of_process(options: Options) -> dict[str, float]:
    """Only valid in a process that has compiled nothing. Imports and the CUDA context are not counted."""
    triton.knobs.cache.dir = str(options.scratch / "empty-triton-cache")
    return _cold_calls(memory.add(4096), triton_memory.add_kernel, 1, options)


def disk_hit(_: Options) -> dict[str, float]:
    """From source to a queued launch, for kernels that another process has compiled."""
    race, suffixes = attention.dense(1, 1024, 128, False, False), itertools.count()
    return _host_medians(race, {OURS: lambda: _load_and_launch(race.ours, next(suffixes))}, 7)


def fill_disk_cache(options: Options) -> None:
    other = Worker(partial(disk_hit, options), timeout=60)
    other.ask()
    other.stop()


def generate_cuda(tiles: dict[str, int], _: Options) -> dict[str, float]:
    source, samples = (ROOT / "examples/attention.tile").read_text(), []
    for _round in range(9):
        start = time.perf_counter()
        tilec.compile(source, check=False).attention.emit("cuda", D=128, **tiles)
        samples.append(time.perf_counter() - start)
    return {OURS: statistics.median(samples)}


def library_size(options: Options) -> dict[str, float]:
    stripped = options.scratch / "libtilec.so"
    subprocess.run(["strip", "-o", stripped, BUILD / "libtilec.so"], check=True)
    return {OURS: stripped.stat().st_size}


def _warm(name: str, unit: str, run: Routine, goal: Goal) -> Row:
    return Row(f"latency/{name}", unit, [goal], partial(Measurement, run, run), "latency")


def _cold(
    name: str, unit: str, run: Routine, goal: Goal, rehearse: Callable[[Options], None] | None = None
) -> Row:
    """In a process that does not touch CUDA or a compiler while it prepares."""
    return Row(f"latency/{name}", unit, [goal], partial(Measurement, run, rehearse), "latency-cold")


ROWS = [
    _cold("c-launch", "µs", partial(from_c, "launch"), Goal("cuLaunchKernelEx", allowance=0.5e-6)),
    _warm("python-launch", "µs", python_launch, Goal("Triton", 2)),
    _cold("chain-as-dependent-graph", "µs", partial(from_c, "chain"), Goal("plain")),
    _warm(
        "attention-to-cuda-c",
        "ms",
        partial(generate_cuda, {"TM": 128, "TN": 128}),
        Goal(None, allowance=10e-3),
    ),
    _warm("attention-to-cuda-c-with-choices", "ms", partial(generate_cuda, {}), Goal(None)),
    _warm("first-call-add", "ms", partial(first_call, "add"), Goal("Triton", 1)),
    _warm("first-call-matmul", "ms", partial(first_call, "matmul"), Goal("Triton", 1 / 0.6)),
    _warm("first-call-attention", "ms", partial(first_call, "attention"), Goal("Triton", 1 / 0.6)),
    _cold("first-call-of-a-process", "ms", first_of_process, Goal("Triton")),
    _cold("disk-hit", "ms", disk_hit, Goal(None, allowance=3e-3), fill_disk_cache),
    _cold("stripped-library", "MB", library_size, Goal(None, allowance=2e6)),
]
