"""Calls of tilec kernels, with settings spelled as the tuner spells them: "TM=128 stages=4"."""

import ast
import fcntl
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

from torch import Tensor

import tilec
from bench import ROOT
from bench.results import Score
from bench.timing import HANG_SECONDS, watchdog

HINTS = ("warps", "stages", "cluster", "occupancy", "copy", "split")
COMPILE_SECONDS = 100  # for a batch of the tuner's variants, on a busy machine
TURN_SECONDS = 300


@dataclass(frozen=True)
class Call:
    example: str  # a file in examples/, without its suffix
    arguments: tuple[Tensor | int | float, ...]
    outputs: dict[str, Tensor]
    settings: str = ""
    tuned: bool = False
    arch: int = 0
    alternatives: tuple[str, ...] = ()  # further settings to try; the fastest counts
    within: Callable[[Callable[[], Any]], Any] | None = None  # runs the launch it is given among others

    @property
    def path(self) -> Path:
        return ROOT / f"examples/{self.example}.tile"

    def launcher(self, more_settings: str = "") -> Callable[[], Any]:
        """Nothing is compiled before the launcher's first call."""
        settings = f"{self.settings} {more_settings}"

        @cache
        def prepared() -> tilec.Kernel:
            environment = {name: text for name, text in _split(settings).items() if name.startswith("TILEC_")}
            with mock.patch.dict(os.environ, environment):
                kernel = _kernel(self.path, settings, self.arch)
                kernel.prepare(*self.arguments, **self.outputs)
            return kernel

        def launch() -> Any:
            return prepared()(*self.arguments, **self.outputs)

        return partial(self.within, launch) if self.within else launch

    def describe(self, more_settings: str) -> Score:
        """All of a score that is known before timing."""
        settings = f"{self.settings} {more_settings}"
        report = _kernel(self.path, settings, self.arch).explain(*self.arguments, **self.outputs)
        estimate = None if self.within else report.get("estimated_microseconds")
        hinted = "@hint" in self.path.read_text("utf-8") or _split(settings).keys() & HINTS
        return Score(
            settings=more_settings,
            effort="hinted" if hinted else "",
            constants=" ".join(f"{name}={value}" for name, value in report.get("constants", {}).items()),
            estimate=estimate and estimate / 1e6,
        )

    def tune(self, scratch: Path) -> str:
        """Returns the winning settings. Tuners take turns on the GPU, but compile at the same time."""
        kernel = _kernel(self.path, self.settings, self.arch)
        batches_done = 0
        # A file lock is released when its holder is killed.
        with (scratch / "tuning.lock").open("w") as lock, watchdog(COMPILE_SECONDS) as allow:

            def take_turn(trial: tilec.Trial) -> None:
                nonlocal batches_done
                allow(TURN_SECONDS)
                fcntl.flock(lock, fcntl.LOCK_EX)
                batch_done = trial.done == trial.total
                batches_done += batch_done
                # The second batch is the large one to compile, and after it comes the race that decides.
                if batch_done and batches_done == 1:
                    fcntl.flock(lock, fcntl.LOCK_UN)
                allow(COMPILE_SECONDS if batch_done else HANG_SECONDS)

            winner = kernel.tune(*self.arguments, **self.outputs, progress=take_turn)
        return winner.settings if winner else ""


def _split(settings: str) -> dict[str, str]:
    words = [word.partition("=") for word in settings.split() if word != "defaults"]
    return {name: text for name, _, text in words}


def _value(text: str) -> object:
    try:
        return ast.literal_eval(text.capitalize())
    except ValueError:
        return text


@cache
def _kernel(path: Path, settings: str, arch: int) -> tilec.Kernel:
    named = _split(settings)
    package = _import_from(named.pop("package")) if "package" in named else tilec
    module = package.load(named.pop("source", path))
    kernel: tilec.Kernel = module[named.pop("kernel", next(iter(module)))]
    hints = {name: named.pop(name) for name in HINTS if name in named}
    constants = {name: _value(text) for name, text in named.items() if not name.startswith("TILEC_")}
    return (
        kernel.with_constants(**constants)
        .with_hints(**hints)
        .with_options(arch=arch or None, ignore_tuning=True)
    )


@cache
def _import_from(folder: str) -> Any:
    """Another build of the package, beside the one that is already imported."""
    with mock.patch.dict(sys.modules), mock.patch.object(sys, "path", [folder, *sys.path]):
        for name in [name for name in sys.modules if name.partition(".")[0] == "tilec"]:
            del sys.modules[name]
        sys.modules["torch"] = None  # type: ignore[assignment]  # its operators can be registered only once
        package = importlib.import_module("tilec")
    if not Path(package.__file__ or "").resolve().is_relative_to(Path(folder).resolve()):
        raise ImportError(f"{folder} holds no tilec package")
    return package
