"""The solver in examples/science: its kernels, and the program that drives them."""

import numpy as np
import pytest

from examples.references import assert_close
from harness import BUILD, ROOT, example_file, real_environment, run_program, simulator_environment

PROGRAM = BUILD / "examples/science/conjugate_gradient"


def second_differences(n):
    return 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)


def test_conjugate_gradient(device, normal):
    def run(kernel, *arguments):
        return device.run(example_file("conjugate_gradient"), *arguments, kernel=kernel)

    x, r, p = (normal(11, 131, dtype=np.float64) for _ in range(3))
    product, rr = second_differences(11) @ p + p @ second_differences(131), np.array((r * r).sum())
    alpha = rr / (p * product).sum()
    next_x, next_r = x + alpha * p, r - alpha * product
    next_p = next_r + (next_r * next_r).sum() / rr * p

    q, pq = run("multiply", p)
    run("turn", r, rr, run("descend", p, q, pq, rr, x, r), p)
    for actual, expected in (x, next_x), (r, next_r), (p, next_p):
        assert_close(actual, expected, 1e-13)


@pytest.mark.parametrize(
    ("side", "where"),
    [
        (1, "cpu"),
        (25, "cpu"),
        pytest.param(12, "sim", marks=pytest.mark.no_asan),
        pytest.param(40, "cuda", marks=pytest.mark.gpu),
    ],
)
def test_the_program_finds_the_solution(side, where):
    environment = simulator_environment() if where == "sim" else real_environment()
    if where == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    centre = float(run_program(PROGRAM, side, env=environment, cwd=ROOT).stdout.split()[-1])
    matrix = np.kron(second_differences(side), np.eye(side)) + np.kron(np.eye(side), second_differences(side))
    solution = np.linalg.solve(matrix, np.ones(side * side)).reshape(side, side)
    assert centre == pytest.approx(solution[side // 2, side // 2], rel=1e-9)


@pytest.mark.parametrize("side", ["0", "ten", "99999999999999999999"])
def test_the_program_refuses_a_bad_side(side):
    assert "usage" in run_program(PROGRAM, side, status=2).stderr
