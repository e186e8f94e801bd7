"""Calls of tilec kernels, with settings spelled as the tuner spells them: "TM=128 stages=4"."""

import ast
import contextlib
import fcntl
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

from torch import Tensor

import tilec
from bench import ROOT
from bench.timing import watchdog

HINTS = ("warps", "stages", "cluster", "occupancy", "copy")
TRIAL_SECONDS = 40  # for one step of the tuner, which may compile many variants on a busy machine


@dataclass(frozen=True)
class Call:
    example: str  # a file in examples/, without its suffix
    arguments: tuple[Tensor | int | float, ...]
    outputs: dict[str, Tensor]
    settings: str = ""
    tuned: bool = False
    arch: int = 0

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

        return lambda: prepared()(*self.arguments, **self.outputs)

    def tune(self, scratch: Path) -> str:
        """Returns the winning settings."""
        kernel = _kernel(self.path, self.settings, self.arch, "a tuner's copy")
        # Stopping at the first trial compiles the search space while another row has the GPU.
        kernel.tune(*self.arguments, **self.outputs, progress=lambda _: False)
        with _exclusively(scratch / "tuning.lock"), watchdog(TRIAL_SECONDS) as restart:
            winner = kernel.tune(*self.arguments, **self.outputs, progress=lambda _: restart())
        return winner.settings if winner else ""


def _split(settings: str) -> dict[str, str]:
    return {name: text for name, _, text in (word.partition("=") for word in settings.split())}


def _value(text: str) -> object:
    try:
        return ast.literal_eval(text.capitalize())
    except ValueError:
        return text


@cache
def _kernel(path: Path, settings: str, arch: int, remark: str = "") -> tilec.Kernel:
    named = _split(settings)
    package = _import_from(named.pop("package")) if "package" in named else tilec
    source = Path(named.pop("source", path))
    # Caches and tuning records go by the text, so a comment keeps an untuned call from meeting a record,
    # and an experiment from meeting the code of another.
    module = package.compile(f"{source.read_text()}// {remark or settings}\n", name=source.name)
    kernel: tilec.Kernel = module[next(iter(module))]
    hints = {name: named.pop(name) for name in HINTS if name in named}
    constants = {name: _value(text) for name, text in named.items() if not name.startswith("TILEC_")}
    return kernel.with_constants(**constants).with_hints(**hints).with_options(arch=arch or None)


@cache
def _import_from(folder: str) -> Any:
    """Another build of the package, beside the one that is already imported."""
    with mock.patch.dict(sys.modules), mock.patch.object(sys, "path", [folder, *sys.path]):
        for name in [name for name in sys.modules if name.partition(".")[0] == "tilec"]:
            del sys.modules[name]
        package = importlib.import_module("tilec")
    if not Path(package.__file__ or "").resolve().is_relative_to(Path(folder).resolve()):
        raise ImportError(f"{folder} holds no tilec package")
    return package


@contextlib.contextmanager
def _exclusively(lock: Path) -> Iterator[None]:
    """A file lock, since that is released when its holder is killed."""
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
