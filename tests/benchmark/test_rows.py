"""The benchmark's rows, at small sizes on the CPU."""

import json
import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT, real_environment, run_program


@pytest.mark.no_asan
@pytest.mark.timeout(300)
def test_the_kernels_and_the_peers_agree_with_the_references():
    environment = real_environment(
        PYTHONPATH=f"{ROOT}:{BUILD}/python", OMP_NUM_THREADS=1, TILEC_COMPILE="never"
    )
    program = Path(__file__).with_name("small_rows.py")
    report = json.loads(run_program(sys.executable, program, env=environment).stdout)
    assert all("tilec" in failures for failures in report.values())
    assert "tilec TILE=256" in report["--try"]
    # Some libraries cannot run on a CPU, but one that does must be right.
    wrong = [
        f"{race}: {name}: {failure}"
        for race, failures in report.items()
        for name, failure in failures.items()
        if failure.startswith("wrong answer") or (failure and name.startswith("tilec"))
    ]
    assert wrong == []
