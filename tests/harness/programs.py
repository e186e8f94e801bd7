"""Runs the tilec command and the other programs of the build."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from harness.paths import BUILD, ROOT, SIMULATOR

# Kept apart because the test process points its own environment at the simulator.
_real_environment = dict(os.environ)

# Only Python needs ASan preloaded. A finding must not pass for the exit status of an ordinary error.
if "libasan" in _real_environment.get("LD_PRELOAD", ""):
    del _real_environment["LD_PRELOAD"]
    _real_environment |= {
        "ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "exitcode=99",
    }
    # ASan's dlopen ignores the rpath that leads to the NVRTC wheel.
    if (ROOT / ".tools/cuda").exists():
        _real_environment["CUDA_HOME"] = str(ROOT / ".tools/cuda")


def use_scratch_folder(folder):
    """Keeps what the tests compile and tune out of the user's cache."""
    _real_environment["TILEC_CACHE_DIR"] = str(folder / "cache")
    _real_environment["XDG_CACHE_HOME"] = str(folder)


def real_environment(**changes):
    """The environment in which a program finds this machine's own driver and NVRTC."""
    return _real_environment | {name: str(value) for name, value in changes.items()}


def simulator_environment(**changes):
    """The environment in which a program takes the simulator for a GPU."""
    cache = _real_environment["TILEC_CACHE_DIR"] + "-simulator"
    simulated = {"TILEC_CUDA_DRIVER": SIMULATOR, "TILEC_NVRTC": SIMULATOR, "TILEC_CACHE_DIR": cache}
    return real_environment(**simulated | changes)


def run_program(*command, status=0, env=None, **options):
    """Runs a command and checks its exit status, unless `status` is None. Returns the CompletedProcess."""
    command = [str(word) for word in command]
    options = {"text": True, "errors": "replace", "timeout": 300} | options
    result = subprocess.run(command, capture_output=True, env=env or real_environment(), **options)
    assert status in (None, result.returncode), (
        f"{shlex.join(command)} exited with {result.returncode}, not {status}\n{result.stdout}{result.stderr}"
    )
    return result


def run_cli(*arguments, **options):
    return run_program(BUILD / "tilec", *arguments, **options)


def _run_cli_on(source, command, *flags, env=None):
    if isinstance(source, Path):
        return run_cli(command, source, *flags, env=env).stdout
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.tile").write_text(source)
        return run_cli(command, "test.tile", *flags, cwd=folder, env=env).stdout


def explain(source, *flags, ptxas=False):
    """The report of `tilec explain --json` for source text or a Path. ptxas's part takes a compilation."""
    env = real_environment() if ptxas else real_environment(TILEC_COMPILE="never")
    return json.loads(_run_cli_on(source, "explain", "--json", *flags, env=env))


def emit(source, form, *flags):
    """The output of `tilec compile --emit FORM` for source text or a Path."""
    return _run_cli_on(source, "compile", "--emit", form, *flags)
