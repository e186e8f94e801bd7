"""Each .tile file here says which errors `tilec check` must report, and on which lines.

`//! error: TEXT` or `//! note: TEXT` ends the line that the message must point at; a note may also be one
without a place. Any other error fails the test.
A line `// ---- NAME` starts a case that is checked on its own.
"""

import re
from pathlib import Path

import pytest

from harness import run_cli

EXPECTATION = re.compile(r"//! (error|note): (.*?)\s*(?=//!|$)")
DIAGNOSTIC = re.compile(r"^(?:case\.tile:(\d+):\d+: )?(error|note): (.*)$", re.MULTILINE)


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
    for line, severity, wanted in expected:
        found = [message for at, kind, message in reported if at in (line, 0) and kind == severity]
        assert any(wanted in message for message in found), f"line {line} lacks {wanted!r}:\n{output}"
