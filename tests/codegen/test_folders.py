"""The folders of the compiler depend one way, in the order that docs/architecture.md lists them."""

import re

import pytest

from harness import ROOT

ORDER = [
    "support",
    "lexer",
    "parser",
    "ir",
    *(f"codegen/{name}" for name in ["model", "device", "algebra", "machine", "mma", "memory", "layout"]),
    *(f"codegen/{name}" for name in ["cost", "lower", "schedule", "print"]),
    "codegen",
    "runtime",
    "lsp",
    "cli",
]


def folder_of(path):
    return next((folder for folder in ORDER if path.startswith(f"{folder}/")), None)


def test_each_folder_of_the_back_end_has_a_place():
    assert {f"codegen/{path.name}" for path in (ROOT / "codegen").iterdir() if path.is_dir()} <= set(ORDER)


@pytest.mark.parametrize("folder", ORDER)
def test_a_folder_includes_only_earlier_ones(folder):
    files = [path.relative_to(ROOT) for path in (ROOT / folder).rglob("*") if path.is_file()]
    includes = [
        (str(path), header)
        for path in files
        if folder_of(str(path)) == folder
        for header in re.findall(r'^#include "(.+)"', (ROOT / path).read_text(), re.MULTILINE)
    ]
    later = ORDER[ORDER.index(folder) + 1 :]
    assert includes
    assert [pair for pair in includes if folder_of(pair[1]) in later] == []
