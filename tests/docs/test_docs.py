"""Runs the fenced blocks of the README and the manual, each page in a folder with examples/ and build/.

    tile      a whole file, which must pass `tilec check`
    sh        must succeed
    console   lines after "$ " must succeed and print what is shown, in which "..." matches anything
    python    runs, in one namespace for the page
    c         is built and run if it has `main`, and otherwise has its syntax checked

Other languages are not run. These words may follow the language:

    file=NAME   saves the block under that name
    error       the block must fail
    gpu         needs a GPU; elsewhere its syntax is checked
    skip        is not run
"""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import BUILD, EXAMPLES, ROOT, real_environment, run_program

pytestmark = pytest.mark.no_asan

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md"), *EXAMPLES.rglob("README.md")])
C_FLAGS = f"-I{ROOT}/runtime", f"{BUILD}/libtilec.a -lm -ldl -pthread"


class Block(NamedTuple):
    place: str
    language: str
    words: dict
    text: str


def blocks_of(page):
    text = page.read_text()
    for fence in re.finditer(r"^ *```(\S*)([^\n]*)\n(.*?)^ *```$", text, re.MULTILINE | re.DOTALL):
        line = text.count("\n", 0, fence.start()) + 1
        words = dict(word.partition("=")[::2] for word in fence[2].split())
        assert set(words) <= {"file", "error", "gpu", "skip"}, f"{page.name}:{line}: unknown word"
        yield Block(f"{page.name}:{line}", fence[1], words, textwrap.dedent(fence[3]))


def matches(shown, printed):
    """Spacing does not count."""
    pieces = (re.escape("".join(piece.split())) for piece in shown.split("..."))
    return re.fullmatch(".*".join(pieces), "".join(printed.split()))


class Reader:
    """Follows a page. A method for each language returns None, or how the block failed."""

    def __init__(self, folder, has_gpu):
        self.folder, self.has_gpu = folder, has_gpu
        (folder / "examples").symlink_to(EXAMPLES)
        (folder / "build").symlink_to(BUILD)
        (folder / "tilec.pc").write_text(
            "Name:\nDescription:\nVersion:\nCflags: {}\nLibs: {}\n".format(*C_FLAGS)
        )
        path = os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = real_environment(PATH=path, PYTHONPATH=BUILD / "python", PKG_CONFIG_PATH=folder)
        self.interpreter = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("interpreter.py")],
            cwd=folder,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def follow(self, block):
        if "file" in block.words:
            (self.folder / block.words["file"]).write_text(block.text)
        if "skip" in block.words or block.language not in ("tile", "sh", "console", "python", "c"):
            return
        failure = getattr(self, block.language)(block)
        if "error" not in block.words:
            assert failure is None, f"{block.place}: {failure}"
        elif self.can_run(block):
            assert failure is not None, f"{block.place} should fail"

    def can_run(self, block):
        return self.has_gpu or "gpu" not in block.words

    def shell(self, script):
        result = run_program(
            "bash", "-ec", f"exec 2>&1\n{script}", cwd=self.folder, env=self.env, status=None
        )
        return result.stdout, f"{script}\n{result.stdout}" if result.returncode else None

    def saved(self, block):
        name = block.words.get("file", f"snippet.{block.language}")
        (self.folder / name).write_text(block.text)
        return name

    def tile(self, block):
        return self.shell(f"tilec check {self.saved(block)}")[1]

    def sh(self, block):
        return self.shell(block.text if self.can_run(block) else f"bash -n {self.saved(block)}")[1]

    def console(self, block):
        if not self.can_run(block):
            return None
        for command, shown in re.findall(
            r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE
        ):
            printed, failure = self.shell(command)
            # The other blocks show what a machine without a GPU prints.
            if ("gpu" in block.words) == self.has_gpu:
                assert matches(shown, printed), f"{block.place}: `{command}` prints\n{printed}"
            if failure:
                return failure
        return None

    def python(self, block):
        code = block.text if self.can_run(block) else f"compile({block.text!r}, 'snippet', 'exec')"
        print(json.dumps(code), file=self.interpreter.stdin, flush=True)
        return json.loads(self.interpreter.stdout.readline())

    def c(self, block):
        compiler = f"cc -Wall -Wno-unused -Werror {C_FLAGS[0]} -include tilec.h {self.saved(block)}"
        if not re.search(r"\bint main\(", block.text):
            return self.shell(f"{compiler} -fsyntax-only")[1]
        return self.shell(f"{compiler} {C_FLAGS[1]}" + ("\n./a.out" if self.can_run(block) else ""))[1]


def cases():
    for page in PAGES:
        name = str(page.relative_to(ROOT))
        yield pytest.param(page, False, id=name)
        if any("gpu" in block.words for block in blocks_of(page)):
            yield pytest.param(page, True, id=f"{name}-gpu", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("page", "has_gpu"), list(cases()))
def test_blocks(page, has_gpu, tmp_path):
    reader = Reader(tmp_path, has_gpu)
    if not has_gpu:
        reader.env["CUDA_VISIBLE_DEVICES"] = ""
    with reader.interpreter:
        for block in blocks_of(page):
            reader.follow(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+://)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
