"""What the command prints for a few inputs, against the files here. `make golden` refreshes them."""

import difflib
from pathlib import Path

import pytest

from harness import ROOT, run_cli

COMMANDS = {
    "matmul.ir": "compile examples/matmul.tile --emit ir --arch sm_90a",
    "add.cu": "compile examples/add.tile --arch sm_90a",
    "stream.cu": "compile examples/stream.tile --arch sm_90a",
    "matmul.sm_90a.cu": "compile examples/matmul.tile --arch sm_90a -D M=4096 -D N=4096 -D K=4096",
    "matmul.sm_80.cu": "compile examples/matmul.tile --arch sm_80 -D M=4096 -D N=4096 -D K=4096",
    "attention.cu": "compile examples/attention.tile --arch sm_90a -D D=128",
    "sort_rows.cu": "compile examples/algorithms/sort_rows.tile --arch sm_90a -D N=1024",
    "matmul.sm_90a.txt": "explain examples/matmul.tile --arch sm_90a",
    "matmul.sm_80.json": "explain examples/matmul.tile --arch sm_80 --json",
    "mistakes.txt": "check tests/golden/mistakes.tile",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_golden(name, pytestconfig):
    words = COMMANDS[name].split()
    result = run_cli(*words, cwd=ROOT, status=1 if words[0] == "check" else 0)
    actual, golden = result.stdout + result.stderr, Path(__file__).with_name(name)
    if pytestconfig.option.update_golden:
        golden.write_text(actual)
    difference = "\n".join(
        difflib.unified_diff(golden.read_text().split("\n"), actual.split("\n"), lineterm="")
    )
    assert not difference, f"if this change is intended, run `make golden`:\n{difference}"
