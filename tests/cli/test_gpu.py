"""The commands that use a GPU, on the simulator and on a real one."""

import json
import re

import numpy as np
import pytest

from harness import real_environment, simulator_environment

# sm_count() is one of the few things in which the interpreter may differ from a GPU.
DIFFERENT = """
kernel different() -> (y: f32[2, 2]) grid 1 {
    store(y, [1, 0], 1000 + sm_count());
}
"""


@pytest.fixture
def env(compiled):
    return real_environment() if compiled.kind == "cuda" else simulator_environment(TILEC_SIM_SMS=7)


def test_run_in_fortran_order_with_a_check(folder, compiled, env):
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 72, 72)).astype(np.float16)
    folder.save(a=np.asfortranarray(a), b=b)
    flags = f"--arch {compiled.arch} -D TM=64 -D TN=64 --check"
    result = folder.tilec(f"run examples/matmul.tile a=a.npy b=b.npy -o c=c.npy {flags}", env=env)
    assert "using --device cuda" in result.stderr
    assert "c matches the interpreter exactly" in result.stderr
    np.testing.assert_array_equal(folder.load("c"), a @ b)


def test_check_finds_a_difference(folder, compiled, env):
    folder.write("k.tile", DIFFERENT)
    run = f"run k.tile --device cuda --arch {compiled.arch} --check"
    error = folder.error(f"{run} -o y=y.npy", env=env)
    assert "y differs from the interpreter in 1 of 4 elements" in error
    assert re.search(r"y\[1, 0\] is 1\d+\., but the interpreter gives 1\d+\.", error)
    assert "largest relative error" in folder.tilec(f"{run} --tolerance 0.5", env=env).stderr


@pytest.mark.no_asan
def test_code_for_an_older_gpu_fits_the_one_that_is_present(folder):
    run = "run examples/matmul.tile -D M=8 -D N=8 -D K=512 -D TM=128 -D TN=128 -D TK=64 --arch sm_80 --check"
    assert "c matches" in folder.tilec(run, env=simulator_environment(TILEC_SIM_ARCH=86)).stderr


@pytest.mark.gpu
def test_bench(folder):
    bench = "bench examples/matmul.tile -D M=1024 -D N=1024 -D K=1024"
    assert re.fullmatch(r"matmul: [\d.]+ us .* GB/s, [\d.]+ TFLOP/s\n", folder.tilec(bench).stdout)
    timing = json.loads(folder.tilec(f"{bench} --json").stdout)
    assert (timing["flops"], timing["bytes"]) == (2 * 1024**3, 3 * 2 * 1024**2)
    assert 0 < timing["seconds"] < 0.1


@pytest.mark.gpu
def test_tune(folder):
    folder.write("add.tile", "@tune(TILE = [512, 2048])\n" + (folder / "examples/add.tile").read_text())
    result = folder.tilec("tune add.tile -D N=1000000")
    assert re.search(r"\[\d+/\d+\] .*TILE=512.*: [\d.]+ us", result.stderr)
    assert re.fullmatch(r"add: .*, [\d.]+ us\n", result.stdout)
