"""Each .tile file here says which errors `tilec check` must report, and on which lines.

`//! error: TEXT`, `//! warning: TEXT` or `//! note: TEXT` ends the line that the message must point at; a
note may also be one without a place. Any other error or warning fails the test.
A line `// ---- NAME` starts a case that is checked on its own.
"""

import re
from pathlib import Path

import pytest

from harness import run_cli

EXPECTATION = re.compile(r"//! (error|warning|note): (.*?)\s*(?=//!|$)")
DIAGNOSTIC = re.compile(r"^(?:case\.tile:(\d+):\d+: )?(error|warning|note): (.*)$", re.MULTILINE)


def cases():
    for path in sorted(Path(__file__).parent.glob("*.tile")):
        for name, text in re.findall(r"^// ---- (.*?)\n(.*?)(?=^// ---- |\Z)", path.read_text(), re.M | re.S):
            yield pytest.param(text, id=f"{path.stem}: {name}")


@pytest.mark.parametrize("text", list(cases()))
def test_messages(text, tmp_path):
    lines = text.split("\n")
    expected = [(n, *found) for n, line in enumerate(lines, 1) for found in EXPECTATION.findall(line)]
    error_lines = sorted(line for line, severity, _ in expected if severity == "error")
    (tmp_path / "case.tile").write_text("\n".join(line.split("//!")[0] for line in lines))

    output = run_cli("check", "case.tile", cwd=tmp_path, status=1 if error_lines else 0).stderr

    reported = [(int(line or 0), severity, message) for line, severity, message in DIAGNOSTIC.findall(output)]
    assert sorted(line for line, severity, _ in reported if severity == "error") == error_lines, output
    warning_lines = sorted(line for line, severity, _ in expected if severity == "warning")
    assert sorted(line for line, severity, _ in reported if severity == "warning") == warning_lines, output
    for line, severity, wanted in expected:
        found = [message for at, kind, message in reported if at in (line, 0) and kind == severity]
        assert any(wanted in message for message in found), f"line {line} lacks {wanted!r}:\n{output}"


def advice_on(expression, tmp_path):
    (tmp_path / "case.tile").write_text(
        f"fn relu(x) {{ return x; }} kernel k() grid 1 {{ print({expression}); }}"
    )
    return run_cli("check", "case.tile", cwd=tmp_path, status=1).stderr.splitlines()[0]


OTHER_FUNCTIONS = """acosh asinh atanh sinc sign sinpi cot exp1 exp10 log1m erfinv erfcx lgamma gelu cummax
    cummin nanmax nansum randn invert fmod fmax join atomic_sub atomic_inc argwhere unique tril isfinite"""


@pytest.mark.parametrize(
    "expression",
    [*(f"{name}(1.0)" for name in OTHER_FUNCTIONS.split()), "1 as i4", "1 as f128", "1 as f8e3m4"],
)
def test_no_suggestion_changes_the_meaning(expression, tmp_path):
    assert "did you mean" not in advice_on(expression, tmp_path)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sqtr", "sqrt"),
        ("lod", "load"),
        ("Exp", "exp"),
        ("logf", "log"),
        ("arrange", "arange"),
        ("transpse", "transpose"),
        ("arccos", "acos"),
    ],
)
def test_a_slip_is_recognized(typed, meant, tmp_path):
    assert f"did you mean '{meant}'" in advice_on(f"{typed}(1.0)", tmp_path)
