"""Drivers, NVRTCs and GPUs other than the ones at hand, as the simulator poses as them."""

import os
import shutil
import sys

import pytest

from harness import BUILD, ROOT, real_environment, run_cli, run_program
from harness.paths import SIMULATOR

pytestmark = pytest.mark.no_asan

KERNELS = ROOT / "tests/release/examples"
ADD = ["run", KERNELS / "add.tile", "-D", "N=4", "--device", "cuda"]


def run_python(script, env):
    env = env | {"PYTHONPATH": f"{BUILD}/python:{ROOT}/tests", "TILEC_BUILD": str(BUILD)}
    prelude = "from pathlib import Path\nimport numpy as np\nfrom harness import devices\n"
    sim = "sim = next(d for d in devices.COMPILED if d.kind == 'sim')\n"
    return run_program(sys.executable, "-c", prelude + sim + script, env=env, cwd=KERNELS)


def test_ptx_must_not_be_newer_than_the_driver(simulated):
    newer = simulated | {"TILEC_SIM_DRIVER_VERSION": "13000", "TILEC_SIM_NVRTC_VERSION": "13050"}
    run_cli(*ADD, env=newer)  # a cubin loads
    message = run_cli(*ADD, "--arch", "sm_80", env=newer, status=1).stderr
    assert "the driver is for CUDA 13.0, and cannot load PTX from NVRTC 13.5" in message
    run_cli(*ADD, "--arch", "sm_80", env=newer | {"TILEC_SIM_NVRTC_VERSION": "13000"})


def test_a_cubin_must_not_be_of_a_later_major_version(simulated):
    env = simulated | {"TILEC_SIM_DRIVER_VERSION": "12080", "TILEC_SIM_NVRTC_VERSION": "13000"}
    assert "CUDA 12.8, and cannot load a cubin from NVRTC 13.0" in run_cli(*ADD, env=env, status=1).stderr


@pytest.mark.parametrize(("flags", "older"), [([], "12080"), (["--arch", "sm_80"], "13000")])
def test_a_cache_from_a_newer_installation(flags, older, simulated):
    run_cli(*ADD, *flags, env=simulated | {"TILEC_SIM_DRIVER_VERSION": "13050"})
    run_cli(*ADD, *flags, env=simulated | {"TILEC_SIM_DRIVER_VERSION": older})


def test_a_cache_serves_another_driver_without_nvrtc(simulated):
    run_cli(*ADD, env=simulated | {"TILEC_SIM_DRIVER_VERSION": "12080"})
    run_cli(*ADD, env=simulated | {"TILEC_SIM_DRIVER_VERSION": "13000", "TILEC_NVRTC": "/nowhere"})


@pytest.fixture(scope="module")
def nvrtc_12_0():
    """scripts/setup.sh installs it."""
    path = ROOT / ".tools/nvrtc-12.0/nvidia/cuda_nvrtc"
    if not path.exists():
        pytest.skip("needs NVRTC 12.0: run `make test`")
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        "split_k_matmul.tile --arch sm_90a --align 8 --emit cubin",
        "softmax.tile -D N=131072 --arch sm_90a --emit ptx",
        "fp8_matmul.tile --arch sm_89 --emit cubin",
    ],
)
def test_what_nvrtc_12_0_lacks_is_named(arguments, nvrtc_12_0, tmp_path):
    env = real_environment(TILEC_NVRTC=nvrtc_12_0 / "lib/libnvrtc.so.12", TILEC_CACHE_DIR=tmp_path)
    result = run_cli("compile", *arguments.split(), "-o", tmp_path / "out", env=env, cwd=KERNELS, status=1)
    assert "needs NVRTC 12.1 or later, but found 12.0" in result.stderr


def test_another_nvrtc_is_sought_for_the_driver(simulated, nvrtc_12_0, tmp_path):
    """The first on the loader's path claims to be too new, so the one under CUDA_HOME compiles."""
    shutil.copy(SIMULATOR, tmp_path / "libnvrtc.so.12")
    env = simulated | {"TILEC_SIM_DRIVER_VERSION": "12000", "TILEC_SIM_NVRTC_VERSION": "12090"}
    env |= {"TILEC_NVRTC": "", "LD_LIBRARY_PATH": str(tmp_path), "CUDA_HOME": str(nvrtc_12_0)}
    assert ".version 8.0" in run_cli("compile", KERNELS / "add.tile", "--emit", "ptx", env=env).stdout


def test_carveout_on_an_older_driver(simulated):
    script = """
a = np.ones(8, np.float32)
for percent in (50, 0):
    assert (sim.run(Path("add.tile").read_text(), a, a, options={"carveout_percent": percent}) == 2).all()
"""
    run_python(script, simulated | {"TILEC_SIM_DRIVER_VERSION": "12040"})


def test_small_strided_arrays_on_blackwell(simulated):
    script = """
a = np.ones((64, 128), np.float16)[:, :64]
source = Path("matmul.tile").read_text()
c = devices.Device("sim", "sm_100").run(source, a, a, TM=64, TN=64, hints={"copy": "tma"})
assert (c == 64).all()
"""
    run_python(script, simulated | {"TILEC_SIM_ARCH": "100"})


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("/dev/zero", path)])
def test_odd_files_in_the_cache_are_replaced(make, simulated, cache):
    run_cli(*ADD, env=simulated)
    good = {entry: entry.read_bytes() for entry in (cache / "compiled").iterdir()}
    for entry in good:
        entry.unlink()
        make(entry)
    run_cli(*ADD, env=simulated, timeout=30)
    assert all(entry.is_file() and entry.read_bytes() == data for entry, data in good.items())


def test_workspaces_on_the_simulator(simulated):
    run_program(BUILD / "tests/runtime/test_gpu_workspaces", env=simulated)


def test_a_cluster_that_the_gpu_cannot_hold(simulated):
    command = ["run", KERNELS / "softmax.tile", "-DT=f32", "-DM=1", "-DN=131072", "--device", "cuda"]
    result = run_cli(*command, "--check", env=simulated | {"TILEC_SIM_CLUSTER": "4"})
    assert "y: f32[1, 131072]" in result.stdout
