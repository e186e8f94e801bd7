"""Generated code against the interpreter: a few random kernels on the simulator, and thousands on a GPU.

Each kernel is a test of its own, so one that hangs or spoils its GPU context takes no other with it.
TILEC_FIRST_SEED moves the batch to fresh kernels.
"""

import os

import pytest

from harness import Device, TilecError, skips
from random_kernels import generate
from random_kernels.case import find_fault, is_too_large
from random_kernels.survey import compiled

FIRST_SEED = int(os.environ.get("TILEC_FIRST_SEED", "0"))
SIMULATED, ON_GPU, SANITIZED = 48, 2100, 60
ONLY_COMPILED, BATCH = 1000, 100


def arch_of(seed):
    return "sm_90a" if seed % 3 else "sm_80"


def pytest_generate_tests(metafunc):
    if "seed" not in metafunc.fixturenames:
        return
    # Without a GPU, one skipped case stands for the rest.
    counts = {"sim": SIMULATED, "cuda": ON_GPU if metafunc.config.option.gpu else 1}
    cases = [
        pytest.param(
            Device(kind, arch_of(seed)),
            seed,
            marks=[pytest.mark.sanitize] * (n < SANITIZED),
        )
        for kind, count in counts.items()
        for n, seed in enumerate(range(FIRST_SEED, FIRST_SEED + count))
    ]
    metafunc.parametrize(("target", "seed"), cases, ids=str)


def test_generated_code_matches_the_interpreter(target, seed):
    case = generate(seed)
    try:
        fault = find_fault(case, target)
    except (TilecError, AssertionError) as error:
        if is_too_large(error):
            pytest.skip(skips.TOO_LARGE)
        fault = error
    if fault:
        advice = f"To shrink it, in tests/: python -m random_kernels {seed} --device {target} --shrink"
        pytest.fail(f"{fault}\n{case}{advice}", pytrace=False)


@pytest.mark.parametrize("first", range(FIRST_SEED, FIRST_SEED + ONLY_COMPILED, BATCH))
def test_the_back_end_takes_many_more(first):
    """A crash in a pass needs no GPU to show, but may take hundreds of kernels."""
    outputs = [compiled(generate(seed), arch_of(seed)) for seed in range(first, first + BATCH)]
    assert sum("__global__" in (cuda or "") for cuda in outputs) >= 0.95 * BATCH
