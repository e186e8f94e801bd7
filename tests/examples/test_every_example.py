"""What holds for all the examples."""

import importlib
import inspect
from pathlib import Path

import pytest

from harness import EXAMPLES

# Whole programs have tests of their own.
_OTHER_FOLDERS = ("lib", "llama", "nccl", "training")
FILES = sorted(path for path in EXAMPLES.rglob("*.tile") if path.parent.name not in _OTHER_FOLDERS)
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


@each_file
def test_it_has_a_test_on_every_device(path):
    """The `device` fixture keeps at least one case on each simulated target."""
    modules = [importlib.import_module(f"examples.{x.stem}") for x in Path(__file__).parent.glob("test_*.py")]
    (test,) = [found for module in modules if (found := getattr(module, f"test_{path.stem}", None))]
    assert "device" in inspect.signature(test).parameters
    assert not {"devices", "gpu", "skip"} & {mark.name for mark in getattr(test, "pytestmark", [])}


@each_file
def test_the_page_of_examples_lists_it(path):
    assert f"]({path.relative_to(EXAMPLES)})" in (EXAMPLES / "README.md").read_text()
