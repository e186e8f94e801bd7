"""Kernels that are split between devices: by DTensor, and by the C example on NCCL."""

import importlib.util
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tilec
from harness import BUILD, ROOT, real_environment, run_program, simulator_environment

pytestmark = pytest.mark.no_asan

HERE = Path(__file__).parent
EXAMPLE = BUILD / "examples/nccl/tensor_parallel"
needs_nccl = pytest.mark.skipif(not EXAMPLE.exists(), reason="needs NCCL's header")


@pytest.mark.timeout(300)
def test_dtensor(torch, place, tmp_path):
    ranks = 2 if place == "cpu" else min(torch.cuda.device_count(), 2)
    env = real_environment(PYTHONPATH=BUILD / "python", GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")

    def run(rank):
        script = HERE / "dtensor_rank.py"
        return run_program(sys.executable, script, place, rank, ranks, tmp_path / "meeting", env=env).stdout

    with ThreadPoolExecutor(ranks) as pool:
        assert [printed.split()[-1] for printed in pool.map(run, range(ranks))] == ["done"] * ranks


@pytest.mark.parametrize(
    ("signature", "options", "message"),
    [
        ("(x: f32[M, N]) -> (y: f32[M])", {"parallel": ["K"]}, "along K; its inputs have M, N"),
        ("(x: f32[M, N]) -> (y: f32[M])", {"parallel": ["N"]}, r"y lacks the extent N.*summed=\('N',\)"),
        ("(x: f32[M, N]) -> (y: f32[M])", {"parallel": "M"}, "tuples of names"),
        ("(x: f32[M, M]) -> (y: f32[M])", {"parallel": ["M"]}, "x cannot be split along M"),
        ("(x: f32[M]) -> (y: f32[cdiv(M, 8)])", {"parallel": ["M"]}, "y cannot be split along M"),
        ("(x: f32[M], y: mut f32[1])", {"summed": ["M"]}, "y lacks the extent M"),
    ],
)
def test_splits_that_would_be_wrong_are_refused(torch, op_name, signature, options, message):
    kernel = tilec.compile(f"kernel k{signature} grid 1 {{}}").k
    with pytest.raises(tilec.ArgumentError, match=message):
        tilec.custom_op(op_name, kernel, **options)


def shares(*arguments, env):
    """The hidden units of each rank. The example checks their results."""
    printed = run_program(EXAMPLE, *arguments, env=env, cwd=ROOT).stdout
    return [int(units) for units in re.findall(r"(\d+) hidden units", printed)]


@needs_nccl
@pytest.mark.timeout(300)
def test_the_nccl_example_on_simulated_gpus(tmp_path):
    run_program("cc", "-shared", "-fPIC", HERE / "nccl_stand_in.c", "-o", tmp_path / "libnccl.so.2")
    env = simulator_environment(TILEC_SIM_GPUS=8, LD_LIBRARY_PATH=tmp_path)
    assert shares(3, env=env) == [128, 128, 192]
    assert shares(env=env) == [0] + [64] * 7
    assert "from 1 to 8" in run_program(EXAMPLE, 9, env=env, status=1).stderr


@needs_nccl
@pytest.mark.gpu
def test_the_nccl_example():
    # PyTorch brings NCCL to a machine that has no other.
    wheel = importlib.util.find_spec("nvidia.nccl").submodule_search_locations[0]
    path = f"{real_environment().get('LD_LIBRARY_PATH', '')}:{wheel}/lib"
    assert sum(shares(env=real_environment(LD_LIBRARY_PATH=path, NCCL_SOCKET_IFNAME="lo"))) == 448
