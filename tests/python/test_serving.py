"""A cache that `prepare` fills for ranges of extents serves every one of them."""

import sys

import numpy as np
import pytest

import tilec
from harness import BUILD, EXAMPLES, ROOT, real_environment, run_program, simulator_environment

pytestmark = pytest.mark.no_asan

PREPARE = """
import tilec
from harness import example
rms_norm = tilec.compile(example("rms_norm"), name="test.tile").rms_norm
print(*rms_norm.prepare(M=range(1, 8193), N=64, T="f32", arch=["sm_80", "sm_90a"]), sep="\\n")
"""
SERVE = """
import numpy as np, pytest, tilec
from harness import Device, example

def run(m, n):
    return Device("cuda").run(example("rms_norm"), np.ones((m, n), "f4"), np.ones(n, "f4"), 0)

for m in 1, 2, 37, 256:
    assert (run(m, 64) == 1).all()
with pytest.raises(tilec.Error, match="TILEC_COMPILE"):
    run(1, 128)
"""


@pytest.mark.parametrize(
    "environment", [simulator_environment, pytest.param(real_environment, marks=pytest.mark.gpu)]
)
def test_prepare_then_never_compile(environment, tmp_path):
    env = environment(PYTHONPATH=f"{BUILD / 'python'}:{ROOT / 'tests'}", TILEC_CACHE_DIR=tmp_path)
    no_gpu = {"TILEC_CUDA_DRIVER": str(tmp_path / "absent.so")}
    listing = run_program(sys.executable, "-c", PREPARE, env=env | no_gpu, cwd=ROOT).stdout.splitlines()
    assert {"sm_80" in line for line in listing} == {True, False}
    run_program(sys.executable, "-c", SERVE, env=env | {"TILEC_COMPILE": "never"}, cwd=ROOT)


def test_wrong_ranges():
    add = tilec.load(EXAMPLES / "add.tile").add
    for args, named, message in [
        ((), {"N": range(3, 3)}, r"N: range\(3, 3\) is empty"),
        ((), {"N": range(1, 9), "arch": "hopper"}, "sm_90a"),
        ((), {"L": range(1, 9)}, "L"),
        ((np.ones(2), np.ones(2)), {"N": range(1, 9)}, "either arrays or ranges"),
    ]:
        with pytest.raises(tilec.ArgumentError, match=message):
            add.prepare(*args, **named)
