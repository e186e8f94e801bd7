"""Runs the runtime's cmocka programs and the C examples on a GPU, real or simulated."""

import re

import pytest

from harness import BUILD, ROOT, real_environment, run_program

TESTS = BUILD / "tests" / "runtime"
EXAMPLES = BUILD / "examples" / "c"
# The library counts its own leaks in test_allocations; a simulator that switches stacks confuses ASan.
pytestmark = pytest.mark.no_asan


def run(*command, env):
    result = run_program(*command, env=env, cwd=ROOT, timeout=100)
    print(result.stdout)
    return result.stdout


@pytest.mark.parametrize("name", ["streams", "threads", "allocations", "signatures"])
def test_device_program(name, gpu):
    if "TILEC_CUDA_DRIVER" in gpu:
        gpu["TILEC_TEST_CYCLES"] = "300"
    run(TESTS / f"test_{name}", "cuda", env=gpu)


def test_guest_on_the_simulator(simulated):
    run(TESTS / "test_gpu_guest", env=simulated)


@pytest.mark.parametrize("version", ["12000", "12080"])
def test_batched_copies_on_older_drivers(version, simulated):
    output = run(
        TESTS / "test_streams", "cuda", "copies_*", env=simulated | {"TILEC_SIM_DRIVER_VERSION": version}
    )
    assert "1 test(s) run" in output


@pytest.mark.parametrize("stream", ["cpu", "cuda"])
def test_threads_under_thread_sanitizer(stream, simulated):
    # Without address randomization, which ThreadSanitizer cannot always map around.
    run("setarch", "-R", BUILD / "tsan/tests/runtime/test_threads", stream, env=simulated)


EXAMPLE_RUNS = [
    (["matmul"], "0 wrong elements"),
    (["cache"], "first bf16 launch"),
    (["overlap", "4096"], "8 chunks, 0 wrong elements"),
    (["graph"], "graph  dependent"),
]
each_example = pytest.mark.parametrize(
    ("command", "expected"), EXAMPLE_RUNS, ids=[run[0][0] for run in EXAMPLE_RUNS]
)


@each_example
def test_example_on_a_gpu(command, expected, gpu):
    assert expected in run(EXAMPLES / command[0], *command[1:], env=gpu)


@each_example
def test_example_without_a_gpu(command, expected):
    assert expected in run(
        EXAMPLES / command[0], *command[1:], env=real_environment(TILEC_CUDA_DRIVER="/nowhere")
    )


@pytest.mark.gpu
def test_tuning_example(cache):
    output = run(EXAMPLES / "tune", env=real_environment(TILEC_CACHE_DIR=cache))
    untuned, tuned = (float(time) for time in re.findall(r"tuned: ([\d.]+) us", output))
    assert tuned < 1.1 * untuned
