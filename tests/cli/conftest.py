"""A scratch folder in which to run the command."""

import numpy as np
import pytest

from harness import EXAMPLES, run_cli

COPY = """
kernel copy(x: T[M, N]) -> (y: T[M, N])
    const T = f32
    grid cdiv(M, 4), cdiv(N, 8)
{
    store(y, [bid(0), bid(1)], load(x, [bid(0), bid(1)], [4, 8]));
}
"""


class Folder:
    """Holds copy.tile and a link to the examples."""

    def __init__(self, path):
        self.path = path
        (path / "examples").symlink_to(EXAMPLES)
        self.write("copy.tile", COPY)

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, text):
        (self / name).write_text(text)

    def save(self, **arrays):
        for name, array in arrays.items():
            np.save(self / f"{name}.npy", array)

    def load(self, name):
        return np.load(self / f"{name}.npy")

    def names(self):
        return {path.name for path in self.path.iterdir()}

    def tilec(self, words, **options):
        return run_cli(*words.split(), cwd=self.path, **options)

    def run(self, words, **options):
        return self.tilec(f"run --device cpu {words}", **options)

    def error(self, words, **options):
        """The message of a command that must fail with status 1, and leave no file."""
        before = self.names()
        message = self.tilec(words, status=1, **options).stderr
        assert self.names() == before
        return message


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
