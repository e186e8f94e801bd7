"""Runs kernel source, as text or a Path, on NumPy arrays: on the interpreter, the simulator or a GPU."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tilec
from harness import memory
from harness.mirror import Mirror, Mirrored, new_output

_HANG_SECONDS = 60 if os.environ.get("TILEC_TEST_SANITIZER") else 15


@functools.lru_cache(maxsize=64)
def _module(source):
    if isinstance(source, Path):
        return tilec.load(source, check=False)
    return tilec.compile(source, name="test.tile", check=False)


@dataclass(frozen=True)
class Device:
    kind: str  # "cpu", "sim" or "cuda"
    arch: str | None = None
    sanitize: bool = False

    def __str__(self):
        return f"{self.kind}-{self.arch}" if self.arch else self.kind

    def kernel(self, source, name=None, hints=None, options=None):
        """The tilec.Kernel that `run` would launch."""
        module = _module(source)
        if name is None:
            (name,) = module
        options = {"sanitize": self.sanitize} | (options or {})
        return module[name].with_hints(**hints or {}).with_options(arch=self.arch, **options)

    def run(self, source, /, *args, kernel=None, hints=None, options=None, **named):
        """Launches a kernel as a call from Python would, waits, and copies every array back.

        Arrays may have any strides and may overlap. Their addresses are kept modulo 256. Outputs that are
        left out start as SENTINEL bytes.
        """
        launch = self.kernel(source, kernel, hints, options)
        names = [parameter.name for parameter in launch.parameters]
        assert len(args) <= len(names), f"{launch.name} takes only {len(names)} arguments"
        named = dict(**dict(zip(names, args, strict=False)), **named)
        outputs = [parameter.name for parameter in launch.parameters if parameter.role == "output"]
        if any(named.get(name) is None for name in outputs):
            for name, output in zip(outputs, launch._infer(self.kind != "cpu", (), named), strict=True):
                if named.get(name) is None:
                    named[name] = new_output(*output)
        self._launch(launch, named)
        results = tuple(named[name] for name in outputs)
        return results[0] if len(results) == 1 else results or None

    def _launch(self, launch, named):
        stream = memory.CPU_STREAM if self.kind == "cpu" else memory.GPU_STREAM
        scalars = {parameter.name for parameter in launch.parameters if parameter.role == "scalar"}
        arrays = {name: x for name, x in named.items() if isinstance(x, np.ndarray) and name not in scalars}
        mirror = Mirror(stream, arrays.values())
        try:
            launch(**named | {name: Mirrored(mirror, array) for name, array in arrays.items()})
            memory.wait(stream, _HANG_SECONDS)
            mirror.copy_back()
        except tilec.KernelAssertionError:
            mirror.copy_back()  # a kernel carries on after a failed `assert`
            raise
        finally:
            mirror.free()


CPU = Device("cpu")
COMPILED = [Device(kind, arch) for kind in ("sim", "cuda") for arch in ("sm_80", "sm_90a")]
