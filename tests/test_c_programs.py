"""Runs each cmocka program: tests/**/test_*.c, of which those called test_gpu_*.c need a GPU."""

import pytest

from harness import BUILD, ROOT, run_program

PROGRAMS = [
    pytest.param(
        BUILD / source.relative_to(ROOT).with_suffix(""),
        id=str(source.relative_to(ROOT / "tests")),
        marks=[pytest.mark.gpu] if source.name.startswith("test_gpu_") else [],
    )
    for source in sorted(ROOT.glob("tests/**/test_*.c"))
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_cmocka_program(program):
    result = run_program(program, cwd=ROOT)
    assert "[  PASSED  ] 0 test" not in result.stdout + result.stderr
